// Package azure stores objects in Azure Blob Storage and Data Lake Storage.
package azure

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/cloud"
	"tarn/internal/ground/storage/credential"
)

const (
	endpointSetting   = "AZURE_STORAGE_ENDPOINT"
	connectionSetting = "AZURE_STORAGE_CONNECTION_STRING"
	allowHTTPSetting  = "AZURE_ALLOW_HTTP"
)

// domains are the only hosts that a location may send credentials to.
var domains = []string{"dfs.core.windows.net", "dfs.core.usgovcloudapi.net", "dfs.core.chinacloudapi.cn"}

type service struct {
	sizes   cloud.Sizes
	options azblob.ClientOptions
	// account is the one that the endpoint, key and SAS are for; empty means any.
	account, endpoint, key, sas string
	identity                    func() (azcore.TokenCredential, error)
	containers                  sync.Map
}

// Open returns the store that a secret opens, or with nil the environment.
func Open(sizes cloud.Sizes, secret *credential.Azure) (storage.Store, error) {
	s, err := newService(sizes, secret)
	if err != nil {
		return nil, err
	}
	return cloud.NewStore(s, cloud.Dialect{
		Bucket:      "container",
		Endpoint:    "the account's name or " + endpointSetting,
		Credentials: "AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN, " + connectionSetting + " or an Entra ID login",
		DeleteBatch: 1,
	}.ForCredential(secret != nil)), nil
}

func newService(sizes cloud.Sizes, secret *credential.Azure) (*service, error) {
	s := &service{
		sizes:    sizes,
		account:  cmp.Or(os.Getenv("AZURE_STORAGE_ACCOUNT_NAME"), os.Getenv("AZURE_STORAGE_ACCOUNT")),
		endpoint: cmp.Or(os.Getenv(endpointSetting), os.Getenv("AZURE_ENDPOINT")),
		key:      cmp.Or(os.Getenv("AZURE_STORAGE_ACCOUNT_KEY"), os.Getenv("AZURE_STORAGE_KEY"), os.Getenv("AZURE_STORAGE_ACCESS_KEY")),
		sas:      cmp.Or(os.Getenv("AZURE_STORAGE_SAS_TOKEN"), os.Getenv("AZURE_STORAGE_SAS_KEY")),
		identity: sync.OnceValues(func() (azcore.TokenCredential, error) { return azidentity.NewDefaultAzureCredential(nil) }),
	}
	s.options.Transport = &http.Client{Transport: sizes.Watch(cloud.NewTransport().RoundTrip)}
	s.options.Retry.MaxRetries = -1
	s.options.PerRetryPolicies = []policy.Policy{sourceAuthorization{}}
	if secret == nil {
		return s, s.readConnectionString()
	}
	s.account, s.endpoint, s.key, s.sas = "", secret.Endpoint, secret.AccountKey, ""
	s.identity = sync.OnceValues(func() (azcore.TokenCredential, error) {
		return azidentity.NewClientSecretCredential(secret.DirectoryID, secret.ApplicationID, secret.ClientSecret, nil)
	})
	return s, nil
}

// readConnectionString fills in the settings that a connection string gives. The
// SDK's own reader does not tell which account it is for.
func (s *service) readConnectionString() error {
	settings := map[string]*string{"accountname": &s.account, "blobendpoint": &s.endpoint, "accountkey": &s.key, "sharedaccesssignature": &s.sas}
	for pair := range strings.SplitSeq(os.Getenv(connectionSetting), ";") {
		name, value, ok := strings.Cut(strings.TrimSpace(pair), "=")
		if !ok && name != "" {
			return fault.ErrInvalid.New("%s is malformed; write it as Name=value pairs separated by ;", connectionSetting)
		}
		if setting := settings[strings.ToLower(name)]; setting != nil {
			*setting = value
		}
	}
	if s.endpoint == "" {
		return nil
	}
	return cloud.CheckEndpoint(s.endpoint, endpointSetting+" (or BlobEndpoint)", allowHTTPSetting)
}

func (s *service) connect(host string) (*azblob.Client, error) {
	account, domain, _ := strings.Cut(host, ".")
	if !slices.Contains(domains, domain) {
		return nil, storage.ErrInvalidLocation.New("%s is not an Azure storage account; write account.dfs.core.windows.net, and give any other endpoint in %s", host, endpointSetting)
	}
	endpoint := cmp.Or(s.endpoint, "https://"+strings.Replace(host, ".dfs.", ".blob.", 1))
	isConfigured := s.isFor(account)
	switch {
	case !isConfigured && s.endpoint != "":
		return nil, fault.ErrInvalid.New("the Azure endpoint that is set is not for account %s; correct the location, or unset the endpoint", account)
	case isConfigured && s.key != "":
		key, err := azblob.NewSharedKeyCredential(account, s.key)
		if err != nil {
			return nil, &cloud.Failure{Kind: cloud.NoCredentials, Detail: "the account key is not base64"}
		}
		return azblob.NewClientWithSharedKeyCredential(endpoint, key, &s.options)
	case isConfigured && s.sas != "":
		// Encoded again, so that a stray character cannot get it quoted in an error.
		query, err := url.ParseQuery(strings.TrimPrefix(strings.TrimSpace(s.sas), "?"))
		if err != nil {
			return nil, &cloud.Failure{Kind: cloud.NoCredentials, Detail: "the SAS token is malformed"}
		}
		return azblob.NewClientWithNoCredential(endpoint+"?"+query.Encode(), &s.options)
	case strings.HasPrefix(endpoint, "http:"):
		return nil, &cloud.Failure{Kind: cloud.NoCredentials, Detail: "plain http needs a key or a SAS token"}
	}
	return azblob.NewClient(endpoint, s, &s.options)
}

// isFor reports whether the endpoint, key and SAS are for an account.
func (s *service) isFor(account string) bool {
	return strings.EqualFold(cmp.Or(s.account, accountOf(s.endpoint), account), account)
}

// accountOf returns the account that an endpoint in Azure itself names.
func accountOf(endpoint string) string {
	if account, _, ok := strings.Cut(strings.TrimPrefix(endpoint, "https://"), ".blob.core."); ok {
		account, _, _ = strings.Cut(account, ".")
		return account
	}
	return ""
}

// GetToken asks the service principal, or the default credential chain.
func (s *service) GetToken(ctx context.Context, opts policy.TokenRequestOptions) (token azcore.AccessToken, err error) {
	identity, err := s.identity()
	if err == nil {
		token, err = identity.GetToken(ctx, opts)
	}
	if err != nil {
		return token, &cloud.Failure{Kind: cloud.NoCredentials, Detail: "no key or SAS token is set for this account, and Entra ID gave no token"}
	}
	return token, nil
}

func (s *service) container(at storage.Location) (*container.Client, error) {
	client, ok := s.containers.Load(at.Bucket)
	if !ok {
		name, host, _ := strings.Cut(at.Bucket, "@")
		account, err := s.connect(host)
		if err != nil {
			return nil, err
		}
		client, _ = s.containers.LoadOrStore(at.Bucket, account.ServiceClient().NewContainerClient(name))
	}
	return client.(*container.Client), nil
}

// call makes a request about a blob.
func call[T any](ctx context.Context, s *service, at storage.Location, request func(*blockblob.Client) (T, error)) (result T, err error) {
	container, err := s.container(at)
	if err != nil {
		return result, err
	}
	blob := container.NewBlockBlobClient(at.Key)
	return cloud.Retry(ctx, func() (T, error) { return request(blob) }, explain)
}

func explain(err error) *cloud.Failure {
	reply, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return cloud.Unanswered(err)
	}
	failure := cloud.Answered(reply.StatusCode, reply.ErrorCode, "", kindOf)
	if cannotCopy(reply, failure.Kind) {
		failure.Kind = cloud.CannotCopy
	}
	return failure
}

// cannotCopy recognises a refusal of Put Block From URL that a stream would not meet.
func cannotCopy(reply *azcore.ResponseError, kind cloud.Kind) bool {
	switch reply.ErrorCode {
	case "CannotVerifyCopySource":
		// An account's firewall can keep Azure from reading a blob that Tarn may read.
		return kind != cloud.Busy
	case "APINotImplemented", "":
		// Azurite lacks the request before 3.37, and fails it without a code under an account's SAS.
		return isCopy(reply.RawResponse.Request)
	}
	return false
}

func kindOf(code string) (cloud.Kind, bool) {
	switch code {
	case "BlobNotFound":
		return cloud.Absent, true
	case "ContainerNotFound":
		return cloud.NoBucket, true
	case "BlobAlreadyExists":
		return cloud.Exists, true
	case "AuthenticationFailed":
		return cloud.BadCredentials, true
	case "InvalidAuthenticationInfo":
		return cloud.Expired, true
	case "Md5Mismatch", "PendingCopyOperation":
		return cloud.Busy, true
	case "LeaseIdMissing":
		return cloud.Refused, true
	}
	return 0, false
}

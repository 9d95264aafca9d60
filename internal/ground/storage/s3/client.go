// Package s3 stores objects in Amazon S3 and in stores that speak its API.
package s3

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	static "github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/cloud"
	"tarn/internal/ground/storage/credential"
)

const fallbackRegion = "us-east-1"

type service struct {
	client        *sdk.Client
	sizes         cloud.Sizes
	credentials   *credentials
	defaultRegion string
	// regions holds the buckets found to be elsewhere.
	regions sync.Map
}

// Open returns the store that a secret opens, or with nil the environment.
func Open(sizes cloud.Sizes, secret *credential.AWS) (storage.Store, error) {
	cfg, err := Config(secret)
	if err != nil {
		return nil, err
	}
	s, err := newService(sizes, cfg, secret)
	if err != nil {
		return nil, err
	}
	objects := cloud.NewStore(s, cloud.Dialect{
		Bucket:      "bucket",
		Endpoint:    "AWS_ENDPOINT_URL",
		Credentials: "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
		DeleteBatch: 1000,
	}.ForCredential(secret != nil))
	return s.withLogStore(objects, cfg, secret)
}

func newService(sizes cloud.Sizes, cfg aws.Config, secret *credential.AWS) (s *service, err error) {
	s = &service{sizes: sizes, credentials: newCredentials(cfg.Credentials, secret == nil)}
	s.client = sdk.NewFromConfig(cfg, func(o *sdk.Options) {
		// AWS_ENDPOINT is deltalake's other name for it; ignored, requests would go to AWS.
		endpoint := cmp.Or(aws.ToString(o.BaseEndpoint), os.Getenv("AWS_ENDPOINT"))
		if secret != nil {
			endpoint, o.BaseEndpoint, o.Region = secret.Endpoint, nil, secret.Region
		}
		if endpoint != "" {
			o.BaseEndpoint = &endpoint
			o.UsePathStyle = !cloud.IsOn("AWS_VIRTUAL_HOSTED_STYLE_REQUEST")
			err = cloud.CheckEndpoint(endpoint, "AWS_ENDPOINT_URL", "AWS_ALLOW_HTTP")
		}
		o.Region = cmp.Or(o.Region, fallbackRegion)
		s.defaultRegion = o.Region
		o.Credentials, o.HTTPClient = s.credentials, sizes.Watch(o.HTTPClient.Do)
		// A plan tells Tarn's own requests by this in a bucket's access logs.
		o.AppID = "tarn"
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		// Uploads carry Content-MD5, which unlike the SDK's checksums every store checks.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.ContinueHeaderThresholdBytes = -1
	})
	return s, err
}

// Config returns the AWS configuration with the credentials of a secret, or with nil
// the environment's.
func Config(secret *credential.AWS) (aws.Config, error) {
	cfg, err := configFor(secret)
	if err == nil && secret != nil && secret.RoleARN != "" {
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(tokenService(cfg, *secret), secret.RoleARN, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName, o.ExternalID = "tarn", externalID(*secret)
		}), func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
	}
	return cfg, err
}

// configFor returns the environment's configuration, with a secret's keys if it has any.
func configFor(secret *credential.AWS) (aws.Config, error) {
	cfg, err := loadConfig()
	if secret != nil && secret.AccessKeyID != "" {
		cfg.Credentials = static.NewStaticCredentialsProvider(secret.AccessKeyID, secret.SecretAccessKey, "")
	}
	return cfg, err
}

func loadConfig() (aws.Config, error) {
	cfg, err := config.LoadDefaultConfig(context.Background(),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(cloud.Tune)),
		config.WithLogger(logging.Nop{}))
	if err != nil {
		return cfg, fault.ErrInvalid.New("cannot load the AWS configuration: %w; check AWS_PROFILE and the files in ~/.aws", err)
	}
	return cfg, nil
}

// Region implements storage.Regional. S3 names the region even when it refuses the request.
func (s *service) Region(ctx context.Context, at storage.Location) string {
	head, err := s.client.HeadBucket(ctx, &sdk.HeadBucketInput{Bucket: &at.Bucket})
	if err == nil {
		return aws.ToString(head.BucketRegion)
	}
	_, region := replyOf(err)
	return region
}

func (s *service) region(bucket string) string {
	if region, ok := s.regions.Load(bucket); ok {
		return region.(string)
	}
	return s.defaultRegion
}

// redirect returns the bucket's region, if err may come of asking in another.
func (s *service) redirect(ctx context.Context, bucket string, err error) string {
	status, region := replyOf(err)
	if status != http.StatusMovedPermanently && status != http.StatusBadRequest {
		return ""
	}
	if code, _ := codeOf(err); region != "" || status == http.StatusBadRequest && code != "AuthorizationHeaderMalformed" && code != "IllegalLocationConstraintException" {
		return region
	}
	return s.Region(ctx, storage.Location{Scheme: storage.S3, Bucket: bucket})
}

// credentials can be loaded again, which unlike the SDK's own refresh also sees a
// rewritten credentials file.
type credentials struct {
	source    atomic.Pointer[aws.CredentialsProvider]
	reloading sync.Mutex
	// ambient is true for the environment's. Others never fall back to those.
	ambient bool
}

func newCredentials(source aws.CredentialsProvider, ambient bool) *credentials {
	c := &credentials{ambient: ambient}
	c.source.Store(&source)
	return c
}

func (c *credentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	found, err := (*c.source.Load()).Retrieve(ctx)
	if err == nil {
		return found, nil
	}
	// The cause is not repeated: it may quote what a credential process printed.
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return found, &cloud.Failure{Kind: cloud.NoCredentials, Detail: "their provider answered " + refusal.ErrorCode()}
	}
	return found, &cloud.Failure{Kind: cloud.NoCredentials, Detail: "none in the environment, a profile, a current SSO session or a role"}
}

// reload replaces stale, unless another request has done so already.
func (c *credentials) reload(stale *aws.CredentialsProvider) {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	if !c.ambient || c.source.Load() != stale {
		return
	}
	if cfg, err := loadConfig(); err == nil {
		c.source.Store(&cfg.Credentials)
	}
}

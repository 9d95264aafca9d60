package unity

import (
	"cmp"

	"tarn/internal/features/vending"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage/credential"
	"tarn/internal/interfaces/server/rest"
)

// clouds are a credential in Unity Catalog's shapes and in Tarn's own, which also
// hold keys and endpoints.
type clouds struct {
	credential.Secret
	Role      *credential.AWS   `json:"aws_iam_role,omitzero"`
	Principal *credential.Azure `json:"azure_service_principal,omitzero"`
}

// secret returns nil if no credential is given.
func (c clouds) secret() (*credential.Secret, error) {
	switch {
	case c == clouds{}:
		return nil, nil
	case c.Role != nil && c.AWS != nil, c.Principal != nil && c.Azure != nil:
		return nil, fault.ErrInvalid.New("the request holds two credentials; give one")
	}
	return &credential.Secret{AWS: cmp.Or(c.AWS, c.Role), Azure: cmp.Or(c.Azure, c.Principal), GCS: c.GCS}, nil
}

type credentialInfo struct {
	securable
	clouds
	ID       string `json:"id"`
	FullName string `json:"full_name"`
	Purpose  string `json:"purpose"`
}

func describeCredential(s metastore.StorageCredential) credentialInfo {
	info := credentialInfo{securable: securableOf(s.Securable), clouds: clouds{Secret: credential.Secret(s.Public)}, ID: s.ID, FullName: s.Name, Purpose: "STORAGE"}
	if info.AWS != nil && info.AWS.RoleARN != "" {
		info.Role = info.AWS
	}
	if info.Azure != nil && info.Azure.ApplicationID != "" {
		info.Principal = info.Azure
	}
	return info
}

type credentialRequest struct {
	edit
	clouds
	Purpose string `json:"purpose"`
}

func listCredentials(c rest.Call, key string) (any, error) {
	found, err := c.Caller.Catalog.StorageCredentials(c.Context())
	if err != nil {
		return nil, err
	}
	return list(c, key, found, func(s metastore.StorageCredential) string { return s.Name }, describeCredential)
}

func getCredential(c rest.Call, name string) (any, error) {
	s, err := c.Caller.Catalog.StorageCredential(c.Context(), name)
	return describeCredential(s), err
}

func createCredential(c rest.Call, r credentialRequest) (any, error) {
	secret, err := r.secret()
	if err != nil {
		return nil, err
	}
	if secret == nil || r.Purpose != "" && r.Purpose != "STORAGE" {
		return nil, fault.ErrInvalid.New("the request holds no storage credential that Tarn can use; give aws_iam_role, azure_service_principal, aws, azure or gcs")
	}
	settings, err := r.creation("")
	if err == nil {
		err = c.Caller.Catalog.CreateStorageCredential(c.Context(), r.Name, *secret, settings)
	}
	if err != nil {
		return nil, err
	}
	return getCredential(c, r.Name)
}

func updateCredential(c rest.Call, r credentialRequest) (any, error) {
	secret, err := r.secret()
	if err != nil {
		return nil, err
	}
	change, err := r.update("")
	if err == nil {
		err = c.Caller.Catalog.AlterStorageCredential(c.Context(), c.PathValue("name"), secret, change)
	}
	if err != nil {
		return nil, err
	}
	return afterUpdate(getCredential(c, r.nameAfter(c.PathValue("name"))))
}

func dropCredential(c rest.Call) (any, error) {
	return nil, c.Caller.Catalog.DropStorageCredential(c.Context(), c.PathValue("name"), isSet(c, "force"))
}

type vendRequest struct {
	TableID   string            `json:"table_id"`
	VolumeID  string            `json:"volume_id"`
	URL       string            `json:"url"`
	Operation vending.Operation `json:"operation"`
}

func vendForTable(c rest.Call, r vendRequest) (any, error) {
	vended, err := c.Caller.Vending.VendTable(c.Context(), r.TableID, r.Operation)
	return describeVended(vended), err
}

func vendForPath(c rest.Call, r vendRequest) (any, error) {
	at, err := rest.ParseLocation(r.URL)
	if err != nil {
		return nil, err
	}
	vended, err := c.Caller.Vending.VendPath(c.Context(), at, r.Operation)
	return describeVended(vended), err
}

type vendedInfo struct {
	URL     string `json:"url"`
	Expires int64  `json:"expiration_time"`
	AWS     struct {
		AccessKeyID     string `json:"access_key_id"`
		SecretAccessKey string `json:"secret_access_key"`
		SessionToken    string `json:"session_token"`
		// Endpoint steers deltalake and Polars to an S3-compatible store.
		Endpoint string `json:"access_point,omitempty"`
	} `json:"aws_temp_credentials,omitzero"`
	Azure struct {
		SAS string `json:"sas_token"`
	} `json:"azure_user_delegation_sas,omitzero"`
	GCS struct {
		Token string `json:"oauth_token"`
	} `json:"gcp_oauth_token,omitzero"`
}

func describeVended(t credential.Temporary) vendedInfo {
	info := vendedInfo{URL: rest.URLOf(t.Location), Expires: t.Expires.UnixMilli()}
	if aws := t.AWS; aws != nil {
		info.AWS.AccessKeyID, info.AWS.SecretAccessKey, info.AWS.SessionToken, info.AWS.Endpoint = aws.AccessKeyID, aws.SecretAccessKey, aws.SessionToken, aws.Endpoint
	}
	info.Azure.SAS, info.GCS.Token = t.SAS, t.OAuthToken
	return info
}

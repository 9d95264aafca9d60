package sql

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"tarn/internal/core/catalog"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage/credential"
	"tarn/internal/sql/syntax"
)

type credentialRow struct {
	Name    string  `column:"name"`
	Comment *string `column:"comment"`
}

type credentialDetailRow struct {
	Name      string            `column:"name"`
	Owner     string            `column:"owner"`
	CreatedAt time.Time         `column:"created_at"`
	CreatedBy string            `column:"created_by"`
	Options   map[string]string `column:"options"`
	Comment   *string           `column:"comment"`
}

func (x *execution) createCredential(ctx context.Context, s *syntax.CreateCredential) error {
	name, err := simpleName(s.Name)
	if err != nil {
		return err
	}
	secret, err := secretOf(s.Options)
	if err != nil {
		return err
	}
	return ignoring(s.IfNotExists, x.caller.Catalog.CreateStorageCredential(ctx, name, secret, catalog.Change{Comment: &s.Comment}), metastore.ErrCredentialExists)
}

func (x *execution) describeCredential(ctx context.Context, s *syntax.Describe) (Result, error) {
	name, err := simpleName(s.Name)
	if err != nil {
		return Result{}, err
	}
	c, err := x.caller.Catalog.StorageCredential(ctx, name)
	shown := map[string]string{}
	for key, value := range optionsOf(credential.Secret(c.Public)) {
		shown[key] = *value
	}
	if c.Public.GCS != nil {
		shown["email"] = c.Public.GCS.Email
	}
	maps.DeleteFunc(shown, func(_, value string) bool { return value == "" })
	return Tabulate([]credentialDetailRow{{c.Name, c.Owner, c.CreatedAt.Time(), c.CreatedBy, shown, OrNull(c.Comment)}}), err
}

// optionsOf returns the fields of a secret by their names in SQL.
func optionsOf(s credential.Secret) map[string]*string {
	switch {
	case s.AWS != nil:
		return map[string]*string{
			"access_key_id": &s.AWS.AccessKeyID, "secret_access_key": &s.AWS.SecretAccessKey, "role_arn": &s.AWS.RoleARN,
			"external_id": &s.AWS.ExternalID, "endpoint": &s.AWS.Endpoint, "region": &s.AWS.Region,
			"dynamodb_table": &s.AWS.DynamoDBTable, "dynamodb_endpoint": &s.AWS.DynamoDBEndpoint, "dynamodb_region": &s.AWS.DynamoDBRegion,
		}
	case s.Azure != nil:
		return map[string]*string{
			"account_key": &s.Azure.AccountKey, "directory_id": &s.Azure.DirectoryID, "application_id": &s.Azure.ApplicationID,
			"client_secret": &s.Azure.ClientSecret, "endpoint": &s.Azure.Endpoint,
		}
	case s.GCS != nil:
		return map[string]*string{"service_account_key": &s.GCS.ServiceAccountKey}
	}
	return nil
}

// secretOf finds the cloud that takes all the options. Its error quotes none, as a
// secret may stand where a name should.
func secretOf(options []syntax.Property) (credential.Secret, error) {
	var choices []string
	for _, secret := range []credential.Secret{{AWS: &credential.AWS{}}, {Azure: &credential.Azure{}}, {GCS: &credential.GCS{}}} {
		fields := optionsOf(secret)
		choices = append(choices, "("+strings.Join(slices.Sorted(maps.Keys(fields)), ", ")+")")
		if slices.ContainsFunc(options, func(o syntax.Property) bool { return fields[strings.ToLower(o.Key)] == nil }) {
			continue
		}
		for _, option := range options {
			*fields[strings.ToLower(option.Key)] = strings.TrimSpace(option.Value)
		}
		return secret, nil
	}
	return credential.Secret{}, fault.ErrInvalid.New("the options are not those of one cloud; choose from %s", strings.Join(choices, " or "))
}

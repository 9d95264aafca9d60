package stores

import (
	"context"
	"time"

	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/azure"
	"tarn/internal/ground/storage/cloud"
	"tarn/internal/ground/storage/credential"
	"tarn/internal/ground/storage/gcs"
	"tarn/internal/ground/storage/s3"
)

// Finder returns the store that a cloud location's own credential opens, or nil if
// it has none. It returns equal stores for one credential.
type Finder func(ctx context.Context, at storage.Location) (storage.Store, error)

// Using returns a store that asks find first. Only a store from New reaches clouds
// with credentials, so any other is returned as it is.
func Using(store storage.Store, find Finder) storage.Store {
	own, ok := store.(*router)
	if !ok {
		return store
	}
	return own.using(find)
}

// Open returns the store that a secret opens, whatever the environment says.
func Open(secret credential.Secret) (storage.Store, error) {
	if err := secret.Check(); err != nil {
		return nil, err
	}
	switch {
	case secret.AWS != nil:
		return s3.Open(cloud.Sizes{}, secret.AWS)
	case secret.Azure != nil:
		return azure.Open(cloud.Sizes{}, secret.Azure)
	}
	return gcs.Open(cloud.Sizes{}, secret.GCS)
}

// Vend makes a temporary credential from a secret. A disk has none, but clients
// insist on one, and get keys that open nothing.
func Vend(ctx context.Context, secret credential.Secret, scope credential.Scope) (credential.Temporary, error) {
	switch scope.Root.Scheme {
	case storage.S3:
		return s3.Vend(ctx, secret.AWS, scope)
	case storage.Azure:
		return azure.Vend(ctx, secret.Azure, scope)
	case storage.GCS:
		return gcs.Vend(ctx, secret.GCS, scope)
	default:
		unused := &credential.AWSSession{AccessKeyID: "unused", SecretAccessKey: "unused", SessionToken: "unused"}
		return credential.Temporary{Expires: time.Now().Add(scope.Lifetime), AWS: unused}, nil
	}
}

// Package keyring seals the secrets of storage credentials and connections, and turns them into stores.
package keyring

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/credential"
	"tarn/internal/ground/storage/stores"
)

const keyFileName = "credentials.key"

// Keyring turns the sealed secrets in the metastore into stores.
type Keyring struct {
	meta *metastore.Store
	// keyFile is created on first use, unless it is the operator's.
	keyFile        string
	keyIsOperators bool

	// lock also keeps hundreds of copies from opening a database connection each.
	lock sync.Mutex
	open map[string]openStore // by credential id
}

type openStore struct {
	sealed string
	store  storage.Store
}

// New returns the keyring of a home. With no keyFile, the key is in the home, and made on first use.
func New(meta *metastore.Store, home storage.Location, keyFile string) *Keyring {
	return &Keyring{
		meta: meta, open: map[string]openStore{},
		keyFile: cmp.Or(keyFile, home.Join(keyFileName).Path()), keyIsOperators: keyFile != "",
	}
}

func (k *Keyring) key() (credential.Key, error) {
	text, err := os.ReadFile(k.keyFile)
	if err != nil {
		return credential.Key{}, credential.ErrKey.New("cannot read the key for storage credentials: %w; restore that file, or name it with --credential-key-file", err)
	}
	return credential.ParseKey(string(text))
}

// createKey links a whole file into place, so that of rival processes one wins.
func (k *Keyring) createKey() error {
	file, err := os.CreateTemp(filepath.Dir(k.keyFile), keyFileName+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	raw := make([]byte, credential.KeySize)
	_, _ = rand.Read(raw) // it never fails
	_, err = file.WriteString(base64.StdEncoding.EncodeToString(raw) + "\n")
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Link(file.Name(), k.keyFile); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	dir, err := os.Open(filepath.Dir(k.keyFile))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Seal encrypts the secret of the credential with an id.
func (k *Keyring) Seal(id string, secret credential.Secret) (metastore.SealedSecret, error) {
	if err := k.createIfAllowed(); err != nil {
		return metastore.SealedSecret{}, err
	}
	key, err := k.key()
	if err == nil && k.meta.Shared() {
		err = k.CheckKey(id)
	}
	if err != nil {
		return metastore.SealedSecret{}, err
	}
	sealed, err := key.Seal(id, secret)
	return metastore.SealedSecret{CredentialID: id, Sealed: sealed}, err
}

// CheckKey makes sure that this machine has the key that the others have, by opening the secret
// of any credential but the one with an id.
func (k *Keyring) CheckKey(id string) error {
	other, err := metastore.Find(context.Background(), k.meta.View, func(tx *metastore.Tx) (metastore.SealedSecret, error) { return tx.SealedSecretOtherThan(id) })
	if err != nil {
		return err
	}
	_, err = k.Unseal(other)
	return err
}

// createIfAllowed makes the key of a home that has none. No machine of a cluster makes its own,
// as the rest could not read what it sealed.
func (k *Keyring) createIfAllowed() error {
	if _, err := k.key(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if k.meta.Shared() {
		return credential.ErrKey.New("there is no key for storage credentials at %s; give every machine of the cluster the same file, made with `openssl rand -base64 32`, there or at --credential-key-file", k.keyFile)
	}
	if k.keyIsOperators {
		return nil
	}
	if err := k.createKey(); err != nil {
		return credential.ErrKey.New("cannot create the key for storage credentials: %w; check the home's free space and permissions", err)
	}
	return nil
}

// Unseal returns the zero secret, the server's own, for no credential.
func (k *Keyring) Unseal(s metastore.SealedSecret) (credential.Secret, error) {
	if s.CredentialID == "" {
		return credential.Secret{}, nil
	}
	if len(s.Sealed) == 0 {
		return credential.Secret{}, metastore.ErrCredentialNotFound.New("the storage credential of this external location has been dropped, or was recovered without its secret; give the location another with ALTER EXTERNAL LOCATION ... SET STORAGE CREDENTIAL, or the credential its secret with ALTER STORAGE CREDENTIAL")
	}
	key, err := k.key()
	if err != nil {
		return credential.Secret{}, err
	}
	return key.Open(s.CredentialID, s.Sealed)
}

// StoreAt is a stores.Finder. It looks at the metastore each time, so a change by any
// process holds from the next request or, from another machine, within a second.
func (k *Keyring) StoreAt(ctx context.Context, at storage.Location) (storage.Store, error) {
	k.lock.Lock()
	defer k.lock.Unlock()
	s, err := metastore.Find(context.WithoutCancel(ctx), k.meta.ViewRecent, func(tx *metastore.Tx) (metastore.SealedSecret, error) { return tx.SealedSecretOver(at) })
	if err != nil || s.CredentialID == "" {
		return nil, err
	}
	if known, ok := k.open[s.CredentialID]; ok && known.sealed == string(s.Sealed) {
		return known.store, nil
	}
	store, err := k.StoreOf(s)
	if err == nil {
		k.open[s.CredentialID] = openStore{string(s.Sealed), store}
	}
	return store, err
}

// StoreOf opens the store that a secret gives access to.
func (k *Keyring) StoreOf(s metastore.SealedSecret) (storage.Store, error) {
	secret, err := k.Unseal(s)
	if err != nil {
		return nil, err
	}
	return stores.Open(secret)
}

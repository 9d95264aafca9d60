// Package federation mirrors Hive and Glue metastores as foreign catalogs, and takes their tables
// over. Package federate speaks to those metastores.
package federation

import (
	"context"
	"fmt"
	"slices"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/core/catalog"
	"tarn/internal/core/tables"
	"tarn/internal/features/federation/federate"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage/credential"
)

// Service manages connections and foreign catalogs for one caller.
type Service struct {
	Caller    *access.Caller
	Home      *access.Home
	Catalog   *catalog.Service
	Tables    *tables.Service
	Connector Connector
}

// ErrConnectionInUse reports a connection that a foreign catalog uses.
var ErrConnectionInUse = fault.Class{Name: "CONNECTION_IN_USE", State: "2BP01"}

// Connections lists the connections by name, without their secrets.
func (s *Service) Connections(ctx context.Context) ([]metastore.Connection, error) {
	return access.ReadAudited(ctx, s.Caller, audit.On("listConnections"), func(tx *access.Tx) ([]metastore.Connection, error) {
		connections, err := tx.Unchecked.Connections()
		return access.Visible(tx, connections), err
	})
}

// Connection finds a connection, without its secrets.
func (s *Service) Connection(ctx context.Context, name string) (metastore.Connection, error) {
	return access.ReadAudited(ctx, s.Caller, audit.On("getConnection", "name", name), func(tx *access.Tx) (metastore.Connection, error) {
		return tx.Connection(name)
	})
}

// CreateConnection records the way to another metastore. It does not try it.
func (s *Service) CreateConnection(ctx context.Context, name string, kind metastore.ConnectionType, options map[string]string, settings catalog.Change) error {
	return s.Caller.Change(ctx, audit.On("createConnection", "name", name), func(tx *access.Tx) error {
		if err := tx.Require(metastore.Root, metastore.CreateConnection); err != nil {
			return err
		}
		created := metastore.Connection{Securable: tx.NewSecurable(name), Type: kind}
		if err := catalog.ApplyChange(tx, created.Object(), &created.Securable, settings); err != nil {
			return err
		}
		return s.configure(tx, created, options)
	})
}

// AlterConnection changes a connection, and unless options is nil replaces them all.
func (s *Service) AlterConnection(ctx context.Context, name string, options map[string]string, change catalog.Change) error {
	return s.Caller.Change(ctx, change.AddTo(audit.On("updateConnection", "name", name)), func(tx *access.Tx) error {
		found, err := tx.Connection(name, metastore.Manage)
		if err == nil {
			err = catalog.ApplyChange(tx, found.Object(), &found.Securable, change)
		}
		if err != nil || options == nil {
			if err != nil {
				return err
			}
			return tx.Unchecked.SaveConnection(found)
		}
		if err := s.configure(tx, found, options); err != nil {
			return err
		}
		return tx.Unchecked.ExpireSyncs(found.ID)
	})
}

// configure saves a connection with new options, if the caller may use the credentials that they name.
func (s *Service) configure(tx *access.Tx, connection metastore.Connection, options map[string]string) error {
	settings, err := federate.ParseOptions(connection.Type, options)
	if err != nil {
		return err
	}
	var keys metastore.SealedSecret
	connection.Options, connection.CredentialID = settings.Public, ""
	switch {
	case settings.Keys != nil:
		keys, err = s.Connector.Keyring.Seal(connection.ID, credential.Secret{AWS: settings.Keys})
		connection.CredentialID = connection.ID
	case settings.Credential != "":
		// Privileges on its files do not reach Glue, nor an endpoint of the caller's choice.
		var found metastore.StorageCredential
		if found, err = tx.StorageCredential(settings.Credential, metastore.Manage); err == nil && found.Public.AWS == nil {
			err = fault.ErrInvalid.New("the storage credential %s is not for AWS; choose one that is", found.Name)
		}
		connection.CredentialID = found.ID
	case connection.Type == federate.Glue && !tx.IsAdmin():
		err = fmt.Errorf("without the option credential or keys, Glue is asked with the server's own, and %w", tx.RequireAdmin())
	}
	if err == nil {
		err = tx.Unchecked.SaveConnection(connection)
	}
	if err != nil {
		return err
	}
	return tx.Unchecked.SaveConnectionKeys(connection.ID, keys.Sealed)
}

// DropConnection forgets a connection that no catalog uses.
func (s *Service) DropConnection(ctx context.Context, name string) error {
	return s.Caller.Change(ctx, audit.On("deleteConnection", "name", name), func(tx *access.Tx) error {
		found, err := tx.Connection(name, metastore.Manage)
		if err != nil {
			return err
		}
		catalogs, err := tx.Unchecked.Catalogs()
		if i := slices.IndexFunc(catalogs, func(n metastore.Namespace) bool { return n.ConnectionID == found.ID }); i >= 0 {
			return ErrConnectionInUse.New("%s uses the connection %s; drop that catalog, or run ALTER CATALOG ... DROP CONNECTION", tx.Mention(catalogs[i].Object()), found.Name)
		}
		if err != nil {
			return err
		}
		return tx.Unchecked.DeleteConnection(found.ID)
	})
}

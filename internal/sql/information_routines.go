package sql

import (
	"context"

	"tarn/internal/core/access"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
)

type (
	routineColumns struct {
		Catalog string `column:"routine_catalog"`
		Schema  string `column:"routine_schema"`
		Name    string `column:"routine_name"`
	}
	routinesRow struct {
		routineColumns
		Owner      string `column:"routine_owner"`
		Type       string `column:"routine_type"`
		Returns    string `column:"full_data_type"`
		Language   string `column:"routine_body"`
		Definition string `column:"routine_definition"`
		historyColumns
	}
	routinePrivilegesRow struct {
		routineColumns
		privilegeColumns
	}
	storageCredentialsRow struct {
		Name  string `column:"storage_credential_name"`
		Owner string `column:"storage_credential_owner"`
		historyColumns
	}
	credentialPrivilegesRow struct {
		Name string `column:"storage_credential_name"`
		privilegeColumns
	}
)

func (s survey) functionEntries(ctx context.Context) ([]metastore.Function, error) {
	return s.caller.Catalog.Functions(ctx, access.NamespaceName{Catalog: s.catalog})
}

func (s survey) routines(ctx context.Context) ([]routinesRow, error) {
	functions, err := s.functionEntries(ctx)
	return slice.Map(functions, func(f metastore.Function) routinesRow {
		return routinesRow{routineColumns{f.Catalog, f.Schema, f.Name}, f.Owner, "FUNCTION", f.Routine.Returns, "SQL", f.Routine.Body, historyOf(f.Securable)}
	}), err
}

func (s survey) routinePrivileges(ctx context.Context) ([]routinePrivilegesRow, error) {
	return privilegeRows(ctx, s, s.functionEntries, func(f metastore.Function, p privilegeColumns) routinePrivilegesRow {
		return routinePrivilegesRow{routineColumns{f.Catalog, f.Schema, f.Name}, p}
	})
}

func (s survey) storageCredentials(ctx context.Context) ([]storageCredentialsRow, error) {
	credentials, err := s.caller.Catalog.StorageCredentials(ctx)
	return slice.Map(credentials, func(c metastore.StorageCredential) storageCredentialsRow {
		return storageCredentialsRow{c.Name, c.Owner, historyOf(c.Securable)}
	}), err
}

func (s survey) credentialPrivileges(ctx context.Context) ([]credentialPrivilegesRow, error) {
	return privilegeRows(ctx, s, s.caller.Catalog.StorageCredentials, func(c metastore.StorageCredential, p privilegeColumns) credentialPrivilegesRow {
		return credentialPrivilegesRow{c.Name, p}
	})
}

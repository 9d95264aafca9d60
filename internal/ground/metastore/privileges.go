package metastore

import (
	"slices"
	"strings"
)

// Kind is a type of securable, as GRANT spells it.
type Kind string

// The kinds. A view is a table.
const (
	MetastoreKind  Kind = "METASTORE"
	CatalogKind    Kind = "CATALOG"
	SchemaKind     Kind = "SCHEMA"
	TableKind      Kind = "TABLE"
	FunctionKind   Kind = "FUNCTION"
	VolumeKind     Kind = "VOLUME"
	LocationKind   Kind = "EXTERNAL LOCATION"
	CredentialKind Kind = "STORAGE CREDENTIAL"
	ConnectionKind Kind = "CONNECTION"
	ShareKind      Kind = "SHARE"
	RecipientKind  Kind = "RECIPIENT"
)

// Privilege is a right that can be granted, as GRANT spells it.
type Privilege string

// The privileges.
const (
	AllPrivileges           Privilege = "ALL PRIVILEGES"
	ApplyTag                Privilege = "APPLY TAG"
	Browse                  Privilege = "BROWSE"
	CreateCatalog           Privilege = "CREATE CATALOG"
	CreateConnection        Privilege = "CREATE CONNECTION"
	CreateExternalLocation  Privilege = "CREATE EXTERNAL LOCATION"
	CreateExternalTable     Privilege = "CREATE EXTERNAL TABLE"
	CreateExternalVolume    Privilege = "CREATE EXTERNAL VOLUME"
	CreateForeignCatalog    Privilege = "CREATE FOREIGN CATALOG"
	CreateFunction          Privilege = "CREATE FUNCTION"
	CreateManagedStorage    Privilege = "CREATE MANAGED STORAGE"
	CreateRecipient         Privilege = "CREATE RECIPIENT"
	CreateSchema            Privilege = "CREATE SCHEMA"
	CreateShare             Privilege = "CREATE SHARE"
	CreateStorageCredential Privilege = "CREATE STORAGE CREDENTIAL"
	CreateTable             Privilege = "CREATE TABLE"
	CreateVolume            Privilege = "CREATE VOLUME"
	Execute                 Privilege = "EXECUTE"
	ExternalUseLocation     Privilege = "EXTERNAL USE LOCATION"
	ExternalUseSchema       Privilege = "EXTERNAL USE SCHEMA"
	Manage                  Privilege = "MANAGE"
	Modify                  Privilege = "MODIFY"
	ReadFiles               Privilege = "READ FILES"
	ReadVolume              Privilege = "READ VOLUME"
	Select                  Privilege = "SELECT"
	UseCatalog              Privilege = "USE CATALOG"
	UseConnection           Privilege = "USE CONNECTION"
	UseSchema               Privilege = "USE SCHEMA"
	WriteFiles              Privilege = "WRITE FILES"
	WriteVolume             Privilege = "WRITE VOLUME"
)

// ParsePrivilege reads a privilege as SQL or the REST API spells it. Whether there
// is such a privilege shows when it is granted.
func ParsePrivilege(text string) Privilege {
	return Privilege(strings.Join(strings.Fields(strings.ToUpper(strings.ReplaceAll(text, "_", " "))), " "))
}

// Privileges lists what can be granted on a kind of securable.
func (k Kind) Privileges() []Privilege {
	switch k {
	case MetastoreKind:
		return []Privilege{CreateCatalog, CreateConnection, CreateExternalLocation, CreateRecipient, CreateShare, CreateStorageCredential}
	case ConnectionKind:
		return []Privilege{AllPrivileges, CreateForeignCatalog, Manage, UseConnection}
	case CatalogKind:
		return append(SchemaKind.Privileges(), Browse, CreateSchema, UseCatalog)
	case SchemaKind:
		return []Privilege{AllPrivileges, ApplyTag, CreateFunction, CreateTable, CreateVolume, Execute, ExternalUseSchema, Manage, Modify, ReadVolume, Select, UseSchema, WriteVolume}
	case VolumeKind:
		return []Privilege{AllPrivileges, ApplyTag, Manage, ReadVolume, WriteVolume}
	case TableKind:
		return []Privilege{AllPrivileges, ApplyTag, Manage, Modify, Select}
	case FunctionKind:
		return []Privilege{AllPrivileges, Execute, Manage}
	case LocationKind:
		return []Privilege{AllPrivileges, Browse, CreateExternalTable, CreateExternalVolume, CreateManagedStorage, ExternalUseLocation, Manage, ReadFiles, WriteFiles}
	case CredentialKind:
		return []Privilege{AllPrivileges, CreateExternalLocation, Manage, ReadFiles, WriteFiles}
	}
	return nil
}

// Takes reports whether a privilege can be granted on a kind of securable.
func (k Kind) Takes(p Privilege) bool { return slices.Contains(k.Privileges(), p) }

// LeavesTarn reports whether p lets data out to other engines. Such a privilege is
// held only by a grant of its own.
func (p Privilege) LeavesTarn() bool { return p == ExternalUseSchema || p == ExternalUseLocation }

// Implies reports whether a grant of p gives another privilege.
func (p Privilege) Implies(other Privilege) bool {
	return p == other || p == AllPrivileges && other != Manage && !other.LeavesTarn()
}

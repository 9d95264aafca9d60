package access

import (
	"slices"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

// securable is an entity of the metastore that has an owner.
type securable interface{ Object() metastore.Object }

// kindRules is what the privilege checks know of a kind of securable.
type kindRules struct {
	// nameParts is how many parts a full name has.
	nameParts int
	// find looks a full name up, whether or not the caller sees it.
	find func(tx *metastore.Tx, name []string) (securable, error)
	// gate, if set, is the privilege without which nothing inside the securable can be used.
	gate metastore.Privilege
}

// kinds has each kind of securable that a grant can be on.
var kinds = map[metastore.Kind]kindRules{
	metastore.CatalogKind: {
		nameParts: 1,
		find:      func(tx *metastore.Tx, name []string) (securable, error) { return tx.Catalog(name[0]) },
		gate:      metastore.UseCatalog,
	},
	metastore.SchemaKind: {
		nameParts: 2,
		find:      func(tx *metastore.Tx, name []string) (securable, error) { return tx.Schema(name[0], name[1]) },
		gate:      metastore.UseSchema,
	},
	metastore.TableKind: {
		nameParts: 3,
		find:      func(tx *metastore.Tx, name []string) (securable, error) { return tx.Table(tableName(name)) },
	},
	metastore.FunctionKind: {
		nameParts: 3,
		find:      func(tx *metastore.Tx, name []string) (securable, error) { return tx.Function(tableName(name)) },
	},
	metastore.VolumeKind: {
		nameParts: 3,
		find:      func(tx *metastore.Tx, name []string) (securable, error) { return tx.Volume(tableName(name)) },
	},
	metastore.LocationKind: {
		nameParts: 1,
		find:      func(tx *metastore.Tx, name []string) (securable, error) { return tx.ExternalLocation(name[0]) },
	},
	metastore.CredentialKind: {
		nameParts: 1,
		find:      func(tx *metastore.Tx, name []string) (securable, error) { return tx.StorageCredential(name[0]) },
	},
	metastore.ConnectionKind: {
		nameParts: 1,
		find:      func(tx *metastore.Tx, name []string) (securable, error) { return tx.Connection(name[0]) },
	},
}

func tableName(parts []string) metastore.TableName {
	return metastore.TableName{Catalog: parts[0], Schema: parts[1], Table: parts[2]}
}

// usePrivilege returns the privilege without which nothing in a catalog or schema can be used.
func usePrivilege(kind metastore.Kind) (use metastore.Privilege, gated bool) {
	use = kinds[kind].gate
	return use, use != ""
}

func (n ObjectName) validate() error {
	if n.Kind == metastore.MetastoreKind {
		return nil
	}
	rules, known := kinds[n.Kind]
	if !known {
		return fault.ErrInvalid.New("%.50q is not a type of securable; docs/security.md lists them", n.Kind)
	}
	if len(n.Parts) != rules.nameParts || slices.Contains(n.Parts, "") {
		return fault.ErrInvalid.New("%.300q is not the full name of a %s; give %d parts, separated by periods",
			n, strings.ToLower(string(n.Kind)), rules.nameParts)
	}
	return nil
}

// lookUp finds any securable by a valid name, whether or not the caller sees it.
func (tx *Tx) lookUp(name ObjectName) (metastore.Object, error) {
	if name.Kind == metastore.MetastoreKind {
		return metastore.Root, nil
	}
	if o, ok := SystemObject(strings.ToLower(name.String())); ok && o.Kind == name.Kind {
		return o, nil
	}
	found, err := kinds[name.Kind].find(tx.Unchecked, name.Parts)
	return found.Object(), err
}

// Object finds any securable that the caller sees.
func (tx *Tx) Object(name ObjectName) (metastore.Object, error) {
	if err := name.validate(); err != nil {
		return metastore.Object{}, err
	}
	o, err := tx.lookUp(name)
	return o, tx.concealLookup(name.Kind, name.Parts, o, err)
}

// find returns a securable of a known type that the caller sees, and has privileges on.
func find[T securable](tx *Tx, name ObjectName, privileges []metastore.Privilege) (T, error) {
	found, err := kinds[name.Kind].find(tx.Unchecked, name.Parts)
	if err := tx.concealLookup(name.Kind, name.Parts, found.Object(), err); err != nil {
		return *new(T), err
	}
	return found.(T), tx.Require(found.Object(), privileges...)
}

func named(kind metastore.Kind, parts ...string) ObjectName {
	return ObjectName{Kind: kind, Parts: parts}
}

// Namespace finds a catalog or schema that the caller sees, and has privileges on.
func (tx *Tx) Namespace(name NamespaceName, privileges ...metastore.Privilege) (metastore.Namespace, error) {
	return find[metastore.Namespace](tx, name.Object(), privileges)
}

// Function finds a function that the caller sees, and has privileges on.
func (tx *Tx) Function(name metastore.TableName, privileges ...metastore.Privilege) (metastore.Function, error) {
	return find[metastore.Function](tx, named(metastore.FunctionKind, name.Catalog, name.Schema, name.Table), privileges)
}

// Volume finds a volume that the caller sees, and has privileges on.
func (tx *Tx) Volume(name metastore.TableName, privileges ...metastore.Privilege) (metastore.Volume, error) {
	return find[metastore.Volume](tx, named(metastore.VolumeKind, name.Catalog, name.Schema, name.Table), privileges)
}

// ExternalLocation finds an external location that the caller sees, and has privileges on.
func (tx *Tx) ExternalLocation(name string, privileges ...metastore.Privilege) (metastore.ExternalLocation, error) {
	return find[metastore.ExternalLocation](tx, named(metastore.LocationKind, name), privileges)
}

// StorageCredential finds a storage credential that the caller sees, and has privileges on.
func (tx *Tx) StorageCredential(name string, privileges ...metastore.Privilege) (metastore.StorageCredential, error) {
	return find[metastore.StorageCredential](tx, named(metastore.CredentialKind, name), privileges)
}

// Connection finds a connection that the caller sees, and has privileges on.
func (tx *Tx) Connection(name string, privileges ...metastore.Privilege) (metastore.Connection, error) {
	return find[metastore.Connection](tx, named(metastore.ConnectionKind, name), privileges)
}

// ShareOrRecipient finds a share or recipient that the caller sees, and has privileges on.
// They have owners, but take no grants, and so are not among the kinds.
func (tx *Tx) ShareOrRecipient(kind metastore.Kind, name string, privileges ...metastore.Privilege) (metastore.SharingObject, error) {
	found, err := tx.Unchecked.SharingObject(kind, name)
	if err := tx.concealLookup(kind, []string{name}, found.Object(), err); err != nil {
		return metastore.SharingObject{}, err
	}
	return found, tx.Require(found.Object(), privileges...)
}

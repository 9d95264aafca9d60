package metastore

// Object is what privilege checks need to know of a securable.
type Object struct {
	Kind Kind
	// Name is the full name.
	ID, Name, Owner string
	// ParentID is the schema or catalog that holds the object, if one does.
	ParentID string
}

// Root is the metastore as a securable. Nothing inherits its grants.
var Root = Object{Kind: MetastoreKind, ID: "metastore", Name: "metastore", Owner: Admins}

func (o Object) String() string {
	if o.Kind == MetastoreKind {
		return "the metastore"
	}
	return "the " + fold(string(o.Kind)) + " " + o.Name
}

// Object returns the table as a securable.
func (t Table) Object() Object {
	return Object{Kind: TableKind, ID: t.ID, Name: t.FullName().String(), Owner: t.Owner, ParentID: t.SchemaID}
}

// Object returns the catalog or schema as a securable.
func (n Namespace) Object() Object {
	o := Object{Kind: SchemaKind, ID: n.ID, Name: n.FullName(), Owner: n.Owner, ParentID: n.ParentID}
	if n.IsCatalog() {
		o.Kind = CatalogKind
	}
	return o
}

// Object returns the external location as a securable.
func (l ExternalLocation) Object() Object {
	return Object{Kind: LocationKind, ID: l.ID, Name: l.Name, Owner: l.Owner}
}

// Grant gives a principal a privilege on a securable, and on all that it holds.
type Grant struct {
	SecurableID string    `db:"securable_id"`
	Principal   string    `db:"principal"`
	Privilege   Privilege `db:"privilege"`
	GrantedBy   string    `db:"granted_by"`
}

// Grants lists the grants on a securable, by principal. The caller must not change the slice.
func (tx *Tx) Grants(securableID string) ([]Grant, error) {
	return allCached[Grant](tx, `SELECT * FROM grants WHERE securable_id = ? ORDER BY principal, privilege`, securableID)
}

// AddGrant records a grant, unless it is.
func (tx *Tx) AddGrant(g Grant) error {
	tx.noteAttached(g.SecurableID)
	return tx.execNamed(`INSERT INTO grants VALUES (:securable_id, :principal, :privilege, :granted_by) ON CONFLICT DO NOTHING`, g)
}

// DeleteGrant takes a grant back, if there is one.
func (tx *Tx) DeleteGrant(g Grant) error {
	tx.noteAttached(g.SecurableID)
	return tx.execNamed(`DELETE FROM grants WHERE securable_id = :securable_id AND principal = :principal AND privilege = :privilege`, g)
}

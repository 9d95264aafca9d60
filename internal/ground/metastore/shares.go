package metastore

import (
	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
)

// Failures to find or create a share, or a table in one.
var (
	ErrShareNotFound       = fault.Class{Name: "SHARE_DOES_NOT_EXIST", State: "42704"}
	ErrShareExists         = fault.Class{Name: "SHARE_ALREADY_EXISTS", State: "42710"}
	ErrSharedTableExists   = fault.Class{Name: "SHARED_TABLE_ALREADY_EXISTS", State: "42710"}
	ErrSharedTableNotFound = fault.Class{Name: "SHARED_TABLE_DOES_NOT_EXIST", State: "42704"}
)

// SharingObject is a share or a recipient, as its kind says.
type SharingObject struct {
	Securable
	Kind Kind `db:"-"`
}

// Object returns the share or recipient as a securable.
func (p SharingObject) Object() Object {
	return Object{Kind: p.Kind, ID: p.ID, Name: p.Name, Owner: p.Owner}
}

// sharingObjectTable returns the SQL table that holds the shares, or the recipients.
func sharingObjectTable(kind Kind) (table string, notFound, exists fault.Class) {
	if kind == ShareKind {
		return "shares", ErrShareNotFound, ErrShareExists
	}
	return "recipients", ErrRecipientNotFound, ErrRecipientExists
}

func (tx *Tx) sharingObjects(kind Kind, condition string, args ...string) ([]SharingObject, error) {
	table, _, _ := sharingObjectTable(kind)
	rows, err := allCached[Securable](tx, `SELECT * FROM `+table+` `+condition+` ORDER BY name`, args...)
	sharingObjects := slice.Map(rows, func(row Securable) SharingObject { return SharingObject{row, kind} })
	return sharingObjects, err
}

// SharingObjects lists the shares, or the recipients, by name.
func (tx *Tx) SharingObjects(kind Kind) ([]SharingObject, error) { return tx.sharingObjects(kind, "") }

// SharingObject finds a share or a recipient by name.
func (tx *Tx) SharingObject(kind Kind, name string) (SharingObject, error) {
	found, err := tx.sharingObjects(kind, `WHERE name = ?`, fold(name))
	if len(found) > 0 {
		return found[0], nil
	}
	if table, notFound, _ := sharingObjectTable(kind); err == nil {
		err = notFound.New("there is no %s %.300q; SHOW %sS lists the %s", fold(string(kind)), name, kind, table)
	}
	return SharingObject{}, err
}

// SaveSharingObject creates or changes a share or a recipient.
func (tx *Tx) SaveSharingObject(p SharingObject) error {
	table, _, exists := sharingObjectTable(p.Kind)
	kind := fold(string(p.Kind))
	taken := exists.New("the %s %s already exists; choose another name, or add IF NOT EXISTS", kind, fold(p.Name))
	if err := tx.noteNamed(ObjectKind(kind), table, &p.Securable, taken); err != nil {
		return err
	}
	return tx.execNamed(`INSERT INTO `+table+` (`+securableColumns+`) VALUES (`+securableValues+`) `+securableUpdate, p.Securable)
}

// DeleteSharingObject forgets a share or a recipient, with all that hangs on it.
func (tx *Tx) DeleteSharingObject(p SharingObject) error {
	if err := tx.noteChanges(`SELECT table_id FROM shared_tables WHERE share_id = ? UNION SELECT recipient_id FROM share_grants WHERE share_id = ?`, p.ID, p.ID); err != nil {
		return err
	}
	table, _, _ := sharingObjectTable(p.Kind)
	return tx.deleteSecurable(table, p.ID)
}

// SharesOf lists the shares that hold a table, by name.
func (tx *Tx) SharesOf(tableID string) ([]SharingObject, error) {
	return tx.sharingObjects(ShareKind, `WHERE id IN (SELECT share_id FROM shared_tables WHERE table_id = ?)`, tableID)
}

// SharedTable is a table in a share. Schema and Name are what recipients call it.
type SharedTable struct {
	ShareID     string `db:"share_id"`
	TableID     string `db:"table_id"`
	Schema      string `db:"schema_name"`
	Name        string `db:"name"`
	Comment     string `db:"comment"`
	WithHistory bool   `db:"with_history"`
	AddedAt     Millis `db:"added_at"`
	AddedBy     string `db:"added_by"`
}

// Alias returns the table's name in its share.
func (t SharedTable) Alias() string { return t.Schema + "." + t.Name }

// SharedTables lists the tables of a share by their aliases. The caller must not
// change the slice.
func (tx *Tx) SharedTables(shareID string) ([]SharedTable, error) {
	return allCached[SharedTable](tx, `SELECT * FROM shared_tables WHERE share_id = ? ORDER BY schema_name, name`, shareID)
}

// SaveSharedTable puts a table in a share, or changes how it is shared there.
func (tx *Tx) SaveSharedTable(t SharedTable) error {
	for _, name := range []*string{&t.Schema, &t.Name} {
		named := Securable{Name: *name}
		if err := named.normalize(); err != nil {
			return err
		}
		*name = named.Name
	}
	taken := ErrSharedTableExists.New("the share has another table named %s; choose a name with AS, or REMOVE TABLE that one", t.Alias())
	if err := tx.refuseIfAny(taken, `SELECT table_id FROM shared_tables WHERE share_id = ? AND schema_name = ? AND name = ? AND table_id <> ?`, t.ShareID, t.Schema, t.Name, t.TableID); err != nil {
		return err
	}
	tx.noteChange(t.TableID)
	return tx.execNamed(`INSERT INTO shared_tables VALUES (:share_id, :table_id, :schema_name, :name, :comment, :with_history, :added_at, :added_by)
		ON CONFLICT (table_id, share_id) DO UPDATE SET schema_name = :schema_name, name = :name, comment = :comment, with_history = :with_history`, t)
}

// DeleteSharedTable takes a table out of a share.
func (tx *Tx) DeleteSharedTable(t SharedTable) error {
	tx.noteChange(t.TableID)
	return tx.exec(`DELETE FROM shared_tables WHERE share_id = ? AND table_id = ?`, t.ShareID, t.TableID)
}

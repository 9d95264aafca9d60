package metastore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
)

// ErrRestoreConflict reports an object of the metastore's own that has the name of a recorded one.
var ErrRestoreConflict = fault.Class{Name: "RECOVERY_CONFLICT", State: "42710"}

// Effect is what a restore did to an object.
type Effect string

// The effects.
const (
	Added   Effect = "added"
	Updated Effect = "updated"
	Removed Effect = "removed"
	// UpdatedButForSecret still has the secret that it had here, as none is recorded.
	UpdatedButForSecret Effect = "updated, but for its secret; if that has changed, give it again with ALTER"
	// Merged has taken the place of a namesake, or left it its own.
	Merged Effect = "merged"
)

// Restored is an object that a restore changed.
type Restored struct {
	// Kind is in the user's words, such as "view".
	Kind, Name string
	Effect     Effect
}

// restoring is an object on its way into the metastore, or out.
type restoring struct {
	kind *objectKind
	id   string
	// before is nil for a new object, and after for one that is to go.
	before, after rowsByTable
	effect        Effect
	// keptNamesake is the id of the object that stays in its place, if one does.
	keptNamesake string
}

func (r *restoring) main() row {
	if r.after == nil {
		return r.before[r.kind.main.table][0]
	}
	return r.after[r.kind.main.table][0]
}

func (r *restoring) createdAt() Millis {
	millis, _ := sqlValue(r.main()["created_at"]).(int64)
	return Millis(millis)
}

// Restore makes objects what a record says that they are, and returns those that differed.
// A token that its holder's object lacks ends. No token or object that was made after
// recordedUntil is taken away, as the record cannot have known of it.
func (tx *Tx) Restore(objects []RecordedObject, recordedUntil Millis) ([]Restored, error) {
	changed, err := tx.findChanged(objects)
	if err != nil {
		return nil, err
	}
	changed = slices.DeleteFunc(changed, func(r *restoring) bool { return r.after == nil && r.createdAt() > recordedUntil })
	// Names and locations may have passed from one object to another, so all are freed first.
	for _, r := range changed {
		if err := tx.vacate(r); err != nil {
			return nil, err
		}
	}
	// Rows that refer to other objects wait until all of those are there.
	steps := []func(*restoring) error{tx.restoreMain, func(r *restoring) error { return tx.restoreAttached(r, recordedUntil) }}
	for _, step := range steps {
		for _, r := range changed {
			if r.after == nil {
				continue
			}
			if err := step(r); err != nil {
				return nil, fmt.Errorf("recovering the %s %s: %w", r.kind.name, r.main().text("name"), err)
			}
		}
	}
	restored := make([]Restored, len(changed))
	for i, r := range slices.Backward(changed) {
		if restored[i], err = tx.describe(r); err == nil && r.after == nil {
			err = tx.remove(r)
		}
		if err != nil {
			return nil, err
		}
	}
	return restored, nil
}

// findChanged returns the objects that differ, each after those that it refers to.
func (tx *Tx) findChanged(objects []RecordedObject) ([]*restoring, error) {
	keys := slice.Map(objects, func(o RecordedObject) ObjectKey { return o.ObjectKey })
	present, err := tx.Export(keys)
	if err != nil {
		return nil, err
	}
	var changed []*restoring
	for k := range objectKinds {
		var ofKind []*restoring
		for _, o := range objects {
			if o.Kind != objectKinds[k].name || bytes.Equal(o.Rows, present[o.ObjectKey]) {
				continue
			}
			r, err := newRestoring(&objectKinds[k], o, present[o.ObjectKey])
			if err != nil {
				return nil, err
			}
			ofKind = append(ofKind, r)
		}
		// A catalog has no parent, and so comes before the schemas.
		slices.SortFunc(ofKind, func(a, b *restoring) int {
			return cmp.Or(cmp.Compare(a.main().text("parent_id"), b.main().text("parent_id")), cmp.Compare(a.main().text("name"), b.main().text("name")))
		})
		changed = append(changed, ofKind...)
	}
	return changed, nil
}

func newRestoring(kind *objectKind, o RecordedObject, present json.RawMessage) (*restoring, error) {
	before, beforeErr := decodeRows(present)
	after, afterErr := decodeRows(o.Rows)
	if beforeErr != nil || afterErr != nil || after != nil && len(after[kind.main.table]) != 1 {
		return nil, fault.ErrInvalid.New("the record of the %s with the id %.100q is not as Tarn writes it; put back the record's own files", kind.name, o.ID)
	}
	r := &restoring{kind: kind, id: o.ID, before: before, after: after, effect: Updated}
	switch {
	case before == nil:
		r.effect = Added
	case after == nil:
		r.effect = Removed
	case r.mayHaveNewSecret():
		r.effect = UpdatedButForSecret
	}
	return r, nil
}

// mayHaveNewSecret reports whether an object that holds a secret has been altered.
func (r *restoring) mayHaveNewSecret() bool {
	hasSecret := r.kind.name == CredentialObject || r.kind.name == ConnectionObject && r.main().text("credential_id") == r.id
	return hasSecret && r.before[r.kind.main.table][0]["updated_at"] != r.main()["updated_at"]
}

func decodeRows(encoded json.RawMessage) (rows rowsByTable, err error) {
	if len(encoded) == 0 {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	err = decoder.Decode(&rows)
	return rows, err
}

// vacate frees the name and the locations of an object that is to change.
func (tx *Tx) vacate(r *restoring) error {
	if r.before == nil || r.kind.name == PrincipalObject || r.kind.name == MetastoreObject {
		return nil
	}
	return errors.Join(tx.exec(`UPDATE `+r.kind.main.table+` SET name = id WHERE id = ?`, r.id), tx.releaseAll(r.id))
}

func (tx *Tx) restoreMain(r *restoring) error {
	if r.kind.name == MetastoreObject {
		return nil
	}
	namesake, found, err := tx.namesake(r)
	switch {
	case err != nil:
		return err
	case !found:
		return tx.insertRow(r.kind.main, r.main())
	case r.kind.name == NamespaceObject:
		r.effect = Merged
		return tx.replaceNamespace(namesake, r)
	}
	mayStay, err := tx.mayStandIn(namesake, r)
	if err != nil {
		return err
	}
	if mayStay {
		// It may be what opens the record's bucket, and only it has a secret.
		r.effect = Merged
		r.keptNamesake = namesake
		return nil
	}
	if r.kind.name == LocationObject {
		return ErrRestoreConflict.New("this metastore has another external location of that name or URL; drop it, create it with the recorded URL, %s, if you need its credential, and run this again", r.main().text("location"))
	}
	return ErrRestoreConflict.New("this metastore has another %s of that name; rename or drop it, and run this again", r.kind.name)
}

func (tx *Tx) restoreAttached(r *restoring, recordedUntil Millis) error {
	if r.keptNamesake != "" {
		return tx.mergeInto(r.keptNamesake, r)
	}
	tx.noteSaved(r.kind.name, r.id)
	for _, p := range r.kind.attached {
		var err error
		switch rows := r.after[p.table]; p.table {
		case claimsPart.table:
			err = tx.restoreClaims(r.id, rows)
		case tokensPart.table, recipientTokensPart.table:
			err = tx.revokeOtherTokens(p, r.id, rows, recordedUntil)
		default:
			err = tx.replaceRows(p, r.id, rows)
		}
		if err != nil {
			return err
		}
	}
	if root := r.main().text("managed_root"); root != "" && r.main()["dropped"] != true {
		at, err := storage.ParseExact(root)
		return errors.Join(err, tx.openRecord(at))
	}
	return nil
}

func (tx *Tx) restoreClaims(ownerID string, claims []row) error {
	for _, claim := range claims {
		at, err := storage.ParseExact(claim.text("location"))
		if err != nil {
			return err
		}
		err = tx.Claim(ownerID, ClaimKind(claim.text("kind")), at)
		if errors.Is(err, ErrOverlap) {
			// Its advice, to choose another directory, is of no use here.
			overlap, _, _ := strings.Cut(err.Error(), "; choose ")
			return ErrRestoreConflict.New("%s; drop that object, or use another home if it is the home, and run this again", overlap)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) revokeOtherTokens(p part, holder string, recorded []row, madeUntil Millis) error {
	ids, err := all[string](tx, `SELECT id FROM `+p.table+` WHERE `+p.owner+` = ? AND created_at <= ?`, holder, madeUntil)
	for _, id := range ids {
		if i := slices.IndexFunc(recorded, func(token row) bool { return token.text("id") == id }); i >= 0 {
			err = errors.Join(err, tx.exec(`UPDATE `+p.table+` SET expires_at = ? WHERE id = ?`, sqlValue(recorded[i]["expires_at"]), id))
		} else {
			err = errors.Join(err, tx.exec(`DELETE FROM `+p.table+` WHERE id = ?`, id))
		}
	}
	return err
}

func (tx *Tx) replaceRows(p part, ownerID string, rows []row) error {
	if err := tx.exec(`DELETE FROM `+p.table+` WHERE `+p.owner+` = ?`, ownerID); err != nil {
		return err
	}
	for _, r := range rows {
		if err := tx.insertRow(p, r); err != nil {
			return err
		}
	}
	return nil
}

// insertRow adds a row, or updates an object's main row. It skips one that refers to
// something gone, such as a grant to a user whom a later record no longer has.
func (tx *Tx) insertRow(p part, r row) error {
	for column, target := range p.refers {
		table, key, _ := strings.Cut(target, ".")
		if _, found, err := first[int](tx, `SELECT 1 FROM `+table+` WHERE `+key+` = ?`, r.text(column)); !found {
			return err
		}
	}
	var columns, updates []string
	var values []any
	for _, column := range p.columnNames() {
		// A column that was added after the record was written takes its default.
		if value, recorded := r[column]; recorded {
			columns = append(columns, column)
			updates = append(updates, column+` = excluded.`+column)
			values = append(values, sqlValue(value))
		}
	}
	for column, value := range p.blank {
		columns = append(columns, column)
		values = append(values, value)
	}
	onConflict := `DO NOTHING`
	if slices.ContainsFunc(objectKinds, func(kind objectKind) bool { return kind.main.table == p.table }) {
		onConflict = `(` + p.owner + `) DO UPDATE SET ` + strings.Join(updates, ", ")
	}
	placeholders, _ := inList(columns)
	return tx.exec(`INSERT INTO `+p.table+` (`+strings.Join(columns, ", ")+`) VALUES `+placeholders+` ON CONFLICT `+onConflict, values...)
}

func sqlValue(decoded any) any {
	if number, ok := decoded.(json.Number); ok {
		whole, _ := number.Int64() // The metastore holds no other numbers.
		return whole
	}
	return decoded
}

// describe names an object as its users know it.
func (tx *Tx) describe(r *restoring) (Restored, error) {
	main := r.main()
	restored := Restored{Kind: string(r.kind.name), Name: main.text("name"), Effect: r.effect}
	switch {
	case r.kind.name == MetastoreObject:
		restored.Name = "its own grants"
	case r.kind.name == PrincipalObject:
		restored.Kind = fold(main.text("kind"))
	case r.kind.name == NamespaceObject:
		restored.Kind = Namespace{ParentID: main.text("parent_id")}.Kind()
	case main.text("table_type") == string(View):
		restored.Kind = "view"
	case r.kind.name == TableObject && main.text("state") != string(Active):
		restored.Kind = "dropped table"
	}
	parent, err := tx.NamespaceByID(cmp.Or(main.text("schema_id"), main.text("parent_id")))
	if parent.ID != "" {
		restored.Name = parent.FullName() + "." + restored.Name
	}
	return restored, err
}

// ForgetWhatWasUnderWay ends the sign-ins and batches of an older metastore: by now,
// their users may have taken them back.
func (tx *Tx) ForgetWhatWasUnderWay() error {
	return errors.Join(tx.exec(`DELETE FROM sessions`), tx.exec(`UPDATE batches SET cancelled = TRUE`))
}

// LacksSecret lists the storage credentials and connections that were recovered without their secrets.
func (tx *Tx) LacksSecret() ([]Restored, error) {
	return all[Restored](tx, `SELECT 'storage credential' AS kind, name FROM storage_credentials WHERE LENGTH(sealed) = 0
		UNION ALL SELECT 'connection', name FROM connections WHERE LENGTH(sealed) = 0 AND credential_id = id`)
}

package metastore

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"tarn/internal/ground/fault"
)

// ErrInvalidName reports a name that no object may have.
var ErrInvalidName = fault.Class{Name: "INVALID_SCHEMA_OR_RELATION_NAME", State: "42602"}

const maxNameLength = 255

// Securable is what every object with an owner has. Tags and grants go by its
// id, which never changes and is never reused.
type Securable struct {
	ID        string `db:"id"`
	Name      string `db:"name"`
	Owner     string `db:"owner"`
	Comment   string `db:"comment"`
	CreatedAt Millis `db:"created_at"`
	CreatedBy string `db:"created_by"`
	UpdatedAt Millis `db:"updated_at"`
	UpdatedBy string `db:"updated_by"`
}

const (
	securableColumns = `id, name, owner, comment, created_at, created_by, updated_at, updated_by`
	securableValues  = `:id, :name, :owner, :comment, :created_at, :created_by, :updated_at, :updated_by`
	securableUpdate  = `ON CONFLICT (id) DO UPDATE SET name = :name, owner = :owner, comment = :comment,
		updated_at = :updated_at, updated_by = :updated_by`
)

// NewSecurable returns an object with a new id, owned by its creator.
func (tx *Tx) NewSecurable(name, creator string) Securable {
	now := tx.Now()
	return Securable{ID: uuid.NewString(), Name: fold(name), Owner: creator, CreatedAt: now, CreatedBy: creator, UpdatedAt: now, UpdatedBy: creator}
}

// Touch records that a principal changes s now.
func (tx *Tx) Touch(s *Securable, principal string) { s.UpdatedAt, s.UpdatedBy = tx.Now(), principal }

func fold(name string) string { return strings.ToLower(name) }

// normalize folds the name, and holds it to Unity Catalog's rules.
func (s *Securable) normalize() error {
	s.Name = fold(s.Name)
	forbidden := func(r rune) bool { return r == '.' || r == '/' || unicode.IsSpace(r) || unicode.IsControl(r) }
	if length := utf8.RuneCountInString(s.Name); length == 0 || length > maxNameLength || strings.ContainsFunc(s.Name, forbidden) {
		return ErrInvalidName.New("%.300q is not a valid name; use 1 to %d characters, with no period, slash, space or control character", s.Name, maxNameLength)
	}
	return nil
}

// Tag is a label on a securable.
type Tag struct {
	SecurableID string `db:"securable_id"`
	Name        string `db:"name"`
	Value       string `db:"value"`
}

// Tags returns the tags of a securable, by name.
func (tx *Tx) Tags(id string) ([]Tag, error) {
	return all[Tag](tx, `SELECT * FROM tags WHERE securable_id = ? ORDER BY name`, id)
}

// SetTag adds or replaces a tag.
func (tx *Tx) SetTag(tag Tag) error {
	tx.noteAttached(tag.SecurableID)
	return tx.execNamed(`INSERT INTO tags (securable_id, name, value) VALUES (:securable_id, :name, :value)
		ON CONFLICT (securable_id, name) DO UPDATE SET value = :value`, tag)
}

// UnsetTag removes a tag, if it is set.
func (tx *Tx) UnsetTag(id, name string) error {
	tx.noteAttached(id)
	return tx.exec(`DELETE FROM tags WHERE securable_id = ? AND name = ?`, id, name)
}

// forget removes all that is attached to a securable.
func (tx *Tx) forget(id string) error {
	tx.noteChange(id)
	for _, attached := range []string{"tags", "column_tags", "grants", "policies"} {
		if err := tx.exec(`DELETE FROM `+attached+` WHERE securable_id = ?`, id); err != nil {
			return err
		}
	}
	return tx.releaseAll(id)
}

// deleteSecurable deletes an object from its SQL table, with all that is attached to it.
func (tx *Tx) deleteSecurable(table, id string) error {
	if err := tx.forget(id); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM `+table+` WHERE id = ?`, id)
}

// noteNamed prepares to save an object whose name is unique in its SQL table. It returns
// taken if another has that name.
func (tx *Tx) noteNamed(kind ObjectKind, table string, s *Securable, taken error) error {
	if err := s.normalize(); err != nil {
		return err
	}
	tx.noteSaved(kind, s.ID)
	return tx.refuseIfAny(taken, `SELECT id FROM `+table+` WHERE name = ? AND id <> ?`, s.Name, s.ID)
}

// refuseIfAny returns refusal if a query finds an id.
func (tx *Tx) refuseIfAny(refusal error, query string, args ...any) error {
	_, found, err := first[string](tx, query, args...)
	if found {
		return refusal
	}
	return err
}

package metastore

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"tarn/internal/ground/fault"
)

// Failures to find, create or drop a principal.
var (
	ErrPrincipalNotFound = fault.Class{Name: "PRINCIPAL_DOES_NOT_EXIST", State: "42704"}
	ErrPrincipalExists   = fault.Class{Name: "PRINCIPAL_ALREADY_EXISTS", State: "42710"}
	ErrPrincipalOwns     = fault.Class{Name: "PRINCIPAL_OWNS_OBJECTS", State: "2BP01"}
)

// The groups that every metastore has.
const (
	Everyone = "account users"
	Admins   = "metastore admins"
)

// Names that are recorded in place of a principal's, and that none can take.
const (
	MaintainerName  = "predictive optimization"
	RecipientPrefix = "recipient:"
	droppedPrefix   = "dropped:"
)

// PrincipalKind says what a principal is.
type PrincipalKind string

// The kinds, as SQL spells them.
const (
	User             PrincipalKind = "USER"
	Group            PrincipalKind = "GROUP"
	ServicePrincipal PrincipalKind = "SERVICE PRINCIPAL"
)

// Principal is one who can own objects and be granted privileges.
type Principal struct {
	Name      string        `db:"name"`
	ID        string        `db:"id"`
	Kind      PrincipalKind `db:"kind"`
	CreatedAt Millis        `db:"created_at"`
	CreatedBy string        `db:"created_by"`
}

// foldPrincipal folds ASCII only, as Unicode would give the Kelvin sign the rights of k.
func foldPrincipal(name string) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf {
			return unicode.ToLower(r)
		}
		return r
	}, name)
}

// Principal finds a principal by name.
func (tx *Tx) Principal(name string) (Principal, error) {
	principal, found, err := firstCached[Principal](tx, `SELECT * FROM principals WHERE name = ?`, foldPrincipal(name))
	if err == nil && !found {
		err = ErrPrincipalNotFound.New("there is no user, group or service principal %.300q; SHOW USERS and SHOW GROUPS list them, and CREATE USER makes one", name)
	}
	return principal, err
}

// Principals lists the principals by name.
func (tx *Tx) Principals() ([]Principal, error) {
	return all[Principal](tx, `SELECT * FROM principals ORDER BY name`)
}

// AddPrincipal creates a principal.
func (tx *Tx) AddPrincipal(kind PrincipalKind, name, creator string) (Principal, error) {
	p := Principal{Name: foldPrincipal(name), ID: uuid.NewString(), Kind: kind, CreatedAt: tx.Now(), CreatedBy: creator}
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError }
	if name == "" || utf8.RuneCountInString(name) > maxNameLength || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unprintable) {
		return p, fault.ErrInvalid.New("%.300q is not a valid name for a principal; use 1 to %d printable characters, with no space at either end", name, maxNameLength)
	}
	if p.Name == MaintainerName || strings.HasPrefix(p.Name, RecipientPrefix) || strings.HasPrefix(p.Name, droppedPrefix) {
		return p, fault.ErrInvalid.New("%q is reserved, as Tarn's records show others under that name; choose one that is not %q and starts with neither %q nor %q", name, MaintainerName, RecipientPrefix, droppedPrefix)
	}
	if namesake, err := tx.Principal(name); err == nil {
		return p, ErrPrincipalExists.New("the %s %s already exists; choose another name, or add IF NOT EXISTS", fold(string(namesake.Kind)), p.Name)
	}
	tx.noteSaved(PrincipalObject, p.Name)
	return p, tx.execNamed(`INSERT INTO principals VALUES (:name, :id, :kind, :created_at, :created_by)`, p)
}

// ownedTables are the SQL tables whose rows have an owner.
var ownedTables = []string{"namespaces", "tables", "external_locations", "storage_credentials", "shares", "recipients", "connections", "functions", "volumes"}

// DeletePrincipal forgets a principal with its grants, tokens and memberships. It
// may own nothing, as that would pass to a namesake; what it has dropped goes to
// the admin.
func (tx *Tx) DeletePrincipal(name string) error {
	for _, dropped := range []string{`tables SET owner = ? WHERE state <> 'active'`, `namespaces SET owner = ? WHERE dropped`, `volumes SET owner = ? WHERE dropped_at <> 0`} {
		if err := tx.noteChanges(`UPDATE `+dropped+` AND owner = ? RETURNING id`, Admin, name); err != nil {
			return err
		}
	}
	for _, table := range ownedTables {
		switch owned, found, err := first[string](tx, `SELECT name FROM `+table+` WHERE owner = ?`, name); {
		case err != nil:
			return err
		case found:
			return ErrPrincipalOwns.New("%s owns %s; give that another owner with ALTER ... OWNER TO, or drop it", name, owned)
		}
	}
	if err := tx.exec(`UPDATE batches SET principal = ?, cancelled = TRUE WHERE principal = ?`, droppedPrefix+name, name); err != nil {
		return err
	}
	if err := tx.disownRowDeletions(name); err != nil {
		return err
	}
	// Its grants and members go with it, and some of those grants may be on built-in securables.
	tx.noteChange(Root.ID)
	if err := tx.noteChanges(`SELECT securable_id FROM grants WHERE principal = ? UNION SELECT member FROM memberships WHERE group_name = ?`, name, name); err != nil {
		return err
	}
	return tx.noteChanges(`DELETE FROM principals WHERE name = ? RETURNING name`, name)
}

// disownRowDeletions keeps a principal's rules from running with a namesake's rights.
func (tx *Tx) disownRowDeletions(name string) error {
	ruled, err := all[struct {
		TableID string      `db:"id"`
		Rule    RowDeletion `db:"row_deletion"`
	}](tx, `SELECT id, row_deletion FROM table_upkeep WHERE row_deletion <> '{}'`)
	for _, r := range ruled {
		if r.Rule.SetBy == name && err == nil {
			r.Rule.SetBy = droppedPrefix + name
			err = tx.SaveRowDeletion(r.TableID, r.Rule)
		}
	}
	return err
}

// Roles returns the names whose rights a principal has: its own, and those of its
// groups and theirs. The caller must not change the slice.
func (tx *Tx) Roles(name string) ([]string, error) {
	return allCached[string](tx, `WITH RECURSIVE roles (name) AS (
			SELECT name FROM principals WHERE name IN (?, '`+Everyone+`')
			UNION SELECT group_name FROM memberships JOIN roles ON member = roles.name)
		SELECT name FROM roles ORDER BY name`, name)
}

// Membership puts a principal directly in a group.
type Membership struct {
	Member string `db:"member"`
	Group  string `db:"group_name"`
}

// AddMember records a membership, unless it is.
func (tx *Tx) AddMember(m Membership) error {
	tx.noteChange(m.Member)
	return tx.execNamed(`INSERT INTO memberships VALUES (:member, :group_name) ON CONFLICT DO NOTHING`, m)
}

// RemoveMember ends a membership, if there is one.
func (tx *Tx) RemoveMember(m Membership) error {
	tx.noteChange(m.Member)
	return tx.execNamed(`DELETE FROM memberships WHERE member = :member AND group_name = :group_name`, m)
}

// Token is the record of a secret that stands for a principal.
type Token struct {
	ID        string `db:"id"`
	Principal string `db:"principal"`
	Comment   string `db:"comment"`
	CreatedAt Millis `db:"created_at"`
	CreatedBy string `db:"created_by"`
	ExpiresAt Millis `db:"expires_at"`
}

const selectTokens = `SELECT id, principal, comment, created_at, created_by, expires_at FROM tokens `

// AddToken records a token under the hash of its secret.
func (tx *Tx) AddToken(t Token, hash string) error {
	tx.noteChange(t.Principal)
	return tx.exec(`INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?)`, t.ID, hash, t.Principal, t.Comment, t.CreatedAt, t.CreatedBy, t.ExpiresAt)
}

// TokenByHash finds a token, expired or not, or returns the zero value.
func (tx *Tx) TokenByHash(hash string) (Token, error) {
	token, _, err := firstCached[Token](tx, selectTokens+`WHERE hash = ?`, hash)
	return token, err
}

// Tokens lists the tokens, oldest first.
func (tx *Tx) Tokens() ([]Token, error) {
	return all[Token](tx, selectTokens+`ORDER BY created_at, id`)
}

// DeleteToken forgets a token.
func (tx *Tx) DeleteToken(id string) error {
	return tx.noteChanges(`DELETE FROM tokens WHERE id = ? RETURNING principal`, id)
}

// Session is a browser that is signed in, under the hash of its cookie.
type Session struct {
	Hash      string `db:"hash"`
	Principal string `db:"principal"`
	// TokenHash is that of the token that it ends with, or empty.
	TokenHash string `db:"token_hash"`
	ExpiresAt Millis `db:"expires_at"`
}

// AddSession records a session, and forgets those that have expired.
func (tx *Tx) AddSession(s Session) error {
	return errors.Join(
		tx.exec(`DELETE FROM sessions WHERE expires_at <= ?`, tx.Now()),
		tx.execNamed(`INSERT INTO sessions VALUES (:hash, :principal, :token_hash, :expires_at)`, s))
}

// Session finds a session, expired or not, or returns the zero value.
func (tx *Tx) Session(hash string) (Session, error) {
	session, _, err := firstCached[Session](tx, `SELECT * FROM sessions WHERE hash = ?`, hash)
	return session, err
}

// DeleteSession forgets a session.
func (tx *Tx) DeleteSession(hash string) error {
	return tx.exec(`DELETE FROM sessions WHERE hash = ?`, hash)
}

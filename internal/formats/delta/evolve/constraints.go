package evolve

import (
	"strings"

	"tarn/internal/formats/delta"
)

const (
	checkPrefix = "delta.constraints."
	// keyPrefix holds primary, foreign and unique keys, which Delta does not define.
	keyPrefix = "tarn.constraints."
)

// Checks returns the condition of each CHECK constraint, by name.
func Checks(properties map[string]string) map[string]string {
	return withPrefix(properties, checkPrefix)
}

// Keys returns the SQL of each key constraint, by name. No engine enforces them.
func Keys(properties map[string]string) map[string]string { return withPrefix(properties, keyPrefix) }

// IsKey reports whether a property holds one of those.
func IsKey(property string) bool { return hasPrefixFold(property, keyPrefix) }

func withPrefix(properties map[string]string, prefix string) map[string]string {
	found := map[string]string{}
	for key, value := range properties {
		if hasPrefixFold(key, prefix) {
			found[key[len(prefix):]] = value
		}
	}
	return found
}

// Properties returns the draft's properties, which the caller must not change.
func (d *Draft) Properties() map[string]string { return d.properties }

// AddCheck adds a CHECK constraint. The caller checks the table's rows against it.
func (d *Draft) AddCheck(name, condition string) error {
	d.protocol = d.protocol.With(delta.CheckConstraints)
	return d.addConstraint(checkPrefix, name, condition)
}

// AddKey adds a key constraint.
func (d *Draft) AddKey(name, sql string) error { return d.addConstraint(keyPrefix, name, sql) }

func (d *Draft) addConstraint(prefix, name, sql string) error {
	if key, taken := d.constraintKey(name); taken {
		return ErrConstraintExists.New("the table already has a constraint %s, as %s; drop it first, or choose another name", name, d.properties[key])
	}
	d.properties[prefix+strings.ToLower(name)] = sql
	return nil
}

// DropConstraint removes a constraint of any kind.
func (d *Draft) DropConstraint(name string) error {
	key, found := d.constraintKey(name)
	if !found {
		return ErrConstraintNotFound.New("the table has no constraint %s; DESCRIBE EXTENDED lists its constraints", name)
	}
	delete(d.properties, key)
	return nil
}

func (d *Draft) constraintKey(name string) (string, bool) {
	for key := range d.properties {
		if strings.EqualFold(key, checkPrefix+name) || strings.EqualFold(key, keyPrefix+name) {
			return key, true
		}
	}
	return "", false
}

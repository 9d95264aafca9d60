package metastore

import (
	"errors"
	"slices"
)

// remove deletes an object that its record no longer has.
func (tx *Tx) remove(r *restoring) error {
	switch r.kind.name {
	case PrincipalObject:
		return tx.removePrincipal(r.id)
	case NamespaceObject:
		return tx.removeNamespace(r)
	}
	err := tx.forget(r.id)
	for _, p := range slices.Backward(r.kind.attached) {
		err = errors.Join(err, tx.replaceRows(p, r.id, nil))
	}
	return errors.Join(err, tx.replaceRows(r.kind.main, r.id, nil))
}

// removePrincipal gives the admin whatever a principal still owns here, which no record knows of.
func (tx *Tx) removePrincipal(name string) error {
	for _, table := range ownedTables {
		if err := tx.noteChanges(`UPDATE `+table+` SET owner = ? WHERE owner = ? RETURNING id`, Admin, name); err != nil {
			return err
		}
	}
	return tx.DeletePrincipal(name)
}

// removeNamespace keeps a catalog or schema that holds objects which no record knows of.
// If its name is taken now, its id stands in for that.
func (tx *Tx) removeNamespace(r *restoring) error {
	_, inUse, err := first[string](tx, `SELECT id FROM tables WHERE schema_id = ? AND state = 'active'
		UNION ALL SELECT id FROM volumes WHERE schema_id = ? AND dropped_at = 0
		UNION ALL SELECT id FROM functions WHERE schema_id = ? UNION ALL SELECT id FROM namespaces WHERE parent_id = ? AND NOT dropped`, r.id, r.id, r.id, r.id)
	if err != nil {
		return err
	}
	_, taken, err := tx.namesake(r)
	if err == nil && !taken {
		err = tx.insertRow(r.kind.main, r.main())
	}
	tx.noteChange(r.id)
	if err != nil || inUse {
		return err
	}
	return tx.DropNamespace(r.id)
}

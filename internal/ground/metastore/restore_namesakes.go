package metastore

import "errors"

// mayStandIn reports whether a namesake may stay in the place of a recorded object. An
// external location must have the same URL, or the grants would reach other files.
func (tx *Tx) mayStandIn(namesake string, r *restoring) (bool, error) {
	if r.before != nil || r.kind.name != LocationObject {
		return r.before == nil && r.kind.name == CredentialObject, nil
	}
	_, sameURL, err := first[string](tx, `SELECT id FROM external_locations WHERE id = ? AND location = ?`, namesake, r.main().text("location"))
	return sameURL, err
}

// namesake finds the id of another object that stands in the way of r.
func (tx *Tx) namesake(r *restoring) (id string, found bool, err error) {
	main := r.main()
	query, args := `SELECT id FROM `+r.kind.main.table+` WHERE id <> ? AND `, []any{r.id, main.text("name")}
	switch r.kind.name {
	case PrincipalObject:
		return "", false, nil
	case NamespaceObject:
		if main["dropped"] == true {
			return "", false, nil
		}
		return first[string](tx, query+`name = ? AND parent_id = ? AND NOT dropped`, append(args, main.text("parent_id"))...)
	case TableObject:
		if main.text("state") != string(Active) {
			return "", false, nil
		}
		return first[string](tx, query+`name = ? AND schema_id = ? AND state = 'active'`, append(args, main.text("schema_id"))...)
	case VolumeObject:
		if sqlValue(main["dropped_at"]) != int64(0) {
			return "", false, nil
		}
		return first[string](tx, query+`name = ? AND schema_id = ? AND dropped_at = 0`, append(args, main.text("schema_id"))...)
	case FunctionObject:
		return first[string](tx, query+`name = ? AND schema_id = ?`, append(args, main.text("schema_id"))...)
	case LocationObject:
		return first[string](tx, query+`(name = ? OR id IN (SELECT owner_id FROM claims WHERE kind = ? AND location = ?))`,
			append(args, ExternalLocationClaim, main.text("location"))...)
	}
	return first[string](tx, query+`name = ?`, args...)
}

// replaceNamespace puts a recorded catalog or schema in the place of a namesake, such as
// the main.default of a new metastore, and gives it what that one holds.
func (tx *Tx) replaceNamespace(namesake string, r *restoring) error {
	if err := tx.exec(`UPDATE namespaces SET dropped = TRUE WHERE id = ?`, namesake); err != nil {
		return err
	}
	if err := tx.insertRow(r.kind.main, r.main()); err != nil {
		return err
	}
	tx.changes.placesAll = true
	return errors.Join(
		tx.noteChanges(`UPDATE namespaces SET parent_id = ? WHERE parent_id = ? RETURNING id`, r.id, namesake),
		tx.noteChanges(`UPDATE tables SET schema_id = ? WHERE schema_id = ? RETURNING id`, r.id, namesake),
		tx.noteChanges(`UPDATE functions SET schema_id = ? WHERE schema_id = ? RETURNING id`, r.id, namesake),
		tx.noteChanges(`UPDATE volumes SET schema_id = ? WHERE schema_id = ? RETURNING id`, r.id, namesake),
		tx.DropNamespace(namesake),
	)
}

// mergeInto gives the owner, grants, tags and users of a recorded credential or external
// location to the namesake that stays in its place.
func (tx *Tx) mergeInto(kept string, r *restoring) error {
	tx.noteChange(kept)
	for _, p := range securableParts() {
		for _, attached := range r.after[p.table] {
			attached[p.owner] = kept
			if err := tx.insertRow(p, attached); err != nil {
				return err
			}
		}
	}
	return errors.Join(
		tx.exec(`UPDATE `+r.kind.main.table+` SET owner = ? WHERE id = ?`, r.main().text("owner"), kept),
		tx.noteChanges(`UPDATE external_locations SET credential_id = ? WHERE credential_id = ? RETURNING id`, kept, r.id),
		tx.noteChanges(`UPDATE connections SET credential_id = ? WHERE credential_id = ? RETURNING id`, kept, r.id),
	)
}

package metastore

// ColumnTag is a label on a column of the table with its SecurableID.
type ColumnTag struct {
	Tag
	Column string `db:"column_name"`
}

// ColumnTags returns the tags on a table's columns, by column and then name.
func (tx *Tx) ColumnTags(tableID string) ([]ColumnTag, error) {
	return all[ColumnTag](tx, `SELECT * FROM column_tags WHERE securable_id = ? ORDER BY column_name, name`, tableID)
}

// TagsOfColumn returns the values of one column's tags, by name.
func (tx *Tx) TagsOfColumn(tableID, column string) (map[string]string, error) {
	tags, err := all[Tag](tx, `SELECT name, value FROM column_tags WHERE securable_id = ? AND column_name = ?`, tableID, fold(column))
	values := map[string]string{}
	for _, tag := range tags {
		values[tag.Name] = tag.Value
	}
	return values, err
}

// SaveTagsOfColumn replaces the tags of one column.
func (tx *Tx) SaveTagsOfColumn(tableID, column string, values map[string]string) error {
	tx.noteAttached(tableID)
	err := tx.exec(`DELETE FROM column_tags WHERE securable_id = ? AND column_name = ?`, tableID, fold(column))
	for name, value := range values {
		if err == nil {
			err = tx.exec(`INSERT INTO column_tags VALUES (?, ?, ?, ?)`, tableID, fold(column), name, value)
		}
	}
	return err
}

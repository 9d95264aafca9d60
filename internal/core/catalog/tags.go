package catalog

import (
	"cmp"
	"context"
	"unicode/utf8"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

// Unity Catalog's limits on tags.
const (
	maxTags           = 50
	maxTagKeyLength   = 255
	maxTagValueLength = 1000
)

// Tags returns the tags of those catalogs, schemas, tables and volumes that the caller sees,
// by id and then name.
func (s *Service) Tags(ctx context.Context, ids []string) (map[string][]metastore.Tag, error) {
	return access.ReadAudited(ctx, s.Caller, audit.On("listTags"), func(tx *access.Tx) (map[string][]metastore.Tag, error) {
		tags := map[string][]metastore.Tag{}
		for _, id := range ids {
			found, err := tx.Unchecked.Tags(id)
			if err != nil {
				return nil, err
			}
			if len(found) > 0 && seesID(tx, id) {
				tags[id] = found
			}
		}
		return tags, nil
	})
}

func seesID(tx *access.Tx, id string) bool {
	if table, err := tx.Unchecked.TableByID(id); err == nil {
		return tx.Sees(table.Object())
	}
	if volume, found, _ := tx.Unchecked.VolumeByID(id); found {
		return tx.Sees(volume.Object())
	}
	n, err := tx.Unchecked.NamespaceByID(id)
	tx.FailIf(err)
	return tx.Sees(n.Object())
}

// checkTags refuses the tags that an object or a column would have, if they are past a limit.
func checkTags(values map[string]string) error {
	for key, value := range values {
		if key == "" || utf8.RuneCountInString(key) > maxTagKeyLength || utf8.RuneCountInString(value) > maxTagValueLength {
			return fault.ErrInvalid.New("the tag %.40q is empty or too long; use a key of 1 to %d characters, and a value of up to %d", key, maxTagKeyLength, maxTagValueLength)
		}
	}
	if len(values) > maxTags {
		return fault.ErrInvalid.New("an object can have %d tags, and this would make %d; remove some with UNSET TAGS", maxTags, len(values))
	}
	return nil
}

func editTags(tx *metastore.Tx, id string, edits Edits) error {
	tags, err := tx.Tags(id)
	values := map[string]string{}
	for _, tag := range tags {
		values[tag.Name] = tag.Value
	}
	if err := cmp.Or(err, checkTags(edits.ApplyTo(values))); err != nil {
		return err
	}
	for _, key := range edits.Unset {
		if err := tx.UnsetTag(id, key); err != nil {
			return err
		}
	}
	for key, value := range edits.Set {
		if err := tx.SetTag(metastore.Tag{SecurableID: id, Name: key, Value: value}); err != nil {
			return err
		}
	}
	return nil
}

// ColumnTags returns the tags on the columns of those tables that the caller sees, by id.
func (s *Service) ColumnTags(ctx context.Context, tables []metastore.Table) (map[string][]metastore.ColumnTag, error) {
	return access.ReadAudited(ctx, s.Caller, audit.On("listColumnTags"), func(tx *access.Tx) (map[string][]metastore.ColumnTag, error) {
		tags := map[string][]metastore.ColumnTag{}
		for _, table := range tables {
			found, err := tx.Unchecked.ColumnTags(table.ID)
			if err != nil {
				return nil, err
			}
			if len(found) > 0 && seesID(tx, table.ID) {
				tags[table.ID] = found
			}
		}
		return tags, nil
	})
}

// EditColumnTags takes the same privilege as an edit of the table's own tags.
func (s *Service) EditColumnTags(ctx context.Context, ref access.Ref, column string, edits Edits) error {
	return s.Caller.Change(ctx, ref.Action("updateColumnTags").With("column_name", column), func(tx *access.Tx) error {
		entry, err := tx.RegisteredTable(ref)
		if err != nil {
			return err
		}
		values, err := tx.Unchecked.TagsOfColumn(entry.ID, column)
		values = edits.ApplyTo(values)
		if err := cmp.Or(err, RequireChange(tx, entry.Object(), Change{Tags: edits}), checkTags(values)); err != nil {
			return err
		}
		return tx.Unchecked.SaveTagsOfColumn(entry.ID, column, values)
	})
}

// FollowColumn gives a column's tags to its new name. With no new name, it has been dropped.
func (s *Service) FollowColumn(ctx context.Context, ref access.Ref, from, to string) error {
	return s.Caller.Change(ctx, ref.Action("updateColumnTags").With("column_name", from), func(tx *access.Tx) error {
		entry, err := tx.RegisteredTable(ref, metastore.Modify)
		if err != nil {
			return err
		}
		values, err := tx.Unchecked.TagsOfColumn(entry.ID, from)
		if err := cmp.Or(err, tx.Unchecked.SaveTagsOfColumn(entry.ID, from, nil)); err != nil || to == "" {
			return err
		}
		return tx.Unchecked.SaveTagsOfColumn(entry.ID, to, values)
	})
}

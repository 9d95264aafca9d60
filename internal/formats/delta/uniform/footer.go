package uniform

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"tarn/internal/formats/table"
	"tarn/internal/ground/storage"
)

// vetFooter returns a data file's number of rows, unless Iceberg readers would take its
// columns for others. Delta readers go by names, in any letter case. Iceberg's go by the
// file's own field ids if it has any, and else by exact names.
func (w *writer) vetFooter(ctx context.Context, f liveFile) (count int64, lacksIDs bool, err error) {
	// Where Delta readers go by ids too, only those within arrays and maps are in doubt.
	if count, counted := f.NumRecords(); counted && w.layout.mode == table.MapByID && !w.layout.mapping.mayHoldCollections() {
		return count, false, nil
	}
	unreadable := func(cause any) error {
		return ErrUnsupported.Sub("UNREADABLE_FILE").New("the footer of %s cannot be read (%v); load the table again and, if the file is damaged, restore it or remove it from the table", f.at, cause)
	}
	defer func() {
		if cause := recover(); cause != nil { // The library panics on some damaged files.
			err = unreadable(cause)
		}
	}()
	reader, err := file.NewParquetReader(storage.TailReaderAt(ctx, w.store, storage.Object{Location: f.at, Size: f.Size}))
	if err != nil {
		return 0, false, unreadable(err)
	}
	defer reader.Close()
	column, lacksIDs := w.layout.misread(reader.MetaData().Schema.Root())
	if column != "" {
		return 0, false, ErrUnsupported.Sub("FILE_COLUMNS").New("Iceberg readers would misread the column %s of %s, as the file's own field ids or letter case differ from the table's; rewrite the table with INSERT OVERWRITE t SELECT * FROM t, and have its writer leave out field ids", column, f.at)
	}
	return reader.NumRows(), lacksIDs, nil
}

// misread names a column of a file that Iceberg readers would not find, or take for another.
// If there is none, it reports whether the file has ids for only some of its columns.
func (l *layout) misread(root *schema.GroupNode) (column string, lacksIDs bool) {
	unmapped := l.mode == table.NoMapping
	var hasIDs bool
	var withoutID string
	var visit func(*schema.GroupNode, *mapped)
	visit = func(group *schema.GroupNode, parent *mapped) {
		fields, ofCollection := members(group)
		for name, node := range fields {
			id := int(node.FieldID())
			hasIDs = hasIDs || id >= 0
			entry, exact := parent.find(name)
			if l.mode == table.MapByID && id >= 0 && !ofCollection {
				entry = parent.withID(id)
			}
			switch {
			case entry == nil || entry.hidden:
				// A dropped column keeps its id, but in an unmapped table a later one could get it.
				if id >= 0 && (unmapped || l.types[id] != "") {
					column = node.Path()
				}
				continue
			case id >= 0 && id != entry.ID, id < 0 && !exact:
				column = node.Path()
			case id < 0:
				withoutID = node.Path()
			}
			if inner, nested := node.(*schema.GroupNode); nested {
				visit(inner, entry)
			}
		}
	}
	visit(root, &l.mapping)
	switch {
	case column != "" || !hasIDs:
		return column, false
	case unmapped:
		return withoutID, false
	}
	return "", withoutID != ""
}

// mayHoldCollections reports whether a column is or was an array or a map. A field that is
// named like a member of one counts too.
func (m *mapped) mayHoldCollections() bool {
	return slices.ContainsFunc(m.Fields, func(member *mapped) bool {
		return slices.Contains(member.Names, "element") || slices.Contains(member.Names, "key") || member.mayHoldCollections()
	})
}

// withID returns the member that has an id, or nil.
func (m *mapped) withID(id int) *mapped {
	if i := slices.IndexFunc(m.Fields, func(member *mapped) bool { return member.ID == id }); i >= 0 {
		return m.Fields[i]
	}
	return nil
}

// find returns the member of a name, or else one that differs in letter case.
func (m *mapped) find(name string) (entry *mapped, exact bool) {
	for _, member := range m.Fields {
		if slices.Contains(member.Names, name) {
			return member, true
		}
		if slices.ContainsFunc(member.Names, func(own string) bool { return strings.EqualFold(own, name) }) {
			entry = member
		}
	}
	return entry, false
}

// members returns a group's fields by their names in a name mapping, and whether the group
// is an array or a map.
func members(group *schema.GroupNode) (fields map[string]schema.Node, ofCollection bool) {
	if group.NumFields() == 1 {
		repeated, nested := group.Field(0).(*schema.GroupNode)
		switch kind := group.ConvertedType(); {
		case kind == schema.ConvertedTypes.List && nested && repeated.NumFields() == 1 && repeated.Name() != "array":
			return map[string]schema.Node{"element": repeated.Field(0)}, true
		case kind == schema.ConvertedTypes.List:
			return map[string]schema.Node{"element": group.Field(0)}, true
		case (kind == schema.ConvertedTypes.Map || kind == schema.ConvertedTypes.MapKeyValue) && nested && repeated.NumFields() == 2:
			return map[string]schema.Node{"key": repeated.Field(0), "value": repeated.Field(1)}, true
		}
	}
	fields = make(map[string]schema.Node, group.NumFields())
	for i := range group.NumFields() {
		fields[group.Field(i).Name()] = group.Field(i)
	}
	return fields, false
}

// Iceberg's Java reader goes by field ids alone in a file that has any, and gives NULL for an
// array or a map whose members have none. Most Delta writers leave out just those ids when
// columns are mapped. PyIceberg falls back on the name mapping, and reads such files right.
//
// So they are listed, in manifests of their own, whose names tell a later snapshot that it
// still has some without another look at any footer.

const (
	lackingIDsPrefix = "manifest-lacking-ids"
	// lackingIDsKey counts those files, in the summary of a snapshot that has any.
	lackingIDsKey = "tarn.files-lacking-ids"
)

func (m manifest) lacksIDs() bool { return strings.HasPrefix(path.Base(m.Path), lackingIDsPrefix) }

func (s snapshotRecord) lacksIDs() bool { return s.Summary[lackingIDsKey] != "" }

// RequireFieldIDs refuses a table that a reader which goes by field ids alone would misread.
func (t Table) RequireFieldIDs() error {
	m, err := decodeMetadata(t.Location, t.Metadata)
	if err != nil || !m.current().lacksIDs() {
		return err
	}
	return ErrUnsupported.Sub("MISSING_FIELD_IDS").New("in %s of the table's data files an array or a map has no field ids for its members, so this client could read it as NULL; "+
		"run INSERT OVERWRITE t SELECT * FROM t in Tarn or, if Spark writes the table, have Spark enable delta.enableIcebergCompatV2 and rewrite it", m.current().Summary[lackingIDsKey])
}

package unity

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/redact"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/interfaces/server/rest"
)

// What Spark adds to the properties of a table that it creates.
const (
	tableTypeProperty = "table_type"
	// optionPrefix marks the options of a table of plain files. Each is sent without it too.
	optionPrefix = "option."
	// updateErrorProperty says why Delta left the columns out.
	updateErrorProperty = "delta.catalogUpdateError"
	// pathOption repeats the storage_location of a table of plain files.
	pathOption = "path"
)

// newName is how a request names a table that is yet to be.
type newName struct {
	Name    string `json:"name"`
	Catalog string `json:"catalog_name"`
	Schema  string `json:"schema_name"`
}

func (n newName) parse() (metastore.TableName, error) {
	if n.Catalog == "" || n.Schema == "" || n.Name == "" {
		return metastore.TableName{}, fault.ErrInvalid.New("the table's name is not whole; give name, catalog_name and schema_name")
	}
	return metastore.TableName{Catalog: n.Catalog, Schema: n.Schema, Table: n.Name}, nil
}

type tableRequest struct {
	newName
	Type       metastore.TableType `json:"table_type"`
	Format     metastore.Format    `json:"data_source_format"`
	Location   string              `json:"storage_location"`
	Comment    string              `json:"comment"`
	Columns    []columnInfo        `json:"columns"`
	Properties map[string]string   `json:"properties"`
}

func (a *API) createTable(c rest.Call, r tableRequest) (any, error) {
	name, err := r.parse()
	if err != nil {
		return nil, err
	}
	r.Format = cmp.Or(metastore.Format(strings.ToUpper(string(r.Format))), metastore.Delta)
	switch {
	case r.Type != metastore.Managed && r.Type != metastore.External:
		err = fault.ErrInvalid.New("table_type cannot be %.40q; give MANAGED or EXTERNAL, or use CREATE VIEW", r.Type)
	case r.Type == metastore.Managed && r.Location != "":
		err = finishStagedTable(c, name, r)
	default:
		err = defineTable(c, name, r)
	}
	if err != nil {
		return nil, err
	}
	return a.getTable(c, access.Ref{Name: name})
}

// defineTable creates a table as the request defines it, or registers the one at its location.
func defineTable(c rest.Call, name metastore.TableName, r tableRequest) (err error) {
	table := tables.NewTable{Ref: access.Ref{Name: name}, Comment: r.Comment}
	if r.Type == metastore.External {
		if table.Location, err = rest.ParseLocation(r.Location); err != nil {
			return err
		}
	}
	if _, describesLog := r.Properties[rest.LastUpdateProperty]; describesLog && r.Format == metastore.Delta && r.Type == metastore.External {
		// The request repeats all of the log, with much that no CREATE TABLE may set.
		written := table
		written.Existing = true
		if err := c.Caller.Engines.CreateTable(c.Context(), written, metastore.Definition{}); !errors.Is(err, storage.ErrNotFound) {
			return err
		}
	}
	definition, err := r.definition()
	if err != nil {
		return err
	}
	if r.Format == metastore.Delta {
		return c.Caller.Engines.CreateTable(c.Context(), table, definition)
	}
	entry := metastore.Table{Type: metastore.External, Format: r.Format, Location: metastore.Place{Location: table.Location}, Definition: definition}
	entry.Comment = r.Comment
	return c.Caller.Tables.DefineFiles(c.Context(), name, entry)
}

func (r tableRequest) definition() (d metastore.Definition, err error) {
	d.Properties, d.Options = r.settings()
	slices.SortStableFunc(r.Columns, func(a, b columnInfo) int { return cmp.Compare(a.Position, b.Position) })
	for _, column := range r.Columns {
		field, err := column.field()
		if err != nil {
			return d, err
		}
		d.Columns = append(d.Columns, field)
	}
	partitions := slices.DeleteFunc(r.Columns, func(c columnInfo) bool { return c.Partition == nil })
	slices.SortStableFunc(partitions, func(a, b columnInfo) int { return cmp.Compare(*a.Partition, *b.Partition) })
	d.PartitionColumns = slice.Map(partitions, func(c columnInfo) string { return c.Name })
	return d, nil
}

// settings sorts the request's properties into the table's own and the options of its
// files, and leaves out what is only the client's.
func (r tableRequest) settings() (properties, options map[string]string) {
	properties, options = map[string]string{}, map[string]string{}
	given := redact.Map(r.Properties)
	if strings.EqualFold(given[tableTypeProperty], string(r.Type)) {
		delete(given, tableTypeProperty)
	}
	for _, key := range []string{rest.LastUpdateProperty, rest.LastTimeProperty, updateErrorProperty} {
		delete(given, key)
	}
	plainFiles := r.Format != metastore.Delta
	if plainFiles {
		maps.DeleteFunc(given, func(key, _ string) bool {
			return strings.EqualFold(strings.TrimPrefix(key, optionPrefix), pathOption)
		})
	}
	for key, value := range given {
		option, isOption := strings.CutPrefix(key, optionPrefix)
		_, repeatsOption := given[optionPrefix+key]
		switch {
		case plainFiles && isOption:
			options[option] = value
		case !plainFiles || !repeatsOption:
			properties[key] = value
		}
	}
	return properties, options
}

// An engine creates a managed table in three steps: it stages the table, writes version 0
// at the location that it was given, and then creates a table at that location.

type stagingTableInfo struct {
	newName
	ID       string `json:"id"`
	Location string `json:"staging_location"`
}

func stageTable(c rest.Call, r newName) (any, error) {
	name, err := r.parse()
	if err != nil {
		return nil, err
	}
	entry, err := c.Caller.Engines.StageTable(c.Context(), name)
	return stagingTableInfo{
		newName: newName{Name: entry.Name, Catalog: entry.Catalog, Schema: entry.Schema},
		ID:      entry.ID, Location: rest.URLOf(entry.Location.Location),
	}, err
}

// finishStagedTable takes the columns and properties from the log, which the request only repeats.
func finishStagedTable(c rest.Call, name metastore.TableName, r tableRequest) error {
	if r.Format != metastore.Delta {
		return fault.ErrInvalid.New("only a Delta table can be managed; give the data_source_format DELTA, or make the table EXTERNAL")
	}
	at, err := rest.ParseLocation(r.Location)
	if err != nil {
		return err
	}
	err = c.Caller.Engines.FinishStagedTable(c.Context(), name, at, r.Comment, func(string, delta.State) error { return nil })
	if errors.Is(err, metastore.ErrTableNotFound) {
		return fault.ErrInvalid.New("Tarn chooses where a managed table goes, and has no staging table at %s; leave out storage_location, give that of a new staging table, or make the table EXTERNAL", at)
	}
	return err
}

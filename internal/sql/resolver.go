package sql

import (
	"context"
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/engine/query"
	"tarn/internal/formats/delta/skipping"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
	"tarn/internal/lake"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

var errTimeTravel = fault.Class{Name: "UNSUPPORTED_FEATURE.TIME_TRAVEL", State: "0A000"}

// resolver finds what a statement's queries read. However often they name a table,
// they see one version of it.
type resolver struct {
	// definesView hides the session's variables and functions, which a stored view will not have.
	definesView bool
	x           *execution
	opened      map[tableKey]tables.Table
	read        map[tableKey]bool
	// views are those that the queries have named, temporary ones included.
	views []metastore.Table
	// definers hold the rights of the stored views, by their ids.
	definers map[string]*lake.Caller
	// replaced is the table whose rows the queries' result will take the place of, if any.
	replaced tableKey
	// metMask is true once a query has named a table that has a mask.
	metMask bool
	// newFiles are those that a COPY INTO loads.
	newFiles *bind.Relation
}

// tableKey identifies a table: by its id, or by its location if it has none.
type tableKey struct {
	id       string
	location storage.Location
}

func keyOf(entry metastore.Table) tableKey {
	if entry.ID != "" {
		return tableKey{id: entry.ID}
	}
	return tableKey{location: entry.Location.Location}
}

// resolver returns one whose queries see the pinned tables as they are given.
func (x *execution) resolver(pinned ...tables.Table) *resolver {
	r := &resolver{x: x, opened: map[tableKey]tables.Table{}, read: map[tableKey]bool{}, definers: map[string]*lake.Caller{}}
	for _, table := range pinned {
		r.opened[keyOf(table.Entry)] = table
	}
	return r
}

func (x *execution) binder(ctx context.Context) *bind.Binder { return x.resolver().binder(ctx) }

func (r *resolver) binder(ctx context.Context) *bind.Binder { return r.x.binderWith(ctx, r) }

func (x *execution) binderWith(ctx context.Context, r bind.Resolver) *bind.Binder {
	return bind.New(ctx, bind.Session{Resolver: r, User: x.caller.User(), Namespace: x.namespace, Now: x.now, Evaluate: x.evaluate, List: x.list})
}

// scanned reports whether the queries bound so far read the latest version of a table.
func (r *resolver) scanned(table tables.Table) bool { return r.read[keyOf(table.Entry)] }

// reader returns the caller that reads the tables which some text names.
func (r *resolver) reader(in bind.Namespace) *lake.Caller {
	if in.Definer == "" {
		return r.x.caller
	}
	return r.definers[in.Definer]
}

// mayRead reports whether the session's own user could select from a table that some text
// names. If not, the number of files that a filter rules out would tell them of its values.
func (r *resolver) mayRead(ctx context.Context, name syntax.Name, in bind.Namespace) bool {
	if in.Definer == "" {
		return true
	}
	ref, err := refIn(name, in)
	if err != nil {
		return false
	}
	_, err = access.Read(ctx, r.x.caller.Caller, func(tx *access.Tx) (metastore.Table, error) { return tx.RegisteredTable(ref, metastore.Select) })
	return err == nil
}

// Table implements bind.Resolver.
func (r *resolver) Table(ctx context.Context, name syntax.Name, in bind.Namespace, asOf *bind.AsOf) (*bind.Relation, error) {
	if r.newFiles != nil && in.Definer == "" && slices.Equal(name.Parts, []string{newFiles}) {
		return r.newFiles, nil
	}
	if !r.mayRead(ctx, name, in) {
		r.x.work.HideTally()
	}
	if isFilesPath(name) {
		return r.pathRelation(ctx, r.reader(in), name, asOf)
	}
	ref, err := refIn(name, in)
	if err != nil {
		return nil, err
	}
	if relation, ok := r.x.systemTable(r.reader(in), ref.Name); ok {
		return relation, refuseTimeTravel(name, asOf)
	}
	entry, temporary := r.x.temporaryView(name)
	// A stored view never reads a temporary one.
	if !temporary || in.Definer != "" {
		entry, err = r.reader(in).Catalog.Entry(ctx, ref)
	}
	switch {
	case err != nil:
		return nil, err
	case entry.Type == metastore.View:
		r.views = append(r.views, entry)
		if entry.ID != "" {
			owner, err := r.reader(in).Tables.ThroughView(ctx, entry)
			if err != nil {
				return nil, err
			}
			r.definers[entry.ID] = r.x.caller.As(owner)
		}
		return viewRelation(entry), refuseTimeTravel(name, asOf)
	case entry.Policy.Protects() && ref.Path.IsZero() && asOf == nil:
		return r.protectedRelation(ctx, r.reader(in), ref.Name)
	case entry.Format != metastore.Delta && ref.Path.IsZero():
		return r.filesRelation(ctx, r.reader(in), name, entry, asOf)
	}
	opened, err := r.open(ctx, r.reader(in), ref, entry, asOf)
	if err != nil {
		return nil, err
	}
	if len(opened.Snapshot.Schema.Fields) == 0 {
		return nil, tables.ErrNoSchema.New("%s has no columns yet; load it with COPY INTO and the copy option mergeSchema, or add columns", name)
	}
	// Constants are evaluated before any scan, and an instance started for them is then of no more use.
	r.x.work.Allow(opened.Snapshot.Log.Root())
	relation := &bind.Relation{Name: nameParts(entry), Schema: opened.Snapshot.Schema}
	if !ref.Path.IsZero() {
		relation.Name = name.Parts
	}
	relation.Scan = func(ctx context.Context, columns []int, filter table.Predicate) (string, error) {
		return r.x.scan(ctx, opened, columns, filter)
	}
	relation.Head = func(ctx context.Context, columns []int, rows int64) (string, error) {
		read, err := query.Head(ctx, skipping.Over(opened.Snapshot), columns, rows)
		if err != nil {
			return "", err
		}
		r.x.noteScan(opened, read)
		return r.x.work.Read(ctx, read)
	}
	return relation, nil
}

func (r *resolver) open(ctx context.Context, reader *lake.Caller, ref access.Ref, entry metastore.Table, asOf *bind.AsOf) (tables.Table, error) {
	if asOf != nil {
		if err := refuseInTransaction(r.x.caller, "TIME_TRAVEL_QUERY", "time travel"); err != nil {
			return tables.Table{}, err
		}
		return reader.Tables.Read(ctx, ref, tables.AsOf(*asOf))
	}
	key := keyOf(entry)
	r.read[key] = true
	if table, ok := r.opened[key]; ok {
		return reader.Tables.Reread(ctx, ref, table)
	}
	table, err := reader.Tables.Read(ctx, ref, tables.AsOf{})
	if err == nil {
		r.opened[key] = table
	}
	return table, err
}

func refuseTimeTravel(name syntax.Name, asOf *bind.AsOf) error {
	if asOf == nil {
		return nil
	}
	return errTimeTravel.New("%s has no versions, as it is not a Delta table; only its present rows can be read", name)
}

func nameParts(entry metastore.Table) []string {
	if entry.Catalog == "" {
		return []string{entry.Name}
	}
	return []string{entry.Catalog, entry.Schema, entry.Name}
}

// viewRelation picks a view's columns from its query by name, so that a * in it
// keeps its meaning when a table gains columns or reorders them.
func viewRelation(view metastore.Table) *bind.Relation {
	d := view.Definition
	text := d.Query
	if !hasDuplicates(d.QueryColumns) {
		quoted := slice.Map(d.QueryColumns, syntax.Backticked)
		text = "SELECT " + strings.Join(quoted, ", ") + " FROM (" + text + "\n)"
	}
	return &bind.Relation{
		Name: nameParts(view), Schema: types.StructOf(d.Columns...),
		View: &bind.View{Text: text, Namespace: bind.Namespace{Catalog: d.QueryCatalog, Schema: d.QuerySchema, Definer: view.ID}},
	}
}

func hasDuplicates(names []string) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(slice.Map(names, strings.ToLower))))) < len(names)
}

// reading is a method of tables.Service that opens a version of a table.
type reading = func(context.Context, access.Ref, tables.AsOf) (tables.Table, error)

// readAsOf opens the Delta table that a statement names, at the version of a clause
// that may be nil.
func (x *execution) readAsOf(ctx context.Context, read reading, name syntax.Name, clause *syntax.AsOf) (tables.Table, error) {
	ref, err := x.ref(name)
	if err != nil {
		return tables.Table{}, err
	}
	asOf, err := x.binder(ctx).AsOf(clause)
	if err != nil {
		return tables.Table{}, err
	}
	if asOf == nil {
		asOf = &bind.AsOf{}
	}
	return read(ctx, ref, tables.AsOf(*asOf))
}

// scan is query.Statement's Scan, from which predictive optimization learns.
func (x *execution) scan(ctx context.Context, table tables.Table, columns []int, filter table.Predicate) (string, error) {
	read, err := x.prune(ctx, table, columns, filter)
	if err != nil {
		return "", err
	}
	return x.work.Read(ctx, read)
}

func (x *execution) prune(ctx context.Context, table tables.Table, columns []int, filter table.Predicate) (query.Read, error) {
	read, err := query.Prune(ctx, skipping.Over(table.Snapshot), columns, filter)
	if err == nil {
		x.noteScan(table, read)
	}
	return read, err
}

func (x *execution) noteScan(table tables.Table, read query.Read) {
	x.caller.Optimize.NoteScan(table.Entry, read.Predicate, len(read.Files), len(read.Files)+read.Skipped.Files)
}

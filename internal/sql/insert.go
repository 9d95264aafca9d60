package sql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

var (
	errColumnGivenTwice = fault.Class{Name: "COLUMN_ALREADY_EXISTS", State: "42711"}
	errNotPartition     = fault.Class{Name: "NON_PARTITION_COLUMN", State: "42000"}
)

// givenAlias is DuckDB's name for the rows that a statement brings.
const givenAlias = "given"

type insertedRows struct {
	Affected int64 `column:"num_affected_rows"`
	Inserted int64 `column:"num_inserted_rows"`
}

// insertion is one attempt at an INSERT.
type insertion struct {
	*rowEdit
	*syntax.Insert
	settings Settings
	// parameters are what the table's history shows of it.
	parameters map[string]delta.Text
}

func (x *execution) insert(ctx context.Context, s *syntax.Insert) (Result, error) {
	open := x.caller.Tables.Insert
	if removesRows(s) {
		open = x.caller.Tables.Write // It takes what DELETE does.
	}
	counts, err := x.editRowsBy(ctx, open, &syntax.Table{Name: s.Table, Alias: syntax.Alias{Name: s.Alias}}, func(e *rowEdit) error {
		return (&insertion{rowEdit: e, Insert: s, settings: x.settings}).run(ctx)
	})
	if err != nil {
		return Result{}, err
	}
	return affecting(counts.Inserted, insertedRows{Affected: counts.Inserted, Inserted: counts.Inserted}), nil
}

func (i *insertion) run(ctx context.Context) error {
	if i.masked || i.replacesMatches() {
		i.binder.RefuseMaskedValues()
	}
	if i.SchemaEvolution || i.settings.MergesSchemas {
		if err := i.evolveForInsert(ctx, i.Insert); err != nil {
			return err
		}
	}
	row, source, err := i.insertedRow(i.Insert)
	if err != nil {
		return err
	}
	i.parameters = map[string]delta.Text{"mode": "Append", "partitionBy": jsonList(i.table.Metadata.PartitionColumns)}
	if removesRows(i.Insert) {
		i.parameters["mode"] = "Overwrite"
	}
	rows, err := i.makeRoom(ctx, row, source)
	if err != nil {
		return err
	}
	err = i.Append(ctx, rows)
	i.describe("WRITE", i.parameters, map[string]int64{
		"numFiles": i.Files.Added, "numOutputRows": i.Rows.Inserted, "numOutputBytes": i.Files.AddedBytes,
		"numRemovedFiles": i.Files.Removed, "numRemovedBytes": i.Files.RemovedBytes,
	})
	return err
}

// insertedRow binds the query, and matches its columns with the table's.
func (e *rowEdit) insertedRow(s *syntax.Insert) (row newRow, source bind.Query, err error) {
	row = e.emptyRow()
	if err := e.setPartition(row, s.Partition); err != nil {
		return row, source, err
	}
	names := s.Columns
	if s.ByName {
		if source, err = e.binder.Query(s.Query); err != nil {
			return row, source, err
		}
		for _, f := range source.Fields {
			names = append(names, f.Name)
		}
	}
	var columns []int
	var targets []types.Field
	for i, f := range e.fields() {
		if names == nil && !row.given[i] {
			columns, targets = append(columns, i), append(targets, f)
		}
	}
	scope := e.binder.Over(e.input())
	for _, name := range names {
		path, err := scope.Target(syntax.Name{Pos: s.Pos, Parts: []string{name}}, 0)
		if err != nil {
			return row, source, err
		}
		columns, targets = append(columns, path[0]), append(targets, e.fields()[path[0]])
	}
	if !s.ByName {
		bindQuery := e.binder.QueryInto
		if s.ReplaceOn != nil {
			bindQuery = e.binder.QueryFor // The condition knows the query's columns by their own names.
		}
		if source, err = bindQuery(s.Query, targets); err != nil {
			return row, source, err
		}
	}
	for n, i := range columns {
		if err := e.setColumn(row, i, source.Column(givenAlias, n), s.ByName); err != nil {
			return row, source, err
		}
	}
	if values, ok := s.Query.Body.(*syntax.Values); ok {
		for n, i := range columns {
			row.given[i] = !slices.ContainsFunc(values.Rows, func(cells []syntax.Expr) bool { return isDefault(cells[n]) })
		}
	}
	return row, source, nil
}

func isDefault(value syntax.Expr) bool {
	_, ok := value.(*syntax.Default)
	return ok
}

// setPartition sets the columns that a PARTITION clause gives values.
func (e *rowEdit) setPartition(row newRow, clause []syntax.Assignment) error {
	for _, a := range clause {
		i, err := e.partitionColumn(a.Column)
		if err != nil {
			return err
		}
		if a.Value == nil {
			continue
		}
		value, err := e.binder.Over().Expr(a.Value)
		if err == nil {
			err = e.setColumn(row, i, value, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *rowEdit) partitionColumn(name syntax.Name) (int, error) {
	i := e.table.Schema.Index(name.Last())
	if len(name.Parts) > 1 || i < 0 || !e.table.Metadata.IsPartition(e.fields()[i]) {
		return 0, errNotPartition.New("%s is not a partition column; the table is partitioned by (%s) (%s)", name, strings.Join(e.table.Metadata.PartitionColumns, ", "), name.Where())
	}
	return i, nil
}

// partitionFilter returns the condition for the rows in a PARTITION clause, or nil
// if that is all of them.
func (e *rowEdit) partitionFilter(clause []syntax.Assignment) (*syntax.SourceExpr, error) {
	var terms []syntax.Expr
	var texts []string
	for _, a := range clause {
		i, err := e.partitionColumn(a.Column)
		if err != nil {
			return nil, err
		}
		if a.Value == nil {
			continue
		}
		t := e.fields()[i].Type
		value, err := e.binder.Constant(a.Value, t)
		if err != nil {
			return nil, err
		}
		column := &syntax.Column{Name: a.Column}
		if value == nil || value == "" {
			terms, texts = append(terms, &syntax.IsNull{Pos: column.Pos, X: column}), append(texts, a.Column.String()+" IS NULL")
			continue
		}
		terms = append(terms, &syntax.Binary{Pos: column.Pos, Op: "=", Left: column, Right: &syntax.Cast{Pos: column.Pos, X: a.Value, Type: t}})
		texts = append(texts, a.Column.String()+" = "+ducksql.Uncast(value, t))
	}
	if terms == nil {
		return nil, nil
	}
	return &syntax.SourceExpr{Expr: &syntax.Logical{Pos: terms[0].Position(), Op: "AND", Terms: terms}, Text: strings.Join(texts, " AND ")}, nil
}

// rowsToAppend completes a row for each of the source's, and has them checked.
func (e *rowEdit) rowsToAppend(row newRow, source bind.Query) (string, error) {
	generated, err := e.enforceRules()
	if err == nil {
		err = cmp.Or(e.fillDefaults(row), e.checkIdentities(row, write.Insert))
	}
	if err != nil {
		return "", err
	}
	rows := fmt.Sprintf("SELECT %s FROM (%s) %s", e.asRow(row.values), source.SQL, givenAlias)
	rows = e.identities("", row).fill(rows, row.lacks)
	// VALUES may give a column in some rows and DEFAULT, which is then null, in others.
	return e.binder.Finish(generated.fill(rows, func(i int) string { return row.lacks(i) + " AND " + rowColumn(i) + " IS NULL" }))
}

// writeQuery writes rows that have the columns of a table which is about to be
// created or replaced. The caller commits the writer, and closes it.
func (x *execution) writeQuery(ctx context.Context, b *bind.Binder, table *delta.Snapshot, source bind.Query) (*write.Writer, error) {
	writer, err := write.New(x.work, table)
	if err != nil {
		return nil, err
	}
	e := &rowEdit{Writer: writer, binder: b, table: table}
	row := e.emptyRow()
	for i := range source.Fields {
		if err := e.setColumn(row, i, source.Column(givenAlias, i), false); err != nil {
			return nil, err
		}
	}
	rows, err := e.rowsToAppend(row, source)
	if err == nil {
		err = e.Append(ctx, rows)
	}
	if err != nil {
		e.Close(ctx)
		return nil, err
	}
	return writer, nil
}

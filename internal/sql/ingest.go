package sql

import (
	"context"
	"fmt"
	"slices"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/write"
	"tarn/internal/features/ingest"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/types"
	"tarn/internal/lake"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// IngestTarget returns a table whose ingested rows meet the same rules as those of INSERT.
func IngestTarget(ctx context.Context, caller *lake.Caller, engine *query.Engine, name metastore.TableName) (ingest.Target, error) {
	target, err := caller.Ingest.Target(ctx, name)
	target.Prepare = func(ctx context.Context, work *query.Statement, table *delta.Snapshot, shape ingest.Shape, given string) (*write.Writer, string, error) {
		writer, err := write.New(work, table)
		if err != nil {
			return nil, "", err
		}
		e := bareEdit(ctx, caller, engine, work, table)
		e.Writer = writer
		row, source := e.emptyRow(), bind.Query{SQL: given, Fields: shape.Fields}
		for i := range e.fields() {
			if err := e.setIngested(row, i, source, shape.Defaulted); err != nil {
				return nil, "", err
			}
		}
		rows, err := e.rowsToAppend(row, source)
		return writer, rows, err
	}
	return target, err
}

func (e *rowEdit) setIngested(row newRow, i int, source bind.Query, defaulted []int) (err error) {
	f, value := e.fields()[i], source.Column(givenAlias, i)
	if f.Type.Kind == types.Variant {
		value, err = e.parsedJSON(source, i)
	}
	if err == nil {
		err = e.setColumn(row, i, value, false)
	}
	if flag := slices.Index(defaulted, i); flag >= 0 && err == nil {
		value, err = e.binder.Default(f)
		row.values[i] = fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", source.Column(givenAlias, len(e.fields())+flag).SQL, value.SQL, row.values[i])
	}
	// A generated or identity column is computed in the rows where it is null.
	row.given[i] = f.Metadata.Text(evolve.GeneratedKey) == "" && !e.isIdentity(i)
	return err
}

// parsedJSON returns the variant that a column has the JSON of.
func (e *rowEdit) parsedJSON(source bind.Query, column int) (bind.Expr, error) {
	input := bind.Input{Alias: givenAlias, Fields: slices.Clone(source.Fields)}
	for i := range input.Fields {
		input.Fields[i].Name = ducksql.Column(i)
	}
	call, err := syntax.ParseExpr("parse_json(" + ducksql.Column(column) + ")")
	if err != nil {
		return bind.Expr{}, err
	}
	return e.binder.Over(input).Expr(call)
}

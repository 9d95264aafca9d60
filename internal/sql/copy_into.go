package sql

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/engine/external"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/loads"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
	"tarn/internal/lake"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// newFiles is the name by which the query of a COPY INTO knows the files that it loads.
const newFiles = "new files"

type copiedRows struct {
	insertedRows
	// Skipped is always 0, as a file that cannot be read fails the statement.
	Skipped int64 `column:"num_skipped_corrupt_files"`
}

// load is one COPY INTO.
type load struct {
	*syntax.CopyInto
	settings Settings
	// files are all that the statement names, loaded or not.
	files  *external.Table
	forced bool
}

func (x *execution) copyInto(ctx context.Context, s *syntax.CopyInto) (Result, error) {
	l := &load{CopyInto: s, settings: x.settings}
	if err := l.takeCopyOptions(); err != nil {
		return Result{}, err
	}
	if err := l.list(ctx, x.caller); err != nil {
		return Result{}, err
	}
	counts, err := x.editRowsBy(ctx, x.caller.Tables.Insert, &syntax.Table{Name: s.Table}, func(e *rowEdit) error { return l.attempt(ctx, e) })
	if err != nil {
		return Result{}, err
	}
	return affecting(counts.Inserted, copiedRows{insertedRows: insertedRows{counts.Inserted, counts.Inserted}}), nil
}

func (l *load) takeCopyOptions() error {
	for _, option := range l.CopyOptions {
		setting := map[string]*bool{"force": &l.forced, "mergeschema": &l.settings.MergesSchemas}[strings.ToLower(option.Key)]
		value, err := strconv.ParseBool(strings.ToLower(option.Value))
		if setting == nil || err != nil {
			return external.ErrOption.New("COPY_OPTIONS cannot have this %s; it takes force and mergeSchema, each true or false", option.Key)
		}
		*setting = value
	}
	return nil
}

func (l *load) list(ctx context.Context, caller *lake.Caller) (err error) {
	entry := filesEntry(l.Format, storage.Location{})
	entry.Definition.Options = propertyMap(l.FormatOptions)
	if l.files, err = openPath(ctx, caller, l.Path, &entry, external.Selection{Pattern: l.Pattern, Unsorted: true}); err != nil {
		return err
	}
	listed, err := l.files.Files(ctx)
	if err != nil || l.Files == nil {
		return err
	}
	isFound := map[string]bool{}
	for _, name := range l.Files {
		isFound[name] = false
	}
	for _, file := range listed {
		if _, isNamed := isFound[file.Key]; isNamed {
			isFound[file.Key] = true
		}
	}
	if i := slices.IndexFunc(l.Files, func(name string) bool { return !isFound[name] }); i >= 0 {
		return storage.ErrNotFound.New("%s has no file %.300q, or it is empty or hidden; give names that are relative to that directory", l.Path, l.Files[i])
	}
	l.files = l.files.Only(func(file external.Listed) bool { return isFound[file.Key] })
	return nil
}

// attempt loads the files that this version of the table has not. After a rival's load, it runs again.
func (l *load) attempt(ctx context.Context, e *rowEdit) (err error) {
	var loaded loads.Files
	if !l.forced {
		if loaded, err = loads.Read(ctx, e.table); err != nil {
			return err
		}
	}
	files := l.files.Only(func(file external.Listed) bool { return !loaded.Has(file.Location) })
	pending, err := files.Files(ctx)
	if err != nil || len(pending) == 0 {
		return err
	}
	if err := files.Define(ctx); err != nil {
		return err
	}
	insert := l.asInsert()
	if insert.ByName && l.Items == nil {
		if err := l.checkKnown(files.Columns, e.table.Schema); err != nil {
			return err
		}
		files.Expect(e.table.Schema)
	}
	e.resolver.newFiles = e.resolver.relationOf(files, []string{newFiles})
	if err := (&insertion{rowEdit: e, Insert: insert, settings: l.settings}).run(ctx); err != nil {
		return err
	}
	e.Tx.Operation, e.Tx.Parameters = "COPY INTO", map[string]delta.Text{}
	e.Tx.Metrics["numSourceFiles"] = delta.Number(int64(len(pending)))
	loads.Record(&e.Tx, slice.Map(pending, func(file external.Listed) storage.Location { return file.Location }), e.table.Log.Now())
	return nil
}

func (l *load) asInsert() *syntax.Insert {
	rows := &syntax.Select{Pos: l.Pos, Items: l.Items, From: &syntax.Table{Pos: l.Pos, Name: syntax.Name{Parts: []string{newFiles}}}}
	if l.Items == nil {
		rows.Items = []syntax.Expr{&syntax.Star{Pos: l.Pos}}
	}
	return &syntax.Insert{Pos: l.Pos, Columns: l.Columns, ByName: l.Columns == nil && !l.ByPosition, Query: &syntax.Query{Pos: l.Pos, Body: rows}}
}

// checkKnown refuses columns that the table has no place for, with the advice that INSERT could not give.
func (l *load) checkKnown(columns []types.Field, table types.Type) error {
	i := slices.IndexFunc(columns, func(f types.Field) bool { return table.Index(f.Name) < 0 })
	switch {
	case i < 0 || l.settings.MergesSchemas:
		return nil
	case columns[i].Name == "_c0":
		return bind.ErrUnresolvedColumn.New("the files' columns have no names; add FORMAT_OPTIONS ('header' = 'true'), or write COPY INTO %s BY POSITION", l.Table)
	}
	return bind.ErrUnresolvedColumn.New("the files have the column %s, which %s lacks; add COPY_OPTIONS ('mergeSchema' = 'true'), or load from (SELECT ... FROM 'path')", syntax.QuoteName(columns[i].Name), l.Table)
}

package sql

import (
	"context"
	"regexp"
	"slices"
	"strconv"

	"tarn/internal/core/access"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// The rows of a search have the columns that Databricks' drivers read.
type (
	foundSchema struct {
		Name    string `column:"databaseName"`
		Catalog string `column:"catalog"`
	}
	foundTable struct {
		Schema      string `column:"namespace"`
		Name        string `column:"tableName"`
		Temporary   bool   `column:"isTemporary"`
		Information string `column:"information"`
		Catalog     string `column:"catalogName"`
		Type        string `column:"tableType"`
		Comment     string `column:"remarks"`
	}
	foundColumn struct {
		Name string `column:"col_name"`
		foundIn
		Type      string  `column:"columnType"`
		Size      *int32  `column:"columnSize"`
		Digits    *int32  `column:"decimalDigits"`
		Radix     *int32  `column:"radix"`
		Nullable  string  `column:"isNullable"`
		Comment   string  `column:"remarks"`
		Position  int32   `column:"ordinalPosition"`
		Identity  string  `column:"isAutoIncrement"`
		Generated string  `column:"isGenerated"`
		Code      int32   `column:"dataType"`
		Default   *string `column:"columnDefault"`
	}
	foundFunction struct {
		Name     string `column:"functionName"`
		Schema   string `column:"namespace"`
		Catalog  string `column:"catalogName"`
		Comment  string `column:"remarks"`
		Type     int32  `column:"functionType"`
		Specific string `column:"specificName"`
	}
	foundIn struct {
		Catalog string `column:"catalogName"`
		Schema  string `column:"namespace"`
		Table   string `column:"tableName"`
	}
	foundKey struct {
		foundIn
		Column   string `column:"col_name"`
		Position int32  `column:"keySeq"`
		Name     string `column:"constraintName"`
		Kind     string `column:"constraintType"`
	}
	foundForeignKey struct {
		ParentCatalog string `column:"parentCatalogName"`
		ParentSchema  string `column:"parentNamespace"`
		ParentTable   string `column:"parentTableName"`
		ParentColumn  string `column:"parentColName"`
		foundIn
		Column        string  `column:"col_name"`
		Position      int32   `column:"keySeq"`
		OnUpdate      int32   `column:"updateRule"`
		OnDelete      int32   `column:"deleteRule"`
		Name          string  `column:"constraintName"`
		ParentName    *string `column:"parentConstraintName"`
		Deferrability int32   `column:"deferrability"`
	}
)

// searcher runs one search.
type searcher struct {
	*execution
	in                  access.NamespaceName
	schema, table, name *regexp.Regexp
}

func (x *execution) search(ctx context.Context, statement *syntax.Search) (Result, error) {
	patterns, err := slice.TryMap([]*string{statement.Schema, statement.Table, statement.Like}, likePattern)
	if err != nil {
		return Result{}, err
	}
	s := searcher{execution: x, in: access.NamespaceName{Catalog: statement.Catalog}, schema: patterns[0], table: patterns[1], name: patterns[2]}
	found, err := map[syntax.Listing]func(context.Context) (Result, error){
		syntax.ShowSchemas: s.schemas, syntax.ShowTables: s.tables, syntax.ShowColumns: s.columns,
		syntax.ShowFunctions: s.functions, syntax.ShowKeys: s.primaryKeys, syntax.ShowForeignKeys: s.foreignKeys,
	}[statement.What](ctx)
	// To JDBC, a catalog that does not exist is one in which nothing is found.
	return found, fault.Ignore(err, metastore.ErrCatalogNotFound)
}

func (s searcher) schemas(ctx context.Context) (Result, error) {
	schemas, err := s.caller.Catalog.Schemas(ctx, s.in.Catalog)
	return listing(schemas, s.name, func(n metastore.Namespace) (string, foundSchema) { return n.Name, foundSchema{n.Name, n.Parent} }), err
}

func (s searcher) entries(ctx context.Context) ([]metastore.Table, error) {
	tables, err := s.caller.Catalog.Tables(ctx, s.in)
	return slices.DeleteFunc(tables, func(t metastore.Table) bool { return !s.schema.MatchString(t.Schema) || !s.table.MatchString(t.Name) }), err
}

func (s searcher) tables(ctx context.Context) (Result, error) {
	tables, err := s.entries(ctx)
	return listing(tables, s.name, func(t metastore.Table) (string, foundTable) {
		row := foundTable{Schema: t.Schema, Name: t.Name, Catalog: t.Catalog, Type: "TABLE", Comment: t.Comment}
		if t.Type == metastore.View {
			row.Type = "VIEW"
		}
		return t.Name, row
	}), err
}

func (s searcher) columns(ctx context.Context) (Result, error) {
	rows, err := inspectEach(ctx, s.execution, s.entries, func(t inspection) (rows []foundColumn) {
		for i, f := range t.columns {
			if s.name.MatchString(f.Name) {
				rows = append(rows, foundColumnOf(t, i))
			}
		}
		return rows
	})
	return Tabulate(rows), err
}

func foundColumnOf(t inspection, position int) foundColumn {
	f := t.columns[position]
	described := jdbcTypeOf(f.Type)
	return foundColumn{
		Name: f.Name, foundIn: foundIn{t.Catalog, t.Schema, t.Name}, Position: int32(position),
		Type: f.Type.Upper(), Code: described.Code, Size: described.Size, Digits: described.Digits, Radix: described.Radix,
		Nullable: strconv.FormatBool(f.Nullable), Comment: f.Metadata.Text(types.CommentKey), Default: OrNull(f.Metadata.Text(evolve.DefaultKey)),
		Identity: yesOrNo(f.Metadata[delta.IdentityStartKey] != nil), Generated: yesOrNo(f.Metadata[evolve.GeneratedKey] != nil),
	}
}

func (s searcher) functions(ctx context.Context) (Result, error) {
	const returnsNoTable = 1
	functions, err := s.caller.Catalog.Functions(ctx, s.in)
	functions = slices.DeleteFunc(functions, func(f metastore.Function) bool { return !s.schema.MatchString(f.Schema) })
	return listing(functions, s.name, func(f metastore.Function) (string, foundFunction) {
		return f.Name, foundFunction{f.Name, f.Schema, f.Catalog, f.Comment, returnsNoTable, f.Name}
	}), err
}

func (s searcher) primaryKeys(ctx context.Context) (Result, error) {
	keys, err := s.keysOf(ctx, s.entries, primaryKey)
	var rows []foundKey
	for _, k := range keys {
		for i, column := range k.Columns {
			rows = append(rows, foundKey{foundIn(k.table), column, int32(i + 1), k.Name, "PRIMARY"})
		}
	}
	return Tabulate(rows), err
}

func (s searcher) foreignKeys(ctx context.Context) (Result, error) {
	const noAction, initiallyDeferred = 3, 5
	keys, err := s.keysOf(ctx, s.entries, foreignKey)
	var rows []foundForeignKey
	for _, k := range keys {
		for i, parentColumn := range k.ParentColumns[:min(len(k.ParentColumns), len(k.Columns))] {
			rows = append(rows, foundForeignKey{
				k.parent.Catalog, k.parent.Schema, k.parent.Table, parentColumn, foundIn(k.table), k.Columns[i], int32(i + 1),
				noAction, noAction, k.Name, OrNull(k.referenced.Name), initiallyDeferred,
			})
		}
	}
	return Tabulate(rows), err
}

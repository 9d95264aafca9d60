package sql

import (
	"iter"
	"reflect"
	"slices"
	"strings"
	"time"

	"tarn/internal/engine/result"
	"tarn/internal/ground/types"
)

// Result is what a statement returns. The zero value has no columns and no rows.
type Result struct {
	Columns []types.Field
	// Affected is how many rows the statement has changed, if it is of that kind.
	Affected *int64
	// Transfers is true if the one row tells a driver to upload, download or remove a file.
	Transfers bool
	rows      iter.Seq2[[]any, error]
	// failure fails the statement once its rows, which explain it, are out.
	failure error
}

// Stream returns a result whose rows come from elsewhere.
func Stream(columns []types.Field, rows iter.Seq2[[]any, error]) Result {
	return Result{Columns: columns, rows: rows}
}

// All yields the rows, whose values are those of package result. The slice that
// holds a row may be reused.
func (r Result) All() iter.Seq2[[]any, error] {
	if r.rows == nil {
		return func(func([]any, error) bool) {}
	}
	return r.rows
}

// Drain computes rows that are not shown, since any of them may fail.
func (r Result) Drain() error {
	for _, err := range r.All() {
		if err != nil {
			return err
		}
	}
	return nil
}

// Tabulate returns a result with a column for each field of Row, named by its
// `column` tag. A field is a string, bool, int32, int64, time.Time, a struct or slice
// of such or a map from string to one, or a pointer, which is NULL if nil. The fields
// of an embedded struct are columns of their own.
func Tabulate[Row any](rows []Row) Result {
	return tabulateAll(func(yield func(Row, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	})
}

// affecting returns the one row in which a statement counts the rows that it has changed.
func affecting[Row any](affected int64, row Row) Result {
	counted := Tabulate([]Row{row})
	counted.Affected = &affected
	return counted
}

// tabulateAll is Tabulate for rows that are made as they are read.
func tabulateAll[Row any](rows iter.Seq2[Row, error]) Result {
	return Result{Columns: sqlType(reflect.TypeFor[Row]()).Fields, rows: func(yield func([]any, error) bool) {
		for row, err := range rows {
			if !yield(appendFields(nil, reflect.ValueOf(row)), err) {
				return
			}
		}
	}}
}

// date is a time in a column of the type DATE.
type date time.Time

func appendFields(values []any, row reflect.Value) []any {
	for i := range row.NumField() {
		if row.Type().Field(i).Anonymous {
			values = appendFields(values, row.Field(i))
		} else {
			values = append(values, sqlValue(row.Field(i)))
		}
	}
	return values
}

func structType(t reflect.Type) types.Type {
	switch t {
	case reflect.TypeFor[time.Time]():
		return types.Of(types.Timestamp)
	case reflect.TypeFor[date]():
		return types.Of(types.Date)
	}
	var fields []types.Field
	for _, field := range reflect.VisibleFields(t) {
		if !field.Anonymous {
			fields = append(fields, types.Field{Name: field.Tag.Get("column"), Type: sqlType(field.Type), Nullable: true})
		}
	}
	return types.StructOf(fields...)
}

func sqlType(t reflect.Type) types.Type {
	switch t.Kind() {
	case reflect.Pointer:
		return sqlType(t.Elem())
	case reflect.Slice:
		return types.ArrayOf(sqlType(t.Elem()))
	case reflect.Map:
		return types.MapOf(sqlType(t.Key()), sqlType(t.Elem()))
	case reflect.Bool:
		return types.Of(types.Boolean)
	case reflect.Int32:
		return types.Of(types.Integer)
	case reflect.Int, reflect.Int64:
		return types.Of(types.Long)
	case reflect.Struct:
		return structType(t)
	default:
		return types.Of(types.String)
	}
}

func sqlValue(v reflect.Value) any {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return nil
		}
		return sqlValue(v.Elem())
	case reflect.Slice:
		elements := make([]any, v.Len())
		for i := range elements {
			elements[i] = sqlValue(v.Index(i))
		}
		return elements
	case reflect.Map:
		entries := []result.Entry{}
		for key, value := range v.Seq2() {
			entries = append(entries, result.Entry{Key: key.String(), Value: sqlValue(value)})
		}
		slices.SortFunc(entries, func(a, b result.Entry) int { return strings.Compare(a.Key.(string), b.Key.(string)) })
		return entries
	case reflect.Bool:
		return v.Bool()
	case reflect.Int, reflect.Int32, reflect.Int64:
		return v.Int()
	case reflect.Struct:
		switch at := v.Interface().(type) {
		case time.Time:
			return at.UTC()
		case date:
			return time.Time(at).UTC().Truncate(24 * time.Hour)
		}
		return appendFields(nil, v)
	default:
		return v.String()
	}
}

// OrNull makes the zero value NULL.
func OrNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

package query

import (
	"fmt"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/result"
	"tarn/internal/ground/types"
)

// Values returns a SELECT of rows held in Go. Its columns are the fields of a
// struct type, named by position.
func Values(columns types.Type, rows [][]any) string {
	if len(rows) == 0 {
		return Values(columns, [][]any{make([]any, len(columns.Fields))}) + " WHERE false"
	}
	names := make([]string, len(columns.Fields))
	for i := range names {
		names[i] = ducksql.Column(i)
	}
	tuples := ducksql.List(rows, func(_ int, row []any) string {
		return "(" + ducksql.List(columns.Fields, func(i int, f types.Field) string { return literal(row[i], f.Type) }) + ")"
	})
	return "SELECT * FROM (VALUES " + tuples + ") given(" + strings.Join(names, ", ") + ")"
}

func literal(value any, t types.Type) string {
	switch v := value.(type) {
	case result.Variant:
		return ducksql.String(string(v)) + "::JSON::VARIANT"
	case []result.Entry:
		return ducksql.Cast(fmt.Sprintf("map([%s], [%s])",
			ducksql.List(v, func(_ int, e result.Entry) string { return literal(e.Key, *t.Key) }),
			ducksql.List(v, func(_ int, e result.Entry) string { return literal(e.Value, *t.Element) })), t)
	case []any:
		if t.Kind == types.Array {
			return ducksql.Cast("["+ducksql.List(v, func(_ int, element any) string { return literal(element, *t.Element) })+"]", t)
		}
		return "{" + ducksql.List(t.Fields, func(i int, f types.Field) string { return ducksql.Ident(f.Name) + ": " + literal(v[i], f.Type) }) + "}"
	}
	return ducksql.Literal(value, t)
}

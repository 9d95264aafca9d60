package write

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// errNegativeZero ends a COPY that may have to do without dictionaries. No user sees it.
var errNegativeZero = fault.Class{Name: "NEGATIVE_ZERO", State: "22000"}

// copy has DuckDB write a query of the stored columns to a new path in a directory.
//
// Its dictionaries take -0.0 and 0.0 for one value, and cannot be turned off for one column. So
// at the first negative zero it starts again without any.
func (w *Writer) copy(ctx context.Context, sql, dir, options string) ([]query.Written, error) {
	if w.statement.IsFrugal() {
		options += fmt.Sprint(", ROW_GROUP_SIZE_BYTES ", frugalGroupBytes)
	}
	files, err := w.statement.Copy(ctx, w.layout.refusingNegativeZeros(sql), filepath.Join(dir, uuid.NewString()), options)
	if errors.Is(err, errNegativeZero) {
		files, err = w.statement.Copy(ctx, sql, filepath.Join(dir, uuid.NewString()), options+", DICTIONARY_SIZE_LIMIT 0")
	}
	if err != nil {
		return nil, err
	}
	if err := w.layout.requireVariantFields(files); err != nil {
		return nil, err
	}
	return files, trimPadding(ctx, files)
}

func (l layout) refusingNegativeZeros(sql string) string {
	var guarded []string
	for _, f := range l.stored {
		if name := ducksql.Ident(f.Name); holdsFloats(f.Type) {
			guarded = append(guarded, fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END AS %[3]s", hasNegativeZero(name, f.Type), ducksql.Raise(errNegativeZero, "''"), name))
		}
	}
	if len(guarded) == 0 {
		return sql
	}
	return "SELECT * REPLACE (" + strings.Join(guarded, ", ") + ") FROM (" + sql + ")"
}

func holdsFloats(t types.Type) bool { return t.Contains(types.Float) || t.Contains(types.Double) }

// hasNegativeZero returns a condition on a stored value that holds floats.
func hasNegativeZero(value string, t types.Type) string {
	switch t.Kind {
	case types.Array:
		return "list_contains(" + ducksql.EachElement(value, func(element string) string { return hasNegativeZero(element, *t.Element) }) + ", true)"
	case types.Map:
		return hasNegativeZero("map_entries("+value+")", types.ArrayOf(types.StructOf(types.Field{Type: *t.Key}, types.Field{Type: *t.Element})))
	case types.Struct:
		var members []string
		for i, f := range slices.DeleteFunc(slices.Clone(t.Fields), isVoid) {
			if holdsFloats(f.Type) {
				members = append(members, hasNegativeZero(ducksql.Member(value, i), f.Type))
			}
		}
		return "(" + strings.Join(members, " OR ") + ")"
	}
	return fmt.Sprintf("(%s = 0 AND signbit(%[1]s))", value)
}

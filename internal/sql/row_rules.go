package sql

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"encoding/json"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// ErrConstraintViolated reports a new row that breaks a CHECK constraint, an
// invariant, or the expression of a generated column.
var ErrConstraintViolated = fault.Class{Name: "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES", State: "23001"}

// generators holds the SQL of each generated column, by position.
type generators map[int]string

// enforceRules makes the writer check new rows against the table's constraints.
func (e *rowEdit) enforceRules() (generators, error) {
	rules := map[string]string{}
	for name, text := range evolve.Checks(e.table.Metadata.Configuration) {
		rules["the CHECK constraint "+name] = text
	}
	if err := findInvariants("", e.table.Schema, rules); err != nil {
		return nil, err
	}
	for _, rule := range slices.Sorted(maps.Keys(rules)) {
		if _, err := e.require(rule, rules[rule], nil); err != nil {
			return nil, err
		}
	}
	generated := generators{}
	for i, f := range e.fields() {
		if text := f.Metadata.Text(evolve.GeneratedKey); text != "" && e.table.Protocol.Has(delta.GeneratedColumns) {
			var err error
			if generated[i], err = e.require("the expression of the generated column "+f.Name, text, &i); err != nil {
				return nil, err
			}
		}
	}
	return generated, nil
}

func findInvariants(prefix string, t types.Type, rules map[string]string) error {
	for _, f := range t.Fields {
		if text := f.Metadata.Text("delta.invariants"); text != "" {
			var invariant struct{ Expression struct{ Expression string } }
			if err := json.Unmarshal([]byte(text), &invariant); err != nil {
				return delta.ErrUnsupportedWrite.New("the invariant on %s%s is not one that Tarn can read (%v); use the engine that added it", prefix, f.Name, err)
			}
			rules["the invariant on "+prefix+f.Name] = invariant.Expression.Expression
		}
		if err := findInvariants(prefix+f.Name+".", f.Type, rules); err != nil {
			return err
		}
	}
	return nil
}

// require demands that a stored expression is true or, given a column, equal to
// that column. It returns the expression's SQL.
func (e *rowEdit) require(rule, text string, column *int) (string, error) {
	scope := e.binder.Over(e.input())
	node, err := syntax.ParseExpr(text)
	var value bind.Expr
	switch {
	case err != nil:
	case column == nil:
		value, err = scope.Condition(node)
	default:
		if value, err = scope.Expr(node); err == nil {
			value, err = bind.Assign(value, e.fields()[*column], false)
			value.SQL = e.asStored(*column, value.SQL)
		}
	}
	if err == nil && value.HasSubquery() {
		err = fault.ErrUnsupported.New("it holds a subquery; drop it")
	}
	if err != nil {
		return "", fmt.Errorf("cannot evaluate %s (%s): %w", rule, text, err)
	}

	holds, shown := value.SQL, scope.Used(0)
	if column != nil {
		holds, shown = rowColumn(*column)+" IS NOT DISTINCT FROM ("+value.SQL+")", append(shown, *column)
	}
	message := ducksql.String(fmt.Sprintf("a row breaks %s (%s)", rule, text))
	for n, i := range shown {
		separator := ", "
		if n == 0 {
			separator = " with "
		}
		message += fmt.Sprintf(" || %s || coalesce(%s::VARCHAR, 'NULL')", ducksql.String(separator+e.fields()[i].Name+" = "), rowColumn(i))
	}
	e.Require(write.Check{Holds: holds, Class: ErrConstraintViolated, Message: message + " || '; correct the row'"})
	return value.SQL, e.checkRuleIsBlind(rule, shown)
}

// asStored makes an empty partition value the NULL that the log takes it for, so
// that rules judge the row that will be read back.
func (e *rowEdit) asStored(column int, value string) string {
	f := e.fields()[column]
	if kind := f.Type.Kind; (kind == types.String || kind == types.Binary) && e.table.Metadata.IsPartition(f) {
		return "nullif(" + value + ", " + ducksql.Cast("''", f.Type) + ")"
	}
	return value
}

func rowColumn(i int) string { return write.RowAlias + "." + ducksql.Column(i) }

// fill computes generated columns in the rows for which wanted, an expression, is true.
func (g generators) fill(rows string, wanted func(column int) string) string {
	if len(g) == 0 {
		return rows
	}
	var replaced []string
	for _, i := range slices.Sorted(maps.Keys(g)) {
		replaced = append(replaced, fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END AS %s", wanted(i), g[i], rowColumn(i), ducksql.Column(i)))
	}
	return fmt.Sprintf("SELECT * REPLACE (%s) FROM (%s) %s", strings.Join(replaced, ", "), rows, write.RowAlias)
}

// newRow is the values that a statement gives a row.
type newRow struct {
	values []string
	// assigned marks the columns that the statement sets, and given those that it sets to anything but DEFAULT.
	assigned, given []bool
}

func (e *rowEdit) emptyRow() newRow {
	columns := len(e.fields())
	return newRow{values: make([]string, columns), assigned: make([]bool, columns), given: make([]bool, columns)}
}

// lacks is what generators.fill wants.
func (r newRow) lacks(column int) string { return fmt.Sprint(!r.given[column]) }

// setColumn stores a value in a column of the row.
func (e *rowEdit) setColumn(row newRow, column int, value bind.Expr, byName bool) error {
	if row.given[column] {
		return errColumnGivenTwice.New("column %s is given twice; give it once", e.fields()[column].Name)
	}
	value, err := bind.Assign(value, e.fields()[column], byName)
	row.values[column], row.assigned[column], row.given[column] = value.SQL, true, true
	return err
}

// fillDefaults completes a row that is to be inserted.
func (e *rowEdit) fillDefaults(row newRow) error {
	for i, f := range e.fields() {
		if row.values[i] == "" {
			value, err := e.binder.Default(f)
			if err != nil {
				return fmt.Errorf("cannot evaluate the default of column %s: %w", f.Name, err)
			}
			row.values[i] = value.SQL
		}
	}
	return nil
}

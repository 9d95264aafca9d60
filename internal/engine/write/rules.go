package write

import (
	"context"
	"fmt"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// ErrNotNull reports a null where the schema allows none.
var ErrNotNull = fault.Class{Name: "DELTA_NOT_NULL_CONSTRAINT_VIOLATED", State: "23502"}

// RowAlias qualifies the table's columns in a Check and in a Condition.
const RowAlias = "t"

// Check is a rule for new rows.
type Check struct {
	// Holds is a boolean expression. Null breaks the rule.
	Holds string
	Class fault.Class
	// Message is an expression for the error's text.
	Message string
}

func nullChecks(table *delta.Snapshot) []Check {
	var checks []Check
	for i, f := range table.Schema.Fields {
		value := RowAlias + "." + ducksql.Column(i)
		if table.Metadata.IsPartition(f) {
			value = partitionKey(value, f.Type)
		}
		for _, rule := range nullRules(f.Name, f.Type, f.Nullable) {
			checks = append(checks, Check{
				Holds: "NOT (" + rule.broken(value) + ")", Class: ErrNotNull,
				Message: ducksql.String(fmt.Sprintf("a row has null in %s, which is NOT NULL; give it a value", rule.name)),
			})
		}
	}
	return checks
}

// nullRule finds a forbidden null somewhere inside a value.
type nullRule struct {
	name   string
	broken func(value string) string
}

func nullRules(name string, t types.Type, nullable bool) []nullRule {
	var rules []nullRule
	if !nullable {
		rules = append(rules, nullRule{name, func(value string) string { return value + " IS NULL" }})
	}
	for i, f := range t.Fields {
		for _, inner := range nullRules(name+"."+f.Name, f.Type, f.Nullable) {
			rules = append(rules, nullRule{inner.name, func(value string) string {
				return value + " IS NOT NULL AND " + inner.broken(ducksql.Member(value, i))
			}})
		}
	}
	inList := func(function string, inner []nullRule) {
		for _, rule := range inner {
			rules = append(rules, nullRule{rule.name, func(value string) string {
				return "list_contains(" + ducksql.EachElement(function+"("+value+")", rule.broken) + ", true) IS TRUE"
			}})
		}
	}
	switch t.Kind {
	case types.Array:
		inList("", nullRules(name+".element", *t.Element, t.ContainsNull))
	case types.Map:
		inList("map_keys", nullRules(name+".key", *t.Key, true))
		inList("map_values", nullRules(name+".value", *t.Element, t.ContainsNull))
	}
	return rules
}

// Require adds checks for the rows inserted or updated from now on.
func (w *Writer) Require(checks ...Check) { w.checks = append(w.checks, checks...) }

// checked returns the same rows, but fails on one that breaks a check. DuckDB does
// not move a filter below a projection that can raise an error, so rows that the
// query goes on to drop are never checked.
func (w *Writer) checked(rows string) string {
	if len(w.checks) == 0 {
		return rows
	}
	var cases strings.Builder
	for _, check := range w.checks {
		fmt.Fprintf(&cases, " WHEN (%s) IS NOT TRUE THEN %s", check.Holds, ducksql.Raise(check.Class, check.Message))
	}
	return fmt.Sprintf("SELECT * EXCLUDE (valid) FROM (SELECT *, CASE%s ELSE true END AS valid FROM (%s) %s) WHERE valid", cases.String(), rows, RowAlias)
}

// Try returns the error that Append would find in some rows, and writes nothing.
func (w *Writer) Try(ctx context.Context, rows string) error {
	used := "count(COLUMNS(*))"
	for _, p := range w.layout.partitions {
		used += ", count(" + partitionKey(ducksql.Column(p.position), p.field.Type) + ")"
	}
	return w.statement.Exec(ctx, "SELECT "+used+" FROM ("+w.checked(rows)+")")
}

package sql

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// A rule is an expression that a table's definition holds as text: a CHECK
// constraint, or what a column is generated as.

var (
	errInvalidRule     = fault.Class{Name: "DELTA_UNSUPPORTED_EXPRESSION", State: "42621"}
	errGeneratedType   = fault.Class{Name: "DELTA_GENERATED_COLUMNS_EXPR_TYPE_MISMATCH", State: "42K09"}
	errNotBoolean      = fault.Class{Name: "DELTA_NON_BOOLEAN_CHECK_CONSTRAINT", State: "42621"}
	errNewCheckFails   = fault.Class{Name: "DELTA_NEW_CHECK_CONSTRAINT_VIOLATION", State: "23512"}
	errNewNotNullFails = fault.Class{Name: "DELTA_NEW_NOT_NULL_VIOLATION", State: "23512"}
	errCheckDepends    = fault.Class{Name: "DELTA_CONSTRAINT_DEPENDENT_COLUMN_CHANGE", State: "42K09"}
	errColumnDepends   = fault.Class{Name: "DELTA_GENERATED_COLUMNS_DEPENDENT_COLUMN_CHANGE", State: "42K09"}
)

// bindRule returns a rule's value, and the positions of the columns that it reads.
func (x *execution) bindRule(ctx context.Context, columns []types.Field, what, text string) (bind.Expr, []int, error) {
	parsed, err := syntax.ParseExpr(text)
	if err != nil {
		return bind.Expr{}, nil, fmt.Errorf("in %s: %w", what, err)
	}
	scope := overRows(x.binder(ctx), columns)
	value, err := scope.Expr(parsed)
	if err != nil {
		return value, nil, fmt.Errorf("in %s: %w", what, err)
	}
	if !value.Deterministic() || value.HasSubquery() {
		return value, nil, errInvalidRule.New("%s has a subquery or a random value; make it depend on the row alone", what)
	}
	if value.CallsRoutine() {
		return value, nil, errInvalidRule.New("%s calls a function of the catalog or reads a variable, which other writers cannot; write its expression out", what)
	}
	return value, scope.Used(0), nil
}

// constraintName makes up a name for a constraint that has none, as Databricks does.
func constraintName(table syntax.Name, c syntax.Constraint) string {
	suffix := map[string]string{primaryKey: "pk", foreignKey: "fk", "UNIQUE": "uk"}[c.Kind]
	switch {
	case c.Check != nil:
		suffix = fmt.Sprintf("chk_%d_%d", c.Line, c.Column)
	case c.Kind != primaryKey:
		suffix = strings.Join(c.Columns, "_") + "_" + suffix
	}
	return cmp.Or(c.Name, table.Last()+"_"+suffix)
}

// addConstraint adds a constraint to a definition, without looking at any row.
func (x *execution) addConstraint(ctx context.Context, d *evolve.Draft, table syntax.Name, c syntax.Constraint) error {
	name := constraintName(table, c)
	if c.Check != nil {
		value, _, err := x.bindRule(ctx, d.Schema.Fields, "the constraint "+name, c.Check.Text)
		if err != nil {
			return err
		}
		if value.Type.Kind != types.Boolean {
			return errNotBoolean.New("the constraint %s is of the type %s; write a condition", name, value.Type)
		}
		return d.AddCheck(name, c.Check.Text)
	}
	for _, column := range c.Columns {
		if _, err := d.Field(evolve.Path{column}); err != nil {
			return err
		}
	}
	if existing := primaryKeyName(d); c.Kind == primaryKey && existing != "" {
		return evolve.ErrConstraintExists.New("the table already has the primary key %s; drop it first", existing)
	}
	sql := c.Kind + " (" + quoteNames(c.Columns) + ")"
	if len(c.Parent.Parts) > 0 {
		parent, err := tableName(c.Parent, x.namespace)
		if err != nil {
			return err
		}
		sql += " REFERENCES " + QuoteFullName(parent)
		if len(c.ParentColumns) > 0 {
			sql += " (" + quoteNames(c.ParentColumns) + ")"
		}
	}
	return d.AddKey(name, sql)
}

func primaryKeyName(d *evolve.Draft) string {
	for name, sql := range evolve.Keys(d.Properties()) {
		if strings.HasPrefix(sql, primaryKey) {
			return name
		}
	}
	return ""
}

// dropConstraint drops the primary key if no name is given.
func dropConstraint(d *evolve.Draft, name string) error {
	return d.DropConstraint(cmp.Or(name, primaryKeyName(d), primaryKey))
}

func (a *alteration) addCheckedConstraint(ctx context.Context, c syntax.Constraint) error {
	if err := a.addConstraint(ctx, a.draft, a.name, c); err != nil || c.Check == nil {
		return err
	}
	// In Delta, a row for which the condition is NULL fails it too.
	holds := &syntax.Binary{Op: "<=>", Left: c.Check.Expr, Right: trueExpr()}
	count, err := a.countRows(ctx, &syntax.Unary{Op: "NOT", X: holds})
	if count > 0 {
		return errNewCheckFails.New("the new constraint (%s) fails for %d of the rows of %s; update or delete those first", c.Check.Text, count, a.name)
	}
	return err
}

func (a *alteration) checkNotNull(ctx context.Context, column syntax.Name) error {
	count, err := a.countRows(ctx, &syntax.IsNull{X: &syntax.Column{Name: column}})
	if count > 0 {
		return errNewNotNullFails.New("%s is NULL in %d of the rows of %s; update or delete those first", column, count, a.name)
	}
	return err
}

func (a *alteration) countRows(ctx context.Context, condition syntax.Expr) (int64, error) {
	a.readsRows = true
	from, err := a.rowsWhere(ctx, a.base, condition)
	if err != nil {
		return 0, err
	}
	value, err := a.scalar(ctx, "SELECT count(*)"+from, types.Long)
	count, _ := value.(int64)
	return count, err
}

// rule is a stored expression, and the error for a change that would break it.
type rule struct {
	what, text string
	class      fault.Class
}

func (r rule) refuse(column syntax.Name) error {
	return r.class.New("%s cannot be changed, as %s may depend on it; drop that first", column, r.what)
}

func (a *alteration) rules() []rule {
	var rules []rule
	checks := evolve.Checks(a.draft.Properties())
	for _, name := range slices.Sorted(maps.Keys(checks)) {
		rules = append(rules, rule{"the constraint " + name, checks[name], errCheckDepends})
	}
	for name, sql := range evolve.Keys(a.draft.Properties()) {
		// A key's own columns, which come first, serve as an expression.
		own, _, _ := strings.Cut(sql, " REFERENCES ")
		_, columns, _ := strings.Cut(own, "(")
		rules = append(rules, rule{"the constraint " + name, "struct(" + columns, errCheckDepends})
	}
	for _, column := range a.draft.Schema.Fields {
		if text := column.Metadata.Text(evolve.GeneratedKey); text != "" {
			rules = append(rules, rule{"the generated column " + column.Name, text, errColumnDepends})
		}
	}
	return rules
}

// keepingRules renames or drops a column, unless a rule then no longer binds.
func (a *alteration) keepingRules(ctx context.Context, column syntax.Name, change func() error) error {
	if err := change(); err != nil {
		return err
	}
	for _, r := range a.rules() {
		if _, _, err := a.bindRule(ctx, a.draft.Schema.Fields, r.what, r.text); err != nil {
			return r.refuse(column)
		}
	}
	return nil
}

// checkNoRuleReads guards a change of type, after which a rule could bind and mean
// something else.
func (a *alteration) checkNoRuleReads(ctx context.Context, column syntax.Name) error {
	for _, r := range a.rules() {
		_, used, err := a.bindRule(ctx, a.draft.Schema.Fields, r.what, r.text)
		if err != nil || slices.Contains(used, a.draft.Schema.Index(column.Parts[0])) {
			return r.refuse(column)
		}
	}
	return nil
}

package sql

import (
	"cmp"
	"context"
	"slices"

	"tarn/internal/engine/query"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

var (
	errVariableExists   = fault.Class{Name: "VARIABLE_ALREADY_EXISTS", State: "42723"}
	errVariableNotFound = fault.Class{Name: "UNRESOLVED_VARIABLE", State: "42883"}
)

func (x *execution) declare(ctx context.Context, s *syntax.Declare) error {
	key, ok := bind.VariableName(s.Name)
	if !ok {
		return fault.ErrInvalid.New("a variable is in no schema; name it %s", syntax.QuoteName(s.Name.Last()))
	}
	if _, exists := x.variables[key]; exists && !s.Replace {
		return errVariableExists.New("the variable %s exists; use DECLARE OR REPLACE, or SET VAR", s.Name)
	}
	values, err := x.valuesOf(ctx, syntax.Selecting(s.Value), *cmp.Or(s.Type, &types.Type{}))
	if err == nil {
		x.variables[key] = values[0]
	}
	return err
}

func (x *execution) variableKey(name syntax.Name) (string, error) {
	key, ok := bind.VariableName(name)
	if _, exists := x.variables[key]; !ok || !exists {
		return "", errVariableNotFound.New("there is no variable %s; make it with DECLARE (%s)", name, name.Where())
	}
	return key, nil
}

func (x *execution) setVariables(ctx context.Context, s *syntax.SetVariables) (err error) {
	keys, wanted := make([]string, len(s.Names)), make([]types.Type, len(s.Names))
	for i, name := range s.Names {
		if keys[i], err = x.variableKey(name); err != nil {
			return err
		}
		if wanted[i], err = syntax.ParseType(x.variables[keys[i]].Type); err != nil {
			return err
		}
	}
	values, err := x.valuesOf(ctx, s.Query, wanted...)
	for i, value := range values {
		x.variables[keys[i]] = value
	}
	return err
}

func (x *execution) dropVariable(name syntax.Name) error {
	key, err := x.variableKey(name)
	delete(x.variables, key)
	return err
}

// valuesOf returns the one row of a query, which is all NULL if there is none.
func (x *execution) valuesOf(ctx context.Context, q *syntax.Query, wanted ...types.Type) ([]bind.Variable, error) {
	b := x.binder(ctx)
	bound, err := b.Texts(q, wanted)
	if err != nil {
		return nil, err
	}
	sql, err := b.Finish(bound.SQL)
	if err != nil {
		return nil, err
	}
	values := slice.Map(bound.Fields, func(f types.Field) bind.Variable { return bind.Variable{Type: syntax.TypeSQL(f.Type)} })
	texts, hasRow := slices.Repeat([]types.Field{{Type: types.Of(types.String)}}, len(values)), false
	for row, err := range x.stream(ctx, sql, texts).All() {
		if err != nil {
			return nil, err
		}
		if hasRow {
			return nil, query.ErrSubqueryRows.New("the query gives more than one row for the variables; aggregate it, or add LIMIT 1")
		}
		hasRow = true
		for i, cell := range row {
			if text, ok := cell.(string); ok {
				values[i].Text = &text
			}
		}
	}
	return values, nil
}

// Variable implements bind.Routines.
func (r *resolver) Variable(key string, in bind.Namespace) (bind.Variable, bool) {
	v, isDeclared := r.x.variables[key]
	return v, isDeclared && in.Definer == "" && !r.definesView
}

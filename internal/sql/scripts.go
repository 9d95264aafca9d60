package sql

import (
	"cmp"
	"context"
	"fmt"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// maxScriptState bounds what a loop can make a session remember.
const maxScriptState = 32 << 20

// script is one run of BEGIN ... END.
type script struct {
	*Session
	within run
	// last is the result of the latest statement that had one.
	last Result
	// hidden is the size of the variables that those of inner blocks hide.
	hidden int
}

func (x *execution) compound(ctx context.Context, block *syntax.Compound) (Result, error) {
	s := &script{Session: x.Session, within: x.within}
	s.within.isScript = true
	err := s.steps(ctx, block.Statements)
	return s.last, err
}

// steps runs a list of statements. The variables that it declares hide any others until it ends.
func (s *script) steps(ctx context.Context, statements []syntax.Statement) error {
	for _, statement := range statements {
		if declared, ok := statement.(*syntax.Declare); ok {
			defer s.hide(declared.Name)()
		}
		if err := s.step(ctx, statement); err != nil {
			return err
		}
		if s.State().Size()+s.hidden > maxScriptState {
			return fault.ErrInvalid.New("the script's variables and temporary objects take over %d MiB; keep large values in a table", maxScriptState>>20)
		}
	}
	return nil
}

func (s *script) hide(name syntax.Name) (restore func()) {
	key, _ := bind.VariableName(name)
	outer, exists := s.variables[key]
	delete(s.variables, key)
	size := len(*cmp.Or(outer.Text, new("")))
	s.hidden += size
	return func() {
		s.hidden -= size
		if delete(s.variables, key); exists {
			s.variables[key] = outer
		}
	}
}

func (s *script) step(ctx context.Context, statement syntax.Statement) error {
	switch n := statement.(type) {
	case *syntax.Compound:
		return s.steps(ctx, n.Statements)
	case *syntax.If:
		holds, err := s.holds(ctx, n.Condition)
		if err != nil {
			return err
		} else if holds {
			return s.steps(ctx, n.Then)
		}
		return s.steps(ctx, n.Else)
	case *syntax.While:
		for {
			if holds, err := s.holds(ctx, n.Condition); err != nil || !holds {
				return err
			}
			if err := s.steps(ctx, n.Body); err != nil {
				return err
			}
		}
	}
	return s.execute(ctx, s.within, statement, func(result Result) (err error) {
		if result.Columns != nil {
			s.last, err = drain(result, true)
		}
		return err
	})
}

func (s *script) holds(ctx context.Context, condition syntax.Expr) (holds bool, err error) {
	pos := condition.Position()
	one := &syntax.Literal{Pos: pos, Type: types.Of(types.Integer), Text: "1"}
	test := &syntax.Query{Pos: pos, Body: &syntax.Select{Pos: pos, Items: []syntax.Expr{one}, Where: condition}}
	err = s.execute(ctx, s.within, test, func(result Result) error {
		for _, err := range result.All() {
			holds = true
			return err
		}
		return nil
	})
	return holds, err
}

func (x *execution) executeImmediate(ctx context.Context, s *syntax.Execute) (Result, error) {
	wanted := make([]types.Type, 1+len(s.Arguments))
	wanted[0] = types.Of(types.String)
	values, err := x.valuesOf(ctx, syntax.Selecting(append([]syntax.Expr{s.Text}, s.Arguments...)...), wanted...)
	if err != nil {
		return Result{}, err
	}
	given := make([]syntax.Parameter, len(s.Arguments))
	for i, argument := range s.Arguments {
		given[i] = syntax.Parameter{Type: values[i+1].Type, Value: values[i+1].Text}
		if named, ok := argument.(*syntax.Aliased); ok {
			given[i].Name = named.Names[0]
		}
	}
	parameters, err := syntax.Parameters(given)
	if err != nil {
		return Result{}, err
	}
	statement, err := syntax.Whole(*cmp.Or(values[0].Text, new(""))).Parse(parameters)
	if err != nil {
		return Result{}, fmt.Errorf("in the text of EXECUTE IMMEDIATE: %w", err)
	}
	switch inner := statement.(type) {
	case *syntax.Execute, *syntax.Compound, *syntax.Atomic:
		return Result{}, unsupportedBut(s, "a block or another EXECUTE IMMEDIATE within EXECUTE IMMEDIATE", "run it by itself")
	case *syntax.Query:
		if s.Into != nil {
			return Result{}, x.setVariables(ctx, &syntax.SetVariables{Pos: s.Pos, Names: s.Into, Query: inner})
		}
	}
	if s.Into != nil {
		return Result{}, fault.ErrInvalid.New("INTO needs a query; leave it out (%s)", s.Where())
	}
	leaveOutSecrets(ctx, statement)
	return x.run(ctx, statement)
}

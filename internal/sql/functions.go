package sql

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"tarn/internal/core/catalog"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

var errDuplicateParameter = fault.Class{Name: "DUPLICATE_ROUTINE_PARAMETER_NAMES", State: "42734"}

type functionRow struct {
	Name string `column:"function"`
}

type functionDetailRow struct {
	Line string `column:"function_desc"`
}

func (x *execution) createFunction(ctx context.Context, s *syntax.CreateFunction) error {
	name, err := tableName(s.Name, x.namespace)
	if err != nil {
		return err
	}
	if len(s.Name.Parts) == 1 && bind.IsBuiltin(strings.ToLower(name.Table)) {
		return metastore.ErrFunctionExists.New("%s is a built-in function, which every call without a schema would mean; choose another name", s.Name)
	}
	if hasDuplicates(types.Names(s.Parameters)) {
		return errDuplicateParameter.New("the parameters (%s) repeat a name; give each its own", quoteNames(types.Names(s.Parameters)))
	}
	f := &bind.Function{
		Name: slice.Map([]string{name.Catalog, name.Schema, name.Table}, strings.ToLower), Parameters: s.Parameters, Body: s.Body,
		Defaults: s.Defaults, IsTable: s.IsTable, Namespace: x.namespace,
	}
	r := x.resolver()
	if s.Temporary {
		f.Name = f.Name[2:]
	} else {
		// As a definer, the caller too finds no temporary object.
		f.Namespace.Definer, r.definers[f.String()] = f.String(), x.caller
	}
	if s.Returns != nil {
		f.Returns = *s.Returns
	}
	returns, err := r.binder(ctx).Function(f)
	if err != nil {
		return err
	}
	routine := metastore.Routine{
		Returns: syntax.TypeSQL(returns), IsTable: s.IsTable, Body: s.Body, BodyCatalog: x.namespace.Catalog, BodySchema: x.namespace.Schema,
	}
	for i, p := range s.Parameters {
		routine.Parameters = append(routine.Parameters, metastore.Parameter{Name: p.Name, Type: syntax.TypeSQL(p.Type), Default: s.Defaults[i]})
	}
	if s.Temporary {
		return ignoring(s.IfNotExists, x.keepFunction(s, routine), metastore.ErrFunctionExists)
	}
	return ignoring(s.IfNotExists, x.caller.Catalog.DefineFunction(ctx, name, routine, s.Comment, s.Replace), metastore.ErrFunctionExists)
}

func (x *execution) keepFunction(s *syntax.CreateFunction, routine metastore.Routine) error {
	if len(s.Name.Parts) > 1 {
		return errTemporaryName.New("a temporary function is in no schema; name it %s", syntax.QuoteName(s.Name.Last()))
	}
	if _, exists := x.temporaryFunction(s.Name); exists && !s.Replace {
		return metastore.ErrFunctionExists.New("the temporary function %s exists; use CREATE OR REPLACE", s.Name)
	}
	x.functions[strings.ToLower(s.Name.Last())] = routine
	return nil
}

func (s *Session) temporaryFunction(name syntax.Name) (metastore.Routine, bool) {
	routine, ok := s.functions[strings.ToLower(name.Last())]
	return routine, ok && len(name.Parts) == 1
}

func (x *execution) dropTemporaryFunction(name syntax.Name) error {
	if _, exists := x.temporaryFunction(name); !exists {
		return metastore.ErrFunctionNotFound.New("there is no temporary function %s; for one in a schema, use DROP FUNCTION", name)
	}
	delete(x.functions, strings.ToLower(name.Last()))
	return nil
}

// Function implements bind.Routines.
func (r *resolver) Function(ctx context.Context, name syntax.Name, in bind.Namespace) (*bind.Function, error) {
	if routine, ok := r.x.temporaryFunction(name); ok && in.Definer == "" && !r.definesView {
		return bindable([]string{strings.ToLower(name.Last())}, routine, "")
	}
	full, err := tableName(name, in)
	if err != nil {
		return nil, err
	}
	callable, err := r.reader(in).Catalog.Callable(ctx, full)
	if err != nil {
		return nil, ignoring(true, err, metastore.ErrFunctionNotFound)
	}
	return r.function(callable)
}

// Groups implements bind.Routines.
func (r *resolver) Groups(ctx context.Context) ([]string, error) { return r.x.caller.Groups(ctx) }

func (r *resolver) function(c catalog.Callable) (*bind.Function, error) {
	r.definers[c.ID] = r.x.caller.As(c.RunAs)
	return bindable([]string{c.Catalog, c.Schema, c.Name}, c.Routine, c.ID)
}

func bindable(name []string, routine metastore.Routine, definer string) (*bind.Function, error) {
	returns, err := syntax.ParseType(routine.Returns)
	f := &bind.Function{
		Name: name, Returns: returns, IsTable: routine.IsTable, Body: routine.Body,
		Namespace: bind.Namespace{Catalog: routine.BodyCatalog, Schema: routine.BodySchema, Definer: definer},
	}
	for _, p := range routine.Parameters {
		t, typeErr := syntax.ParseType(p.Type)
		err = errors.Join(err, typeErr)
		f.Parameters = append(f.Parameters, types.Field{Name: p.Name, Type: t, Nullable: true})
		f.Defaults = append(f.Defaults, p.Default)
	}
	return f, err
}

func (x *execution) showFunctions(ctx context.Context, s *syntax.Show, like *regexp.Regexp) (Result, error) {
	var rows []functionRow
	if s.What != syntax.ShowUserFunctions {
		for _, name := range slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(bind.Functions()))...))) {
			if like.MatchString(name) {
				rows = append(rows, functionRow{name})
			}
		}
	}
	in, err := x.namespaceName(syntax.SchemaObject, s.In)
	if err != nil || s.What == syntax.ShowSystemFunctions {
		return Tabulate(rows), err
	}
	functions, err := x.caller.Catalog.Functions(ctx, in)
	for _, f := range functions {
		if like.MatchString(f.Name) {
			rows = append(rows, functionRow{f.FullName().String()})
		}
	}
	return Tabulate(rows), err
}

func (x *execution) describeFunction(ctx context.Context, s *syntax.Describe) (Result, error) {
	if name := strings.ToLower(s.Name.String()); bind.IsBuiltin(name) {
		return Tabulate([]functionDetailRow{{"Function: " + name}, {"Type: BUILT-IN"}}), nil
	}
	name, err := tableName(s.Name, x.namespace)
	if err != nil {
		return Result{}, err
	}
	f, err := x.caller.Catalog.Function(ctx, name)
	inputs := slice.Map(f.Routine.Parameters, func(p metastore.Parameter) string { return syntax.QuoteName(p.Name) + " " + p.Type })
	kind := "SCALAR"
	if f.Routine.IsTable {
		kind = "TABLE"
	}
	rows := []infoRow{{"Function", f.FullName().String()}, {"Type", kind}, {"Input", "(" + strings.Join(inputs, ", ") + ")"}, {"Returns", f.Routine.Returns}}
	if s.Extended {
		rows = append(rows, []infoRow{{"Comment", f.Comment}, {"Owner", f.Owner}, {"Create Time", f.CreatedAt.Time().Format(sparkTime)}, {"Body", f.Routine.Body}}...)
	}
	return Tabulate(slice.Map(rows, func(row infoRow) functionDetailRow { return functionDetailRow{row.Name + ": " + row.Value} })), err
}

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
		Namespace: x.namespace,
	}
	// As a definer, the caller too finds no temporary view.
	r := x.resolver()
	f.Namespace.Definer, r.definers[f.String()] = f.String(), x.caller
	if s.Returns != nil {
		f.Returns = *s.Returns
	}
	returns, err := r.binder(ctx).Function(f)
	if err != nil {
		return err
	}
	routine := metastore.Routine{
		Parameters: slice.Map(s.Parameters, func(p types.Field) metastore.Parameter {
			return metastore.Parameter{Name: p.Name, Type: syntax.TypeSQL(p.Type)}
		}),
		Returns: syntax.TypeSQL(returns), Body: s.Body, BodyCatalog: x.namespace.Catalog, BodySchema: x.namespace.Schema,
	}
	return ignoring(s.IfNotExists, x.caller.Catalog.DefineFunction(ctx, name, routine, s.Comment, s.Replace), metastore.ErrFunctionExists)
}

// Function implements bind.Routines.
func (r *resolver) Function(ctx context.Context, name syntax.Name, in bind.Namespace) (*bind.Function, error) {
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
	returns, err := syntax.ParseType(c.Routine.Returns)
	f := &bind.Function{
		Name: []string{c.Catalog, c.Schema, c.Name}, Returns: returns, Body: c.Routine.Body,
		Namespace: bind.Namespace{Catalog: c.Routine.BodyCatalog, Schema: c.Routine.BodySchema, Definer: c.ID},
	}
	r.definers[c.ID] = r.x.caller.As(c.RunAs)
	for _, p := range c.Routine.Parameters {
		t, typeErr := syntax.ParseType(p.Type)
		f.Parameters, err = append(f.Parameters, types.Field{Name: p.Name, Type: t, Nullable: true}), errors.Join(err, typeErr)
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
	rows := []infoRow{{"Function", f.FullName().String()}, {"Type", "SCALAR"}, {"Input", "(" + strings.Join(inputs, ", ") + ")"}, {"Returns", f.Routine.Returns}}
	if s.Extended {
		rows = append(rows, []infoRow{{"Comment", f.Comment}, {"Owner", f.Owner}, {"Create Time", f.CreatedAt.Time().Format(sparkTime)}, {"Body", f.Routine.Body}}...)
	}
	return Tabulate(slice.Map(rows, func(row infoRow) functionDetailRow { return functionDetailRow{row.Name + ": " + row.Value} })), err
}

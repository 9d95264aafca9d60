package bind

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// Failures of functions written in SQL, and of the policies that call them.
var (
	ErrRecursiveFunction = fault.Class{Name: "CYCLIC_FUNCTION_REFERENCE", State: "42887"}
	ErrPolicy            = fault.Class{Name: "ROW_COLUMN_ACCESS_POLICY_INVALID", State: "42K09"}
)

// Routines is a Resolver that also knows functions written in SQL, and groups.
type Routines interface {
	// Function returns nil if there is none of that name.
	Function(ctx context.Context, name syntax.Name, in Namespace) (*Function, error)
	// Groups returns those of the session's user, in lower case.
	Groups(ctx context.Context) ([]string, error)
}

// Function is a scalar function written in SQL. Its body is put in place of a call.
type Function struct {
	Name       []string
	Parameters []types.Field
	// Returns has no kind while it is being inferred.
	Returns types.Type
	Body    string
	// Namespace is where the body finds names, and with whose rights.
	Namespace Namespace
	// bindBody, if set, stands in for binding the body as it is.
	bindBody func(*scope, syntax.Expr) Expr
}

func (f *Function) String() string { return syntax.Name{Parts: f.Name}.String() }

// IsBuiltin reports whether a name without a schema means one of Tarn's own functions.
func IsBuiltin(name string) bool {
	_, ok := builtins()[name]
	return ok || isGenerator(name)
}

// Function checks the body of a function, and returns its type.
func (b *Binder) Function(f *Function) (types.Type, error) {
	return catch(func() types.Type {
		_, inputs := b.newScan(&Relation{Schema: types.StructOf(f.Parameters...)}, b.newName("t"))
		return b.inline(f, slice.Map(inputs, func(c column) Expr { return c.Expr }), syntax.Pos{Line: 1, Column: 1}).Type
	})
}

// routine returns, as a builtin, the function written in SQL that a call names, if there is one.
func (s *scope) routine(n *syntax.Call) (builtin, bool) {
	f := s.sqlFunction(n)
	return builtin{bind: func(c *call) Expr { return c.invoke(f) }}, f != nil
}

func (s *scope) sqlFunction(n *syntax.Call) *Function {
	routines, ok := s.session.Resolver.(Routines)
	if !ok {
		return nil
	}
	name := must(syntax.ParseName(n.Name))
	name.Pos = n.Pos
	return must(routines.Function(s.ctx, name, s.namespace))
}

func (c *call) invoke(f *Function) Expr {
	c.arity(len(f.Parameters), len(f.Parameters))
	args := make([]Expr, len(c.args))
	for i, parameter := range f.Parameters {
		args[i] = c.arg(i, parameter.Type)
	}
	// These have one value however often the body names them, even in a lambda.
	x, ok := c.inlineOnce(f, args, usesVolatile|usesWindow|usesSubquery)
	if !ok {
		x, ok = c.inlineOnce(f, args, usesVolatile|usesWindow)
	}
	if !ok || x.HasSubquery() && len(c.variables) > 0 {
		unsupported(c.node.Pos, "calling %s, which has a subquery, in a lambda or on a random value or a window function,", f)
	}
	c.seen.add(traits{uses: x.uses&(usesSubquery|usesVolatile) | usesRoutine})
	return Expr{SQL: x.SQL, Type: x.Type, Nullable: x.Nullable, test: x.test}
}

// inlineOnce evaluates the arguments with some uses before the body. That takes a
// lambda, in which the body can have no subquery.
func (c *call) inlineOnce(f *Function, args []Expr, first uses) (x Expr, ok bool) {
	args = slices.Clone(args)
	variable, fields := c.newName("v"), []string(nil)
	for i, arg := range args {
		if field := "a" + strconv.Itoa(i); arg.uses&first != 0 {
			fields, args[i].SQL = append(fields, field+" := "+arg.SQL), variable+"."+field
		}
	}
	x = c.inline(f, args, c.node.Pos)
	if fields != nil {
		x.SQL = "list_transform([struct_pack(" + commas(fields) + ")], lambda " + variable + ": " + x.SQL + ")[1]"
	}
	return x, fields == nil || !x.HasSubquery()
}

// inline binds the body of a function, which sees its arguments and nothing else of
// the statement.
func (b *Binder) inline(f *Function, args []Expr, pos syntax.Pos) Expr {
	label := "function " + f.String()
	if slices.Contains(b.views, label) {
		fail(ErrRecursiveFunction, pos, "the function %s would call itself (%s); redefine one of these", f, strings.Join(append(b.views, label), " -> "))
	}
	parameters := make([]column, len(args))
	for i, x := range args {
		parameters[i] = column{name: f.Parameters[i].Name, qualifier: f.Name, Expr: x}
	}
	b.spend(pos, len(f.Body))
	b.views = append(b.views, label)
	x, err := catch(func() Expr {
		bindBody := f.bindBody
		if bindBody == nil {
			bindBody = (*scope).bind
		}
		x := bindBody(environment{Binder: b, namespace: f.Namespace}.over(parameters), must(syntax.ParseExpr(f.Body)))
		forbid(x, manyRows, errMisplaced, "RETURN")
		if f.Returns.Kind == "" {
			return x
		}
		return cast(x, f.Returns)
	})
	b.views = b.views[:len(b.views)-1]
	if err != nil && !errors.Is(err, ErrRecursiveFunction) {
		err = fault.ClassOf(err).New("in the function %s: %w", f, err)
	}
	return must(x, err)
}

// CallsRoutine reports whether x calls a function written in SQL.
func (x Expr) CallsRoutine() bool { return x.uses&usesRoutine != 0 }

func isMember(c *call) Expr {
	c.arity(1, 1)
	group := c.arg(0, stringType)
	var groups []string
	if routines, ok := c.session.Resolver.(Routines); ok {
		groups = must(routines.Groups(c.ctx))
	}
	// Membership changes, so no table's definition may depend on it.
	c.seen.add(traits{uses: usesRoutine})
	list := "CAST([" + commas(slice.Map(groups, func(name string) string { return literal(name, stringType).SQL })) + "] AS VARCHAR[])"
	return Expr{SQL: "list_contains(" + list + ", lower(" + group.SQL + "))", Type: booleanType, Nullable: group.Nullable}
}

func sessionFunctions() family {
	constant := func(f func(Session) Expr) function {
		return func(c *call) Expr {
			c.arity(0, 0)
			return f(c.session)
		}
	}
	return family{
		"current_user session_user user":    constant(func(s Session) Expr { return literal(s.User, stringType) }),
		"current_catalog":                   constant(func(s Session) Expr { return literal(s.Namespace.Catalog, stringType) }),
		"current_schema current_database":   constant(func(s Session) Expr { return literal(s.Namespace.Schema, stringType) }),
		"current_timezone":                  constant(func(Session) Expr { return literal("UTC", stringType) }),
		"current_date curdate":              constant(func(s Session) Expr { return timeLiteral(s.Now, dateType) }),
		"current_timestamp now":             constant(func(s Session) Expr { return timeLiteral(s.Now, timestampType) }),
		"localtimestamp":                    constant(func(s Session) Expr { return timeLiteral(s.Now, localType) }),
		"is_account_group_member is_member": isMember,
		"uuid":                              volatile(forms("-> string", "CAST(uuid() AS VARCHAR)")),
	}
}

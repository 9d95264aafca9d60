package bind

import (
	"context"
	"errors"
	"slices"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// Failures of functions written in SQL, and of the policies that call them.
var (
	ErrRecursiveFunction = fault.Class{Name: "CYCLIC_FUNCTION_REFERENCE", State: "42887"}
	errArguments         = fault.Class{Name: "INVALID_ROUTINE_ARGUMENTS", State: "4274K"}
	ErrPolicy            = fault.Class{Name: "ROW_COLUMN_ACCESS_POLICY_INVALID", State: "42K09"}
)

// Routines is a Resolver that also knows functions written in SQL, variables and groups.
type Routines interface {
	// Function returns nil if there is none of that name.
	Function(ctx context.Context, name syntax.Name, in Namespace) (*Function, error)
	// Variable takes what VariableName gives. It finds none for a stored view or function.
	Variable(key string, in Namespace) (Variable, bool)
	// Groups returns those of the session's user, in lower case.
	Groups(ctx context.Context) ([]string, error)
}

// Function is a function written in SQL. Its body is put in place of a call.
type Function struct {
	Name       []string
	Parameters []types.Field
	// Defaults has the SQL of each parameter's default, or "".
	Defaults []string
	// IsTable is true if Body is a query. Returns is then a struct of its columns.
	IsTable bool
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
		args, pos := slice.Map(inputs, func(c column) Expr { return c.Expr }), syntax.Pos{Line: 1, Column: 1}
		b.checkDefaults(f)
		if f.IsTable {
			return b.inlineTable(f, args, pos).rowType()
		}
		return b.inline(f, args, pos).Type
	})
}

// checkDefaults takes only constants, as a default is bound where the function is called.
func (b *Binder) checkDefaults(f *Function) {
	for i, text := range f.Defaults {
		if text == "" {
			continue
		}
		parameter := f.Parameters[i]
		if x := b.root().over(nil).bind(must(syntax.ParseExpr(text))); x.uses != 0 || !implicit(x.Type, parameter.Type) {
			fail(errArguments, syntax.Pos{}, "the default of %s must be a constant of the type %s", syntax.QuoteName(parameter.Name), parameter.Type)
		}
	}
}

// arguments returns those of a call in the order of the parameters, with defaults for any that it leaves out.
func (f *Function) arguments(n *syntax.Call) []syntax.Expr {
	var args []syntax.Expr
	named := map[string]syntax.Expr{}
	for _, node := range n.Args {
		if arg, isNamed := node.(*syntax.NamedArg); isNamed && named[strings.ToLower(arg.Name)] == nil {
			named[strings.ToLower(arg.Name)] = arg.X
		} else if len(named) > 0 {
			fail(errArguments, node.Position(), "after a named argument, each of %s needs a name of its own", f)
		} else {
			args = append(args, node)
		}
	}
	for i := len(args); i < len(f.Parameters); i++ {
		name := strings.ToLower(f.Parameters[i].Name)
		switch {
		case named[name] != nil:
			args = append(args, named[name])
			delete(named, name)
		case f.Defaults[i] != "":
			args = append(args, must(syntax.ParseExpr(f.Defaults[i])))
		case len(named) > 0:
			fail(errArguments, n.Pos, "the call of %s has no value for %s; give it one", f, syntax.QuoteName(name))
		default:
			return args
		}
	}
	for name := range named {
		fail(errArguments, n.Pos, "%s has no parameter %s, or is given it twice; check the call", f, syntax.QuoteName(name))
	}
	return args
}

// refuseNamesake keeps a built-in function from silently standing in for a user's own, in a mask least of all.
func (s *scope) refuseNamesake(n *syntax.Call) {
	if f, _ := catch(func() *Function { return s.sqlFunction(n) }); f != nil {
		fail(fault.Class{Name: "AMBIGUOUS_ROUTINE", State: "42725"}, n.Pos, "%s could be %s or system.builtin.%s; write one of those", n.Name, f, n.Name)
	}
}

// routine returns, as a builtin, the function written in SQL that a call names, if there is one.
// It also returns the call with each argument in its place.
func (s *scope) routine(n *syntax.Call) (builtin, *syntax.Call, bool) {
	f := s.sqlFunction(n)
	if f == nil {
		return builtin{}, n, false
	}
	positional := *n
	positional.Args = f.arguments(n)
	return builtin{bind: func(c *call) Expr { return c.invoke(f) }}, &positional, true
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

func (c *call) argumentsOf(f *Function) []Expr {
	c.arity(len(f.Parameters), len(f.Parameters))
	args := make([]Expr, len(c.args))
	for i, parameter := range f.Parameters {
		args[i] = c.arg(i, parameter.Type)
	}
	return args
}

func (c *call) invoke(f *Function) Expr {
	args := c.argumentsOf(f)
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
	args, enclose := c.hoist(args, func(arg Expr) bool { return arg.uses&first != 0 })
	x = c.inline(f, args, c.node.Pos)
	if enclose == nil {
		return x, true
	}
	x.SQL = enclose(x.SQL)
	return x, !x.HasSubquery()
}

// inline binds the body of a scalar function.
func (b *Binder) inline(f *Function, args []Expr, pos syntax.Pos) Expr {
	if f.IsTable {
		fail(fault.Class{Name: "NOT_A_SCALAR_FUNCTION", State: "42887"}, pos, "%s gives a table; call it in FROM", f)
	}
	bindBody := f.bindBody
	if bindBody == nil {
		bindBody = (*scope).bind
	}
	return inBodyOf(b, f, args, pos, func(parameters *scope) Expr {
		x := bindBody(parameters, must(syntax.ParseExpr(f.Body)))
		forbid(x, manyRows, errMisplaced, "RETURN")
		if f.Returns.Kind == "" {
			return x
		}
		return cast(x, f.Returns)
	})
}

// inBodyOf binds the body of a function, which sees its arguments and nothing else of the statement.
func inBodyOf[T any](b *Binder, f *Function, args []Expr, pos syntax.Pos, bindBody func(parameters *scope) T) T {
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
	body, err := catch(func() T { return bindBody(environment{Binder: b, namespace: f.Namespace}.over(parameters)) })
	b.views = b.views[:len(b.views)-1]
	if err != nil && !errors.Is(err, ErrRecursiveFunction) {
		err = fault.ClassOf(err).New("in the function %s: %w", f, err)
	}
	return must(body, err)
}

// CallsRoutine reports whether x calls a function written in SQL, or reads a variable.
func (x Expr) CallsRoutine() bool { return x.uses&(usesRoutine|usesSession) != 0 }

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
		"current_timestamp now getdate":     constant(func(s Session) Expr { return timeLiteral(s.Now, timestampType) }),
		"localtimestamp":                    constant(func(s Session) Expr { return timeLiteral(s.Now, localType) }),
		"is_account_group_member is_member": isMember,
		"uuid":                              volatile(forms("-> string", "CAST(uuid() AS VARCHAR)")),
	}
}

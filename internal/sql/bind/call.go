package bind

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// function binds a call whose arguments, other than lambdas, are bound.
type function func(*call) Expr

// family maps names to functions. One key may list several names for a function.
type family map[string]function

type role int

const (
	scalarRole role = iota
	lambdaRole
	aggregateRole
	windowRole
)

type builtin struct {
	bind   function
	role   role
	family string
	// isOftenRewritten is true if users may well have a function of their own with its name.
	isOftenRewritten bool
}

var (
	builtinsOnce sync.Once
	builtinTable map[string]builtin
)

// builtins is the allow-list. It is built on first use, to keep start-up fast.
func builtins() map[string]builtin {
	builtinsOnce.Do(func() {
		builtinTable = map[string]builtin{}
		add := func(title string, r role, functions family) {
			for names, f := range functions {
				for name := range strings.SplitSeq(names, " ") {
					builtinTable[name] = builtin{bind: f, role: r, family: title, isOftenRewritten: title == "Formats" || name == "hash" || name == "xxhash64"}
				}
			}
		}
		add("Math", scalarRole, mathFunctions())
		add("String", scalarRole, stringFunctions())
		add("Pattern", scalarRole, patternFunctions())
		add("Date and time", scalarRole, timeFunctions())
		add("Conditional", scalarRole, conditionalFunctions())
		add("Array", scalarRole, arrayFunctions())
		add("Map and struct", scalarRole, mapFunctions())
		add("Lambda", lambdaRole, lambdaFunctions())
		add("JSON and variant", scalarRole, jsonFunctions())
		add("Hash and encoding", scalarRole, hashFunctions())
		add("Hash and encoding", scalarRole, digestFunctions())
		add("Formats", scalarRole, formatFunctions())
		add("Math", scalarRole, bitFunctions())
		add("Aggregate", aggregateRole, statisticFunctions())
		add("Session", scalarRole, sessionFunctions())
		add("Aggregate", aggregateRole, aggregateFunctions())
		add("Window", windowRole, windowFunctions())
	})
	return builtinTable
}

// Functions returns the sorted names of the supported functions, by family.
func Functions() map[string][]string {
	families := map[string][]string{"Generator": generatorNames()}
	for _, name := range slices.Sorted(maps.Keys(builtins())) {
		title := builtins()[name].family
		families[title] = append(families[title], name)
	}
	return families
}

type call struct {
	*scope
	node   *syntax.Call
	args   []Expr
	filter string // an aggregate's condition
	window string // its OVER clause
}

func (s *scope) call(n *syntax.Call) Expr {
	name := strings.TrimPrefix(n.Name, "system.builtin.")
	if name == syntax.Tuple {
		name = "struct"
	}
	if name == "input_file_name" && len(n.Args) == 0 {
		return s.bind(&syntax.Column{Name: syntax.Name{Pos: n.Pos, Parts: []string{"_metadata", "file_path"}}})
	}
	f, ok := builtins()[name]
	if !ok && !isGenerator(name) {
		f, n, ok = s.routine(n)
	} else if f.isOftenRewritten && name == n.Name {
		s.refuseNamesake(n)
	}
	switch {
	case isGenerator(name):
		fail(errGenerator.Sub("NESTED_IN_EXPRESSIONS"), n.Pos, "%s must be a whole item of SELECT, or stand in FROM", name)
	case !ok && insteadOf(name) != "":
		fail(fault.ErrUnsupported, n.Pos, "the function %s is not supported; %s", name, insteadOf(name))
	case !ok:
		fail(errUnresolvedRoutine, n.Pos, "there is no function %s; docs/functions.md lists those that there are", name)
	case n.Over != nil && f.role < aggregateRole:
		fail(errWindow, n.Pos, "%s is neither an aggregate nor a window function; remove OVER", name)
	case n.Over == nil && f.role == windowRole:
		fail(errMissingOver, n.Pos, "%s needs an OVER clause", name)
	}
	c := &call{scope: s, node: n}
	c.checkModifiers(name, f.role)
	if f.role >= aggregateRole {
		return c.overRows(f.bind)
	}
	c.bindArguments(f.role == lambdaRole)
	return f.bind(c)
}

func (c *call) checkModifiers(name string, r role) {
	refuse := func(given bool, modifier string, allowed bool) {
		if given && !allowed {
			fail(errCallSyntax, c.node.Pos, "%s does not take %s here; remove it", name, modifier)
		}
	}
	among := func(names string) bool { return slices.Contains(strings.Fields(names), name) }
	if c.node.Distinct && c.node.Over != nil {
		fail(errDistinctWindow, c.node.Pos, "a window function cannot take DISTINCT; use size(collect_set(x) OVER ...) to count")
	}
	refuse(c.node.Distinct, "DISTINCT", r == aggregateRole)
	refuse(c.node.Filter != nil, "FILTER", r == aggregateRole)
	refuse(c.node.IgnoreNulls, "IGNORE NULLS", c.node.IgnoreNulls && among("first last first_value last_value any_value nth_value lag lead"))
	refuse(c.node.WithinGroup != nil, "WITHIN GROUP", c.node.WithinGroup != nil && among("listagg string_agg percentile_cont percentile_disc"))
}

func (c *call) bindArguments(skipLambdas bool) {
	for _, node := range c.node.Args {
		switch n := node.(type) {
		case *syntax.Aliased:
			c.args = append(c.args, c.bind(n.X))
		case *syntax.Lambda:
			if !skipLambdas || len(c.args) == 0 {
				c.bind(n)
			}
			c.args = append(c.args, Expr{Type: voidType, SQL: "NULL", Nullable: true, pos: n.Pos})
		case *syntax.Star:
			c.starArgument(n)
		default:
			c.args = append(c.args, c.bind(node))
		}
	}
	if c.node.Distinct || !slices.Contains(carriers, c.node.Name) {
		refuseCollated(c.args...)
	}
}

// carriers are the functions that pass their arguments on, or count them, without looking inside.
var carriers = strings.Fields(`any_value array array_agg array_size cardinality coalesce collect_list count
	element_at first first_value get if iff ifnull isnotnull isnull lag last last_value lead named_struct nvl size string struct typeof`)

func (c *call) starArgument(n *syntax.Star) {
	if c.node.Name == "count" && len(c.node.Args) == 1 && n.Qualifier == nil && !c.node.Distinct {
		c.args = append(c.args, intLiteral(1))
		return
	}
	for _, column := range c.star(n) {
		c.seen.add(column.traits)
		c.args = append(c.args, column.Expr)
	}
}

const many = syntax.MaxLength

func (c *call) arity(least, most int) {
	if n := len(c.args); n < least || n > most {
		fail(errArgumentCount, c.node.Pos, "%s does not take %d arguments; check the call", c.node.Name, n)
	}
}

func (c *call) mismatch(i int, wanted string) {
	fail(ErrTypeMismatch.Sub("UNEXPECTED_INPUT_TYPE"), c.args[i].pos, "argument %d of %s must be %s, but is %s; cast it",
		i+1, c.node.Name, strings.ToUpper(wanted), typesOf(c.args[i:i+1]))
}

// arg returns an argument as a type to which it converts implicitly.
func (c *call) arg(i int, t types.Type) Expr {
	if !implicit(c.args[i].Type, t) {
		c.mismatch(i, t.String())
	}
	return cast(c.args[i], t)
}

// of returns an argument that is of a class of types; see classType.
func (c *call) of(i int, class string) Expr {
	t, ok := classType(class, c.args[i].Type)
	if !ok {
		c.mismatch(i, class)
	}
	return cast(c.args[i], t)
}

// constant returns the text of an argument that must be constant and not NULL.
func (c *call) constant(i int, t types.Type) string {
	x := c.fold(c.arg(i, t))
	if x.isNull() {
		unsupported(x.pos, "NULL as argument %d of %s", i+1, c.node.Name)
	}
	return x.text
}

// flag returns an optional constant BOOLEAN.
func (c *call) flag(i int, otherwise bool) bool {
	if i >= len(c.args) {
		return otherwise
	}
	return c.constant(i, booleanType) == "true"
}

// classType returns the type that a value takes as a parameter of a class: the name
// of a type, or any, numeric, integral, array, map, or local (a wall clock in UTC).
func classType(class string, t types.Type) (types.Type, bool) {
	untyped := t.Kind == types.Void || t.Kind == types.String
	switch class {
	case "any":
		return t, true
	case "numeric":
		if untyped {
			return doubleType, true
		}
		return t, isNumeric(t)
	case "integral":
		if t.Kind == types.Void {
			return intType, true
		}
		return t, isIntegral(t)
	case "array":
		if t.Kind == types.Void {
			return types.ArrayOf(voidType), true
		}
		return t, t.Kind == types.Array
	case "map":
		return t, t.Kind == types.Map
	case "local":
		return localType, implicit(t, localType)
	}
	wanted := must(syntax.ParseType(class))
	return wanted, implicit(t, wanted)
}

// forms defines a function by signatures and templates, in pairs:
//
//	forms("string, int=1 -> string", "f($1, $2)")
//
// A parameter is a class (see classType), and may have a default in SQL. The result
// is a type, or $1 for that of the first argument. It is nullable if an argument is,
// always if it ends in ?, and never if it ends in !. With => for the arrow, the
// result is NULL whenever an argument is, whatever the template would give.
// The first form that needs no cast is used, or else the first that fits.
func forms(pairs ...template) function {
	return func(c *call) Expr {
		var candidates []form
		for pair := range slices.Chunk(pairs, 2) {
			if f := parseForm(string(pair[0]), pair[1]); f.takes(len(c.args)) {
				candidates = append(candidates, f)
			}
		}
		if candidates == nil {
			c.arity(0, -1)
		}
		chosen := slices.IndexFunc(candidates, func(f form) bool { return f.fits(c.args, true) })
		if chosen < 0 {
			chosen = max(0, slices.IndexFunc(candidates, func(f form) bool { return f.fits(c.args, false) }))
		}
		return candidates[chosen].apply(c)
	}
}

type form struct {
	classes, defaults []string
	result            string
	strict            bool
	sql               template
}

func parseForm(signature string, sql template) form {
	f := form{sql: sql, strict: strings.Contains(signature, "=> ")}
	parameters, result, _ := strings.Cut(strings.Replace(signature, "=> ", "-> ", 1), "-> ")
	f.result = result
	for parameter := range strings.SplitSeq(strings.TrimSpace(parameters), ", ") {
		if class, value, _ := strings.Cut(parameter, "="); class != "" {
			f.classes, f.defaults = append(f.classes, class), append(f.defaults, value)
		}
	}
	return f
}

func (f form) takes(n int) bool {
	return n == len(f.classes) || n < len(f.classes) && f.defaults[n] != ""
}

func (f form) fits(args []Expr, exactly bool) bool {
	for i, x := range args {
		if t, ok := classType(f.classes[i], x.Type); !ok || exactly && !sameType(t, x.Type) {
			return false
		}
	}
	return true
}

func (f form) apply(c *call) Expr {
	args := make([]Expr, len(f.classes))
	for i, class := range f.classes {
		if i >= len(c.args) {
			args[i].SQL = f.defaults[i]
			continue
		}
		if class == "local" && c.args[i].Type.Kind == types.String {
			c.args[i] = cast(c.args[i], timestampType) // honours a zone in the text
		}
		args[i] = c.of(i, class)
	}
	sql := f.sql
	if f.strict {
		sql = strict(sql, args...)
	}
	var x Expr
	name := strings.TrimRight(f.result, "?!")
	if name == "$1" {
		x = computed(args[0].Type, sql, args...)
	} else {
		x = computed(must(syntax.ParseType(name)), sql, args...)
	}
	x.Nullable = f.result == name+"?" || x.Nullable && f.result == name
	if isNumeric(x.Type) || x.Type.Kind == types.Date {
		x.SQL = as(x.SQL, x.Type)
	}
	return x
}

// strict makes a template give NULL whenever an argument is NULL.
func strict(sql template, args ...Expr) template {
	var present []string
	for i, x := range args {
		if x.Nullable {
			present = append(present, "$"+string(number(i+1))+" IS NOT NULL")
		}
	}
	if present == nil {
		return sql
	}
	return "CASE WHEN " + template(strings.Join(present, " AND ")) + " THEN " + sql + " END"
}

// volatile marks a function that gives a new value each time.
func volatile(f function) function {
	return func(c *call) Expr {
		c.seen.add(traits{id: mix(0, c.newName("")), uses: usesVolatile})
		return f(c)
	}
}

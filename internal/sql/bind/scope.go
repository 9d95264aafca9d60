package bind

import (
	"slices"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// column is a named value: an input of a scope, or an output of a query.
type column struct {
	Expr
	name      string
	qualifier []string
	hidden    bool // replaced by a USING join, and so reached only by its qualifier
	unstarred bool // reached only by its name
	relayed   bool // an output that only passes on its input, and is one of the readers in its demand
}

// environment is where a query finds its tables and outer columns.
type environment struct {
	*Binder
	namespace Namespace
	ctes      *cte
	outer     *scope
	targets   []types.Field // of the INSERT whose own query this is
}

func (b *Binder) root() environment { return environment{Binder: b, namespace: b.session.Namespace} }

// scope is where an expression finds its names.
type scope struct {
	environment
	columns      []column
	byName       map[string][]column
	aliases      []column // the outputs so far
	aliasesFirst func(input Expr) bool
	variables    []column
	windows      map[string]*syntax.Window
	group        *grouping
	inAggregate  bool
	seen         traits
	// pivoted, within a PIVOT, is the condition for the rows that aggregates take.
	pivoted syntax.Expr
	// onUse, if set, is told of each input that is read.
	onUse func(column)
}

func (e environment) over(columns []column) *scope {
	e.targets = nil
	return &scope{environment: e, columns: columns}
}

// nested returns the environment of a query within the scope.
func (s *scope) nested() environment {
	e := s.environment
	e.outer = s
	return e
}

func qualifies(qualifier, written []string) bool {
	return len(written) <= len(qualifier) && slices.EqualFunc(qualifier[len(qualifier)-len(written):], written, strings.EqualFold)
}

// find returns the column that the first parts of a name mean, and how many those are.
func find(name syntax.Name, candidates func(name string) []column) (column, int) {
	for n := min(len(name.Parts), 4); n > 0; n-- {
		var found []column
		for _, c := range candidates(name.Parts[n-1]) {
			if strings.EqualFold(c.name, name.Parts[n-1]) && qualifies(c.qualifier, name.Parts[:n-1]) && (n > 1 || !c.hidden) &&
				(found == nil || found[0].id != c.id) {
				found = append(found, c)
			}
		}
		if len(found) > 1 {
			fail(errAmbiguous, name.Pos, "%s could be %s; qualify or rename it", name, strings.Join(slice.Map(found[:2], column.fullName), " or "))
		}
		if len(found) == 1 {
			return found[0], n
		}
	}
	return column{}, 0
}

func among(columns []column) func(string) []column { return func(string) []column { return columns } }

// inputs is indexed, so that wide tables bind in linear time.
func (s *scope) inputs(name string) []column {
	if s.byName == nil {
		s.byName = make(map[string][]column, len(s.columns))
		for _, c := range s.columns {
			key := strings.ToLower(c.name)
			s.byName[key] = append(s.byName[key], c)
		}
	}
	return s.byName[strings.ToLower(name)]
}

func (c column) fullName() string {
	return syntax.Name{Parts: append(slices.Clone(c.qualifier[max(0, len(c.qualifier)-1):]), c.name)}.String()
}

// reference binds a name.
func (s *scope) reference(name syntax.Name) Expr {
	if x, ok := s.resolve(name); ok {
		return x
	}
	for outer := s.outer; outer != nil; outer = outer.outer {
		if c, n := find(name, outer.inputs); n > 0 {
			x := outer.fields(outer.use(c, name), name, n)
			outer.seen.add(x.traits)
			x.uses, x.loose, x.origin = usesOuterColumn, nil, nil
			return x
		}
	}
	switch word := strings.ToLower(name.String()); word {
	case "current_date", "current_timestamp", "current_user", "session_user", "user":
		return s.bind(&syntax.Call{Pos: name.Pos, Name: word})
	}
	// A variable comes last, so that it cannot stand for current_user in a table's constraint.
	if x, ok := s.variable(name); ok {
		return x
	}
	s.unresolved(name)
	return Expr{}
}

func (s *scope) resolve(name syntax.Name) (Expr, bool) {
	for _, v := range slices.Backward(s.variables) {
		if strings.EqualFold(v.name, name.Parts[0]) {
			return s.fields(v.Expr, name, 1), true
		}
	}
	if s.aliasesFirst != nil && !s.inAggregate {
		if alias, n := find(name, among(s.aliases)); n > 0 && s.prefersAlias(name) {
			return s.alias(alias, name, n), true
		}
	}
	if c, n := find(name, s.inputs); n > 0 {
		return s.fields(s.use(c, name), name, n), true
	}
	if alias, n := find(name, among(s.aliases)); n > 0 {
		return s.alias(alias, name, n), true
	}
	return Expr{}, false
}

func (s *scope) prefersAlias(name syntax.Name) bool {
	inputs := s.inputs(name.Parts[0])
	return len(inputs) != 1 || s.aliasesFirst(inputs[0].Expr)
}

// alias repeats the expression of an output.
func (s *scope) alias(c column, name syntax.Name, parts int) Expr {
	if c.uses&(usesVolatile|usesGenerator) != 0 || s.inAggregate && s.group != nil {
		unsupported(name.Pos, "this use of the alias %s, outside a subquery that defines it,", name)
	}
	c.markRead()
	return s.fields(c.Expr, name, parts)
}

// use reads an input column.
func (s *scope) use(c column, name syntax.Name) Expr {
	c.markRead()
	if s.onUse != nil {
		s.onUse(c)
	}
	x := c.Expr
	x.pos, x.uses, x.loose = name.Pos, usesColumn|c.uses&usesMasked, &name
	return s.grouped(x)
}

// fields follows the parts of a name that come after its column.
func (s *scope) fields(x Expr, name syntax.Name, from int) Expr {
	for _, part := range name.Parts[from:] {
		x = x.becomes(member(x, part, name.Pos))
		x.id = mix(x.id, strings.ToLower(part))
		x = s.grouped(x)
	}
	return x
}

func (s *scope) unresolved(name syntax.Name) {
	candidates := slices.Concat(s.columns, s.aliases)
	if len(candidates) == 0 {
		fail(ErrUnresolvedColumn.Sub("WITHOUT_SUGGESTION"), name.Pos, "there is no column %s here; a string needs quotes", name)
	}
	wanted := strings.ToLower(name.Last())
	slices.SortStableFunc(candidates, func(a, b column) int { return likeness(b.name, wanted) - likeness(a.name, wanted) })
	fail(ErrUnresolvedColumn.Sub("WITH_SUGGESTION"), name.Pos, "there is no column %s; did you mean one of %s",
		name, commas(slice.Map(candidates[:min(5, len(candidates))], column.fullName)))
}

// likeness counts the pairs of letters that a name shares with the one wanted.
func likeness(name, wanted string) int {
	name, wanted = "^"+strings.ToLower(name)+"$", "^"+wanted[:min(len(wanted), 100)]+"$"
	shared := 0
	for i := range len(wanted) - 1 {
		if strings.Contains(name, wanted[i:i+2]) {
			shared++
		}
	}
	return shared
}

// star expands *, t.* or a struct's s.*.
func (s *scope) star(n *syntax.Star) []column {
	var columns []column
	for _, c := range s.columns {
		if qualifies(c.qualifier, n.Qualifier) && (n.Qualifier != nil || !c.hidden) && !c.unstarred {
			columns = append(columns, c)
		}
	}
	if columns == nil {
		return s.except(s.structStar(n), n.Except)
	}
	for i, c := range columns {
		columns[i].Expr = s.use(c, syntax.Name{Pos: n.Pos, Parts: []string{c.name}})
	}
	s.spend(n.Pos, len(columns))
	return s.except(columns, n.Except)
}

func (s *scope) structStar(n *syntax.Star) []column {
	if n.Qualifier == nil {
		fail(errStarUsage, n.Pos, "* needs a table; add a FROM clause")
	}
	name := syntax.Name{Pos: n.Pos, Parts: n.Qualifier}
	x, ok := s.resolve(name)
	if !ok || x.Type.Kind != types.Struct {
		fail(errStarExpand, n.Pos, "%s is neither a table in FROM nor a struct; check the name", name)
	}
	return slice.Map(x.Type.Fields, func(f types.Field) column {
		return column{name: f.Name, Expr: s.fields(x, syntax.Name{Pos: n.Pos, Parts: []string{f.Name}}, 0)}
	})
}

func (s *scope) except(columns []column, names []syntax.Name) []column {
	for _, name := range names {
		excluded, n := find(name, among(columns))
		if n == 0 {
			s.over(columns).unresolved(name)
		}
		if n < len(name.Parts) {
			unsupported(name.Pos, "EXCEPT of a nested field")
		}
		excluded.demand.withdraw() // The star has marked it as read.
		if columns = slices.DeleteFunc(columns, func(c column) bool { return c.id == excluded.id }); len(columns) == 0 {
			unsupported(name.Pos, "EXCEPT of every column")
		}
	}
	return columns
}

// condition binds the condition of a clause, in which some uses are forbidden.
func (s *scope) condition(node syntax.Expr, clause string, forbidden uses) Expr {
	x := s.bind(node)
	class := errMisplaced
	if clause == "WHERE" {
		class = errWhere
	}
	forbid(x, forbidden, class, clause)
	if x.Type.Kind != types.Boolean && x.Type.Kind != types.Void {
		fail(ErrTypeMismatch.Sub("FILTER_NOT_BOOLEAN"), x.pos, "%s needs a BOOLEAN, but this is %s; compare it with something", clause, typesOf([]Expr{x}))
	}
	return cast(x, booleanType)
}

// manyRows are the uses that look beyond one row.
const manyRows = usesAggregate | usesWindow | usesGenerator

func forbid(x Expr, forbidden uses, class fault.Class, clause string) {
	switch found := x.uses & forbidden; {
	case found&usesGenerator != 0:
		fail(errGenerator.Sub("OUTSIDE_SELECT"), x.pos, "%s cannot hold a generator such as explode; move it to FROM", clause)
	case found&usesWindow != 0:
		fail(class, x.pos, "%s cannot hold a window function; use QUALIFY or a subquery", clause)
	case found&usesAggregate != 0:
		fail(class, x.pos, "%s cannot hold an aggregate; use HAVING or a subquery", clause)
	}
}

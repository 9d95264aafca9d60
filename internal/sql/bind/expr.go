package bind

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"tarn/internal/formats/table"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// Expr is a bound expression. Its SQL can be an operand without more parentheses.
type Expr struct {
	SQL      string
	Type     types.Type
	Nullable bool

	traits
	pos     syntax.Pos
	literal bool
	null    bool // the literal NULL
	bare    bool // a literal as it was written
	text    string
	chars   *types.Type // as declared, if it is a column that holds CHAR
	origin  *origin     // if it is a scan's column, unchanged
	demand  *demand     // if it is that column or a conversion of it, even where filters cannot reach
	test    *test       // what it says of scans' columns when it is true
}

// traits are what an expression inherits from its parts.
type traits struct {
	id    uint64 // equal for expressions that mean the same
	uses  uses
	loose *syntax.Name // a column that is neither grouped nor aggregated
}

type uses uint16

const (
	usesColumn uses = 1 << iota
	usesOuterColumn
	usesVariable
	usesSubquery
	usesVolatile
	usesAggregate
	usesWindow
	usesGenerator
	usesRoutine
	usesSession // a variable, which is constant within a statement
	// usesMasked is tracked only under RefuseMaskedValues.
	usesMasked
)

func mix(id uint64, label string) uint64 {
	hash := fnv.New64a()
	hash.Write(binary.LittleEndian.AppendUint64(nil, id))
	hash.Write([]byte(label))
	return hash.Sum64()
}

func (t *traits) add(part traits) {
	t.id = mix(t.id, string(binary.LittleEndian.AppendUint64(nil, part.id)))
	t.uses |= part.uses
	if t.loose == nil {
		t.loose = part.loose
	}
}

// becomes returns y as a conversion of x.
func (x Expr) becomes(y Expr) Expr {
	y.traits, y.pos = x.traits, x.pos
	return y
}

// computed returns an expression that is null only if an operand is.
func computed(t types.Type, sql template, operands ...Expr) Expr {
	x := Expr{SQL: sql.fill(sqlOf(operands)...), Type: t, Nullable: anyNullable(operands)}
	if slices.ContainsFunc(operands, Expr.isNull) {
		x.SQL = as(x.SQL, t) // DuckDB may fold it to a NULL of no type
	}
	return x
}

func anyNullable(xs []Expr) bool {
	return slices.ContainsFunc(xs, func(x Expr) bool { return x.Nullable })
}

func allNullable(xs []Expr) bool {
	return !slices.ContainsFunc(xs, func(x Expr) bool { return !x.Nullable })
}

func (x Expr) orNull() Expr {
	x.Nullable = true
	return x
}

// bind binds an expression. The parts bound meanwhile gather in s.seen, so that no
// operator or function has to pass traits on.
func (s *scope) bind(node syntax.Expr) Expr {
	pos := node.Position()
	s.enter(pos)
	defer s.leave()
	siblings, before := s.seen, s.written
	s.seen = traits{}
	var x Expr
	if reference, ok := node.(*syntax.Column); ok {
		x = s.reference(reference.Name)
	} else {
		x = s.compute(node)
		x.traits, x.chars = s.seen, nil
		x.id = mix(x.id, label(node))
		x = s.grouped(x)
	}
	s.written = max(s.written, before+len(x.SQL)) // Its parts have been counted.
	_, x.bare = node.(*syntax.Literal)
	if x.bare {
		s.granted += literalCopies * len(x.SQL)
	}
	s.spend(pos, len(x.SQL)>>7)
	x.pos, s.seen = pos, siblings
	s.seen.add(x.traits)
	return x
}

// label tells apart nodes that have the same parts.
func label(node syntax.Expr) string {
	switch n := node.(type) {
	case *syntax.Literal:
		return string(n.Type.Kind) + " " + n.Text
	case *syntax.Unary:
		return n.Op
	case *syntax.Binary:
		return n.Op
	case *syntax.Logical:
		return n.Op
	case *syntax.Member:
		return "." + strings.ToLower(n.Name)
	case *syntax.Path:
		return fmt.Sprint(n.Steps)
	case *syntax.IsNull:
		return fmt.Sprint("null", n.Not)
	case *syntax.Cast:
		return fmt.Sprint(n.Type, n.Try)
	case *syntax.Case:
		return fmt.Sprint("case", n.Operand == nil)
	case *syntax.Call:
		return fmt.Sprint(n.Name, len(n.Args), n.Distinct, n.IgnoreNulls)
	}
	return fmt.Sprintf("%T", node)
}

func (s *scope) bindAll(nodes []syntax.Expr) []Expr { return slice.Map(nodes, s.bind) }

func (s *scope) compute(node syntax.Expr) Expr {
	switch n := node.(type) {
	case *syntax.Literal:
		return bindLiteral(n)
	case *syntax.Unary:
		return unary(n.Op, s.bind(n.X))
	case *syntax.Binary:
		return operate(n.Pos, n.Op, s.bind(n.Left), s.bind(n.Right))
	case *syntax.Logical:
		return logical(n.Op, s.bindAll(n.Terms)...)
	case *syntax.IsNull:
		return isNull(s.bind(n.X), n.Not)
	case *syntax.In:
		if n.Query != nil {
			return s.inQuery(n)
		}
		x := s.bind(n.X)
		if x.Type.Kind == types.Struct {
			s.spend(n.Pos, len(n.List)*len(x.SQL)>>4) // It is compared with each item in turn.
		}
		return inList(x, s.bindAll(n.List))
	case *syntax.Case:
		return s.caseOf(n)
	case *syntax.Cast:
		return s.explicitCast(s.bind(n.X), n)
	case *syntax.Call:
		return s.call(n)
	case *syntax.Index:
		return s.index(s.bind(n.X), s.bind(n.Key))
	case *syntax.Member:
		return member(s.bind(n.X), n.Name, n.Pos)
	case *syntax.Path:
		return colonPath(s.bind(n.X), n)
	case *pivotCell:
		return s.pivotCell(n)
	case *syntax.Subquery:
		r := s.subquery(n.Query)
		if len(r.columns) != 1 {
			fail(errSubquery, n.Pos, "a subquery used as a value must have one column, but this has %d", len(r.columns))
		}
		return Expr{SQL: "(" + r.sql + ")", Type: r.columns[0].Type, Nullable: true}
	case *syntax.Exists:
		return Expr{SQL: "(EXISTS (" + s.subquery(n.Query).released().sql + "))", Type: booleanType}
	case *syntax.Star:
		fail(errStarUsage, n.Pos, "* cannot stand here; name the columns")
	case *syntax.Lambda:
		fail(errLambda.Sub("NON_HIGHER_ORDER_FUNCTION"), n.Pos, "this function takes no lambda")
	case *syntax.Default:
		fail(errDefault, n.Pos, "DEFAULT must stand alone, as a value of INSERT, UPDATE or MERGE")
	case *syntax.NamedArg:
		unsupported(n.Pos, "the named argument %s", n.Name)
	}
	fail(syntax.ErrSyntax, node.Position(), "an alias cannot stand here")
	return Expr{}
}

func (s *scope) explicitCast(x Expr, n *syntax.Cast) Expr {
	if x.Type.Kind != types.String || !n.Type.IsInterval() {
		return convert(x, n.Type, n.Try)
	}
	if x = s.fold(x); x.isNull() {
		return null(n.Type)
	}
	from, to, _ := syntax.IntervalUnits(n.Type)
	count, ok := syntax.IntervalValue(x.text, from, to)
	if !ok {
		fail(syntax.ErrInterval, x.pos, "%.80q is not an %s; write only its numbers, such as '1 02:30'", x.text, n.Type)
	}
	return literal(fmt.Sprint(count), n.Type)
}

// boolean checks an operand of AND, OR, NOT or WHEN.
func boolean(x Expr) Expr {
	if !implicit(x.Type, booleanType) {
		fail(ErrTypeMismatch.Sub("UNEXPECTED_INPUT_TYPE"), x.pos, "a condition must be BOOLEAN, but this is %s; compare it with something", typesOf([]Expr{x}))
	}
	return cast(x, booleanType)
}

func logical(op string, terms ...Expr) Expr {
	terms = slice.Map(terms, boolean)
	all := &test{op: table.And, operands: slice.Map(terms, Expr.asTest)}
	if op == "OR" {
		all.op = table.Or
	}
	return Expr{SQL: "(" + strings.Join(sqlOf(terms), " "+op+" ") + ")", Type: booleanType, Nullable: anyNullable(terms), test: all}
}

func isNull(x Expr, not bool) Expr {
	if not {
		return Expr{SQL: "(" + x.SQL + " IS NOT NULL)", Type: booleanType, test: columnTest(table.IsNotNull, x)}
	}
	return Expr{SQL: "(" + x.SQL + " IS NULL)", Type: booleanType, test: columnTest(table.IsNull, x)}
}

func inList(x Expr, list []Expr) Expr {
	if x.Type.Kind == types.Struct {
		return logical("OR", slice.Map(list, func(item Expr) Expr { return compare(x.pos, "=", x, item) })...)
	}
	all, _ := unify(x.pos, "IN", append([]Expr{x}, list...)...)
	among := columnTest(table.In, all[0], all[1:]...)
	if all[0].padsTo(all[1:]...) {
		among, all = paddedTest(all[0], all[1:]...), slice.Map(all, unpadded)
	} else if !slices.ContainsFunc(all, func(x Expr) bool { return !x.isChar() }) {
		all = slice.Map(all, unpadded)
	}
	keys := slice.Map(all, sortKey)
	return Expr{SQL: "(" + keys[0] + " IN (" + commas(keys[1:]) + "))", Type: booleanType, Nullable: anyNullable(all), test: among}
}

// subquery binds a query that may refer to this scope.
func (s *scope) subquery(q *syntax.Query) result {
	if len(s.variables) > 0 {
		unsupported(q.Pos, "a subquery in a lambda")
	}
	s.seen.add(traits{id: mix(0, fmt.Sprintf("%p", q)), uses: usesSubquery})
	r := s.nested().query(q)
	r.sql = "SELECT * FROM (" + r.sql + ")" // marks it as a subquery, for movable
	return r
}

func (s *scope) inQuery(n *syntax.In) Expr {
	left := []syntax.Expr{n.X}
	if tuple, ok := n.X.(*syntax.Call); ok && tuple.Name == syntax.Tuple {
		left = tuple.Args
	}
	values := s.bindAll(left)
	from := s.derive(s.subquery(n.Query), nil)
	if len(values) != len(from.columns) {
		fail(ErrTypeMismatch.Sub("IN_SUBQUERY_LENGTH_MISMATCH"), n.Pos, "IN has %d values on its left and %d columns in its subquery", len(values), len(from.columns))
	}
	if len(values) == 1 {
		pair, _ := unify(n.Pos, "IN", values[0], from.columns[0].Expr)
		return Expr{SQL: "(" + sortKey(pair[0]) + " IN (SELECT " + sortKey(pair[1]) + " FROM " + from.sql + "))", Type: booleanType, Nullable: anyNullable(pair)}
	}
	for i, c := range from.columns {
		values[i] = compare(n.Pos, "=", values[i], c.Expr)
	}
	equal := logical("AND", values...)
	exists := "EXISTS (SELECT 1 FROM " + from.sql + " WHERE " + equal.SQL
	return Expr{SQL: "CASE WHEN " + exists + ") THEN true WHEN " + exists + " IS NULL) THEN NULL ELSE false END", Type: booleanType, Nullable: equal.Nullable}
}

func (s *scope) caseOf(n *syntax.Case) Expr {
	var operand Expr
	if n.Operand != nil {
		operand = s.bind(n.Operand)
	}
	var conditions, values []Expr
	for _, when := range n.Whens {
		condition := s.bind(when.If)
		if n.Operand != nil {
			condition = compare(condition.pos, "=", operand, condition)
			s.spend(n.Pos, len(operand.SQL)>>4)
		}
		conditions, values = append(conditions, condition), append(values, s.bind(when.Then))
	}
	if n.Else == nil {
		return choose(n.Pos, conditions, append(values, null(voidType)))
	}
	return choose(n.Pos, conditions, append(values, s.bind(n.Else)))
}

// choose gives the value of the first condition that holds, or else the last value.
func choose(pos syntax.Pos, conditions, values []Expr) Expr {
	values, t := unify(pos, "a choice", values...)
	var sql strings.Builder
	for i, condition := range conditions {
		sql.WriteString(" WHEN " + boolean(condition).SQL + " THEN " + values[i].SQL)
	}
	return Expr{SQL: "CASE" + sql.String() + " ELSE " + values[len(conditions)].SQL + " END", Type: t, Nullable: anyNullable(values)}
}

// member is x.name.
func member(x Expr, name string, pos syntax.Pos) Expr {
	find := func(t types.Type) int {
		i := t.Index(name)
		if i < 0 {
			fail(errFieldNotFound, pos, "the struct has no field %s; it has %s", syntax.QuoteName(name),
				commas(slice.Map(t.Fields, func(f types.Field) string { return syntax.QuoteName(f.Name) })))
		}
		return i
	}
	switch t := x.Type; {
	case t.Kind == types.Struct:
		i := find(t)
		f := t.Fields[i]
		return Expr{SQL: fieldOf(x.SQL, t, i), Type: f.Type, Nullable: x.Nullable || f.Nullable, origin: x.origin.field(f)}
	case t.Kind == types.Array && t.Element.Kind == types.Struct:
		i := find(*t.Element)
		f := t.Element.Fields[i]
		sql := elementwise(x.SQL, func(e string) string { return fieldOf(e, *t.Element, i) })
		return Expr{SQL: sql, Type: arrayOf(f.Type, t.ContainsNull || f.Nullable), Nullable: x.Nullable}
	case t.Kind == types.Map:
		return lookUp(x, literal(name, stringType))
	}
	fail(errExtractBase, pos, "a value of type %s has no part %s; only a STRUCT, ARRAY or MAP has parts", x.Type, syntax.QuoteName(name))
	return Expr{}
}

func (s *scope) index(x, key Expr) Expr {
	switch {
	case x.Type.Kind == types.Map:
		return lookUp(x, key)
	case x.Type.Kind == types.Array && (isIntegral(key.Type) || key.Type.Kind == types.Void):
		outside := raise(errArrayIndex, "the index is outside the array; use get() to get NULL instead")
		return computed(*x.Type.Element, "CASE WHEN len($1) >= 0 AND $2 < 0 OR $2 >= len($1) THEN "+outside+" ELSE list_extract($1, $2 + 1) END", x, cast(key, longType)).orNull()
	}
	return member(x, s.fold(key).text, key.pos)
}

func lookUp(m, key Expr) Expr {
	if !implicit(key.Type, *m.Type.Key) {
		fail(ErrTypeMismatch.Sub("UNEXPECTED_INPUT_TYPE"), key.pos, "the map's keys are %s, but this is %s; cast it", m.Type.Key, key.Type)
	}
	return computed(*m.Type.Element, "map_extract_value($1, $2)", m, cast(key, *m.Type.Key)).orNull()
}

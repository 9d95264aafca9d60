package bind

import (
	"slices"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/table"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// QueryInto binds the query of an INSERT, and assigns its columns to the targets
// by position.
func (b *Binder) QueryInto(q *syntax.Query, targets []types.Field) (Query, error) {
	return catch(func() Query {
		e := b.root()
		e.targets = targets
		r := e.query(q)
		checkArity(q.Pos, len(r.columns), targets)
		r = b.project(r, func(i int, x Expr) Expr { return assign(x, targets[i], false) })
		return b.export(r.renamed(types.Names(targets), q.Pos))
	})
}

// QueryFor binds a query that has a column for each target, and leaves those as they are.
func (b *Binder) QueryFor(q *syntax.Query, targets []types.Field) (Query, error) {
	return catch(func() Query {
		r := b.root().query(q)
		checkArity(q.Pos, len(r.columns), targets)
		return b.export(r)
	})
}

func checkArity(pos syntax.Pos, columns int, targets []types.Field) {
	if columns == len(targets) {
		return
	}
	class := errInsertArity.Sub("NOT_ENOUGH_DATA_COLUMNS")
	if columns > len(targets) {
		class = errInsertArity.Sub("TOO_MANY_DATA_COLUMNS")
	}
	fail(class, pos, "the data has %d columns, but %d are needed (%s); match them, or list the columns after the table's name",
		columns, len(targets), commas(slice.Map(targets, func(f types.Field) string { return syntax.QuoteName(f.Name) })))
}

// Default returns the value of a column that an INSERT leaves out.
func (b *Binder) Default(target types.Field) (Expr, error) {
	return catch(func() Expr { return b.defaultOf(target) })
}

func (b *Binder) defaultOf(target types.Field) Expr {
	text := target.Metadata.Text(evolve.DefaultKey)
	if text == "" {
		return null(target.Type)
	}
	x := b.root().over(nil).bind(must(syntax.ParseExpr(text)))
	forbid(x, manyRows, errMisplaced, "DEFAULT")
	if x.uses&(usesSubquery|usesRoutine) != 0 { // it would run with the rights of whoever inserts
		unsupported(x.pos, "a subquery or a SQL function in a DEFAULT")
	}
	return assign(x, target, false)
}

// Assign converts a value for storing in a column, and enforces the length of CHAR
// and VARCHAR. As in Delta, any cast is made, and fails on a value that does not
// fit. Fields of structs are matched by name or by position. NOT NULL is left to
// the writer.
func Assign(value Expr, target types.Field, byName bool) (Expr, error) {
	return catch(func() Expr { return assign(value, target, byName) })
}

func assign(x Expr, target types.Field, byName bool) Expr {
	x = store(x, target.Name, target.Type, byName)
	if declared := target.Metadata.Text(syntax.DeclaredTypeKey); declared != "" {
		sql, _ := fitText(x.SQL, target.Type, must(syntax.ParseType(declared)))
		return x.becomes(Expr{SQL: sql, Type: x.Type, Nullable: x.Nullable})
	}
	return x
}

func store(x Expr, name string, to types.Type, byName bool) Expr {
	sql, ok := storeSQL(x.SQL, x.Type, to, byName)
	if !ok {
		fail(errIncompatibleData.Sub("CANNOT_SAFELY_CAST"), x.pos, "a value of type %s cannot be stored in the column %s of type %s; convert it first",
			x.Type, syntax.QuoteName(name), to)
	}
	if isNested(to) && !x.literal {
		return x.becomes(Expr{SQL: sql, Type: to, Nullable: x.Nullable})
	}
	return cast(x, to)
}

func storeSQL(sql string, from, to types.Type, byName bool) (string, bool) {
	if !byName || from.Kind != to.Kind || !isNested(to) || sameType(from, to) {
		return castSQL(sql, from, to, false)
	}
	if to.Kind == types.Struct {
		if slices.ContainsFunc(from.Fields, func(f types.Field) bool { return to.Index(f.Name) < 0 }) {
			return "", false
		}
		sql, from = arrange(sql, from, to)
	}
	return castNested(sql, from, to, func(sql string, from, to types.Type) (string, bool) { return storeSQL(sql, from, to, true) })
}

// arrange puts the fields of a struct in the order of another, with NULL for those it lacks.
func arrange(sql string, from, to types.Type) (string, types.Type) {
	arranged := types.StructOf(slice.Map(to.Fields, func(f types.Field) types.Field {
		if i := from.Index(f.Name); i >= 0 {
			f.Type = from.Fields[i].Type
		}
		return f
	})...)
	return once(sql, func(s string) string {
		return unlessNull(s, pack(arranged, func(i int) string {
			if j := from.Index(to.Fields[i].Name); j >= 0 {
				return fieldOf(s, from, j)
			}
			return null(to.Fields[i].Type).SQL
		}))
	}), arranged
}

// fitText drops trailing spaces that exceed a declared length, and pads a CHAR.
func fitText(sql string, stored, declared types.Type) (string, bool) {
	n, padded, ok := syntax.TextLimit(declared)
	if !ok {
		if !isNested(stored) || sameType(stored, declared) {
			return sql, true
		}
		if fitted, ok := castNested(sql, stored, declared, fitText); ok {
			return fitted, true
		}
		return sql, true // the schema has changed since the type was declared
	}
	fitted := "left($1, " + number(n) + ")"
	if padded {
		fitted = "rpad($1, " + number(n) + ", ' ')"
	}
	tooLong := raise(errTooLong, "a value is too long for "+strings.ToUpper(declared.String())+"; shorten it, or widen the column")
	return ("CASE WHEN length(rtrim($1, ' ')) > " + number(n) + " THEN " + tooLong + " ELSE " + fitted + " END").fill(sql), true
}

// Input is a relation that the caller puts in a FROM clause of its own.
type Input struct {
	// Alias is its name in DuckDB. It must not be a letter followed by digits.
	Alias string
	// Name is what the user may qualify its columns with: an alias, or a full name.
	Name   []string
	Fields []types.Field
}

// Scope binds expressions over inputs, which its methods refer to by position.
type Scope struct {
	scope   *scope
	scans   []*scan
	columns [][]column
	shown   string // the SQL of a row filter
}

// Over returns a scope that sees the inputs.
func (b *Binder) Over(inputs ...Input) *Scope {
	s := &Scope{}
	for _, input := range inputs {
		scan, columns := b.newScan(&Relation{Name: input.Name, Schema: types.StructOf(input.Fields...)}, input.Alias)
		s.scans, s.columns = append(s.scans, scan), append(s.columns, columns)
	}
	s.scope = b.root().over(slices.Concat(s.columns...))
	return s
}

// Expr binds a value of one row. It may hold subqueries.
func (s *Scope) Expr(e syntax.Expr) (Expr, error) { return catch(func() Expr { return s.rowValue(e) }) }

func (s *Scope) rowValue(e syntax.Expr) Expr {
	x := s.scope.bind(e)
	forbid(x, manyRows, errMisplaced, "this expression")
	return s.whereShown(x)
}

// Condition binds a BOOLEAN value of one row.
func (s *Scope) Condition(e syntax.Expr) (Expr, error) {
	return catch(func() Expr { return s.whereShown(s.scope.condition(e, "WHERE", manyRows)) })
}

// Deterministic reports whether evaluating x twice for a row gives the same value.
func (x Expr) Deterministic() bool { return x.uses&usesVolatile == 0 }

// HasSubquery reports whether x holds a subquery.
func (x Expr) HasSubquery() bool { return x.uses&usesSubquery != 0 }

// Predicate returns what holds for a row of an input when the condition is true.
func (s *Scope) Predicate(condition Expr, input int) table.Predicate {
	return s.scope.predicate(condition.asTest(), s.scans[input])
}

// Used returns the columns of an input that the expressions bound so far read.
func (s *Scope) Used(input int) []int { return s.scans[input].usedColumns() }

// Target resolves the left side of an assignment to the position of a column of
// the input, followed by those of any nested fields.
func (s *Scope) Target(name syntax.Name, input int) ([]int, error) {
	return catch(func() []int { return s.target(name, input) })
}

func (s *Scope) target(name syntax.Name, input int) []int {
	c, n := find(name, among(s.columns[input]))
	if n == 0 {
		s.scope.over(s.columns[input]).unresolved(name)
	}
	path, x := []int{c.origin.column}, c.Expr
	for _, part := range name.Parts[n:] {
		if x.Type.Kind != types.Struct {
			unsupported(name.Pos, "assigning to a part of a value of type %s", x.Type)
		}
		path, x = append(path, x.Type.Index(part)), member(x, part, name.Pos)
	}
	return path
}

// change is an assignment, and the rest of the path to what it assigns.
type change struct {
	syntax.Assignment
	path []int
}

// Assignments returns every column of the input as it is after SET.
func (s *Scope) Assignments(input int, set []syntax.Assignment) ([]Expr, error) {
	return catch(func() []Expr {
		changes := slice.Map(set, func(a syntax.Assignment) change { return change{a, s.target(a.Column, input)} })
		row := make([]Expr, len(s.columns[input]))
		for i, c := range s.columns[input] {
			row[i] = s.changed(c.Expr, s.scans[input].relation.Schema.Fields[i], within(changes, i))
		}
		return row
	})
}

func within(changes []change, field int) []change {
	var inner []change
	for _, c := range changes {
		if c.path[0] == field {
			inner = append(inner, change{c.Assignment, c.path[1:]})
		}
	}
	return inner
}

func (s *Scope) changed(old Expr, field types.Field, changes []change) Expr {
	whole := slices.IndexFunc(changes, func(c change) bool { return len(c.path) == 0 })
	switch {
	case changes == nil:
		old.markRead()
		return old
	case whole < 0:
		sql := pack(field.Type, func(i int) string {
			inner := field.Type.Fields[i]
			return s.changed(member(old, inner.Name, old.pos), inner, within(changes, i)).SQL
		})
		return assign(Expr{SQL: ducksql.Cast(sql, field.Type), Type: field.Type}, field, true)
	case len(changes) > 1:
		fail(errSetConflict, changes[1].Column.Pos, "%s is assigned twice; keep one assignment", changes[whole].Column)
	}
	if _, ok := changes[0].Value.(*syntax.Default); ok {
		return s.scope.defaultOf(field)
	}
	x := s.rowValue(changes[0].Value)
	_, namesMatch := storeSQL(x.SQL, x.Type, field.Type, true)
	return assign(x, field, namesMatch)
}

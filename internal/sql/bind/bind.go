// Package bind compiles Databricks SQL queries to DuckDB SQL that gives Spark's
// results, in ANSI mode and in the time zone UTC.
//
// The binder resolves every name and infers every type itself. The user's text
// reaches DuckDB only as quoted literals and quoted names of struct fields. The
// columns of every relation are c0, c1, and so on.
package bind

import (
	"context"
	"strconv"
	"strings"
	"time"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/table"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// Namespace is the catalog and schema in which partial names are looked up.
type Namespace struct {
	Catalog, Schema string
	// Definer tells the Resolver whose rights apply: the id of the stored view whose
	// text is being bound, or nothing for the session's own.
	Definer string
}

// Session is what a statement is bound against.
type Session struct {
	Resolver  Resolver
	User      string
	Namespace Namespace
	Now       time.Time
	// Evaluate runs a query of one VARCHAR value that reads no table; nil is NULL.
	// It is called only for constants that are not plain literals.
	Evaluate func(ctx context.Context, sql string) (*string, error)
	// List runs a DESCRIBE or SHOW that stands in FROM.
	List func(ctx context.Context, statement syntax.Statement) (*Relation, error)
}

// Resolver finds what a query reads.
type Resolver interface {
	// Table finds a table, view or path. A nil asOf means the present.
	Table(ctx context.Context, name syntax.Name, in Namespace, asOf *AsOf) (*Relation, error)
	// TableFunction calls table_changes or read_files, with values as Binder.Constant gives them, or Named ones.
	TableFunction(ctx context.Context, name string, args []any, in Namespace) (*Relation, error)
}

// Named is the argument name => value of a table function. Value is as a cast to STRING spells it.
type Named struct{ Name, Value string }

// AsOf picks a past version of a table. One field is set.
type AsOf struct {
	Version   *int64
	Timestamp *time.Time
}

// Relation is something to scan, or a view to expand.
type Relation struct {
	// Name is the full name, whose tail may qualify a column.
	Name []string
	// Schema may be empty for a view. If not, it renames and casts by position.
	Schema types.Type
	// Hidden is how many of the last columns are left out of a *.
	Hidden int
	// Scan returns a SELECT that has at least the given columns, each named by its
	// position in Schema. It may leave out rows that fail the filter.
	Scan func(ctx context.Context, columns []int, filter table.Predicate) (string, error)
	// Head, if set, is Scan for a query that wants any so many rows. It may give more.
	Head func(ctx context.Context, columns []int, rows int64) (string, error)
	View *View
	// Policy, if set, is applied to what Scan returns.
	Policy *Policy
}

// View is a stored query, and the namespace in which it was written.
type View struct {
	Text      string
	Namespace Namespace
}

// Query is a bound query.
type Query struct {
	SQL    string
	Fields []types.Field
}

// Column returns a column of the query, once that has the alias in a FROM clause.
func (q Query) Column(alias string, i int) Expr {
	return Expr{SQL: alias + "." + ducksql.Column(i), Type: q.Fields[i].Type, Nullable: q.Fields[i].Nullable}
}

// Binder binds the parts of one statement. The SQL that it returns holds
// placeholders for scans, so it must pass through Finish before it is run.
type Binder struct {
	ctx     context.Context
	session Session
	scans   []*scan
	views   []string // those being expanded
	names   int
	depth   int
	steps   int
	written int // bytes of SQL in the expressions bound so far
	granted int // bytes of that which their nodes account for
	probes  int // constants evaluated for file skipping
	// refusesMasked is set by RefuseMaskedValues.
	refusesMasked bool
}

// New returns a binder for one statement.
func New(ctx context.Context, session Session) *Binder {
	return &Binder{ctx: ctx, session: session}
}

// Query binds a query whose rows go into a table, or on to another query.
func (b *Binder) Query(q *syntax.Query) (Query, error) {
	return catch(func() Query { return b.export(b.root().query(q)) })
}

// Answer binds one whose rows are shown. A column of an interval type holds Spark's text for
// it. A collated string is then a string, and a shape is its bytes.
func (b *Binder) Answer(q *syntax.Query) (Query, error) {
	return catch(func() Query {
		return b.export(b.project(b.root().query(q), func(_ int, x Expr) Expr {
			x.Type = x.Type.MapPrimitives(transparent)
			if shown := x.Type.MapPrimitives(intervalAsText); !sameType(shown, x.Type) {
				x.SQL = cast(x, shown).SQL
			}
			return x
		}))
	})
}

func transparent(t types.Type) types.Type {
	if isOpaque(t) {
		return t.Physical()
	}
	return t
}

// Source binds the source of a MERGE, and returns the name that qualifies its columns.
func (b *Binder) Source(relation syntax.Relation) (q Query, name []string, err error) {
	q, err = catch(func() Query {
		from := b.root().relation(relation)
		s := b.root().over(from.columns)
		columns := s.star(&syntax.Star{Pos: relation.Position()})
		name = columns[0].qualifier
		q := b.export(result{sql: selectList(columns) + " FROM " + from.sql, columns: columns})
		for i, c := range columns {
			if c.chars != nil {
				evolve.Annotate(&q.Fields[i], syntax.DeclaredTypeKey, c.chars.String())
			}
		}
		return q
	})
	return q, name, err
}

func (b *Binder) export(r result) Query {
	q := Query{SQL: r.sql}
	for _, c := range r.columns {
		q.Fields = append(q.Fields, types.Field{Name: c.name, Type: c.Type, Nullable: c.Nullable})
	}
	return q
}

func intervalAsText(t types.Type) types.Type {
	if t.IsInterval() {
		return stringType
	}
	return t
}

// scanMark surrounds the number of a scan. No quoted literal or name holds it.
const scanMark = "\x00"

// Finish fills in the scans of SQL composed from this binder's results.
func (b *Binder) Finish(sql string) (string, error) {
	return catch(func() string {
		parts := strings.Split(sql, scanMark)
		seen, repeated := map[*scan]bool{}, 0
		for i := 1; i < len(parts); i += 2 {
			s := b.scans[must(strconv.Atoi(parts[i]))]
			if seen[s] {
				repeated += len(s.sql)
			}
			seen[s] = true
			if repeated > maxWritten {
				failTooComplex(syntax.Pos{})
			}
			if s.sql == "" {
				s.sql = b.selectNeeded(s)
			}
			parts[i] = s.sql
		}
		return strings.Join(parts, "")
	})
}

// Constant evaluates an expression that reads no table, as a primitive type. The
// value is nil, or of the Go type that a table.Predicate holds.
func (b *Binder) Constant(e syntax.Expr, t types.Type) (any, error) {
	return catch(func() any { return b.value(cast(b.root().over(nil).bind(e), t)) })
}

// AsOf evaluates a time travel clause, which may be nil.
func (b *Binder) AsOf(clause *syntax.AsOf) (*AsOf, error) {
	return catch(func() *AsOf { return b.asOf(clause) })
}

func (b *Binder) asOf(clause *syntax.AsOf) *AsOf {
	if clause == nil {
		return nil
	}
	if clause.Version != nil {
		x := b.root().over(nil).bind(clause.Version)
		if isIntegral(x.Type) || x.Type.Kind == types.String {
			if version, ok := b.value(convert(x, longType, true)).(int64); ok {
				return &AsOf{Version: &version}
			}
		}
		fail(errTimeTravel, x.pos, "VERSION AS OF needs a whole number; DESCRIBE HISTORY lists the versions")
	}
	x := b.root().over(nil).bind(clause.Timestamp)
	if isDatetime(x.Type) || x.Type.Kind == types.String {
		if at, ok := b.value(convert(x, timestampType, true)).(time.Time); ok {
			return &AsOf{Timestamp: &at}
		}
	}
	fail(errTimeTravelTimestamp, x.pos, "TIMESTAMP AS OF needs a time such as '2024-01-31 12:00:00'")
	return nil
}

// newName returns a name for a relation or variable that no other has.
func (b *Binder) newName(prefix string) string {
	b.names++
	return prefix + strconv.Itoa(b.names)
}

// Views and aliases can multiply a short statement, so the binder has limits too.
const (
	maxDepth = 2 * syntax.MaxDepth
	maxSteps = syntax.MaxLength
	maxScans = 10_000
	// An operand's SQL may be repeated, so nested calls can double it at each level.
	maxWritten = 8 * syntax.MaxLength
	// A short statement is stopped long before that: it may write this much, and more for each node.
	baseWritten, writtenPerNode = 8 << 20, 1 << 10
	// Each literal also pays for so many copies of itself.
	literalCopies = 8
)

// enter starts on a node. The caller defers leave.
func (b *Binder) enter(pos syntax.Pos) {
	b.depth++
	b.granted += writtenPerNode
	b.spend(pos, 1)
}

func (b *Binder) leave() { b.depth-- }

func (b *Binder) spend(pos syntax.Pos, steps int) {
	if b.steps += steps; b.depth > maxDepth || b.steps > maxSteps || len(b.scans) > maxScans || b.written > min(baseWritten+b.granted, maxWritten) {
		failTooComplex(pos)
	}
	if b.ctx.Err() != nil {
		panic(failure{context.Cause(b.ctx)})
	}
}

func failTooComplex(pos syntax.Pos) {
	fail(syntax.ErrTooComplex, pos, "the statement is too complex once its views, aliases and calls are expanded; split it into simpler parts")
}

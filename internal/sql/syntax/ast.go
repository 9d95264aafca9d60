// Package syntax parses Databricks SQL.
//
// Parameters and IDENTIFIER() are replaced while parsing, so no tree holds them.
// To add a statement, declare its node, write a method that parses it, and list
// its first words in parser.statement.
package syntax

import (
	"fmt"
	"strings"

	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

// Pos is a place in a script. Lines and columns count from 1, in characters.
type Pos struct{ Line, Column int32 }

// Position returns p, and so the position of any node that embeds it.
func (p Pos) Position() Pos { return p }

// Where returns the position as messages show it.
func (p Pos) Where() string { return fmt.Sprintf("line %d, column %d", p.Line, p.Column) }

// Name is a dotted name, unquoted and in the letter case that was written. A path
// such as delta.`/dir` is a name of two parts.
type Name struct {
	Pos
	Parts []string
}

// String returns the name as SQL.
func (n Name) String() string {
	parts := slice.Map(n.Parts, QuoteName)
	return strings.Join(parts, ".")
}

// Last returns the final part of the name.
func (n Name) Last() string { return n.Parts[len(n.Parts)-1] }

// Expr is an expression.
type Expr interface{ Position() Pos }

// SourceExpr is an expression with its text, for storing in a table's metadata.
type SourceExpr struct {
	Expr Expr
	Text string
}

// The kinds of expression.
type (
	// Literal is a constant. Text is a number without its suffix, the content of a
	// string or binary, true or false, a date or time as written, or an interval's
	// count of months or microseconds. NULL has the type void.
	Literal struct {
		Pos
		Type types.Type
		Text string
	}
	// Column names a column, or a field within one.
	Column struct{ Name }
	// Star is * or t.*.
	Star struct {
		Pos
		Qualifier []string
		Except    []Name
	}
	// Default is the keyword DEFAULT as a value to store.
	Default struct{ Pos }
	// Aliased is X AS name, or a generator's X AS (name, name).
	Aliased struct {
		Pos
		X     Expr
		Names []string
	}
	// Unary applies -, +, ~ or NOT. Forms such as NOT IN are a NOT around the rest.
	Unary struct {
		Pos
		Op string
		X  Expr
	}
	// Binary applies one of + - * / % div || & | ^ << >> >>> = <=> < <= > >=.
	Binary struct {
		Pos
		Op          string
		Left, Right Expr
	}
	// Logical is a run of AND or of OR.
	Logical struct {
		Pos
		Op    string
		Terms []Expr
	}
	// IsNull is X IS [NOT] NULL.
	IsNull struct {
		Pos
		X   Expr
		Not bool
	}
	// In tests X against either a list or a query.
	In struct {
		Pos
		X     Expr
		List  []Expr
		Query *Query
	}
	// Case is a CASE expression. Operand and Else may be nil.
	Case struct {
		Pos
		Operand Expr
		Whens   []When
		Else    Expr
	}
	// Cast is CAST, TRY_CAST or ::.
	Cast struct {
		Pos
		X    Expr
		Type types.Type
		Try  bool
	}
	// Call applies a function, named in lower case. BETWEEN, LIKE, EXTRACT and the
	// like are calls too.
	Call struct {
		Pos
		Name        string
		Args        []Expr
		Distinct    bool
		IgnoreNulls bool
		WithinGroup []SortKey
		Filter      Expr
		Over        *Window
	}
	// NamedArg is the argument name => X.
	NamedArg struct {
		Pos
		Name string
		X    Expr
	}
	// Lambda is (x, y) -> Body.
	Lambda struct {
		Pos
		Params []string
		Body   Expr
	}
	// Index is X[Key].
	Index struct {
		Pos
		X, Key Expr
	}
	// Member is X.Name, where X is not a plain name.
	Member struct {
		Pos
		X    Expr
		Name string
	}
	// Path is X:a.b[0]. The path is in the form $.a.b[0].
	Path struct {
		Pos
		X     Expr
		Path  string
		Steps []Step
	}
	// Subquery is a query that gives one value.
	Subquery struct {
		Pos
		Query *Query
	}
	// Exists is EXISTS (Query).
	Exists struct {
		Pos
		Query *Query
	}
)

// Step is one step of a Path.
type Step struct {
	Kind StepKind
	Text string
}

// StepKind tells .name, ['string'], [0] and [*] apart.
type StepKind int

// The kinds of step.
const (
	NameStep StepKind = iota
	StringStep
	IndexStep
	StarStep
)

// When is a branch of a Case.
type When struct{ If, Then Expr }

// SortKey is an item of ORDER BY, with Spark's default null order filled in.
type SortKey struct {
	X                      Expr
	Descending, NullsFirst bool
}

// Window is what follows OVER: a name from the WINDOW clause, or a definition.
type Window struct {
	Name        string
	PartitionBy []Expr
	OrderBy     []SortKey
	Frame       *Frame
}

// Frame is ROWS or RANGE BETWEEN Start AND End.
type Frame struct {
	Unit       string
	Start, End Bound
}

// Bound is an end of a frame. Side is PRECEDING, FOLLOWING or CURRENT ROW; a nil
// Offset is UNBOUNDED.
type Bound struct {
	Side   string
	Offset Expr
}

// Query is a whole query, and a statement.
type Query struct {
	Pos
	With          []CTE
	Body          Body
	OrderBy       []SortKey
	Limit, Offset Expr
}

// CTE is a query named by WITH.
type CTE struct {
	Alias
	Query *Query
	// IsRecursive is true after WITH RECURSIVE. MaxLevels is 0 unless it was given.
	IsRecursive bool
	MaxLevels   int
}

// Body is a *Select, *Values, *SetOperation or *Query.
type Body interface{ Position() Pos }

// The kinds of query body.
type (
	// Select is one SELECT block. From is nil if there is no FROM.
	Select struct {
		Pos
		Distinct bool
		Items    []Expr
		From     Relation
		Where    Expr
		GroupBy  *GroupBy
		Having   Expr
		Windows  map[string]*Window // by name in lower case
		Qualify  Expr
	}
	// Values is an inline table.
	Values struct {
		Pos
		Rows [][]Expr
	}
	// SetOperation is a run of one of UNION, INTERSECT and EXCEPT.
	SetOperation struct {
		Pos
		Op     string
		All    bool
		Inputs []Body
	}
)

// GroupBy is GROUP BY ALL, or a list of groupings.
type GroupBy struct {
	All   bool
	Items []Grouping
}

// Grouping is ROLLUP, CUBE or GROUPING SETS of sets. With no Kind, it is one key.
type Grouping struct {
	Kind string
	Sets [][]Expr
}

// Relation is an item of FROM.
type Relation interface{ Position() Pos }

// Alias names a relation and perhaps its columns. It is empty if none was given.
type Alias struct {
	Name    string
	Columns []string
}

// AsOf picks a past version of a table. One field is set.
type AsOf struct{ Version, Timestamp Expr }

// The kinds of relation.
type (
	// Table is a table, view, CTE or path.
	Table struct {
		Pos
		Name  Name
		AsOf  *AsOf
		Alias Alias
	}
	// Derived is a query in FROM.
	Derived struct {
		Pos
		Query   *Query
		Lateral bool
		Alias   Alias
	}
	// Listed is a DESCRIBE or SHOW in FROM.
	Listed struct {
		Pos
		Statement Statement
		Alias     Alias
	}
	// TableFunction is a call in FROM.
	TableFunction struct {
		Pos
		Call  *Call
		Alias Alias
	}
	// Join has the kind INNER, CROSS, LEFT, RIGHT, FULL, SEMI or ANTI.
	Join struct {
		Pos
		Kind        string
		Left, Right Relation
		Natural     bool
		On          Expr
		Using       []string
	}
	// LateralView is Input LATERAL VIEW [OUTER] Call. Input is nil without a FROM.
	LateralView struct {
		Pos
		Input Relation
		Outer bool
		Call  *Call
		Alias Alias
	}
)

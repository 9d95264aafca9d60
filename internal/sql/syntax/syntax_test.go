package syntax

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// dump prints a tree without its positions and zero fields.
func dump(v reflect.Value) string {
	switch x := v.Interface().(type) {
	case Name, types.Type:
		return fmt.Sprint(x)
	case *Column:
		return x.String()
	case *Literal:
		return fmt.Sprintf("%s'%s'", x.Type, x.Text)
	case *SourceExpr:
		return "«" + x.Text + "»"
	case types.Metadata:
		return fmt.Sprintf("%s", map[string]any{"comment": x[types.CommentKey], "declared": x[DeclaredTypeKey]})
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return dump(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, dump(v.Index(i)))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name != "Pos" && !value.IsZero() {
				parts = append(parts, strings.TrimSuffix(field.Name+"="+dump(value), "=true"))
			}
		}
		return v.Type().Name() + "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(v.Interface())
}

// statements returns pairs of a statement and its tree or error.
func statements(t testing.TB) [][2]string {
	text, err := os.ReadFile("testdata/statements.txt")
	require.NoError(t, err)
	var pairs [][2]string
	for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		sql, want, _ := strings.Cut(block, "\n  ")
		pairs = append(pairs, [2]string{sql, want})
	}
	return pairs
}

func TestStatements(t *testing.T) {
	parameters := map[string]Parameter{"t": {Value: new("`a b`.c")}, "n": {Value: new("1"), Type: "INT"}, "none": {}}
	for _, pair := range statements(t) {
		var got string
		if statement, err := Whole(pair[0]).Parse(parameters); err != nil {
			got = fault.Format(err)
		} else {
			got = dump(reflect.ValueOf(statement))
		}
		require.Equal(t, pair[1], got, pair[0])
	}
}

func TestSplit(t *testing.T) {
	script := "\ufeff;; -- a;\r\nSELECT ';', `;`, 'é\\';' /* ; /* ; */ */ ; USE\r\n  x y;\n/* end */ SELECT 'open;"
	sources := Split(script)
	require.Equal(t, []Source{
		{Text: "SELECT ';', `;`, 'é\\';'", Start: Pos{Line: 2, Column: 1}, Terminated: true},
		{Text: "USE\r\n  x y", Start: Pos{Line: 2, Column: 43}, Terminated: true},
		{Text: "SELECT 'open;", Start: Pos{Line: 4, Column: 11}},
	}, sources)

	_, err := sources[1].Parse(nil)
	require.ErrorContains(t, err, "line 3, column 5")
	_, err = sources[2].Parse(nil)
	require.ErrorContains(t, err, "ends too soon: close the quote")
	require.Empty(t, Split(" ; -- nothing"))
}

func TestLimits(t *testing.T) {
	const n = 100_000
	for _, sql := range []string{
		"SELECT " + strings.Repeat("(", n), "SELECT 1" + strings.Repeat(" + 1", n), "SELECT " + strings.Repeat("NOT ", n),
		"SELECT " + strings.Repeat("- ", n), "SELECT a" + strings.Repeat("[0]", n), "SELECT 1::" + strings.Repeat("ARRAY<", n),
		"SELECT " + strings.Repeat("f(", n), "SELECT " + strings.Repeat("position(", n), "SELECT " + strings.Repeat("a[", n),
		"SELECT " + strings.Repeat("IDENTIFIER(", n), "SELECT " + strings.Repeat("CASE ", n), strings.Repeat("(", n),
		"SELECT 1 FROM " + strings.Repeat("(", n), "SELECT 1 FROM t" + strings.Repeat(", t", n), "SELECT 1 FROM t" + strings.Repeat(" JOIN t", n),
		"SELECT 1" + strings.Repeat(" UNION SELECT 1 EXCEPT SELECT 1", n), strings.Repeat("WITH a AS (", n),
	} {
		_, err := Parse(sql)
		require.ErrorIs(t, err, ErrTooComplex, sql[:40])
	}
	for _, sql := range []string{
		"SELECT 1" + strings.Repeat(" OR 1 AND 1", n), "SELECT 1" + strings.Repeat(" UNION ALL SELECT 1", n),
		"INSERT INTO t VALUES (0)" + strings.Repeat(", (1 + 1)", n),
	} {
		_, err := Parse(sql)
		require.NoError(t, err, sql[:40])
	}
	_, err := Parse(strings.Repeat(" ", MaxLength+1))
	require.ErrorIs(t, err, ErrTooLong)
}

func FuzzParse(f *testing.F) {
	for _, pair := range statements(f) {
		f.Add(pair[0])
	}
	f.Fuzz(func(t *testing.T, script string) {
		Redact(script)
		for _, path := range Paths(script) {
			require.NotEmpty(t, script[path.Start:path.End])
		}
		for _, source := range Split(script) {
			require.Len(t, Split(source.Text), 1)
			statement, err := source.Parse(nil)
			if err != nil {
				require.NotEqual(t, fault.ErrInternal, fault.ClassOf(err))
			} else if view, ok := statement.(*CreateView); ok {
				_, err := ParseQuery(view.Text)
				require.NoError(t, err)
			}
		}
		if name, err := ParseName(QuoteName(script)); err == nil {
			require.Equal(t, []string{script}, name.Parts)
		}
		if x, err := ParseExpr(QuoteString(script)); err == nil {
			require.Equal(t, script, x.(*Literal).Text)
		}
	})
}

package bind_test

import (
	"fmt"
	"math/big"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/bind/cases"
	"tarn/internal/sql/syntax"
)

func TestScansGetOnlySafeFilters(t *testing.T) {
	const join = "SELECT 1 FROM emp e %s JOIN dept d ON e.dept = d.dept AND id = 1 AND title = 'x'"
	for sql, want := range map[string]string{
		"SELECT count(*) FROM emp":                                                          "emp[]",
		"SELECT name FROM emp WHERE 2 < id AND upper(name) = 'A'":                           "emp[0 1] id > 2",
		"SELECT 1 FROM emp WHERE id = 1 OR upper(name) = 'A'":                               "emp[0 1]",
		"SELECT 1 FROM emp WHERE NOT (id BETWEEN 1 AND 2 OR dept IS NULL)":                  "emp[0 2] ((id < 1 OR id > 2) AND dept IS NOT NULL)",
		"SELECT 1 FROM emp WHERE id IN (1, 2L) AND dept NOT IN (3, 4)":                      "emp[0 2] (id IN 1 2 AND dept <> 3 AND dept <> 4)",
		"SELECT 1 FROM emp WHERE id IN (1, NULL) OR dept = NULL":                            "emp[0 2]",
		"SELECT 1 FROM emp WHERE id <=> 1 AND NOT dept <=> 2":                               "emp[0 2] id = 1",
		"SELECT 1 FROM emp WHERE id > 1.5 AND dept = '7' AND pay < 3":                       "emp[0 2 3] (dept = 7 AND pay < 3/1)",
		"SELECT 1 FROM emp WHERE CAST(pay AS INT) = 80 AND name = 1 AND id < rand()":        "emp[0 1 3]",
		"SELECT 1 FROM emp WHERE hired >= current_date - INTERVAL 5 DAYS":                   "emp[4] hired >= 2024-02-29",
		"SELECT 1 FROM emp WHERE hired = '2020-01-31' AND id = (SELECT 1)":                  "emp[0 4] hired = 2020-01-31",
		"SELECT 1 FROM doc WHERE S.X = 1 AND a[0] = 1":                                      "doc[1 3] s.x = 1",
		"SELECT 1 FROM (SELECT id AS n FROM emp) WHERE n = 1":                               "emp[0] id = 1",
		"SELECT 1 FROM (SELECT id FROM emp LIMIT 2) WHERE id = 1":                           "emp[0]",
		"SELECT 1 FROM (SELECT id, count(*) OVER () FROM emp) WHERE id = 1":                 "emp[0]",
		"SELECT 1 FROM (SELECT id FROM emp GROUP BY ROLLUP (id)) WHERE id IS NULL":          "emp[0]",
		"SELECT 1 FROM (SELECT 1 EXCEPT SELECT id FROM emp) t(id) WHERE id = 1":             "emp[0]",
		"WITH c AS (SELECT id FROM emp) SELECT 1 FROM c a, c b WHERE a.id = 1":              "emp[0]",
		"WITH c AS (SELECT id FROM emp) SELECT 1":                                           "",
		"SELECT 1 FROM emp WHERE NOT EXISTS (SELECT 1 FROM dept WHERE id = 1)":              "emp[0]; dept[]",
		"SELECT 1 FROM emp LEFT JOIN dept USING (dept) WHERE title IS NULL AND id = 1":      "emp[0 2] id = 1; dept[0 1]",
		"SELECT 1 FROM emp FULL JOIN dept USING (dept) WHERE title = 'x' AND dept = 10":     "emp[2]; dept[0 1] title = x",
		fmt.Sprintf(join, "INNER"):                                                          "emp[0 2] id = 1; dept[0 1] title = x",
		fmt.Sprintf(join, "SEMI"):                                                           "emp[0 2] id = 1; dept[0 1] title = x",
		fmt.Sprintf(join, "LEFT"):                                                           "emp[0 2]; dept[0 1] title = x",
		fmt.Sprintf(join, "ANTI"):                                                           "emp[0 2]; dept[0 1] title = x",
		fmt.Sprintf(join, "RIGHT"):                                                          "emp[0 2] id = 1; dept[0 1]",
		fmt.Sprintf(join, "FULL"):                                                           "emp[0 2]; dept[0 1]",
		"SELECT name FROM (SELECT * FROM (SELECT *, id AS n FROM emp LIMIT 9)) WHERE n > 1": "emp[0 1]",
		"SELECT * EXCEPT (name, pay) FROM emp WHERE pay > 1":                                "emp[0 2 3 4] pay > 1/1",
		"SELECT count(*) FROM (SELECT * FROM emp)":                                          "emp[]",
		"SELECT 1 FROM (SELECT DISTINCT id, pay FROM emp)":                                  "emp[0 3]",
		"SELECT 1 FROM (SELECT id, pay FROM emp GROUP BY ALL)":                              "emp[0 3]",
		"SELECT 1 FROM (SELECT id, name, pay AS p, p + 1 FROM emp ORDER BY 1)":              "emp[0 3]",
		"SELECT 1 FROM (SELECT id FROM emp UNION SELECT dept FROM emp)":                     "emp[0]; emp[2]",
		"WITH c AS (TABLE emp) SELECT a.id FROM c a JOIN c b USING (dept)":                  "emp[0 2]",
		"SELECT 1 FROM dept d WHERE EXISTS (SELECT * FROM emp WHERE id = d.dept)":           "dept[0]; emp[0]",
		"SELECT 1 FROM dept WHERE dept IN (SELECT * FROM (SELECT id FROM emp))":             "dept[0]; emp[0]",
		"SELECT id FROM table_changes('emp', 1 + 1)":                                        "[emp 2]; emp[0]",
	} {
		h := newHarness(t)
		_, err := h.compile(sql)
		require.NoError(t, err, sql)
		require.Equal(t, want, strings.Join(h.scans, "; "), sql)
	}
}

// TestAColumnIsTheSameWhenNoOtherIsRead would find a column taken for spare that decides another.
func TestAColumnIsTheSameWhenNoOtherIsRead(t *testing.T) {
	h := newHarness(t)
	for _, c := range cases.All() {
		if !c.IsQuery() || c.Fails() || !regexp.MustCompile(`\b(emp|dept|doc)\b`).MatchString(c.SQL) {
			continue
		}
		whole, err := h.compile(c.SQL)
		require.NoError(t, err)
		for i := range whole.Fields {
			one, err := h.compile(fmt.Sprintf("WITH w (%s) AS (%s\n) SELECT c%d FROM w", list(len(whole.Fields), "c%d"), c.SQL, i))
			require.NoError(t, err, c.SQL)
			got, err := h.show(one.SQL, 1)
			require.NoError(t, err, c.SQL)
			want, err := h.show(fmt.Sprintf("SELECT c%d AS c0 FROM (%s)", i, whole.SQL), 1)
			require.NoError(t, err)
			require.ElementsMatch(t, strings.Split(want, "; "), strings.Split(got, "; "), "column %d of %s", i, c.SQL)
		}
	}
}

func view(name, sql string, fields ...types.Field) *bind.Relation {
	return &bind.Relation{
		Name: []string{"other", "place", name}, Schema: types.StructOf(fields...),
		View: &bind.View{Text: sql, Namespace: bind.Namespace{Catalog: "main", Schema: "default"}},
	}
}

func TestViews(t *testing.T) {
	h := newHarness(t)
	h.views["staff"] = view("staff", "SELECT id FROM emp", types.Field{Name: "n", Type: types.Of(types.Long)})
	require.Equal(t, "2", h.rows("WITH emp AS (SELECT 9 AS id) SELECT place.staff.n FROM staff WHERE n = 2"))
	require.Equal(t, []string{"emp[0] id = 2"}, h.scans)

	h.views["grown"] = view("grown", "SELECT * FROM dept", types.Field{Name: "title", Type: text})
	require.Equal(t, "dev", h.rows("SELECT * FROM grown ORDER BY 1 LIMIT 1"))

	h.views["wide"], h.scans = view("wide", "TABLE dept", types.Field{Name: "n", Type: text}, types.Field{Name: "t", Type: text}), nil
	require.Equal(t, "40", h.rows("SELECT max(n) FROM wide"))
	require.Equal(t, []string{"dept[0]"}, h.scans)

	h.views["away"] = view("away", "TABLE emp")
	h.views["away"].View.Namespace.Schema = "elsewhere"
	_, err := h.compile("TABLE away")
	require.ErrorIs(t, err, errNoTable)
	require.ErrorContains(t, err, "in the view other.place.away: there is no table emp in elsewhere")

	h.views["a"], h.views["b"] = view("a", "TABLE b"), view("b", "SELECT (SELECT 1 FROM a)")
	_, err = h.compile("TABLE a")
	require.ErrorIs(t, err, bind.ErrRecursiveView)

	h.views["v0"] = view("v0", "SELECT 1")
	for i := range 40 {
		h.views[fmt.Sprint("v", i+1)] = view(fmt.Sprint("v", i+1), fmt.Sprintf("TABLE v%d UNION ALL TABLE v%[1]d", i))
	}
	_, err = h.compile("TABLE v40")
	require.ErrorIs(t, err, syntax.ErrTooComplex)
}

func TestTimeTravel(t *testing.T) {
	h := newHarness(t)
	day := time.Date(2024, 3, 4, 0, 0, 0, 0, time.UTC)
	for clause, want := range map[string]bind.AsOf{
		"VERSION AS OF 3": {Version: new(int64(3))}, "@v3": {Version: new(int64(3))}, "@20240304000000000": {Timestamp: &day},
		"TIMESTAMP AS OF '2024-03-04T01:00:00+01:00'": {Timestamp: &day}, "TIMESTAMP AS OF date_sub(current_date(), 1)": {Timestamp: &day},
	} {
		_, err := h.compile("SELECT e.id FROM emp " + clause + " e")
		require.NoError(t, err)
		require.Equal(t, &want, h.asOf)
	}
	for _, clause := range []string{"VERSION AS OF 1.5", "VERSION AS OF NULL", "TIMESTAMP AS OF 'soon'", "TIMESTAMP AS OF 3"} {
		_, err := h.compile("SELECT * FROM emp " + clause)
		require.Contains(t, fault.ClassOf(err).Name, "INVALID_TIME_TRAVEL")
	}
}

func TestErrorsSayWhere(t *testing.T) {
	_, err := newHarness(t).compile("SELECT id,\n  nam FROM emp")
	require.Equal(t, "[UNRESOLVED_COLUMN.WITH_SUGGESTION] there is no column nam; did you mean one of emp.name, emp.id, emp.dept, emp.pay, emp.hired "+
		"(line 2, column 3). SQLSTATE: 42703", fault.Format(err))
}

func TestLargeStatements(t *testing.T) {
	h := newHarness(t)
	require.Equal(t, "100000 4999950000 x99999", h.rows("SELECT count(*), sum(col1), max(col2) FROM VALUES "+list(100_000, "(%d, 'x%[1]d', 1.5, DATE '2024-01-01')")))
	require.Equal(t, "5", h.rows("SELECT count(*) FROM emp WHERE id IN ("+list(10_000, "%d")+")"))
	require.Equal(t, "5", h.rows("SELECT count(*) FROM emp WHERE "+strings.ReplaceAll(list(2_000, "id = %d"), ",", " OR")))
	require.Equal(t, "1200", h.rows("SELECT count(*) FROM ("+strings.ReplaceAll(list(1_200, "SELECT %d"), ",", " UNION ALL")+")"))
	require.Equal(t, "391", h.rows("SELECT id"+strings.Repeat(" + id", 390)+" FROM emp WHERE id = 1"))
	require.Equal(t, "1.0", h.rows("SELECT id"+strings.Repeat(" / id", 100)+" FROM emp WHERE id = 1"))
	require.Equal(t, "1", h.rows("SELECT "+strings.Repeat("int(string(", 25)+"id"+strings.Repeat("))", 25)+" FROM emp WHERE id = 1"))

	doubling := "SELECT id AS a0"
	for i := range 60 {
		doubling += fmt.Sprintf(", a%d + a%[1]d AS a%d", i, i+1)
	}
	_, err := h.compile(doubling + " FROM emp")
	require.ErrorIs(t, err, syntax.ErrTooComplex)
}

func TestCallsThatRepeatAnOperandCannotBeNestedWithoutLimit(t *testing.T) {
	h := newHarness(t)
	nested := func(depth int, before, after string) string {
		return "SELECT " + strings.Repeat(before, depth) + "bigint(id)" + strings.Repeat(after, depth) + " FROM emp WHERE id = 2"
	}
	require.Equal(t, "2", h.rows(nested(6, "nullif(", ", 1)")))
	wideIn := "SELECT struct('" + strings.Repeat("x", 1<<20) + "') IN (" + list(100_000, "struct('%d')") + ")"
	for _, sql := range []string{wideIn, nested(30, "nullif(", ", 1)"), nested(30, "nullifzero(", ")"), nested(30, "bigint(", " BETWEEN 0 AND 2)")} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := h.compile(sql)
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, err, syntax.ErrTooComplex)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<30))
	}
}

func TestNestedCallsAreNamedInOnePass(t *testing.T) {
	h := newHarness(t)
	for _, call := range [][2]string{{"('a' LIKE ", ")"}, {"extract(DAY FROM timestamp_seconds(", "))"}} {
		_, err := h.compile("SELECT " + strings.Repeat(call[0], 60) + "1" + strings.Repeat(call[1], 60))
		require.NoError(t, err)
	}
}

func TestUserTextStaysText(t *testing.T) {
	h := newHarness(t)
	pieces := rapid.SampledFrom([]string{"'", `"`, `\`, "`", "\x00", "$1", "$2", "--", "/*", ")", ";", "%", "é", "a", " OVER (", "lambda "})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 1, 6).Draw(t, "text"), "")
		value, name := syntax.QuoteString(text), syntax.QuoteName(text)
		sql := "SELECT CAST(named_struct(" + value + ", " + value + ") AS STRUCT<" + name + ": BINARY>)." + name + " = binary(right(" + value + ", 99)), " +
			"map(" + value + ", 1)[" + value + "] FROM (SELECT 1 AS " + name + ") AS " + name
		require.Equal(t, "true 1", h.rows(sql))
	})
}

func TestDecimalArithmeticIsExact(t *testing.T) {
	h := newHarness(t)
	operand := rapid.Custom(func(t *rapid.T) [2]string {
		precision := rapid.IntRange(2, 38).Draw(t, "precision")
		scale := rapid.IntRange(0, min(precision-1, 20)).Draw(t, "scale")
		digits := rapid.StringMatching(fmt.Sprintf(`-?[1-9]\d{0,%d}\.\d{%d}`, min(precision-scale-1, 6), scale)).Draw(t, "digits")
		return [2]string{digits, fmt.Sprintf("CAST('%s' AS DECIMAL(%d,%d))", digits, precision, scale)}
	})
	operators := map[string]func(z, x, y *big.Rat) *big.Rat{"+": (*big.Rat).Add, "-": (*big.Rat).Sub, "*": (*big.Rat).Mul, "/": (*big.Rat).Quo}
	rapid.Check(t, func(t *rapid.T) {
		a, b := operand.Draw(t, "a"), operand.Draw(t, "b")
		x, _ := new(big.Rat).SetString(a[0])
		y, _ := new(big.Rat).SetString(b[0])
		for op, apply := range operators {
			q, err := h.compile("SELECT " + a[1] + op + b[1])
			require.NoError(t, err)
			got, err := h.show(q.SQL, 1)
			require.NoError(t, err, op)
			want, _ := new(big.Rat).SetString(apply(new(big.Rat), x, y).FloatString(q.Fields[0].Type.Scale))
			require.Equal(t, want.FloatString(q.Fields[0].Type.Scale), got, op)
		}
	})
}

// FuzzBind checks that whatever binds is SQL that DuckDB accepts.
func FuzzBind(f *testing.F) {
	for i, c := range cases.All() {
		if c.IsQuery() && i%10 == 0 {
			f.Add(c.SQL)
		} else if i%10 == 0 {
			f.Add("SELECT " + c.SQL)
		}
	}
	h := newHarness(f)
	f.Fuzz(func(t *testing.T, sql string) {
		h.t = t
		q, err := h.compile(sql)
		if err == nil {
			err = h.engine.Exec(t.Context(), "DESCRIBE "+q.SQL)
		}
		if err != nil {
			require.NotEqual(t, fault.ErrInternal, fault.ClassOf(err), "%v\n%s", err, q.SQL)
		}
	})
}

package bind

import (
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/ground/slice"
)

// template is DuckDB SQL in which $1 to $9 stand for arguments. It never holds the
// user's text, which is always an argument.
type template string

// fill puts arguments into the template. It evaluates an argument only once, and
// outside any lambda, unless that argument is cheap to repeat.
func (t template) fill(args ...string) string {
	inLambda := strings.Contains(string(t), "lambda ")
	for i, arg := range args {
		uses := strings.Count(string(t), "$"+strconv.Itoa(i+1))
		if uses > 1 && !repeatable(arg) || uses > 0 && inLambda && !movable(arg) {
			return t.fillOnce(args...)
		}
	}
	return t.paste(args...)
}

// fillOnce evaluates the arguments first, and then the template.
func (t template) fillOnce(args ...string) string {
	hash := fnv.New32a()
	hash.Write([]byte(strings.Join(args, string(t))))
	variable := "w" + strconv.FormatUint(uint64(hash.Sum32()), 36)
	var fields []string
	args = slices.Clone(args)
	for i, arg := range args {
		if !isQuoted(arg) {
			field := "a" + strconv.Itoa(i)
			fields, args[i] = append(fields, field+" := "+arg), variable+"."+field
		}
	}
	if fields == nil {
		return t.paste(args...)
	}
	return let(variable, fields, t.paste(args...))
}

// paste substitutes the arguments as text.
func (t template) paste(args ...string) string {
	var sql strings.Builder
	for i := 0; i < len(t); i++ {
		if t[i] == '$' && i+1 < len(t) && '1' <= t[i+1] && t[i+1] <= '9' {
			i++
			sql.WriteString(args[t[i]-'1'])
		} else {
			sql.WriteByte(t[i])
		}
	}
	return sql.String()
}

// of returns the template with other templates as its arguments.
func (t template) of(args ...template) template {
	texts := slice.Map(args, func(arg template) string { return string(arg) })
	return template(t.fill(texts...))
}

// repeatable keeps the SQL of nested calls from growing exponentially.
func repeatable(sql string) bool {
	return isQuoted(sql) || len(sql) <= 200 && movable(sql) && !strings.Contains(sql, "random()") && !strings.Contains(sql, "uuid()")
}

// movable reports whether DuckDB allows the SQL within a lambda.
func movable(sql string) bool {
	return isQuoted(sql) || !strings.Contains(sql, "(SELECT ") && !strings.Contains(sql, "(WITH ") && !strings.Contains(sql, " OVER (")
}

// isQuoted reports whether the SQL is one string literal.
func isQuoted(sql string) bool {
	if inner, ok := strings.CutPrefix(sql, "CAST("); ok {
		sql = strings.TrimSuffix(inner, " AS VARCHAR)")
	}
	return len(sql) > 1 && sql[0] == '\'' && sql[len(sql)-1] == '\'' &&
		!strings.Contains(strings.ReplaceAll(sql[1:len(sql)-1], "''", ""), "'")
}

func number(n int) template { return template(strconv.Itoa(n)) }

func commas(items []string) string { return strings.Join(items, ", ") }

func sqlOf(xs []Expr) []string { return slice.Map(xs, func(x Expr) string { return x.SQL }) }

// elementwise applies f to the SQL of each element of a list. The variable may
// shadow that of an outer call, so f must refer to nothing else.
func elementwise(list string, f func(element string) string) string {
	return "list_transform(" + list + ", lambda e: " + f("e") + ")"
}

// once gives f a reference to the value of sql that it may repeat.
func once(sql string, f func(value string) string) string {
	if repeatable(sql) {
		return f(sql)
	}
	return elementwise("["+sql+"]", f) + "[1]"
}

func unlessNull(value, sql string) string {
	return "CASE WHEN " + value + " IS NOT NULL THEN " + sql + " END"
}

// hoist has some arguments evaluated first. It returns the arguments with references in their
// place, and a function that puts SQL where those are in scope, which is nil if it picked none.
func (b *Binder) hoist(args []Expr, picks func(Expr) bool) (references []Expr, enclose func(sql string) string) {
	references = slices.Clone(args)
	variable, fields := b.newName("v"), []string(nil)
	for i, arg := range args {
		if field := "a" + strconv.Itoa(i); picks(arg) {
			fields, references[i].SQL = append(fields, field+" := "+arg.SQL), variable+"."+field
		}
	}
	if fields == nil {
		return references, nil
	}
	return references, func(sql string) string { return let(variable, fields, sql) }
}

// let evaluates SQL in which a variable is a struct of some fields.
func let(variable string, fields []string, sql string) string {
	return "list_transform([struct_pack(" + commas(fields) + ")], lambda " + variable + ": " + sql + ")[1]"
}

package bind

import (
	"regexp"
	"strconv"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

var errLikePattern = fault.Class{Name: "INVALID_FORMAT", State: "42601"}

func patternFunctions() family {
	return family{
		"like":  like,
		"ilike": like,
		"rlike regexp regexp_like": withRegexp(2, 2, func(_ *call, r pattern) Expr {
			return computed(booleanType, "regexp_matches($1, $2)", r.subject, literal(r.searching, stringType))
		}),
		"regexp_extract": withRegexp(2, 3, func(c *call, r pattern) Expr {
			return r.apply(stringType, "regexp_extract($1, $2, "+c.groupIndex(r)+")")
		}),
		"regexp_extract_all": withRegexp(2, 3, func(c *call, r pattern) Expr {
			return r.apply(types.ArrayOf(stringType), "list_transform(regexp_extract_all($1, $2, "+c.groupIndex(r)+"), lambda m: coalesce(m, ''))")
		}),
		"regexp_substr": withRegexp(2, 2, func(_ *call, r pattern) Expr {
			return r.apply(stringType, "nullif(regexp_extract($1, $2), '')").orNull()
		}),
		"regexp_count": withRegexp(2, 2, func(_ *call, r pattern) Expr {
			return r.apply(intType, "CAST(len(regexp_extract_all($1, $2)) AS INTEGER)")
		}),
		"regexp_instr": withRegexp(2, 2, func(_ *call, r pattern) Expr {
			before := literal("^((?s:.*?))(?:"+r.compiled.String()+")", stringType)
			return r.apply(intType, "CAST(CASE WHEN regexp_matches($1, $2) THEN length(regexp_extract($1, $3, 1)) + 1 WHEN $1 IS NOT NULL THEN 0 END AS INTEGER)", before)
		}),
		"regexp_replace": withRegexp(3, 3, replaceMatches),
		"split":          withRegexp(2, 3, split),
	}
}

func like(c *call) Expr {
	c.arity(2, 3)
	text, pattern, escape := c.arg(0, stringType), c.arg(1, stringType), literal(`\`, stringType)
	if len(c.args) == 3 {
		if escape = literal(c.constant(2, stringType), stringType); len(escape.text) != 1 {
			fail(errLikePattern, c.args[2].pos, "ESCAPE takes one ASCII character")
		}
	}
	op := template("LIKE")
	if strings.HasSuffix(c.node.Name, "ilike") {
		op = "ILIKE"
	}
	if pattern.literal && !strings.Contains(pattern.text, escape.text) {
		return computed(booleanType, "($1 "+op+" $2)", text, pattern)
	}
	e := regexp.QuoteMeta(escape.text)
	valid := literal(`(?s)(?:[^`+e+`]|`+e+`[%_`+e+`])*`, stringType)
	invalid := raise(errLikePattern, "in a LIKE pattern, the escape character must come before %, _ or itself")
	return computed(booleanType, "CASE WHEN $1 IS NOT NULL AND NOT regexp_full_match($2, $4) THEN "+invalid+" ELSE $1 "+op+" $2 ESCAPE $3 END", text, pattern, escape, valid)
}

// pattern is a constant Java regular expression, translated for RE2, and its subject.
type pattern struct {
	subject   Expr
	compiled  *regexp.Regexp
	searching string // the form that only has to tell whether there is a match
}

func withRegexp(least, most int, f func(*call, pattern) Expr) function {
	return func(c *call) Expr {
		c.arity(least, most)
		r, source := pattern{subject: c.arg(0, stringType)}, c.fold(c.arg(1, stringType))
		if source.isNull() {
			r.subject, source.text = null(stringType), "()"
		}
		translated, ok := translateRegexp(source.text, "$")
		var err error
		if r.compiled, err = regexp.Compile(translated); err != nil || !ok {
			fail(fault.ErrInvalid.Sub("PATTERN"), source.pos, "the regular expression %.80q is malformed, or uses look-around, back-references, "+
				"possessive quantifiers or nested classes, which are not supported", source.text)
		}
		r.searching, _ = translateRegexp(source.text, `(?:\r?\n|\r)?$`)
		return f(c, r)
	}
}

// translateRegexp spells out what Java and RE2 read differently. Java's $ also
// matches before a final line break.
func translateRegexp(java, dollar string) (string, bool) {
	var out strings.Builder
	posixClass := regexp.MustCompile(`^\\p\{(Alpha|Alnum|Digit|XDigit|Lower|Upper|Punct|Space|Blank|Print|Graph|Cntrl|ASCII)\}`)
	dotAll, inClass := regexp.MustCompile(`\(\?[a-z]*s`).MatchString(java), false
	for i := 0; i < len(java); i++ {
		piece := java[i : i+1]
		switch {
		case strings.HasPrefix(java[i:], `\Q`):
			quoted, _, _ := strings.Cut(java[i+2:], `\E`)
			piece, i = regexp.QuoteMeta(quoted), i+len(quoted)+3
		case strings.HasPrefix(java[i:], `\u`) && i+6 <= len(java):
			piece, i = `\x{`+java[i+2:i+6]+`}`, i+5
		case posixClass.MatchString(java[i:]):
			name := posixClass.FindStringSubmatch(java[i:])[1]
			piece, i = "[:"+strings.ToLower(name)+":]", i+len(name)+3
			if !inClass {
				piece = "[" + piece + "]"
			}
		case piece == `\` && i+1 < len(java):
			i++
			if piece += java[i : i+1]; piece == `\v` || '1' <= java[i] && java[i] <= '9' {
				return "", false
			}
		case inClass && (piece == "[" || strings.HasPrefix(java[i:], "&&")):
			return "", false
		case piece == "[" || piece == "]":
			inClass = piece == "["
		case piece == "." && !inClass && !dotAll:
			piece = `[^\n\r\x{85}\x{2028}\x{2029}]`
		case piece == "$" && !inClass:
			piece = dollar
		}
		out.WriteString(piece)
	}
	return out.String(), true
}

// apply fills a template with the subject and the expression. Without look-ahead,
// RE2 cannot match $ before a final line break and leave the break in place.
func (r pattern) apply(t types.Type, sql template, more ...Expr) Expr {
	if r.searching != r.compiled.String() && !strings.Contains(r.searching, "(?m") {
		sql = "CASE WHEN right($1, 1) IN (chr(10), chr(13)) THEN " +
			raise(fault.ErrUnsupported, `$ is not supported on text that ends in a line break; trim the text, or use \z`) + " ELSE " + sql + " END"
	}
	return computed(t, sql, append([]Expr{r.subject, literal(r.compiled.String(), stringType)}, more...)...)
}

func (c *call) groupIndex(r pattern) template {
	group := 1
	if len(c.args) == 3 {
		group = must(strconv.Atoi(c.constant(2, intType)))
	}
	c.checkGroup(r, group)
	return number(group)
}

func (c *call) checkGroup(r pattern, group int) {
	if last := min(r.compiled.NumSubexp(), 9); group < 0 || group > last {
		fail(fault.ErrInvalid.Sub("REGEX_GROUP_INDEX"), c.node.Pos, "there is no group %d to use; pick one from 0, the whole match, to %d", group, last)
	}
}

func replaceMatches(c *call, r pattern) Expr {
	replacement := c.arg(2, stringType)
	if replacement.uses != 0 {
		special := raise(fault.ErrUnsupported, `a replacement that holds $ or \ must be a constant`)
		replacement = computed(stringType, `CASE WHEN regexp_matches($1, '[$\\]') THEN `+special+" ELSE $1 END", replacement)
	} else if replacement = c.fold(replacement); !replacement.isNull() {
		replacement = literal(regexp.MustCompile(`(?s)\\.?|\$\d?`).ReplaceAllStringFunc(replacement.text, func(token string) string {
			switch {
			case len(token) == 1:
				fail(fault.ErrInvalid, c.args[2].pos, `the replacement has a stray %s; put a backslash before it`, token)
			case token[0] == '$':
				c.checkGroup(r, int(token[1]-'0'))
				return `\` + token[1:]
			case token == `\\`:
				return token
			}
			return token[1:]
		}), stringType)
	}
	sql := template("regexp_replace($1, $2, $3, 'g')")
	if r.compiled.MatchString("") && !strings.HasPrefix(r.searching, "^") {
		// Java also matches the empty string right after a match, and RE2 does not.
		differs := raise(fault.ErrUnsupported, "replacing a pattern that matches both the empty string and more is not supported; use + in place of *")
		sql = "CASE WHEN $3 <> '' AND regexp_replace($1, $2, '', 'g') <> $1 THEN " + differs + " ELSE " + sql + " END"
	}
	return r.apply(stringType, sql, replacement)
}

func split(c *call, r pattern) Expr {
	t, limit := arrayOf(stringType, false), 0
	if len(c.args) == 3 {
		limit = must(strconv.Atoi(c.constant(2, intType)))
	}
	parts, separators := template("string_split_regex($1, $2)"), template("regexp_extract_all($1, $2)")
	switch {
	case r.subject.isNull():
		return null(t)
	case r.searching == "":
		parts, separators = "string_split($1, '')", "CAST([] AS VARCHAR[])"
	case r.compiled.MatchString("") || strings.Contains(r.searching, `\b`):
		unsupported(c.args[1].pos, "splitting on a pattern that can match no characters")
	}
	if limit > 0 {
		consumed := "length(concat(array_to_string(list_slice(" + parts + " || " + "[''], 1, " + number(limit-1) + "), ''), " +
			"array_to_string(list_slice(" + separators + ", 1, " + number(limit-1) + "), '')))"
		parts = "CASE WHEN len(" + parts + ") > " + number(limit) + " THEN list_append(list_slice(" + parts + ", 1, " + number(limit-1) +
			"), substr($1, " + consumed + " + 1)) ELSE " + parts + " END"
	}
	return r.apply(t, parts)
}

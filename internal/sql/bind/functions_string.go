package bind

import (
	"regexp"
	"strconv"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// DuckDB's own mappings are right, and faster, for ASCII.
const (
	upper   template = "CASE WHEN strlen($1) <> length($1) THEN " + ducksql.Upper + "($1) ELSE upper($1) END"
	lower   template = "CASE WHEN strlen($1) <> length($1) THEN " + ducksql.Lower + "($1) ELSE lower($1) END"
	initcap template = "CASE WHEN $1 IS NOT NULL THEN " + ducksql.Title + "($1) END"
)

// randomText has $1 letters and digits.
const randomText template = "array_to_string(list_transform(range($1), lambda i: " +
	"'0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ'[1 + CAST(floor(random() * 62) AS INTEGER)]), '')"

func stringFunctions() family {
	trim := func(name template) function {
		return forms("string -> string", name+"($1, ' ')", "string, string -> string", name+"($2, $1)")
	}
	pad := func(name template) function {
		return forms("string, int, string=' ' -> string", "CASE WHEN $3 = '' THEN left($1, greatest($2, 0) + 0 * $2) ELSE "+name+"($1, $2, $3) END")
	}
	const locate = "CASE WHEN $3 IS NULL THEN 0 WHEN $1 IS NULL OR $2 IS NULL THEN NULL WHEN $3 < 1 THEN 0 WHEN $1 = '' THEN 1 " +
		"ELSE coalesce(nullif(strpos(substr($2, $3), $1), 0) + $3 - 1, 0) END"
	return family{
		"upper ucase": forms("string -> string", upper),
		"lower lcase": forms("string -> string", lower),
		"levenshtein": forms("string, string => int", editDistance(),
			"string, string, int => int", template("CASE WHEN $1 <= $2 THEN $1 ELSE -1 END").of(editDistance(), "$3")),
		"initcap": forms("string -> string", initcap),
		"length len char_length character_length": forms("string -> int", "length($1)", "binary -> int", "octet_length($1)"),
		"octet_length":     forms("string -> int", "strlen($1)", "binary -> int", "octet_length($1)"),
		"bit_length":       forms("string -> int", "8 * strlen($1)", "binary -> int", "8 * octet_length($1)"),
		"substring substr": substring,
		"left":             forms("string, int => string", "left($1, greatest($2, 0))"),
		"right":            forms("string, int => string", "right($1, greatest($2, 0))"),
		"trim":             trim("trim"),
		"ltrim":            trim("ltrim"),
		"rtrim":            trim("rtrim"),
		"btrim":            forms("string, string=' ' -> string", "trim($1, $2)"),
		"lpad":             textOnly(pad("lpad")),
		"rpad":             textOnly(pad("rpad")),
		"repeat":           forms("string, int -> string", "repeat($1, $2)"),
		"randstr":          volatile(forms("int -> string", randomText)),
		"space":            forms("int -> string", "repeat(' ', $1)"),
		"reverse":          forms("string => string", "array_to_string(list_reverse(string_split($1, '')), '')", "array => $1", "list_reverse($1)"),
		"replace":          forms("string, string, string='' -> string", "replace($1, $2, $3)"),
		"translate":        forms("string, string, string -> string", "translate($1, $2, $3)"),
		"overlay": textOnly(forms("string, string, int, int=-1 => string",
			"(left($1, greatest($3 - 1, 0)) || $2 || substr($1, $3 + if($4 >= 0, $4, length($2))))")),
		"instr":           forms("string, string -> int", "strpos($1, $2)"),
		"locate position": forms("string, string, int=1 -> int", locate),
		"contains":        forms("string, string -> boolean", "contains($1, $2)"),
		"startswith":      forms("string, string -> boolean", "starts_with($1, $2)"),
		"endswith":        forms("string, string -> boolean", "ends_with($1, $2)"),
		"find_in_set":     forms("string, string => int", "coalesce(list_position(string_split($2, ','), $1), 0)"),
		"split_part": forms("string, string, int => string?", "CASE WHEN $3 = 0 THEN "+raise(errIndexZero, "parts count from 1, or back from -1")+
			" WHEN $2 = '' THEN if(abs($3) = 1, $1, '') ELSE split_part($1, $2, $3) END"),
		"substring_index": forms("string, string, int => string", "CASE WHEN $2 = '' OR $3 = 0 THEN '' ELSE "+
			joinPresent.of("list_slice(string_split($1, $2), if($3 > 0, 1, $3), if($3 > 0, $3, -1))", "$2")+" END"),
		"ascii":    forms("string -> int", "ascii($1)"),
		"chr char": forms("bigint -> string", "CASE WHEN $1 < 0 THEN '' ELSE chr(CAST($1 % 256 AS INTEGER)) END"),
		"concat": func(c *call) Expr {
			if len(c.args) == 0 {
				return literal("", stringType)
			}
			return concat(c.node.Pos, c.args...)
		},
		"concat_ws":            concatWithSeparator,
		"format_number":        formatNumber,
		"format_string printf": formatString,
		"elt": func(c *call) Expr {
			c.arity(2, many)
			choices := make([]Expr, len(c.args)-1)
			for i := range choices {
				choices[i] = c.arg(i+1, stringType)
			}
			x := c.index(arrayLiteral(choices, stringType), computed(intType, "($1 - 1)", c.arg(0, intType)))
			return computed(stringType, castTo("$1", stringType), x)
		},
	}
}

// textOnly refuses binary, which Spark's function treats as bytes and not as text.
func textOnly(f function) function {
	return func(c *call) Expr {
		if len(c.args) > 0 && c.args[0].Type.Kind == types.Binary {
			unsupported(c.node.Pos, "%s of BINARY", c.node.Name)
		}
		return f(c)
	}
}

func substring(c *call) Expr {
	c.arity(2, 3)
	positive := func(x Expr) bool { return x.literal && isIntegral(x.Type) && !x.isNull() && x.text[0] > '0' }
	if c.args[0].Type.Kind != types.Binary && positive(c.args[1]) && positive(c.args[len(c.args)-1]) {
		return forms("string, int -> string", "substr($1, $2)", "string, int, int -> string", "substr($1, $2, $3)")(c)
	}
	slice := func(length template) template {
		start := "CASE WHEN $2 > 0 THEN CAST($2 AS BIGINT) - 1 WHEN $2 < 0 THEN " + length + "($1) + $2 ELSE 0 END"
		return "array_slice($1, greatest(" + start + ", 0) + 1, greatest(" + start + " + $3, 0))"
	}
	return forms("string, int, int=2147483647 => string", slice("length"), "binary, int, int=2147483647 => binary", slice("octet_length"))(c)
}

func concatWithSeparator(c *call) Expr {
	c.arity(1, many)
	lists := []string{"CAST([] AS VARCHAR[])"}
	for i := 1; i < len(c.args); i++ {
		if c.args[i].Type.Kind == types.Array {
			lists = append(lists, c.arg(i, types.ArrayOf(stringType)).SQL)
		} else {
			lists = append(lists, "["+c.arg(i, stringType).SQL+"]")
		}
	}
	return computed(stringType, joinPresent, Expr{SQL: "flatten([" + commas(lists) + "])"}, c.arg(0, stringType))
}

// joinPresent joins the strings of the list $1 that are not null with $2.
const joinPresent template = "CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN " +
	"substr(coalesce(list_aggregate(list_transform($1, lambda p: $2 || p), 'string_agg', ''), ''), length($2) + 1) END"

// fixedPoint writes the number $1 with so many decimals.
func fixedPoint(c *call, x Expr, digits int, halfEven bool) Expr {
	rounding := &call{scope: c.scope, node: c.node, args: []Expr{x, intLiteral(digits)}}
	return cast(cast(round(halfEven)(rounding), types.DecimalOf(maxPrecision, digits)), stringType)
}

func formatNumber(c *call) Expr {
	c.arity(2, 2)
	if !isIntegral(c.args[1].Type) {
		unsupported(c.node.Pos, "format_number with a pattern")
	}
	x, digits := c.of(0, "numeric"), must(strconv.Atoi(c.constant(1, intType)))
	switch {
	case digits < 0:
		return null(stringType)
	case digits > 18:
		unsupported(c.node.Pos, "format_number with over 18 digits")
	case isFloating(x.Type):
		return computed(stringType, "format('{:,."+number(digits)+"f}', $1)", cast(x, doubleType)).orNull()
	}
	const grouped = "(if($2 < 0, '-', '') || format('{:,}', abs(CAST(split_part($1, '.', 1) AS HUGEINT))) || regexp_extract($1, '\\..*'))"
	return computed(stringType, grouped, fixedPoint(c, x, digits, true), x).orNull()
}

func formatString(c *call) Expr {
	c.arity(1, many)
	format := c.constant(0, stringType)
	pieces, done, next := []string{"''"}, 0, 1
	for _, at := range regexp.MustCompile(`%([-0]?)(\d{0,3})(?:\.(\d))?(.?)`).FindAllStringSubmatchIndex(format, -1) {
		group := func(n int) string { return format[max(at[2*n], 0):max(at[2*n+1], 0)] }
		pieces, done = append(pieces, ducksql.String(format[done:at[0]])), at[1]
		if group(0) == "%%" {
			pieces = append(pieces, "'%'")
			continue
		}
		if next == len(c.args) {
			fail(fault.ErrInvalid, c.node.Pos, "the format needs more than %d values; add the rest", next-1)
		}
		pieces, next = append(pieces, c.formatted(c.args[next], group(1), group(2), group(3), group(4))), next+1
	}
	return Expr{SQL: "(" + strings.Join(append(pieces, ducksql.String(format[done:])), " || ") + ")", Type: stringType}
}

// formatted writes a value for one of the specifiers %s, %d and %f.
func (c *call) formatted(x Expr, flag, width, precision, verb string) string {
	switch {
	case verb == "s" && precision == "" && flag != "0" && (isNumeric(x.Type) || x.Type.Kind == types.String || x.Type.Kind == types.Boolean || x.isNull()):
	case verb == "d" && precision == "" && (isIntegral(x.Type) || x.isNull()):
	case verb == "f" && (isFloating(x.Type) || x.Type.Kind == types.Decimal):
		digits, err := strconv.Atoi(precision)
		if err != nil {
			digits = 6
		}
		x = fixedPoint(c, x, digits, false)
	default:
		unsupported(x.pos, "this %%%s format for a value of type %s", verb, x.Type)
	}
	padding := "repeat(' ', 0" + template(width) + " - length($1))"
	sql := map[string]template{
		"":  padding + " || $1",
		"-": "$1 || " + padding,
		"0": "if($1 LIKE '-%', '-', '') || replace(" + padding + ", ' ', if($1 = 'null', ' ', '0')) || ltrim($1, '-')",
	}[flag]
	return sql.fill("coalesce(" + cast(x, stringType).SQL + ", 'null')")
}

// editDistance gives each character a byte of its own, as DuckDB counts bytes.
func editDistance() template {
	const alphabet template = `array_to_string(list_distinct(regexp_extract_all($1 || $2, '(?s).')), '')`
	const bytes template = "array_to_string(list_transform(range(128), lambda i: chr(CAST(i AS INTEGER))), '')"
	tooMany := raise(fault.ErrUnsupported, "levenshtein of texts with over 128 different characters is not supported; compare shorter parts")
	return "CASE WHEN strlen($1 || $2) = length($1 || $2) THEN levenshtein($1, $2) ELSE list_transform([" + alphabet + "], lambda a: " +
		"CASE WHEN length(a) > 128 THEN " + tooMany + " ELSE levenshtein(translate($1, a, " + bytes + "), translate($2, a, " + bytes + ")) END)[1] END"
}

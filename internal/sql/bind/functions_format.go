package bind

import (
	"cmp"
	"slices"
	"strings"

	"tarn/internal/engine/query/scalars"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

var (
	errFormat     = fault.Class{Name: "INVALID_FORMAT.MISMATCH_INPUT", State: "42601"}
	errConversion = fault.Class{Name: "CONVERSION_INVALID_INPUT", State: "22018"}
	errUTF8       = fault.Class{Name: "INVALID_UTF8_STRING", State: "22029"}
)

// formatFunctions read and write text of some format.
func formatFunctions() family {
	parseURL := forms("string, string -> string?", textInGo(scalars.URLPart, 2), "string, string, string -> string?", textInGo(scalars.URLPart, 3))
	repaired := inGo(scalars.RepairUTF8, "$1")
	return family{
		"to_number":     toNumber(raise(errFormat, "a text does not match the number format; use try_to_number to get NULL instead")),
		"try_to_number": toNumber("NULL"),
		"to_binary":     toBinary(raise(errConversion, "a text is not in that format; use try_to_binary to get NULL instead")),
		"try_to_binary": toBinary("NULL"),
		"conv":          forms("string, int, int -> string?", textInGo(scalars.ConvertBase, 3)),
		"soundex":       forms("string -> string", textInGo(scalars.Soundex, 1)),
		"luhn_check":    forms("string -> boolean?", "("+textInGo(scalars.Luhn, 1)+" = 'true')"),
		"mask":          maskText,
		"quote":         forms("string -> string?", `('''' || replace($1, '''', '\''') || '''')`),
		"parse_url":     parseURL,
		"try_parse_url": orNullOnError(parseURL),
		"from_csv":      fromCSV,

		"is_valid_utf8":     forms("binary -> boolean?", "("+repaired+" = $1)"),
		"make_valid_utf8":   forms("binary -> string?", "decode("+repaired+")"),
		"try_validate_utf8": forms("binary -> string?", "CASE WHEN "+repaired+" = $1 THEN decode($1) END"),
		"validate_utf8": forms("binary => string?", "CASE WHEN "+repaired+" = $1 THEN decode($1) ELSE "+
			raise(errUTF8, "the bytes are not UTF-8; use try_validate_utf8 to get NULL instead")+" END"),
	}
}

// numberFormat returns the second argument, and the type of the numbers that it can hold.
func (c *call) numberFormat() (Expr, types.Type) {
	c.arity(2, 2)
	text := c.constant(1, stringType)
	precision, scale := must(scalars.ParseNumberFormat(text)).Digits()
	if precision > maxPrecision {
		fail(syntax.ErrPrecision, c.args[1].pos, "a number format may have %d digits", maxPrecision)
	}
	return literal(text, stringType), types.DecimalOf(precision, scale)
}

func toNumber(mismatch template) function {
	return func(c *call) Expr {
		format, t := c.numberFormat()
		text := c.arg(0, stringType)
		return computed(t, castTo(strict("coalesce("+textInGo(scalars.ParseNumber, 2)+", "+mismatch+")", text), t), text, format).orNull()
	}
}

// toChar is to_char, which formats a time, bytes or a number.
func toChar(c *call) Expr {
	c.arity(2, 2)
	x := c.args[0]
	switch {
	case isDatetime(x.Type):
		return c.formatTime(c.arg(0, timestampType))
	case x.Type.Kind == types.Binary:
		sql, ok := pickSQL(c.unitName(1), map[string]template{"HEX": "hex($1)", "BASE64": chunkedBase64, "UTF-8": "decode($1)"})
		if !ok {
			fail(fault.ErrInvalid.Sub("BINARY_FORMAT"), c.args[1].pos, "bytes can be written as hex, base64 or utf-8")
		}
		return computed(stringType, sql, x)
	case isFloating(x.Type) || !isNumeric(x.Type):
		x = cast(x, implicitDecimal(x.Type))
	}
	format, _ := c.numberFormat()
	return computed(stringType, textInGo(scalars.FormatNumber, 2), cast(x, stringType), format)
}

// implicitDecimal is what Spark casts a value to where it wants a decimal.
func implicitDecimal(t types.Type) types.Type {
	switch t.Kind {
	case types.Float:
		return types.DecimalOf(14, 7)
	case types.Double:
		return types.DecimalOf(30, 15)
	}
	return types.DecimalOf(maxPrecision, 18)
}

func toBinary(mismatch template) function {
	return func(c *call) Expr {
		c.arity(1, 2)
		c.args = append(c.args, literal("hex", stringType))
		isBase64 := `regexp_full_match(regexp_replace($1, '\s', '', 'g'), '(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}(?:==)?|[A-Za-z0-9+/]{3}=?)?')`
		sql, ok := pickSQL(c.unitName(1), map[string]template{
			"HEX": fromHex, "BASE64": "CASE WHEN " + template(isBase64) + " THEN " + fromBase64() + " END", "UTF-8 UTF8": "encode($1)",
		})
		if !ok {
			fail(ErrTypeMismatch.Sub("INVALID_ARG_VALUE"), c.args[1].pos, "the format of %s must be hex, base64 or utf-8", c.node.Name)
		}
		text := c.arg(0, stringType)
		return computed(binaryType, strict("coalesce("+sql+", "+mismatch+")", text), text).orNull()
	}
}

func maskText(c *call) Expr {
	c.arity(1, 5)
	args := []Expr{c.arg(0, stringType)}
	for i, replacement := range []string{"X", "x", "n", ""} {
		if i+1 < len(c.args) {
			given := c.fold(c.arg(i+1, stringType))
			if replacement = given.text; !given.isNull() && len([]rune(replacement)) != 1 {
				fail(ErrTypeMismatch.Sub("INPUT_SIZE_NOT_ONE"), given.pos, "each replacement in mask must be one character, or NULL")
			}
		}
		args = append(args, literal(replacement, stringType))
	}
	return computed(stringType, textInGo(scalars.Mask, 5), args...).orNull()
}

// options returns the constant argument map('key', 'value', ...), if there is one, by its keys in lower case.
func (c *call) options(i int, known ...string) map[string]string {
	options := map[string]string{}
	if i >= len(c.args) {
		return options
	}
	given, isCall := c.node.Args[i].(*syntax.Call)
	if !isCall || given.Name != "map" {
		fail(fault.Class{Name: "INVALID_OPTIONS.NON_MAP_FUNCTION", State: "42K06"}, c.args[i].pos, "write the options as map('key', 'value')")
	}
	text := func(node syntax.Expr) string { return c.fold(cast(c.bind(node), stringType)).text }
	for pair := range slices.Chunk(given.Args, 2) {
		key := strings.ToLower(text(pair[0]))
		if !slices.Contains(known, key) {
			unsupported(c.args[i].pos, "the option %.80q of %s", key, c.node.Name)
		}
		options[key] = text(pair[1])
	}
	if mode := options["mode"]; mode != "" && !strings.EqualFold(mode, "PERMISSIVE") {
		unsupported(c.args[i].pos, "the mode %.80q in %s", mode, c.node.Name)
	}
	return options
}

// schemaArgument reads a type, or the fields of a struct.
func (c *call) schemaArgument(i int) types.Type {
	text := c.constant(i, stringType)
	t, err := syntax.ParseType(text)
	if err != nil {
		t = must(syntax.ParseType("STRUCT<" + text + "\n>"))
	}
	return withNulls(syntax.Stored(t))
}

func fromCSV(c *call) Expr {
	c.arity(2, 3)
	t, options := c.schemaArgument(1), c.options(2, "sep", "delimiter", "mode")
	separator := cmp.Or(options["sep"], options["delimiter"], ",")
	if len([]rune(separator)) != 1 || t.Kind != types.Struct || slices.ContainsFunc(t.Fields, func(f types.Field) bool { return isNested(f.Type) }) {
		unsupported(c.node.Pos, "from_csv with nested fields, or with a separator of several characters,")
	}
	fields := computed(types.ArrayOf(stringType), "CAST(CAST("+textInGo(scalars.CSVFields, 2)+" AS JSON) AS VARCHAR[])", c.arg(0, stringType), literal(separator, stringType))
	return Expr{Type: t, Nullable: true, SQL: once(fields.SQL, func(list string) string {
		return unlessNull(list, pack(t, func(i int) string {
			field := Expr{SQL: "nullif(" + list + "[" + string(number(i+1)) + "], '')", Type: stringType, Nullable: true}
			return convert(field, t.Fields[i].Type, true).SQL
		}))
	})}
}

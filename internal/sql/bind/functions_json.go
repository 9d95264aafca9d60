package bind

import (
	"regexp"
	"slices"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/query/scalars"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// validJSON is the string $1 as JSON, or NULL if it is malformed.
const validJSON template = "CASE WHEN json_valid($1) THEN CAST($1 AS JSON) END"

// outsideStrings is the JSON text $1 with its strings emptied.
const outsideStrings template = `regexp_replace($1, '(?s)"(?:[^"\\]|\\.)*"', '""', 'g')`

// lenientJSON is validJSON for the functions in which Spark also takes single quotes.
func lenientJSON() template {
	return `CASE WHEN json_valid($1) THEN CAST($1 AS JSON) WHEN regexp_matches(` + outsideStrings + `, '(?s)^\s*(?:''|[\[{]\s*''|[\[{].*[\[{,:]\s*'')') THEN ` +
		raise(fault.ErrUnsupported, "JSON with strings in single quotes is not supported; use double quotes") + " END"
}

// variantOfJSON and jsonOfVariant keep a variant's null apart from SQL's.
const variantOfJSON template = "CAST(CASE WHEN json_type($1) = 'NULL' THEN CAST('" + ducksql.VariantNull + "' AS JSON) ELSE $1 END AS VARIANT)"

func jsonOfVariant(sql string) string {
	const mend template = `CAST(CASE WHEN $1 = '` + ducksql.VariantNull + `' THEN 'null' WHEN regexp_matches($1, '(?:^|[-:,\[])\.') ` +
		`THEN left(regexp_replace($1 || ' .', '` + ducksql.BarePoint + `', '\10.', 'g'), -3) WHEN $1 <> 'null' THEN $1 END AS JSON)`
	return mend.fillOnce("CAST(CAST(" + sql + " AS JSON) AS VARCHAR)")
}

// unrounded refuses the JSON text $1 if Spark would keep one of its numbers as a
// decimal, and DuckDB would round it to a double.
func unrounded(json template) template {
	const digits template = `trim(regexp_replace($1, '[-.]|e.*', '', 'g'), '0')`
	rounded := `regexp_full_match(n, '-?(?:0\.\d{1,38}|[\d.]{1,39})') AND CASE WHEN contains(n, '.') THEN ` +
		digits.of("n") + " <> " + digits.of("CAST(TRY_CAST(n AS DOUBLE) AS VARCHAR)") + " ELSE TRY_CAST(n AS BIGINT) IS NULL END"
	numbers := `regexp_extract_all(` + outsideStrings + `, '[-+\d.eE]{17,}')`
	return `CASE WHEN NOT regexp_matches($1, '[\d.]{17}') THEN ` + json + " WHEN json_valid($1) AND len(list_filter(" + numbers + ", lambda n: " + rounded + ")) > 0 THEN " +
		raise(fault.ErrUnsupported, "a variant cannot keep every digit of a number in this JSON; put the number in quotes, or keep the text in a STRING") + " ELSE " + json + " END"
}

func jsonFunctions() family {
	malformed := raise(errMalformedJSON, "the text is not valid JSON; use try_parse_json to get NULL instead")
	return family{
		"get_json_object": func(c *call) Expr {
			c.arity(2, 2)
			path, ok := c.jsonPath(c.constant(1, stringType))
			if !ok {
				return null(stringType)
			}
			return textAt(c.arg(0, stringType), path)
		},
		"json_array_length": forms("string -> int?", template("CASE WHEN json_type($1) = 'ARRAY' THEN json_array_length($1) END").of(lenientJSON())),
		"json_object_keys":  forms("string -> array<string>?", template("CASE WHEN json_type($1) = 'OBJECT' THEN json_keys($1) END").of(lenientJSON())),
		"to_json": func(c *call) Expr {
			c.arity(1, 1)
			x := c.args[0]
			if !isNested(x.Type) && x.Type.Kind != types.Variant {
				c.mismatch(0, "a struct, array, map or variant")
			}
			return Expr{SQL: toJSON(x.SQL, x.Type), Type: stringType, Nullable: true}
		},
		"schema_of_json": forms("string -> string", textInGo(scalars.JSONSchema, 1)),
		"is_variant_null": func(c *call) Expr {
			c.arity(1, 1)
			return Expr{SQL: "coalesce(json_type(" + jsonOfVariant(c.arg(0, variantType).SQL) + ") = 'NULL', false)", Type: booleanType}
		},
		"from_json":       fromJSON,
		"parse_json":      forms("string => variant?", "variant_normalize("+variantOfJSON.of("coalesce("+unrounded(validJSON)+", "+malformed+")")+")"),
		"try_parse_json":  forms("string -> variant?", "variant_normalize("+variantOfJSON.of(unrounded(validJSON))+")"),
		"variant_get":     variantGet(false),
		"try_variant_get": variantGet(true),
	}
}

// jsonStep is a key of an object or, if it has an index, a place in an array.
type jsonStep struct{ key, index string }

// jsonSteps parses $.a['b'][0].
func jsonSteps(path string) (steps []jsonStep, ok bool) {
	step := regexp.MustCompile(`^(?:\.([^.\[]+)|\['([^']*)'\]|\["([^"]*)"\]|\[(\d{1,9})\])`)
	rest, ok := strings.CutPrefix(path, "$")
	for ok && rest != "" {
		match := step.FindStringSubmatch(rest)
		if match == nil {
			return nil, false
		}
		rest, steps = rest[len(match[0]):], append(steps, jsonStep{key: match[1] + match[2] + match[3], index: match[4]})
	}
	return steps, ok
}

func (c *call) jsonPath(path string) (Expr, bool) {
	if strings.Contains(path, "*") {
		unsupported(c.node.Pos, "a wildcard in a JSON path")
	}
	steps, ok := jsonSteps(path)
	return jsonPath(steps), ok
}

// jsonPath spells steps for DuckDB.
func jsonPath(steps []jsonStep) Expr {
	return literal("$"+strings.Join(slice.Map(steps, func(s jsonStep) string {
		if s.index != "" {
			return "[" + s.index + "]"
		}
		return `."` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(s.key) + `"`
	}), ""), stringType)
}

// variantAt takes a part from the variant itself, as its JSON has lost the types of
// decimals and times. Only the JSON tells a null from a part that is missing.
func variantAt(variant string, steps []jsonStep) string {
	return once(variant, func(v string) string {
		part := v
		for _, s := range steps {
			if s.index != "" {
				part = "variant_extract(" + part + ", CAST(" + s.index + " + 1 AS UINTEGER))"
			} else {
				part = "variant_extract(" + part + ", " + ducksql.String(s.key) + ")"
			}
		}
		return "coalesce(" + part + ", CASE WHEN json_type(" + jsonOfVariant(v) + ", " + jsonPath(steps).SQL + ") = 'NULL' THEN " + ducksql.VariantNullValue + " END)"
	})
}

// textAt returns the part of a JSON text at a path, a string without its quotes.
func textAt(json, path Expr) Expr {
	text := "CASE WHEN json_type($1) = 'DOUBLE' AND NOT regexp_full_match($1, '-?\\d+') THEN " + floatText.of("CAST($1 AS DOUBLE)") + " ELSE json_extract_string($1, '$') END"
	return Expr{SQL: text.fillOnce(("json_extract(" + lenientJSON() + ", $2)").fill(json.SQL, path.SQL)), Type: stringType, Nullable: true}
}

// colonPath is x:path.
func colonPath(x Expr, n *syntax.Path) Expr {
	if x.Type.Kind != types.String {
		return extractPath(x, n.Path)
	}
	args := []string{x.SQL}
	for _, step := range n.Steps {
		kind := map[syntax.StepKind]string{
			syntax.NameStep: scalars.KeyInAnyCase, syntax.StringStep: scalars.ExactKey, syntax.IndexStep: scalars.Position, syntax.StarStep: scalars.EachElement,
		}[step.Kind]
		args = append(args, ducksql.String(kind+step.Text))
	}
	list := "[" + commas(slice.Map(args, func(arg string) string { return "encode(" + arg + ")" })) + "]"
	return Expr{SQL: "decode(" + inGoOnList(scalars.JSONAt, "$1").paste(list) + ")", Type: stringType, Nullable: true}
}

// extractPath takes a part of a variant.
func extractPath(x Expr, text string) Expr {
	steps, ok := jsonSteps(text)
	switch {
	case !ok && strings.Contains(text, "[*]"):
		fail(fault.ErrUnsupported, x.pos, "[*] in the path of a variant is not supported; use variant_explode")
	case !ok:
		fail(syntax.ErrSyntax, x.pos, "%.80q is not a path; write one such as $.a.b[0]", text)
	case x.Type.Kind != types.Variant:
		fail(ErrTypeMismatch.Sub("UNEXPECTED_INPUT_TYPE"), x.pos, "a path applies to a VARIANT or to JSON in a STRING, not to %s; use a dot for a field", x.Type)
	case slices.Contains(steps, jsonStep{}):
		unsupported(x.pos, "an empty key in the path of a variant")
	}
	return Expr{SQL: as(variantAt(x.SQL, steps), variantType), Type: variantType, Nullable: true}
}

// jsonTuple returns the one row of json_tuple(text, keys...) as an array of a struct.
func jsonTuple(c *call) Expr {
	c.arity(2, many)
	text, row := stable(c.arg(0, stringType)), types.StructOf()
	for i := range c.args[1:] {
		row.Fields = append(row.Fields, types.Field{Name: "c" + string(number(i)), Type: stringType, Nullable: true})
	}
	sql := pack(row, func(i int) string { return textAt(text, jsonPath([]jsonStep{{key: c.constant(i+1, stringType)}})).SQL })
	return text.becomes(Expr{SQL: "[" + sql + "]", Type: arrayOf(row, false)})
}

// variantParts returns the rows of variant_explode as an array of structs.
func variantParts(c *call) Expr {
	c.arity(1, 1)
	x := c.arg(0, variantType)
	row := types.StructOf(types.Field{Name: "pos", Type: intType}, types.Field{Name: "key", Type: stringType, Nullable: true}, types.Field{Name: "value", Type: variantType})
	parts := func(list template, fields ...string) template {
		return "list_transform(" + list + ", lambda p, i: " + template(pack(row, func(i int) string { return fields[i] })) + ")"
	}
	const position = "CAST(i - 1 AS INTEGER)"
	member := variantOfJSON.fill(`json_extract($1, '/' || replace(replace(p, '~', '~0'), '/', '~1'))`)
	sql := "CASE json_type($1) WHEN 'ARRAY' THEN " + parts("json_extract($1, '$[*]')", position, as("NULL", stringType), variantOfJSON.fill("p")) +
		" WHEN 'OBJECT' THEN " + parts("list_sort(json_keys($1))", position, "p", member) + " END"
	return x.becomes(Expr{SQL: sql.fillOnce(jsonOfVariant(x.SQL)), Type: arrayOf(row, false), Nullable: true})
}

func variantGet(try bool) function {
	return func(c *call) Expr {
		c.arity(2, 3)
		x := extractPath(c.arg(0, variantType), c.constant(1, stringType))
		if len(c.args) == 2 {
			return x
		}
		return convert(x, syntax.Stored(must(syntax.ParseType(c.constant(2, stringType)))), try)
	}
}

func fromJSON(c *call) Expr {
	c.arity(2, 3)
	c.options(2, "mode")
	t := c.schemaArgument(1)
	if !isNested(t) {
		fail(ErrTypeMismatch.Sub("INVALID_JSON_SCHEMA"), c.args[1].pos, "from_json gives a struct, array or map, not %s", t)
	}
	document := lenientJSON()
	if t.Contains(types.Variant) {
		document = unrounded(document)
	}
	if t.Kind == types.Struct { // a malformed record becomes a row of nulls
		document = "CASE WHEN trim($1) <> '' THEN " + template("CASE WHEN json_type($1) = 'OBJECT' THEN $1 ELSE CAST('{}' AS JSON) END").of(document) + " END"
	}
	if t.Kind == types.Array && t.Element.Kind == types.Struct { // one record is read as an array of one
		document = template("CASE WHEN json_type($1) = 'OBJECT' THEN json_array($1) ELSE $1 END").of(document)
	}
	return Expr{SQL: jsonReader{primitive: jsonField, mismatch: "NULL", wholeLists: true}.read(document.fill(c.arg(0, stringType).SQL), t), Type: t, Nullable: true}
}

// jsonField reads the JSON $1 as from_json does: only from the matching JSON type.
func jsonField(t types.Type) template {
	kinds := template("'VARCHAR'")
	switch {
	case t.Kind == types.Boolean:
		kinds = "'BOOLEAN'"
	case isIntegral(t):
		kinds = "'BIGINT', 'UBIGINT'"
	case isFloating(t):
		kinds = "'BIGINT', 'UBIGINT', 'DOUBLE'"
	case t.Kind == types.Decimal:
		kinds = "'BIGINT', 'UBIGINT', 'DOUBLE', 'VARCHAR'"
	case !isDatetime(t):
		unsupported(syntax.Pos{}, "reading JSON as %s", t)
	}
	parse, _ := fromText(t)
	return "CASE WHEN json_type($1) IN (" + kinds + ") THEN " + parse.of("json_extract_string($1, '$')") + " END"
}

// variantField reads the JSON $1 as a cast from VARIANT does.
func variantField(t types.Type) template {
	parse, ok := fromText(t)
	if !ok {
		unsupported(syntax.Pos{}, "a cast from VARIANT to %s", t)
	}
	const text = "json_extract_string($1, '$')"
	sql := "CASE WHEN json_type($1) = 'VARCHAR' THEN " + parse.of(text)
	switch {
	case isIntegral(t):
		sql += " WHEN json_type($1) = 'DOUBLE' THEN TRY_CAST(trunc(CAST($1 AS DOUBLE)) AS " + typeName(t) + ")"
		fallthrough
	case isNumeric(t), t.Kind == types.Boolean:
		sql += " ELSE TRY_CAST($1 AS " + typeName(t) + ")"
	}
	return sql + " END"
}

func fromVariant(sql string, to types.Type, try bool) string {
	mismatch := raise(errVariantCast, "a variant does not hold the type that it is cast to; use try_cast or try_variant_get to get NULL instead")
	if try {
		mismatch = "NULL"
	}
	return jsonReader{primitive: variantField, mismatch: mismatch}.read(jsonOfVariant(sql), to)
}

// jsonReader converts JSON to a type, part by part.
type jsonReader struct {
	primitive  func(types.Type) template
	mismatch   template // stands for a part that is not of its type
	wholeLists bool     // one such element spoils its array or map
}

func (r jsonReader) elements(list string, t types.Type) string {
	values := elementwise(list, func(e string) string { return r.read(e, t) })
	if !r.wholeLists || t.Kind == types.Variant {
		return values
	}
	return template("CASE WHEN list_count($1) = len(list_filter($2, lambda j: json_type(j) <> 'NULL')) THEN $1 END").fillOnce(values, list)
}

func (r jsonReader) read(json string, t types.Type) string {
	switch t.Kind {
	case types.Variant:
		return variantOfJSON.fill(json)
	case types.String:
		return "json_extract_string(" + json + ", '$')"
	}
	return once(json, func(j string) string {
		kind, sql := "'OBJECT'", ""
		switch t.Kind {
		case types.Array:
			kind, sql = "'ARRAY'", r.elements("json_extract("+j+", '$[*]')", *t.Element)
		case types.Map:
			keys, _ := castSQL("json_keys("+j+")", types.ArrayOf(stringType), types.ArrayOf(*t.Key), false)
			sql = "map(" + keys + ", " + r.elements("json_extract("+j+", '$.*')", *t.Element) + ")"
		case types.Struct:
			sql = pack(t, func(i int) string {
				pointer := "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(t.Fields[i].Name)
				return r.read("json_extract("+j+", "+ducksql.String(pointer)+")", t.Fields[i].Type)
			})
		default:
			return exactly(t, "coalesce("+r.primitive(t)+", CASE WHEN json_type($1) <> 'NULL' THEN "+r.mismatch+" END)").paste(j)
		}
		return "CASE WHEN json_type(" + j + ") = " + kind + " THEN " + sql + " WHEN json_type(" + j + ") <> 'NULL' THEN " + string(r.mismatch) + " END"
	})
}

// exactly refuses to make a wide decimal from a number that DuckDB's JSON parser may
// have rounded to a double.
func exactly(t types.Type, read template) template {
	if t.Kind != types.Decimal || t.Precision <= 15 {
		return read
	}
	return `CASE WHEN json_type($1) = 'DOUBLE' AND length(trim(regexp_replace(CAST($1 AS VARCHAR), '[-.]|e.*', '', 'g'), '0')) > 15 THEN ` +
		raise(fault.ErrUnsupported, "a JSON number of over 15 digits cannot be read as an exact DECIMAL; read it as a DOUBLE") + " ELSE " + read + " END"
}

// scientific is Java's text for the decimal whose plain text is $1.
const scientific template = `list_transform([regexp_extract($1, '^(-?)0\.(0{6,})(\d)(\d*)$', ['p', 'z', 'd', 'r'])], lambda n: ` +
	`if(n.z = '', $1, n.p || n.d || rtrim('.' || n.r, '.') || 'E-' || (length(n.z) + 1)))[1]`

// toJSON writes a value as Spark does, leaving out the null fields of structs.
func toJSON(sql string, t types.Type) string {
	part := func(sql string, t types.Type) string { return "coalesce(" + toJSON(sql, t) + ", 'null')" }
	quoted := func(text string) string { return "CAST(to_json(" + text + ") AS VARCHAR)" }
	millis := template("strftime($1, '%Y-%m-%dT%H:%M:%S.%g')").of(fourDigitYear())
	switch {
	case t.Kind == types.Variant:
		return as(jsonOfVariant(sql), stringType)
	case t.Kind == types.Array:
		return joined("[", elementwise(sql, func(e string) string { return part(e, *t.Element) }), ",", "]")
	case t.Kind == types.Map:
		return joined("{", elementwise("map_entries("+sql+")", func(e string) string {
			return quoted(toText(e+".key", *t.Key)) + " || ':' || " + part(e+".value", *t.Element)
		}), ",", "}")
	case t.Kind == types.Struct:
		return once(sql, func(s string) string {
			fields := make([]string, len(t.Fields))
			for i, f := range t.Fields {
				fields[i] = quoted(ducksql.String(f.Name)) + " || ':' || " + toJSON(fieldOf(s, t, i), f.Type)
			}
			return unlessNull(s, joined("{", "["+commas(fields)+"]", ",", "}"))
		})
	case isFloating(t):
		return (`CASE WHEN isfinite($1) THEN ` + floatText + ` ELSE '"' || ` + floatText + ` || '"' END`).fill(sql)
	case t.Kind == types.Decimal && t.Scale > 6:
		return scientific.fill(toText(sql, t))
	case isNumeric(t) || t.Kind == types.Boolean:
		return toText(sql, t)
	case t.Kind == types.Binary:
		return quoted("base64(" + sql + ")")
	case t.Kind == types.Timestamp:
		return quoted(millis.of(toLocal).fill(sql) + " || 'Z'")
	case t.Kind == types.TimestampNTZ:
		return quoted(millis.fill(sql))
	}
	return quoted(toText(sql, t))
}

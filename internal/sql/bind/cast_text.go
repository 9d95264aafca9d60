package bind

import (
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// fromText returns a template that reads a string as Spark does, or gives NULL.
func fromText(to types.Type) (template, bool) {
	matching := func(pattern, value template) template {
		return `CASE WHEN regexp_full_match($1, '[\x00-\x20]*(?:` + pattern + `)[\x00-\x20]*') THEN TRY_CAST(` + value + " AS " + typeName(to) + ") END"
	}
	const decimal = `[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?`
	switch {
	case isIntegral(to):
		return matching(`[+-]?\d+`, "$1"), true
	case to.Kind == types.Decimal:
		return matching(decimal, "$1"), true
	case isFloating(to):
		return matching(decimal+`[dDfF]?|(?i:[+-]?inf(?:inity)?|nan)`, `regexp_replace($1, '([\d.])[dDfF]', '\1')`), true
	case to.Kind == types.Boolean:
		return template(`CASE WHEN $1 IN ('t', 'true', 'y', 'yes', '1') THEN true WHEN $1 IN ('f', 'false', 'n', 'no', '0') THEN false END`).
			of("lower(" + trimmed + ")"), true
	case to.Kind == types.Binary:
		return "encode($1)", true
	case to.Kind == types.Date:
		general := withGroups(`^\s*(?:\+|(-))?(\d{4,7})(?:-(\d\d?)(?:-(\d\d?)(?:[ T].*)?)?)?\s*$`, "e y m d", "TRY_CAST("+dateOfGroups+" AS DATE)")
		return `CASE WHEN regexp_full_match($1, '\d{4}-\d\d-\d\d') THEN TRY_CAST($1 AS DATE) ELSE ` + general + " END", true
	case isDatetime(to):
		const pattern = `^\s*(?:\+|(-))?(\d{4,6})(?:-(\d\d?)(?:-(\d\d?)(?:[ T](\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*))?\s*([A-Za-z+-]\S*)?)?)?)?)?)?\s*$`
		const usual = `\d{4}-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d{1,6})?Z?)?` // which DuckDB reads alike, and faster
		value, clockOnly := localOfGroups, template("")
		if to.Kind == types.Timestamp {
			value = fromZone.of(value, "coalesce(nullif(g.z, ''), 'Z')")
			clockOnly = `WHEN regexp_matches($1, '^\s*(?:T(?:[01]?\d|2[0-3])(?::|\s*$)|(?:[01]?\d|2[0-3]):[0-5]?\d\b)') THEN ` +
				raise(fault.ErrUnsupported, "a time without a date cannot be cast to TIMESTAMP; put a date before it")
		}
		value = "CASE WHEN regexp_full_match($1, '" + usual + "') THEN TRY_CAST($1 AS TIMESTAMP) " + clockOnly + " ELSE " + withGroups(pattern, "e y m d h i s f z", value) + " END"
		if to.Kind == types.Timestamp {
			return toInstant.of(value), true
		}
		return value, true
	}
	return "", false
}

// withGroups matches $1 and evaluates a template in which g holds the named groups.
func withGroups(pattern template, names string, value template) template {
	groups := "regexp_extract($1, '" + pattern + "', ['" + template(strings.ReplaceAll(names, " ", "', '")) + "'])"
	return "list_transform([" + groups + "], lambda g: " + value + ")[1]"
}

const (
	dateOfGroups  template = `g.e || nullif(g.y, '') || '-' || coalesce(nullif(g.m, ''), '1') || '-' || coalesce(nullif(g.d, ''), '1')`
	localOfGroups template = `TRY_CAST(` + dateOfGroups + ` || ' ' || nullif(lpad(g.h, 2, '0'), '24') || ':' || lpad(g.i, 2, '0') || ':' || ` +
		`lpad(g.s, 2, '0') || '.' || rpad(g.f, 6, '0') AS TIMESTAMP)`

	// zoneOffset is the offset of the zone $2, or NULL if that is a region.
	zoneOffset template = `list_transform([regexp_extract($2, '^(Z|UTC?|GMT)?(?:([+-])(0?\d|1[0-8])(?::?([0-5]\d))?)?$', ['u', 'p', 'h', 'm'])], ` +
		`lambda o: CASE WHEN o.u || o.p <> '' THEN to_minutes(CAST(o.p || '1' AS INTEGER) * (CAST('0' || o.h AS INTEGER) * 60 + CAST('0' || o.m AS INTEGER))) END)[1]`
	// fromZone and toZone move the wall clock $1 between the zone $2 and UTC.
	fromZone template = `coalesce($1 - ` + zoneOffset + `, make_timestamp(CASE WHEN timezone(` + region + `, make_timestamptz(` + byEarlierOffset + `)) = $1 ` +
		`THEN ` + byEarlierOffset + ` ELSE epoch_us(timezone(` + region + `, $1)) END))`
	toZone template = `coalesce($1 + ` + zoneOffset + `, timezone(` + region + `, make_timestamptz(epoch_us($1))))`

	region template = `CASE WHEN regexp_matches($2, '/|^[A-Z]{3}$') THEN $2 END`
	// Of a wall clock that occurs twice, Spark takes the first and DuckDB the second.
	byEarlierOffset template = `epoch_us(timezone(` + region + `, $1 - INTERVAL 1 DAY)) + 86400000000`
)

// floatText is Java's text for a float or double, made from DuckDB's shortest text.
const floatText template = `CASE WHEN isnan($1) THEN 'NaN' WHEN isinf($1) THEN if($1 > 0, 'Infinity', '-Infinity') ` +
	`WHEN $1 = 0 OR abs($1) >= 0.001 AND abs($1) < 10000000 THEN CAST($1 AS VARCHAR) ` +
	`ELSE list_transform([regexp_extract(if(regexp_matches(CAST($1 AS VARCHAR), '^-?\de'), printf('%.1e', $1), CAST($1 AS VARCHAR)), '(-?)(\d+)\.?(\d*)e?(.*)', ['p', 'w', 'f', 'e'])], lambda n: ` +
	`n.p || left(trim(n.w || n.f, '0'), 1) || '.' || coalesce(nullif(substr(trim(n.w || n.f, '0'), 2), ''), '0') || 'E' || ` +
	`(coalesce(TRY_CAST(n.e AS INTEGER), 0) + length(ltrim(n.w || n.f, '0')) - length(n.f) - 1))[1] END`

// timeText writes years before 1 and after 9999 as ISO 8601 does.
const timeText template = `CASE WHEN year($1) BETWEEN 1 AND 9999 THEN CAST($1 AS VARCHAR) ELSE if(year($1) < 0, '-', if(year($1) > 0, '+', '')) || ` +
	`printf('%04d', abs(year($1))) || regexp_replace(CAST($1 AS VARCHAR), '^\d+| \(BC\)', '', 'g') END`

// fourDigitYear is the time $1, if DuckDB's patterns write its year as Java's do.
func fourDigitYear() template {
	return "CASE WHEN year($1) NOT BETWEEN 1 AND 9999 THEN " +
		raise(fault.ErrUnsupported, "a year outside 1 to 9999 cannot be formatted; cast the value to STRING") + " ELSE $1 END"
}

// toText is CAST(sql AS STRING).
func toText(sql string, t types.Type) string {
	part := func(sql string, t types.Type) string { return "coalesce(" + toText(sql, t) + ", 'null')" }
	switch {
	case t.Kind == types.String:
		return sql
	case isFloating(t):
		return floatText.fill(sql)
	case t.Kind == types.Decimal && t.Precision == t.Scale:
		return "replace(CAST(" + sql + " AS VARCHAR), '.', '0.')"
	case t.Kind == types.Binary:
		return "decode(" + sql + ", 'replace')"
	case t.Kind == types.Timestamp:
		return timeText.of(toLocal).fill(sql)
	case isDatetime(t):
		return timeText.fill(sql)
	case t.Kind == types.Variant:
		return fromVariant(sql, stringType, false)
	case t.IsInterval():
		return intervalText(t).fill(sql)
	case t.Kind == types.Array:
		return joined("[", elementwise(sql, func(e string) string { return part(e, *t.Element) }), ", ", "]")
	case t.Kind == types.Map:
		return joined("{", elementwise("map_entries("+sql+")", func(e string) string {
			return part(e+".key", *t.Key) + " || ' -> ' || " + part(e+".value", *t.Element)
		}), ", ", "}")
	case t.Kind == types.Struct:
		return once(sql, func(s string) string {
			fields := make([]string, len(t.Fields))
			for i, f := range t.Fields {
				fields[i] = part(fieldOf(s, t, i), f.Type)
			}
			return unlessNull(s, joined("{", "["+commas(fields)+"]", ", ", "}"))
		})
	}
	return as(sql, stringType)
}

// joined joins the strings of a list that are not null.
func joined(open, list, separator, closing string) string {
	return "('" + open + "' || " + once(list, func(l string) string {
		return unlessNull(l, "coalesce(list_aggregate("+l+", 'string_agg', '"+separator+"'), '')")
	}) + " || '" + closing + "')"
}

func intervalText(t types.Type) template {
	from, to, _ := syntax.IntervalUnits(t)
	text := template(`('INTERVAL ''' || if($1 < 0, '-', '')`)
	for u := from; u <= to; u++ {
		count := "abs($1) // " + number(int(u.Size()))
		if u > from {
			count += " % " + number(int((u-1).Size()/u.Size()))
			text += " || '" + [...]template{"", "-", "", " ", ":", ":"}[u] + "'"
		}
		if u > syntax.Day {
			text += " || printf('%02d', " + count + ")"
		} else {
			text += " || (" + count + ")"
		}
	}
	if to == syntax.Second {
		text += " || rtrim(rtrim(printf('.%06d', abs($1) % 1000000), '0'), '.')"
	}
	return text + " || '''" + template(strings.ToUpper(strings.TrimPrefix(string(t.Kind), "interval"))) + "')"
}

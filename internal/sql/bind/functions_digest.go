package bind

import (
	"tarn/internal/engine/query/scalars"
	"tarn/internal/ground/types"
)

func digestFunctions() family {
	const noBytes = "CAST('' AS BLOB)"
	decrypt := forms("binary, binary, string='GCM', string='DEFAULT', binary="+noBytes+" -> binary?", inGo(scalars.Decrypt, "$1", "$2", textBytes("$3"), textBytes("$4"), "$5"))
	return family{
		"hash":     sparkHash(scalars.Murmur3, intType),
		"xxhash64": sparkHash(scalars.XXHash64, longType),
		"sha2": forms("binary, int -> string?",
			"CASE WHEN $2 IN (0, 256) THEN sha256($1) ELSE decode("+inGo(scalars.SHA2, "$1", textBytes("$2"))+") END"),
		"aes_encrypt": volatile(forms("binary, binary, string='GCM', string='DEFAULT', binary="+noBytes+", binary="+noBytes+" -> binary?",
			// random() keeps DuckDB from giving two rows one result, and so one IV.
			inGo(scalars.Encrypt, "$1", "$2", textBytes("$3"), textBytes("$4"), "$5", "$6", textBytes("random()")))),
		"aes_decrypt":     decrypt,
		"try_aes_decrypt": orNullOnError(decrypt),
	}
}

// sparkHash hashes the primitive values within its arguments, in order, and passes over NULL.
func sparkHash(name scalars.Name, t types.Type) function {
	return func(c *call) Expr {
		c.arity(1, many)
		lists := make([]string, len(c.args))
		for i, x := range c.args {
			if x.Type.Contains(types.Map) || x.Type.Contains(types.Variant) {
				fail(ErrTypeMismatch.Sub("HASH_MAP_TYPE"), x.pos, "%s takes no map or variant; hash its to_json", c.node.Name)
			}
			lists[i] = hashInputs(x.SQL, x.Type)
		}
		present := "list_filter(flatten([" + commas(lists) + "]), lambda b: b IS NOT NULL)"
		return Expr{SQL: castTo("decode("+inGoOnList(name, "$1")+")", t).paste(present), Type: t}
	}
}

// hashInputs lists the primitive values within a value, each as package scalars takes it.
func hashInputs(sql string, t types.Type) string {
	tagged := func(tag, text template) string {
		return ("[" + textBytes("'"+tag+"' || CAST("+text+" AS VARCHAR)") + "]").fill(sql)
	}
	switch {
	case t.Kind == types.Array:
		return "flatten(" + elementwise(sql, func(e string) string { return hashInputs(e, *t.Element) }) + ")"
	case t.Kind == types.Struct:
		return once(sql, func(s string) string {
			fields := make([]string, len(t.Fields))
			for i, f := range t.Fields {
				fields[i] = hashInputs(fieldOf(s, t, i), f.Type)
			}
			return "flatten([" + commas(fields) + "])"
		})
	case t.Kind == types.Binary:
		return "[encode('" + scalars.AsBytes + "') || " + sql + "]"
	case t.Kind == types.String:
		return tagged(scalars.AsBytes, "$1")
	case t.Kind == types.Float:
		return tagged(scalars.AsFloat, "$1")
	case t.Kind == types.Double:
		return tagged(scalars.AsDouble, "$1")
	case t.Kind == types.Decimal && t.Precision > 18:
		return tagged(scalars.AsBigInteger, unscaled("$1", t))
	case t.Kind == types.Decimal:
		return tagged(scalars.AsLong, unscaled("$1", t))
	case t.Kind == types.Date:
		return tagged(scalars.AsInt, "($1 - DATE '1970-01-01')")
	case isDatetime(t):
		return tagged(scalars.AsLong, "epoch_us($1)")
	case t.Kind == types.Long || isDayTime(t):
		return tagged(scalars.AsLong, "$1")
	}
	return tagged(scalars.AsInt, "CAST($1 AS INTEGER)")
}

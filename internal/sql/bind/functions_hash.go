package bind

import (
	"hash/crc32"
	"strconv"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
)

// byteValues lists the bytes of the binary $1 as integers.
const byteValues template = "list_transform(regexp_extract_all(hex($1), '..'), lambda b: CAST('0x' || b AS BIGINT))"

const (
	fromHex       template = "CASE WHEN regexp_full_match($1, '[0-9A-Fa-f]*') THEN unhex($1) END"
	chunkedBase64 template = `rtrim(regexp_replace(base64($1), '(.{76})', '\1' || chr(13) || chr(10), 'g'), chr(13) || chr(10))`
)

func fromBase64() template {
	return template("from_base64($1 || repeat('=', (4 - length($1) % 4) % 4))").of("regexp_replace($1, '[^A-Za-z0-9+/]', '', 'g')")
}

func hashFunctions() family {
	const badEscape template = "regexp_matches($1, '%(?:[^0-9A-Fa-f]|.[^0-9A-Fa-f]|.?\\z)')"
	const unsigned = "CAST((CAST($1 AS HUGEINT) + 18446744073709551616) % 18446744073709551616 AS UBIGINT)"
	return family{
		"md5":      forms("binary -> string", "md5($1)"),
		"sha1 sha": forms("binary -> string", "sha1($1)"),
		"crc32": func(c *call) Expr {
			table := commas(slice.Map(crc32.IEEETable[:], func(n uint32) string { return strconv.FormatUint(uint64(n), 10) }))
			step := "xor(CAST([" + template(table) + "] AS BIGINT[])[(xor(a, b) & 255) + 1], a >> 8)"
			return forms("binary => bigint", "xor(list_reduce("+byteValues+", lambda a, b: "+step+", 4294967295), 4294967295)")(c)
		},
		"hex":      forms("bigint -> string", "hex("+unsigned+")", "string -> string", "hex(encode($1))", "binary -> string", "hex($1)"),
		"bin":      forms("bigint -> string", "bin("+unsigned+")"),
		"unhex":    forms("string -> binary?", fromHex),
		"base64":   forms("binary -> string", chunkedBase64),
		"unbase64": forms("string -> binary", fromBase64()),
		"encode":   inUTF8(forms("string, string -> binary?", "encode($1)")),
		"decode":   decode,
		"url_encode": forms("string -> string?",
			"replace(replace(replace(url_encode($1), '%20', '+'), '%2A', '*'), '~', '%7E')"),
		"try_url_decode": forms("string -> string?", "CASE WHEN NOT "+badEscape+" THEN url_decode(replace($1, '+', ' ')) END"),
		"url_decode": forms("string -> string?", "CASE WHEN "+badEscape+" THEN "+
			raise(fault.Class{Name: "CANNOT_DECODE_URL", State: "22546"}, "each % in a URL must come before two hexadecimal digits")+
			" ELSE url_decode(replace($1, '+', ' ')) END"),
	}
}

// decode reads bytes as text or, given more arguments, picks a value by a key.
func decode(c *call) Expr {
	if len(c.args) <= 2 {
		return inUTF8(forms("binary, string -> string?", "decode($1)"))(c)
	}
	var conditions, values []Expr
	key, rest := stable(c.args[0]), c.args[1:]
	for ; len(rest) >= 2; rest = rest[2:] {
		conditions, values = append(conditions, compare(c.node.Pos, "<=>", key, rest[0])), append(values, rest[1])
		c.spend(c.node.Pos, len(key.SQL)>>4)
	}
	otherwise := null(stringType)
	if len(rest) == 1 {
		otherwise = rest[0]
	}
	return choose(c.node.Pos, conditions, append(values, otherwise))
}

func inUTF8(f function) function {
	return func(c *call) Expr {
		c.arity(2, 2)
		if charset := c.constant(1, stringType); !strings.EqualFold(charset, "UTF-8") {
			unsupported(c.args[1].pos, "the character set %.40q", charset)
		}
		return f(c)
	}
}

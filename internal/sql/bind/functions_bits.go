package bind

import "tarn/internal/ground/fault"

func bitFunctions() family {
	return family{
		"bitmap_bucket_number": forms("bigint -> bigint", "CASE WHEN $1 > 0 THEN 1 + ($1 - 1) // 32768 ELSE $1 // 32768 END"),
		"bitmap_bit_position":  forms("bigint -> bigint", "CASE WHEN $1 > 0 THEN ($1 - 1) % 32768 ELSE -($1 % 32768) END"),
		"bitmap_count":         forms("binary => bigint", "coalesce(list_sum(list_transform("+byteValues+", lambda n: bit_count(n))), 0)"),
		"bit_get getbit": func(c *call) Expr {
			c.arity(2, 2)
			x := c.of(0, "integral")
			outside := raise(fault.ErrInvalid.Sub("BIT_POSITION_RANGE"), "the position is outside the number's bits; count from 0")
			sql := "CASE WHEN $2 < 0 OR $2 >= " + number(bitWidth(x.Type)) + " THEN " + outside + " ELSE (CAST($1 AS BIGINT) >> $2) & 1 END"
			return computed(byteType, castTo(sql, byteType), x, c.arg(1, intType))
		},
	}
}

package bind

import (
	"slices"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

var errTimeZone = fault.Class{Name: "INVALID_TIMEZONE", State: "22009"}

// clockOfFields is the wall clock that has the clockFields, or NULL if there is none.
const (
	clockFields   template = "int, int, int, int, int, decimal(16,6)"
	clockOfFields template = "CASE WHEN $4 < 24 AND $6 >= 0 AND $6 <= 60 THEN TRY_CAST(printf('%04d-%d-%d %02d:%02d:00', $1, $2, $3, $4, $5) AS TIMESTAMP) + " +
		"to_microseconds(CAST($6 * 1000000::DECIMAL(20,0) AS BIGINT)) END"
)

func timeFunctions() family {
	ofDate := func(sql template) function { return forms("date -> int", sql) }
	ofClock := func(sql template) function { return forms("local -> int", sql) }
	sinceEpoch := func(unit template) function {
		return forms("timestamp -> bigint", floorDivide.of("epoch_us($1)", unit))
	}
	inKnownZone := func(move template) template {
		return "coalesce(" + move + ", " + raise(errTimeZone, "the time zone is unknown; use a region such as Europe/Paris, or an offset such as +01:00") + ")"
	}
	inZone := func(move template) function {
		return forms("local, string => timestamp", toInstant.of(inKnownZone(move)))
	}
	const daysInto = "(day($1) * 86400 + hour($1) * 3600 + minute($1) * 60 + second($1))"
	const months template = "(date_diff('month', $2, $1) + CASE WHEN day($1) = day($2) OR day($1 + INTERVAL 1 DAY) = 1 AND day($2 + INTERVAL 1 DAY) = 1 " +
		"THEN 0 ELSE (" + daysInto + " - (day($2) * 86400 + hour($2) * 3600 + minute($2) * 60 + second($2))) / 2678400 END)"
	makeTimestamp := func(otherwise template) function {
		clock := "coalesce(" + clockOfFields + ", " + otherwise + ")"
		return forms(clockFields+" => timestamp?", toInstant.of(clock),
			clockFields+", string => timestamp?", toInstant.of(strict(inKnownZone(fromZone), null(localType)).of(clock, "$7")))
	}
	badField := raise(errDatetimeField, "a field of the date or time is out of range; correct it")
	return family{
		"year":           ofDate("year($1)"),
		"quarter":        ofDate("quarter($1)"),
		"month":          ofDate("month($1)"),
		"day dayofmonth": ofDate("day($1)"),
		"dayofweek":      ofDate("dayofweek($1) + 1"),
		"weekday":        ofDate("isodow($1) - 1"),
		"dayofyear":      ofDate("dayofyear($1)"),
		"weekofyear":     ofDate("week($1)"),
		"dayname":        forms("date -> string", "strftime($1, '%a')"),
		"monthname":      forms("date -> string", "strftime($1, '%b')"),
		"hour":           ofClock("hour($1)"),
		"minute":         ofClock("minute($1)"),
		"second":         ofClock("second($1)"),

		"extract date_part datepart": extract,
		"date_add dateadd":           forms("date, integral -> date", "$1 + CAST($2 AS INTEGER)", "date, int -> date", "$1 + $2"),
		"date_sub":                   forms("date, integral -> date", "$1 - CAST($2 AS INTEGER)", "date, int -> date", "$1 - $2"),
		"datediff date_diff":         forms("date, date -> int", "$1 - $2"),
		"add_months":                 forms("date, int -> date", "$1 + to_months($2)"),
		"last_day":                   forms("date -> date", "last_day($1)"),
		"next_day":                   nextDay,
		"months_between":             forms("local, local, boolean=true => double", "if($3, floor("+months+" * 1e8 + 0.5) / 1e8, "+months+")"),
		"timestampadd":               addUnits,
		"timestampdiff":              countUnits,
		"trunc":                      truncateDate,
		"date_trunc":                 truncateTime,

		"make_date":                                 forms("int, int, int => date", "coalesce(TRY_CAST(printf('%04d-%d-%d', $1, $2, $3) AS DATE), "+badField+")"),
		"make_timestamp make_timestamp_ltz":         makeTimestamp(badField),
		"try_make_timestamp try_make_timestamp_ltz": makeTimestamp("NULL"),
		"make_timestamp_ntz":                        forms(clockFields+" => timestamp_ntz", "coalesce("+clockOfFields+", "+badField+")"),
		"try_make_timestamp_ntz":                    forms(clockFields+" -> timestamp_ntz?", clockOfFields),
		"make_dt_interval": forms("int=0, int=0, int=0, decimal(18,6)=0 -> interval day to second",
			"CAST(((CAST($1 AS BIGINT) * 24 + $2) * 60 + $3) * 60000000 + CAST($4 * 1000000::DECIMAL(20,0) AS BIGINT) AS BIGINT)"),
		"make_ym_interval": forms("int=0, int=0 -> interval year to month", "($1 * 12 + $2)"),

		"unix_date":           forms("date -> int", "$1 - DATE '1970-01-01'"),
		"date_from_unix_date": forms("int -> date", "DATE '1970-01-01' + $1"),
		"unix_seconds":        sinceEpoch("1000000"),
		"unix_millis":         sinceEpoch("1000"),
		"unix_micros":         forms("timestamp -> bigint", "epoch_us($1)"),
		"timestamp_seconds": func(c *call) Expr {
			c.arity(1, 1)
			return cast(c.of(0, "numeric"), timestampType)
		},
		"timestamp_millis":   forms("integral -> timestamp", "make_timestamptz(CAST($1 AS BIGINT) * 1000)"),
		"timestamp_micros":   forms("integral -> timestamp", "make_timestamptz(CAST($1 AS BIGINT))"),
		"from_utc_timestamp": inZone(toZone),
		"to_utc_timestamp":   inZone(fromZone),
		"convert_timezone": func(c *call) Expr {
			c.arity(2, 3)
			move := func(sql template, at, zone Expr) Expr {
				return computed(localType, strict(inKnownZone(sql), at, zone), at, zone)
			}
			last := len(c.args) - 1
			at := c.arg(last, localType)
			if last == 2 {
				at = move(fromZone, at, c.arg(0, stringType))
			}
			return move(toZone, at, c.arg(last-1, stringType))
		},

		"to_date":                       parseAs(dateType, false),
		"try_to_date":                   parseAs(dateType, true),
		"to_timestamp to_timestamp_ltz": parseAs(timestampType, false),
		"try_to_timestamp":              parseAs(timestampType, true),
		"to_timestamp_ntz":              parseAs(localType, false),
		"unix_timestamp to_unix_timestamp": func(c *call) Expr {
			if len(c.args) == 0 {
				c.args = append(c.args, timeLiteral(c.session.Now, timestampType))
			}
			return computed(longType, "(epoch_us($1) // 1000000)", parseAs(timestampType, false)(c.withDefaultPattern())) // towards zero, unlike a cast
		},
		"from_unixtime": func(c *call) Expr {
			c.withDefaultPattern().arity(2, 2)
			return c.formatTime(cast(c.arg(0, longType), timestampType)).orNull()
		},
		"date_format": func(c *call) Expr {
			c.arity(2, 2)
			return c.formatTime(c.arg(0, timestampType))
		},
		"to_char to_varchar": toChar,
	}
}

func (c *call) withDefaultPattern() *call {
	if len(c.args) == 1 {
		c.args = append(c.args, literal("yyyy-MM-dd HH:mm:ss", stringType))
	}
	return c
}

func (c *call) unitName(i int) string { return strings.ToUpper(c.constant(i, stringType)) }

// pickSQL returns the template whose key lists the name.
func pickSQL(name string, choices map[string]template) (template, bool) {
	for names, sql := range choices {
		if slices.Contains(strings.Fields(names), name) {
			return sql, true
		}
	}
	return "", false
}

const (
	yearNames   = "YEAR Y YEARS YR YRS"
	monthNames  = "MONTH MON MONS MONTHS"
	dayNames    = "DAY D DAYS"
	hourNames   = "HOUR H HOURS HR HRS"
	minuteNames = "MINUTE M MIN MINS MINUTES"
	secondNames = "SECOND S SEC SECONDS SECS"
)

func extract(c *call) Expr {
	c.arity(2, 2)
	field, x, t := c.unitName(0), c.args[1], intType
	var fields map[string]template
	switch {
	case isYearMonth(x.Type):
		fields = map[string]template{yearNames: "$1 // 12", monthNames: "$1 % 12"}
	case x.Type.IsInterval():
		fields = map[string]template{
			dayNames: "$1 // 86400000000", hourNames: "$1 // 3600000000 % 24", minuteNames: "$1 // 60000000 % 60", secondNames: "$1 % 60000000 * 0.000001",
		}
	default:
		x, fields = cast(c.arg(1, timestampType), localType), map[string]template{
			yearNames: "year($1)", "YEAROFWEEK": "isoyear($1)", "QUARTER QTR": "quarter($1)", monthNames: "month($1)", "WEEK W WEEKS": "week($1)",
			dayNames: "day($1)", "DAYOFWEEK DOW": "dayofweek($1) + 1", "DAYOFWEEK_ISO DOW_ISO": "isodow($1)", "DOY": "dayofyear($1)",
			hourNames: "hour($1)", minuteNames: "minute($1)", secondNames: "microsecond($1) * 0.000001",
		}
		if c.args[1].Type.Kind == types.Date || c.args[1].Type.Kind == types.TimestampNTZ {
			x = cast(c.args[1], localType)
		}
	}
	sql, ok := pickSQL(field, fields)
	switch {
	case !ok:
		fail(errExtractField, c.node.Pos, "a value of type %s has no field %.40q; use one such as YEAR, DAY or SECOND", c.args[1].Type, field)
	case strings.HasPrefix(field, "S"):
		t = types.DecimalOf(8, 6)
	case x.Type.IsInterval() && field[0] != 'Y' && field[0] != 'D':
		t = byteType
	}
	return computed(t, castTo(sql, t), x)
}

func dateUnits() map[string]template {
	return map[string]template{"YEAR YYYY YY": "year", "QUARTER": "quarter", "MONTH MM MON": "month", "WEEK": "week"}
}

func truncateDate(c *call) Expr {
	c.arity(2, 2)
	unit, ok := pickSQL(c.unitName(1), dateUnits())
	if !ok {
		return null(dateType)
	}
	return computed(dateType, "CAST(date_trunc('"+unit+"', $1) AS DATE)", c.arg(0, dateType)).orNull()
}

func truncateTime(c *call) Expr {
	c.arity(2, 2)
	units := dateUnits()
	units["DD"] = "day"
	for _, name := range []template{"day", "hour", "minute", "second", "millisecond", "microsecond"} {
		units[strings.ToUpper(string(name))] = name
	}
	unit, ok := pickSQL(c.unitName(0), units)
	if !ok {
		return null(timestampType)
	}
	return computed(timestampType, toInstant.of("date_trunc('"+unit+"', $1)"), cast(c.arg(1, timestampType), localType)).orNull()
}

func nextDay(c *call) Expr {
	c.arity(2, 2)
	name := c.unitName(1)
	day := slices.IndexFunc([]string{"SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"}, func(day string) bool {
		return name == day || name == day[:2] || name == day[:3]
	})
	if day < 0 {
		fail(fault.Class{Name: "ILLEGAL_DAY_OF_WEEK", State: "22009"}, c.args[1].pos, "%.40q is not a day of the week; use one such as 'MON'", name)
	}
	return computed(dateType, "($1 + CAST(("+number(day)+" - dayofweek($1) + 6) % 7 + 1 AS INTEGER))", c.arg(0, dateType)).orNull()
}

// unitSize returns the first argument's unit, in months or else in microseconds.
func (c *call) unitSize() (size template, inMonths bool) {
	c.arity(3, 3)
	name := c.unitName(0)
	size, inMonths = pickSQL(name, map[string]template{"YEAR": "12", "QUARTER": "3", "MONTH": "1"})
	if inMonths {
		return size, true
	}
	size, ok := pickSQL(name, map[string]template{
		"WEEK": "604800000000", "DAY DAYOFYEAR": "86400000000", "HOUR": "3600000000", "MINUTE": "60000000",
		"SECOND": "1000000", "MILLISECOND": "1000", "MICROSECOND": "1",
	})
	if !ok {
		fail(fault.ErrInvalid.Sub("DATETIME_UNIT"), c.node.Pos, "%.40q is not a unit of time; use one such as DAY, without quotes", name)
	}
	return size, false
}

func addUnits(c *call) Expr {
	size, inMonths := c.unitSize()
	interval := computed(syntax.IntervalOf(syntax.Second, syntax.Second), "($1 * "+size+")", c.arg(1, longType))
	if inMonths {
		interval.Type = syntax.IntervalOf(syntax.Month, syntax.Month)
	}
	if c.args[2].Type.Kind == types.TimestampNTZ {
		return addInterval("+", c.args[2], interval)
	}
	return addInterval("+", c.arg(2, timestampType), interval)
}

// countUnits counts whole units, towards zero.
func countUnits(c *call) Expr {
	size, inMonths := c.unitSize()
	span := template("(epoch_us($2) - epoch_us($1))")
	if inMonths {
		const intoMonth template = "($1 - date_trunc('month', $1))"
		start, end := intoMonth, intoMonth.of("$2")
		span = "(date_diff('month', $1, $2) + CASE WHEN $2 > $1 AND " + end + " < " + start + " THEN -1 WHEN $2 < $1 AND " + end + " > " + start + " THEN 1 ELSE 0 END)"
	}
	return computed(longType, "("+span+" // "+size+")", cast(c.arg(1, timestampType), localType), cast(c.arg(2, timestampType), localType))
}

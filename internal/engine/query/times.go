package query

import (
	"fmt"

	"tarn/internal/engine/query/duck"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/datafile"
	"tarn/internal/ground/types"
)

func (l *layout) isOdd(leaf datafile.Node) bool {
	_, isLegacy := l.legacy[leaf.Leaves.Start]
	return isLegacy || l.int96[leaf.Leaves.Start]
}

// correctTime converts the value of an odd leaf to a type of the table.
func (l *layout) correctTime(value string, leaf datafile.Node, to types.Type) string {
	if l.int96[leaf.Leaves.Start] {
		value = withSignedDay(value)
	}
	// Spark does not rebase a timestamp that it reads as one without a zone.
	switch stored, isLegacy := l.legacy[leaf.Leaves.Start]; {
	case stored.Kind == types.Date:
		value = l.rebase(value, stored)
	case isLegacy && to.Kind == types.Timestamp:
		value = l.rebase(value, to)
	}
	return ducksql.Cast(value, to)
}

// withSignedDay undoes DuckDB's taking the Julian day of an INT96 as unsigned, which shows in
// a time before the first such day. Spark writes negative ones at both ends of its range.
func withSignedDay(value string) string {
	const firstDay, excess, wrap = "TIMESTAMP '4714-11-24 (BC)'", "2150292900208967680", "18446744073709551616"
	// The excess is 2^32 days in microseconds, and the arithmetic is modulo 2^64.
	wrapped := fmt.Sprintf("(epoch_us(%s)::HUGEINT - %s + %s * 3 // 2) %% %[3]s - %[3]s // 2", value, excess, wrap)
	return fmt.Sprintf("CASE WHEN %s < %s THEN make_timestamp(CAST(%s AS BIGINT)) ELSE %[1]s END", value, firstDay, wrapped)
}

// rebase converts a date or a timestamp from Spark's legacy calendar.
func (l *layout) rebase(value string, t types.Type) string {
	since, zone, instant := datafile.ZonesSince, l.calendar.Zone, "make_timestamptz"
	if t.Kind == types.Date {
		since, zone, instant = datafile.GregorianSince, "UTC", "make_timestamp"
	}
	value = ducksql.Cast(value, t)
	rebased := fmt.Sprintf("%s(%s(epoch_us(%s), %s))", instant, duck.Rebase, value, ducksql.String(zone))
	if _, err := datafile.Rebaser(zone); err != nil {
		message := fmt.Sprintf("cannot read the data file %s: %v; rewrite the table in Spark with the rebase modes set to CORRECTED", l.files[0].Location, err)
		rebased = ducksql.Raise(ErrReadFile.Sub("UNSUPPORTED"), ducksql.String(message))
	}
	return fmt.Sprintf("CASE WHEN %s < %s THEN %s ELSE %[1]s END", value, ducksql.Literal(since, t), ducksql.Cast(rebased, t))
}

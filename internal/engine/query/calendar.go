package query

import (
	"fmt"

	"tarn/internal/engine/query/duck"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/datafile"
	"tarn/internal/ground/types"
)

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

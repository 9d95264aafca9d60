package query

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// ErrAncientDatetime reports a value that depends on the calendar it was written in.
var ErrAncientDatetime = fault.Class{Name: "INCONSISTENT_BEHAVIOR_CROSS_VERSION.READ_ANCIENT_DATETIME", State: "42K0B"}

// legacyCalendar says which of a file's values Spark wrote in its legacy calendar, which is
// Julian before 1582 and has other offsets for time zones before 1900.
type legacyCalendar struct{ dates, timestamps bool }

func (h legacyCalendar) affects(kind types.Kind) bool {
	return h.dates && kind == types.Date || h.timestamps && kind == types.Timestamp
}

// byCalendar groups files by their calendar, if that matters to the outputs.
func byCalendar(files []part, outputs []output) (groups [][]part) {
	if !slices.ContainsFunc(outputs, func(o output) bool {
		return o.field.Type.Contains(types.Date) || o.field.Type.Contains(types.Timestamp)
	}) {
		return [][]part{files}
	}
	for _, file := range files {
		// Searching a footer is far cheaper than decoding it, and a false find only adds a check.
		footer := RawFooter(file.path)
		file.legacyCalendar.dates = bytes.Contains(footer, []byte("org.apache.spark.legacyDateTime"))
		file.legacyCalendar.timestamps = file.legacyCalendar.dates || bytes.Contains(footer, []byte("org.apache.spark.legacyINT96"))
		if i := slices.IndexFunc(groups, func(group []part) bool { return group[0].legacyCalendar == file.legacyCalendar }); i >= 0 {
			groups[i] = append(groups[i], file)
		} else {
			groups = append(groups, []part{file})
		}
	}
	return groups
}

// RawFooter returns a Parquet file's footer, undecoded. It returns nil for a missing or
// damaged file, which DuckDB goes on to report.
func RawFooter(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	var tail [8]byte
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	end := info.Size() - int64(len(tail))
	if _, err := file.ReadAt(tail[:], end); err != nil || string(tail[4:]) != "PAR1" {
		return nil
	}
	footer := make([]byte, min(int64(binary.LittleEndian.Uint32(tail[:])), end))
	n, _ := file.ReadAt(footer, end-int64(len(footer)))
	return footer[:n]
}

// refuseAncient fails on a value for which the two calendars may differ.
func refuseAncient(value string, t types.Type) string {
	first := "1900-01-01"
	if t.Kind == types.Date {
		first = "1582-10-15"
	}
	message := fmt.Sprintf("a data file in Spark's legacy calendar holds a %s before %s, which Tarn cannot read; leave the column out, or rewrite the table in Spark with the rebase modes set to CORRECTED", t, first)
	return fmt.Sprintf("CASE WHEN %s < %s THEN %s ELSE %[1]s END", value, ducksql.Cast(ducksql.String(first), t), ducksql.Raise(ErrAncientDatetime, ducksql.String(message)))
}

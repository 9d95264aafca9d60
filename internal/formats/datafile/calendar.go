package datafile

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"time"
	_ "time/tzdata" // A machine may have no zones of its own.

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// Calendar says which of a file's values Spark wrote in its legacy calendar. That is Julian before
// GregorianSince, and before ZonesSince it gives each time zone the offset that it has today.
type Calendar struct {
	// Dates holds for timestamps too, but for those that are stored as INT96.
	Dates, INT96 bool
	// Zone is the writer's. Spark before 3.2 did not note it, and UTC is then assumed.
	Zone string
}

// From these times on, the calendars agree.
var (
	GregorianSince = time.Date(1582, 10, 15, 0, 0, 0, 0, time.UTC)
	ZonesSince     = time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC)
)

// Calendar goes by the marks that Spark does: its version, and those that it adds when it is
// told to write as older versions did.
func (f *Footer) Calendar() Calendar {
	const prefix = "org.apache.spark."
	version, bySpark := f.Note(prefix + "version")
	_, legacyDates := f.Note(prefix + "legacyDateTime")
	_, legacyINT96 := f.Note(prefix + "legacyINT96")
	c := Calendar{Dates: legacyDates || bySpark && version < "3.0.0", INT96: legacyINT96 || bySpark && version < "3.1.0"}
	if c.Dates || c.INT96 {
		c.Zone, _ = f.Note(prefix + "timeZone")
	}
	return c
}

// HoldsOddTimes reports whether a column has values that DuckDB cannot be left to take as they
// are: those in the legacy calendar, and INT96.
func (f *Footer) HoldsOddTimes(column Node) bool {
	hasLegacy := f.Calendar() != Calendar{}
	for leaf := range column.Leaves.All() {
		if f.IsINT96(leaf) || hasLegacy && f.IsLegacy(leaf) {
			return true
		}
	}
	return false
}

// IsINT96 reports whether a leaf has timestamps as a Julian day and its nanoseconds.
func (f *Footer) IsINT96(leaf int) bool {
	return parquet.Type(f.FileMetaData.FileMetaData.Schema[f.Leaves[leaf].element].GetType()) == parquet.Types.Int96
}

// TimeOf reads an INT96 as Spark does. For the last 7,000 years that it can hold, Spark's
// arithmetic overflows as it writes, and back again as it reads.
func TimeOf(stored parquet.Int96) time.Time {
	const epochDay = 2440588
	nanoseconds, day := int64(binary.LittleEndian.Uint64(stored[:8])), int64(int32(binary.LittleEndian.Uint32(stored[8:])))
	return time.UnixMicro((day-epochDay)*(24*time.Hour).Microseconds() + nanoseconds/1000).UTC()
}

// IsLegacy reports whether a leaf's values are in the legacy calendar.
func (f *Footer) IsLegacy(leaf int) bool {
	calendar, column := f.Calendar(), f.Describe(leaf)
	if column == nil {
		return false
	}
	switch logical := column.LogicalType().(type) {
	case schema.DateLogicalType:
		return calendar.Dates
	case schema.TimestampLogicalType:
		return calendar.Dates && (logical.IsAdjustedToUTC() || logical.IsFromConvertedType())
	}
	return calendar.INT96 && f.IsINT96(leaf)
}

// RebaseDate returns the time, in UTC, whose date is spelled as a time's is in the legacy calendar.
func RebaseDate(legacy time.Time) time.Time {
	if !legacy.Before(GregorianSince) {
		return legacy
	}
	// The Julian calendar has a leap day in every century's year, and the Gregorian in every fourth of them.
	const secondsPerCentury = 36525 * 24 * 60 * 60
	julianMarchOfYear0 := time.Date(0, 2, 28, 0, 0, 0, 0, time.UTC)
	centuries := floorDivide(legacy.Unix()-julianMarchOfYear0.Unix(), secondsPerCentury)
	return legacy.UTC().AddDate(0, 0, int(2-centuries+floorDivide(centuries, 4)))
}

func floorDivide(a, b int64) int64 {
	if a < 0 {
		a -= b - 1
	}
	return a / b
}

// Rebaser returns a function that gives the instant at which the clocks of a zone showed what
// the legacy calendar has them show at another.
func Rebaser(zoneName string) (func(legacy time.Time) time.Time, error) {
	zone, err := loadZone(zoneName)
	if err != nil {
		return nil, err
	}
	// One of the two is without daylight saving, in either hemisphere.
	const recentYear = 2025
	_, january := time.Date(recentYear, time.January, 1, 0, 0, 0, 0, zone).Zone()
	_, july := time.Date(recentYear, time.July, 1, 0, 0, 0, 0, zone).Zone()
	standard := time.Duration(min(january, july)) * time.Second
	return func(legacy time.Time) time.Time {
		if !legacy.Before(ZonesSince) {
			return legacy
		}
		clock := RebaseDate(legacy.UTC().Add(standard))
		return time.Date(clock.Year(), clock.Month(), clock.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), zone)
	}, nil
}

// loadZone takes a region's name, or an offset as Java spells it.
func loadZone(name string) (*time.Location, error) {
	offset := regexp.MustCompile(`^(?:UTC?|GMT)?([+-])(\d\d?):?(\d\d)?$`).FindStringSubmatch(name)
	if offset != nil {
		east, err := time.ParseDuration(offset[1] + offset[2] + "h0" + offset[3] + "m")
		return time.FixedZone(name, int(east.Seconds())), err
	}
	if name == "Z" {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, unsupported(fmt.Sprintf("it has a time before 1900 in Spark's legacy calendar for the zone %q", name))
	}
	return zone, nil
}

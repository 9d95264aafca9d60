package external

import (
	"errors"
	"io"
	"slices"
	"strings"
)

// sampleRecords is how many of a file's first records decide its separator.
const sampleRecords = 20

// guessSeparator returns the one that gives the first records the same number of fields, and
// more than one. A comma wins over the others, and stands in when none or several do.
func (o options) guessSeparator(start string) string {
	first, _, _ := strings.Cut(start, "\n")
	if named, ok := strings.CutPrefix(strings.TrimSuffix(first, "\r"), "sep="); ok && len(named) == 1 {
		return named
	}
	fitting := slices.DeleteFunc([]string{",", ";", "\t", "|"}, func(separator string) bool { return !o.fits(separator, start) })
	if len(fitting) != 1 {
		return ","
	}
	return fitting[0]
}

func (o options) fits(separator, start string) bool {
	o.separator = separator
	r := newRecords(strings.NewReader(start), o)
	if r.next() != nil || len(r.fields) < 2 {
		return false
	}
	// Some of the records may be bad, and the last may be cut off.
	width, alike, unlike := len(r.fields), 1, 0
	for alike+unlike < sampleRecords {
		err := r.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && len(r.fields) == width {
			alike++
		} else {
			unlike++
		}
	}
	return alike > unlike
}

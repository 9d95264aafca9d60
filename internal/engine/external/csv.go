package external

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

type csvFormat struct {
	options
	partitions []string
	// byName matches columns by each file's header, and not by position.
	byName bool
	// width, if set, is how many fields a row should have. Otherwise the first row says.
	width int
}

// scan shows start the names of a file's columns, and visit each row. Fields that
// repeat a partition column are left out.
func (c csvFormat) scan(in *input, start func(names []string) error, visit func([]field) error) error {
	r := newRecords(in, c.options)
	var header []string
	var kept []int
	var row []field
	for {
		err := r.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		first := header == nil
		if first && err == nil {
			header = c.columnNames(resized(r.fields, cmp.Or(c.width, len(r.fields))))
			var names []string
			for i, name := range header {
				if !c.header || !isAmong(c.partitions, name) {
					kept, names = append(kept, i), append(names, name)
				}
			}
			if err = c.checkSeparator(r); err == nil {
				err = start(names)
			}
		}
		if broken, ok := errors.AsType[brokenRecord](err); ok && !first {
			r.fields, err = make([]field, len(header)), in.flaws.spoil(corruptRecord, broken.line, broken.error)
		}
		if err == nil && len(r.fields) != len(header) {
			err = fit(r, len(header), &in.flaws)
		}
		if err == nil && (!first || !c.header) {
			row = row[:0]
			for _, i := range kept {
				row = append(row, r.fields[i])
			}
			err = visit(row)
		}
		if err != nil {
			return in.malformed("line", r.start, err)
		}
		in.pending = 0
	}
}

// fit gives a record with too few or too many fields the right number, if that is tolerated.
func fit(r *records, width int, flaws *flaws) error {
	if !flaws.tolerated {
		return fmt.Errorf("the row has %d fields, and the file's first row has %d; correct the rows, or check the options sep and quote", len(r.fields), width)
	}
	flaws.isMalformed = true
	for i := width; i < len(r.fields); i++ {
		flaws.rescueText("_c"+strconv.Itoa(i), r.fields[i].text)
	}
	r.fields = resized(r.fields, width)
	return nil
}

func resized(fields []field, width int) []field {
	return append(slices.Clip(fields), make([]field, max(width-len(fields), 0))...)[:width]
}

// columnNames names columns as Spark does: by position where there is no name, and
// with it where a name is repeated.
func (c csvFormat) columnNames(first []field) []string {
	names, counts := make([]string, len(first)), map[string]int{}
	for i, f := range first {
		names[i] = strings.TrimSpace(f.text)
		counts[strings.ToLower(names[i])]++
	}
	for i, name := range names {
		if !c.header || name == "" {
			names[i] = "_c" + strconv.Itoa(i)
		} else if counts[strings.ToLower(name)] > 1 {
			names[i] += strconv.Itoa(i)
		}
	}
	return names
}

// checkSeparator refuses a file that could as well have another separator than the comma.
func (c csvFormat) checkSeparator(r *records) error {
	first := r.fields
	if c.separator != "" || r.separator != "," || first[0].quoted {
		return nil
	}
	for _, other := range []string{";", "\t", "|"} {
		if slices.ContainsFunc(first, func(f field) bool { return f.quoted || !strings.Contains(f.text, other) }) {
			continue
		}
		return fmt.Errorf("the fields seem to be separated by %q; give the option sep, set to that or to ','", other)
	}
	return nil
}

func (c *csvFormat) isNull(f field) bool { return f.text == c.null || f.text == "" && !f.quoted }

func (c csvFormat) infer(in *input) (types.Type, error) {
	found := types.StructOf()
	err := c.scan(in, func(names []string) error {
		unnamed := 0
		for _, name := range names {
			found.Fields = append(found.Fields, column(name, types.Of(types.Void)))
			if position, ok := strings.CutPrefix(name, "_c"); ok && strings.Trim(position, "0123456789") == "" {
				unnamed++
			}
		}
		if c.header && unnamed > 1 && unnamed < len(names) && 2*unnamed >= len(names) {
			return fmt.Errorf("the row leaves %d of %d columns unnamed, and seems to be a title; remove the rows above the header, or list the table's columns", unnamed, len(names))
		}
		if !c.inferTypes {
			return errStop
		}
		return nil
	}, func(row []field) error {
		defer in.flaws.clear()
		for i, f := range row {
			if !c.isNull(f) && !in.flaws.isMalformed {
				found.Fields[i].Type = c.widen(found.Fields[i].Type, f.text)
			}
		}
		return nil
	})
	err = fault.Ignore(err, errStop)
	return found, err
}

func (c csvFormat) read(in *input, columns types.Type, wanted []bool, visit func([]any) error) error {
	values := make([]any, len(columns.Fields))
	c.oneColumn = len(values) == 1
	if in.flaws.tolerated && !c.header {
		c.width = len(values)
	}
	var positions []int
	place := func(names []string) (err error) {
		positions, err = c.positionsOf(names, columns)
		return err
	}
	return c.scan(in, place, func(row []field) error {
		clear(values)
		for n, f := range row {
			i := positions[n]
			kept := c.keepEmpty && f.text == "" && columns.Fields[i].Type.Kind == types.String
			if !wanted[i] || c.isNull(f) && !kept {
				continue
			}
			if value, ok := c.parse(f.text, columns.Fields[i].Type); ok {
				values[i] = value
			} else if err := in.flaws.spoil(columns.Fields[i].Name, f.text, c.badField(f, columns.Fields[i])); err != nil {
				return err
			}
		}
		return visit(values)
	})
}

func (c csvFormat) badField(f field, column types.Field) error {
	if !c.header && strings.EqualFold(strings.TrimSpace(f.text), column.Name) {
		return errors.New("the row seems to be a header; set the option header to 'true'")
	}
	return badValue(f.text, column)
}

// positionsOf returns the column of each of a file's fields.
func (c csvFormat) positionsOf(names []string, columns types.Type) ([]int, error) {
	positions := make([]int, len(names))
	for i, name := range names {
		positions[i] = i
		if c.byName {
			positions[i] = indexNear(columns, name, i)
		}
	}
	if c.byName && !slices.Contains(positions, -1) {
		return positions, nil
	}
	return positions, c.checkColumns(names, columns)
}

// checkColumns refuses a file whose fields would land in the wrong columns, since
// they are matched by position.
func (c csvFormat) checkColumns(found []string, columns types.Type) error {
	expected := types.Names(columns.Fields)
	switch {
	case len(found) != len(expected):
		return fmt.Errorf("the row has %d fields, and the table has the %d columns %s; correct the file, or check the columns and the option sep", len(found), len(expected), spell(expected))
	case !c.header:
		return nil
	}
	for i, name := range found {
		if j := indexNear(columns, name, i); j != i && (j >= 0 || !c.ignoreHeader) {
			return fmt.Errorf("the header is %s, and the table's columns are %s; give both the same names in the same order", spell(found), spell(expected))
		}
	}
	return nil
}

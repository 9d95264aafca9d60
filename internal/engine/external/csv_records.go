package external

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// records splits CSV into fields. encoding/csv has no choice of quote or escape,
// and cannot tell an empty string from nothing.
type records struct {
	options
	blocks *bufio.Scanner
	// block is whole lines that are yet to be read. It is plain if it is UTF-8 without a CR.
	block string
	plain bool
	// line is the last one read, and start the first of the record.
	line, start int
	fields      []field
}

// brokenRecord is the failure of one record, after which the next can be read.
type brokenRecord struct {
	error
	line string
}

type field struct {
	text   string
	quoted bool
}

func newRecords(in io.Reader, o options) *records {
	r := &records{options: o, blocks: bufio.NewScanner(in)}
	r.blocks.Buffer(make([]byte, 16<<10), 2*maxRecordBytes)
	r.blocks.Split(splitBlocks)
	return r
}

// splitBlocks takes all the lines that are whole. A CR at the end may be half of a CRLF.
func splitBlocks(data []byte, atEOF bool) (int, []byte, error) {
	if !atEOF {
		data = data[:bytes.LastIndexAny(bytes.TrimSuffix(data, []byte("\r")), "\r\n")+1]
	}
	if len(data) == 0 {
		return 0, nil, nil
	}
	return len(data), data, nil
}

// nextLine ends a line at LF, CRLF or CR.
func (r *records) nextLine() (string, error) {
	if r.block == "" {
		// After an error, a scanner still hands over what it has.
		if !r.blocks.Scan() || r.blocks.Err() != nil {
			return "", cmp.Or(r.blocks.Err(), io.EOF)
		}
		r.block = r.blocks.Text()
		r.plain = utf8.ValidString(r.block) && !strings.Contains(r.block, "\r")
		if r.separator == "" {
			r.separator = r.guessSeparator(r.block)
		}
	}
	line, rest, _ := strings.Cut(r.block, "\n")
	if !r.plain {
		line = strings.TrimSuffix(line, "\r")
		if end := strings.IndexByte(line, '\r'); end >= 0 {
			line, rest = line[:end], r.block[end+1:]
		}
	}
	r.line, r.block = r.line+1, rest
	if !r.plain && !utf8.ValidString(line) || r.line == 1 && r.separator != "\x00" && strings.Contains(line, "\x00") {
		return "", errNotUTF8
	}
	return line, nil
}

// next reads the next record that is not empty into fields, or returns io.EOF.
func (r *records) next() error {
	for {
		r.start = r.line + 1
		line, err := r.nextLine()
		if err != nil {
			return err
		}
		// Excel names the separator on a line of its own.
		if r.comment != "" && strings.HasPrefix(line, r.comment) || r.line == 1 && line == "sep="+r.separator {
			continue
		}
		if err := r.split(line); err != nil {
			return brokenRecord{err, line}
		}
		if r.keepBlank && (r.oneColumn || len(r.fields) > 1) || slices.ContainsFunc(r.fields, func(f field) bool {
			return f.quoted || strings.TrimSpace(f.text) != ""
		}) {
			return nil
		}
	}
}

func (r *records) split(rest string) (err error) {
	r.fields = r.fields[:0]
	hasQuote := r.quote != "" && strings.Contains(rest, r.quote)
	for more := true; more; {
		var f field
		if hasQuote && strings.HasPrefix(strings.TrimLeft(rest, r.padding()), r.quote) {
			var after string
			if f.text, after, err = r.unquote(strings.TrimLeft(rest, r.padding())[1:]); err != nil {
				return err
			}
			after = strings.TrimLeft(after, r.padding())
			if rest, more = strings.CutPrefix(after, r.separator); !more && after != "" {
				return fmt.Errorf("a closing quote is followed by %.20q, and not by the separator %q; correct the line, or set the options sep, quote and escape", after, r.separator)
			}
			f.quoted = true
		} else {
			f.text, rest, more = strings.Cut(rest, r.separator)
			f.text = r.trim(f.text)
		}
		if r.fields = append(r.fields, f); len(r.fields) > maxColumns {
			return fmt.Errorf("the row has over %d fields; check the option sep", maxColumns)
		}
	}
	return nil
}

// padding is what may stand around a quoted field.
func (r *records) padding() string {
	if r.separator[0] == ' ' {
		return ""
	}
	return " "
}

func (r *records) trim(text string) string {
	if r.trimLeading {
		text = strings.TrimLeft(text, " \t")
	}
	if r.trimTrailing {
		text = strings.TrimRight(text, " \t")
	}
	return text
}

// unquote reads from after an opening quote to after the closing one. A doubled
// quote is always a quote, whatever the escape is.
func (r *records) unquote(rest string) (text, after string, err error) {
	var built strings.Builder
	special := r.quote + r.escape
	for {
		i := strings.IndexAny(rest, special)
		switch {
		case i < 0 && !r.multiLine:
			return "", "", errors.New(`a quote is not closed on its line; set the option multiLine to 'true' if values hold line breaks, or escape to '"' if they end in a backslash`)
		case i < 0:
			built.WriteString(rest + "\n")
			if rest, err = r.nextLine(); errors.Is(err, io.EOF) {
				err = errors.New("a quote is never closed; close it, or check the options quote and escape")
			}
			if err != nil {
				return "", "", err
			}
		case i+1 < len(rest) && (rest[i+1] == rest[i] || rest[i+1] == r.quote[0]):
			built.WriteString(rest[:i])
			built.WriteByte(rest[i+1])
			rest = rest[i+2:]
		case rest[i] != r.quote[0]:
			built.WriteString(rest[:i+1])
			rest = rest[i+1:]
		case built.Len() == 0:
			return rest[:i], rest[i+1:], nil
		default:
			return built.String() + rest[:i], rest[i+1:], nil
		}
	}
}

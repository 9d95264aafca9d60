package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"tarn/internal/engine/result"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// ErrRow reports JSON that is not rows of the table.
var ErrRow = fault.Class{Name: "INGEST_INVALID_ROW", State: "22000"}

// Shape is how decoded rows stand for a table's. They have its columns, with a variant
// as the text of its JSON, and then a flag for each of Defaulted, which is true where a
// row leaves that column out.
type Shape struct {
	Fields    []types.Field
	Defaulted []int
	table     types.Type
}

func shapeOf(table types.Type) (Shape, error) {
	s := Shape{Fields: slices.Clone(table.Fields), table: table}
	for i, f := range table.Fields {
		if f.Type.Kind == types.Variant {
			s.Fields[i].Type = types.Of(types.String)
		} else if f.Type.Contains(types.Variant) {
			return s, fault.ErrUnsupported.New("column %s has a variant inside it, which ingest cannot fill; use INSERT", f.Name)
		}
		s.Fields[i].Nullable = true
		if f.Metadata.Text(evolve.DefaultKey) != "" {
			s.Defaulted, s.Fields = append(s.Defaulted, i), append(s.Fields, types.Field{Type: types.Of(types.Boolean)})
		}
	}
	return s, nil
}

// flaw is what is wrong with a value, and the path from its row that leads to it.
type flaw struct{ path, problem string }

func (f *flaw) Error() string { return f.problem }

// under returns an error from one step further into a value.
func under(step string, err error) error {
	if f, ok := errors.AsType[*flaw](err); ok {
		f.path = step + f.path
	}
	return err
}

// rows yields the rows of a JSON array, in a slice that it reuses.
func (s Shape) rows(body []byte) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		// A column that is given twice is found below, in any letter case.
		d := decoder{jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(body, []byte("\uFEFF"))), jsontext.AllowDuplicateNames(true))}
		if token, err := d.ReadToken(); err != nil || token.Kind() != '[' {
			yield(nil, ErrRow.New(`the body is not a JSON array; send rows as [{"column": value}, ...], in UTF-8 and not compressed`))
			return
		}
		row, given := make([]any, len(s.Fields)), make([]bool, len(s.table.Fields))
		for n := 1; d.PeekKind() != ']'; n++ {
			clear(row)
			clear(given)
			if err := d.members(s.table, row, given); err != nil {
				yield(nil, rowError(n, err))
				return
			}
			for i, column := range s.Defaulted {
				row[len(given)+i] = !given[column]
			}
			if !yield(row, nil) {
				return
			}
		}
		_, err := d.ReadToken()
		if _, end := d.ReadToken(); err != nil || !errors.Is(end, io.EOF) {
			yield(nil, ErrRow.New("the JSON does not end with its array of rows; send one array in each request"))
		}
	}
}

func rowError(n int, err error) error {
	f, ok := errors.AsType[*flaw](err)
	switch {
	case !ok:
		return ErrRow.New("row %d: the JSON breaks off or is not valid (%.200v); correct it there", n, err)
	case f.path == "":
		return ErrRow.New("row %d: %s", n, f.problem)
	}
	return ErrRow.New("row %d, column %.300s: %s", n, strings.TrimPrefix(f.path, "."), f.problem)
}

type decoder struct{ *jsontext.Decoder }

func misfit(raw []byte, t types.Type) error {
	return &flaw{problem: fmt.Sprintf("%.60s is not a value of the type %.100s; give %s", raw, t, advice(t))}
}

// unquoted returns the text of a string, and any other value as it is.
func unquoted(raw jsontext.Value) []byte {
	switch {
	case raw[0] != '"':
		return raw
	case bytes.IndexByte(raw, '\\') < 0:
		return raw[1 : len(raw)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, raw) // The decoder has checked it.
	return text
}

// each has visit decode every value in an array, or with its name in an object.
func (d decoder) each(visit func(name []byte) error) error {
	open, err := d.ReadToken()
	for isObject := open.Kind() == '{'; err == nil; {
		var name []byte
		if kind := d.PeekKind(); kind == '}' || kind == ']' {
			_, err = d.ReadToken()
			return err
		} else if isObject {
			if name, err = d.ReadValue(); err != nil {
				return err
			}
			name = unquoted(name)
		}
		err = visit(name)
	}
	return err
}

// members decodes an object, and marks the fields that it gives.
func (d decoder) members(t types.Type, values []any, given []bool) error {
	if d.PeekKind() != '{' {
		if _, err := d.ReadValue(); err != nil {
			return err
		}
		return &flaw{problem: "it is not a JSON object; give one whose keys are the names of fields"}
	}
	i := -1
	return d.each(func(name []byte) (err error) {
		// Keys mostly come in the order of the fields.
		i++
		if i >= len(t.Fields) || t.Fields[i].Name != string(name) {
			i = t.Index(string(name))
		}
		switch {
		case i < 0:
			return &flaw{"." + string(name), "the table has no such column; leave it out, or add it with ALTER TABLE"}
		case given[i]:
			return &flaw{"." + string(name), "it is given twice; give it once"}
		}
		given[i] = true
		if values[i], err = d.value(t.Fields[i].Type); err != nil {
			return under("."+t.Fields[i].Name, err)
		}
		return nil
	})
}

func (d decoder) value(t types.Type) (any, error) {
	kind := d.PeekKind()
	switch {
	case kind == '{' && t.Kind == types.Struct:
		values := make([]any, len(t.Fields))
		return values, d.members(t, values, make([]bool, len(t.Fields)))
	case kind == '{' && t.Kind == types.Map:
		return d.entries(t)
	case kind == '[' && t.Kind == types.Array:
		var elements []any
		err := d.each(func([]byte) error {
			element, err := d.value(*t.Element)
			if err != nil {
				return under(fmt.Sprintf("[%d]", len(elements)), err)
			}
			elements = append(elements, element)
			return nil
		})
		return elements, err
	}
	raw, err := d.ReadValue()
	switch {
	case err != nil || kind == 'n':
		return nil, err
	case t.Kind == types.Variant:
		return string(raw), nil
	}
	value, ok := scalar(kind, string(unquoted(raw)), t)
	if !ok {
		return nil, misfit(raw, t)
	}
	return value, nil
}

func (d decoder) entries(t types.Type) (entries []result.Entry, err error) {
	seen := map[string]bool{}
	err = d.each(func(name []byte) error {
		text := string(name)
		key, ok := scalar('"', text, *t.Key)
		canonical := fmt.Sprint(key)
		var value any
		var err error
		switch {
		case !ok:
			err = misfit(name, *t.Key)
		case seen[canonical]:
			err = &flaw{problem: "the key is given twice; give it once"}
		default:
			value, err = d.value(*t.Element)
		}
		if err != nil {
			return under(fmt.Sprintf("[%q]", text), err)
		}
		seen[canonical], entries = true, append(entries, result.Entry{Key: key, Value: value})
		return nil
	})
	return entries, err
}

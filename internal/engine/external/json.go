package external

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"tarn/internal/engine/result"
	"tarn/internal/ground/types"
)

type jsonFormat struct{ options }

// scan has visit decode each record: an object, or an object in an outer array. Line breaks mean
// nothing, unless bad records are tolerated: only a line's end then says where the next starts.
func (j jsonFormat) scan(in *input, visit func(*jsontext.Decoder) error) error {
	if !in.flaws.tolerated || j.multiLine {
		return scanRecords(in, jsontext.NewDecoder(in), visit)
	}
	return eachLine(in, func(line string) error {
		record := jsontext.Value(strings.TrimSpace(line))
		if kind := record.Kind(); len(record) > 0 && (kind != '{' && kind != '[' || !record.IsValid()) {
			record = jsontext.Value("{}")
			_ = in.flaws.spoil(corruptRecord, line, nil) // It is tolerated.
		}
		return scanRecords(in, jsontext.NewDecoder(bytes.NewBuffer(record)), visit)
	})
}

func scanRecords(in *input, d *jsontext.Decoder, visit func(*jsontext.Decoder) error) error {
	for {
		var err error
		switch kind := d.PeekKind(); {
		case kind == '{':
			err = visit(d)
		case kind == '[' && d.StackDepth() == 0, kind == ']', kind == 0:
			if _, err = d.ReadToken(); errors.Is(err, io.EOF) {
				return nil
			}
		default:
			if _, err = d.ReadValue(); err == nil {
				err = errors.New("a record is not a JSON object; write one object for each row")
			}
		}
		in.pending = 0
		if err == nil {
			continue
		}
		unread := d.UnreadBuffer()
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			unread = unread[min(max(syntax.ByteOffset-d.InputOffset(), 0), int64(len(unread))):]
			err = fmt.Errorf("the JSON breaks off or is not valid (%w); correct the record there, or check the option encoding", syntax.Err)
		}
		return in.malformed("line", 1+in.newlines-bytes.Count(unread, []byte{'\n'}), err)
	}
}

// eachItem has visit decode each value in an array or object. The name is empty in an array.
func eachItem(d *jsontext.Decoder, visit func(i int, name string) error) error {
	open, err := d.ReadToken()
	isObject := open.Kind() == '{'
	if d.StackDepth() > maxDepth {
		return fmt.Errorf("values are nested over %d deep; declare the column as STRING", maxDepth)
	}
	for i := 0; err == nil && d.PeekKind() != '}' && d.PeekKind() != ']'; i++ {
		var name string
		if isObject {
			token, err := d.ReadToken()
			if err != nil {
				return err
			}
			name = token.String()
		}
		err = visit(i, name)
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

func (j jsonFormat) infer(in *input) (types.Type, error) {
	found := types.StructOf()
	in.flaws.kept = false
	err := j.scan(in, func(d *jsontext.Decoder) error { return j.widenBy(d, &found) })
	return found, err
}

// widenBy makes t hold the next value too.
func (j jsonFormat) widenBy(d *jsontext.Decoder, t *types.Type) error {
	kind := d.PeekKind()
	switch {
	case t.Kind == types.Void && kind == '{':
		*t = types.StructOf()
	case t.Kind == types.Void && kind == '[':
		*t = types.ArrayOf(*t)
	}
	switch {
	case t.Kind == types.Array && kind == '[':
		return eachItem(d, func(int, string) error { return j.widenBy(d, t.Element) })
	case t.Kind == types.Struct && kind == '{':
		return eachItem(d, func(i int, name string) error {
			if i = indexNear(*t, name, i); i < 0 {
				i, t.Fields = len(t.Fields), append(t.Fields, column(name, types.Of(types.Void)))
			}
			if i >= maxColumns {
				return fmt.Errorf("an object has over %d different keys; list the table's columns, with a MAP for it", maxColumns)
			}
			return j.widenBy(d, &t.Fields[i].Type)
		})
	}
	raw, err := d.ReadValue()
	found := types.Of(types.String)
	switch {
	case kind == 'n':
		return err
	case j.allStrings:
	case kind == 't' || kind == 'f':
		found = types.Of(types.Boolean)
	case kind == '0':
		if number, ok := guessNumber(string(raw)); number.Kind == types.Integer {
			found = types.Of(types.Long)
		} else if ok {
			found = number
		}
	}
	*t, _ = merge(*t, found, orString)
	return err
}

func (j jsonFormat) read(in *input, columns types.Type, wanted []bool, visit func([]any) error) error {
	row := make([]any, len(columns.Fields))
	var foreign []string
	var matched bool
	members := j.members
	if in.flaws.tolerated {
		members = tolerantJSON{j, &in.flaws}.members
	}
	err := j.scan(in, func(d *jsontext.Decoder) error {
		err := members(d, columns, row, func(i int, name string) bool {
			if matched = matched || i >= 0; !matched && len(foreign) < 10 && !isAmong(foreign, name) {
				foreign = append(foreign, name)
			}
			return i >= 0 && wanted[i]
		})
		if err != nil {
			return err
		}
		return visit(row)
	})
	if err == nil && !matched && !in.flaws.kept && len(foreign) > 0 {
		return foreignFile(in.file, columns, foreign)
	}
	return err
}

// members decodes the wanted members of an object. One that t lacks has the position -1.
func (j jsonFormat) members(d *jsontext.Decoder, t types.Type, values []any, wanted func(position int, name string) bool) error {
	clear(values)
	return eachItem(d, func(i int, name string) (err error) {
		if i = indexNear(t, name, i); !wanted(i, name) {
			return d.SkipValue()
		}
		if values[i] != nil {
			return checkDistinct([]string{name, name})
		}
		values[i], err = j.value(d, t.Fields[i])
		return err
	})
}

// tolerantJSON decodes the members of a record one by one, so that a bad one spoils no other.
type tolerantJSON struct {
	jsonFormat
	flaws *flaws
}

func (j tolerantJSON) members(d *jsontext.Decoder, t types.Type, values []any, wanted func(position int, name string) bool) error {
	clear(values)
	return eachItem(d, func(i int, name string) error {
		raw, err := d.ReadValue()
		i = indexNear(t, name, i)
		if isWanted := wanted(i, name); err != nil || i >= 0 && !isWanted {
			return err
		}
		if i >= 0 && values[i] == nil {
			if value, err := j.value(jsontext.NewDecoder(bytes.NewBuffer(raw)), t.Fields[i]); err == nil {
				values[i] = value
				return nil
			}
		}
		j.flaws.isMalformed = j.flaws.isMalformed || i >= 0
		j.flaws.rescue(name, raw)
		return nil
	})
}

func (j jsonFormat) value(d *jsontext.Decoder, f types.Field) (any, error) {
	inner := func(t *types.Type) types.Field { return types.Field{Name: f.Name, Type: *t} }
	switch kind, t := d.PeekKind(), f.Type; {
	case kind == '{' && t.Kind == types.Struct:
		values := make([]any, len(t.Fields))
		return values, j.members(d, t, values, func(position int, _ string) bool { return position >= 0 })
	case kind == '{' && t.Kind == types.Map:
		var entries []result.Entry
		err := eachItem(d, func(_ int, name string) error {
			key, ok := j.parse(name, *t.Key)
			if !ok {
				return badValue(name, inner(t.Key))
			}
			value, err := j.value(d, inner(t.Element))
			entries = append(entries, result.Entry{Key: key, Value: value})
			return err
		})
		return entries, err
	case kind == '[' && t.Kind == types.Array:
		var elements []any
		err := eachItem(d, func(int, string) error {
			element, err := j.value(d, inner(t.Element))
			elements = append(elements, element)
			return err
		})
		return elements, err
	case kind == '{' || kind == '[':
		raw, err := d.ReadValue()
		if err == nil && t.Kind != types.String {
			err = badValue(string(raw), f)
		}
		return string(raw), err
	}
	token, err := d.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return nil, err
	}
	value, ok := j.scalar(token, f.Type)
	if !ok {
		return nil, badValue(token.String(), f)
	}
	return value, nil
}

func (j jsonFormat) scalar(token jsontext.Token, t types.Type) (any, bool) {
	switch {
	case t.Kind == types.Binary:
		value, err := base64.StdEncoding.DecodeString(token.String())
		return value, err == nil
	case t.Kind == types.Timestamp && token.Kind() == '0':
		seconds, err := strconv.ParseInt(token.String(), 10, 38) // which ends in the year 6325
		return time.Unix(seconds, 0).UTC(), err == nil
	}
	return j.parse(token.String(), t)
}

package external

import (
	"errors"
	"io"
	"unicode/utf8"

	"tarn/internal/ground/types"
)

// textFormat has a row for each line, or for each file.
type textFormat struct{ options }

func (textFormat) infer(*input) (types.Type, error) {
	return types.StructOf(column("value", types.Of(types.String))), nil
}

func (t textFormat) read(in *input, columns types.Type, _ []bool, visit func([]any) error) error {
	if len(columns.Fields) != 1 || columns.Fields[0].Type.Kind != types.String {
		return ErrColumnType.New("a TEXT table has one STRING column, besides its partitions; list only that")
	}
	if t.wholeText {
		content, err := io.ReadAll(in)
		if err == nil && !utf8.Valid(content) {
			err = errNotUTF8
		}
		if err != nil {
			return in.malformed("line", 1, err)
		}
		return visit([]any{string(content)})
	}
	return eachLine(in, func(line string) error { return visit([]any{line}) })
}

func eachLine(in *input, visit func(string) error) error {
	lines := newRecords(in, options{separator: ","})
	for {
		line, err := lines.nextLine()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return in.malformed("line", lines.line, err)
		}
		if err := visit(line); err != nil {
			return err
		}
		in.pending = 0
	}
}

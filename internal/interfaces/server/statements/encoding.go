package statements

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pierrec/lz4/v4"

	"tarn/internal/engine/export"
	"tarn/internal/engine/result"
	"tarn/internal/ground/types"
	"tarn/internal/interfaces/server/warehouse"
)

// form is the encoder of one result, with what its request said of it.
type form struct {
	warehouse.Encoder
	format, disposition, compression string
}

func (r *request) newForm(header warehouse.Header) warehouse.Encoder {
	f := &form{Encoder: &jsonRows{columns: header.Columns}, format: r.Format, disposition: r.Disposition, compression: r.Compression}
	if r.Format == arrowStream {
		f.Encoder = arrowStreams{warehouse.NewArrow(header, warehouse.AllNative)}
	}
	return f
}

// Flush implements warehouse.Encoder.
func (f *form) Flush() ([]byte, error) {
	content, err := f.Encoder.Flush()
	if err != nil || f.compression == uncompressed {
		return content, err
	}
	var compressed bytes.Buffer
	frame := lz4.NewWriter(&compressed)
	_, err = frame.Write(content)
	err = errors.Join(err, frame.Close())
	return compressed.Bytes(), err
}

// arrowStreams makes each chunk a whole stream.
type arrowStreams struct{ *warehouse.Arrow }

func (a arrowStreams) Flush() ([]byte, error) {
	content, err := a.AppendSchema(nil)
	if err == nil {
		content, err = a.AppendBatch(content)
	}
	return append(content, export.EndOfStream...), err
}

// jsonRows makes each chunk an array of rows, in which every value is text or null.
type jsonRows struct {
	columns []types.Field
	// rows each have a comma before them.
	rows []byte
}

func (j *jsonRows) Add(row []any, room int64) bool {
	longer := append(j.rows, ",["...)
	for i, value := range row {
		if i > 0 {
			longer = append(longer, ',')
		}
		if value == nil {
			longer = append(longer, "null"...)
			continue
		}
		// The error only says that bytes which are not UTF-8 were replaced.
		longer, _ = jsontext.AppendQuote(longer, result.AppendText(nil, value, j.columns[i].Type))
	}
	longer = append(longer, ']')
	if int64(len(longer)+len("]")) > room {
		return false
	}
	j.rows = longer
	return true
}

func (j *jsonRows) Size() int { return len(j.rows) }

func (j *jsonRows) Flush() ([]byte, error) {
	content := append(j.rows, ']')
	content[0], j.rows = '[', nil
	return content, nil
}

package statements

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"

	"tarn/internal/engine/result"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/sql"
)

var errResultTooLarge = fault.Class{Name: "RESULT_TOO_LARGE", State: "54000"}

const (
	format = "JSON_ARRAY"
	// A chunk ends with the row that takes it past chunkSize bytes.
	chunkSize = 4 << 20
	// A result of up to maxHeld bytes is not worth a file.
	maxHeld = 2 << 10
)

type manifest struct {
	Format string `json:"format"`
	Schema struct {
		ColumnCount int           `json:"column_count"`
		Columns     []rest.Column `json:"columns"`
	} `json:"schema"`
	Chunks     []chunkInfo `json:"chunks"`
	ChunkCount int         `json:"total_chunk_count"`
	Rows       int64       `json:"total_row_count"`
	Bytes      int64       `json:"total_byte_count"`
	Truncated  bool        `json:"truncated"`
}

type chunkInfo struct {
	Index  int   `json:"chunk_index"`
	Offset int64 `json:"row_offset"`
	Rows   int64 `json:"row_count"`
	Bytes  int64 `json:"byte_count"`
}

type chunk struct {
	chunkInfo
	Data     jsontext.Value `json:"data_array"`
	Next     int            `json:"next_chunk_index,omitzero"`
	NextLink string         `json:"next_chunk_internal_link,omitempty"`
}

// storedResult is the rows of a statement, with a file for each chunk.
type storedResult struct {
	manifest
	id, dir string
	// held is the only chunk of a small result.
	held []byte
	// checksums has one for each chunk.
	checksums []uint64
}

func (r *storedResult) path(index int) string {
	return filepath.Join(r.dir, fmt.Sprint(r.id, ".", index))
}

// fill stores rows up to the request's limits. Past maxSize it fails, as nobody
// asked for less than the whole.
func (r *storedResult) fill(rows sql.Result, limits *request, maxSize int64) error {
	r.Format, r.Schema.ColumnCount = format, len(rows.Columns)
	for i, field := range rows.Columns {
		column := rest.ColumnOf(i, field)
		// The names of a struct's fields keep their case.
		if !field.Type.Contains(types.Struct) {
			column.TypeText = strings.ToUpper(column.TypeText)
		}
		r.Schema.Columns = append(r.Schema.Columns, column)
	}
	var pending, row []byte
	var count int64
	for values, err := range rows.All() {
		if err != nil {
			return err
		}
		row = appendRow(row[:0], values, rows.Columns)
		size := r.Bytes + int64(len(pending)+len(row)+len("[]"))
		if limits.RowLimit != nil && r.Rows+count == *limits.RowLimit || limits.ByteLimit != nil && size > *limits.ByteLimit {
			r.Truncated = true
			break
		}
		if size > maxSize {
			return errResultTooLarge.New("the result is over the server's limit of %d bytes; narrow the query, set byte_limit, or stream it with tarn sql", maxSize)
		}
		if pending, count = append(append(pending, ','), row...), count+1; len(pending) >= chunkSize {
			if err := r.add(pending, count); err != nil {
				return err
			}
			pending, count = pending[:0], 0
		}
	}
	if count == 0 {
		return nil
	}
	return r.add(pending, count)
}

// appendRow appends an array in which every value is text or null.
func appendRow(to []byte, values []any, columns []types.Field) []byte {
	to = append(to, '[')
	for i, value := range values {
		if i > 0 {
			to = append(to, ',')
		}
		if value == nil {
			to = append(to, "null"...)
			continue
		}
		// The error only says that bytes which are not UTF-8 were replaced.
		to, _ = jsontext.AppendQuote(to, result.AppendText(nil, value, columns[i].Type))
	}
	return append(to, ']')
}

// add stores a chunk from rows that each have a comma before them.
func (r *storedResult) add(rows []byte, count int64) error {
	rows[0] = '['
	data := append(rows, ']')
	info := chunkInfo{Index: len(r.Chunks), Offset: r.Rows, Rows: count, Bytes: int64(len(data))}
	r.Chunks, r.ChunkCount, r.Rows, r.Bytes = append(r.Chunks, info), info.Index+1, r.Rows+count, r.Bytes+info.Bytes
	r.checksums = append(r.checksums, xxh3.Hash(data))
	if r.Bytes <= maxHeld {
		r.held = slices.Clone(data)
		return nil
	}
	if err := os.WriteFile(r.path(info.Index), data, 0o600); err != nil {
		return storage.ErrFailed.New("cannot store the result: %w; free some space in Tarn's home", err)
	}
	return nil
}

func (r *storedResult) chunk(index int) (*chunk, error) {
	if index == 0 && len(r.Chunks) == 0 {
		return &chunk{Data: []byte("[]")}, nil
	}
	if index < 0 || index >= len(r.Chunks) {
		return nil, fault.ErrInvalid.New("the result has no such chunk; it has %d, numbered from 0", len(r.Chunks))
	}
	c := &chunk{chunkInfo: r.Chunks[index], Data: r.held}
	if index+1 < len(r.Chunks) {
		c.Next, c.NextLink = index+1, fmt.Sprintf("%s/%s/result/chunks/%d", root, r.id, index+1)
	}
	var err error
	if r.held == nil {
		c.Data, err = os.ReadFile(r.path(index))
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil, notFound()
	}
	if err == nil && xxh3.Hash(c.Data) != r.checksums[index] {
		return nil, storage.ErrFailed.New("the stored result has been damaged; check the disk of Tarn's home, and run the query again")
	}
	return c, err
}

// remove leaves what it cannot delete to go with the directory.
func (r *storedResult) remove() {
	for i := 0; i < len(r.Chunks) && r.held == nil; i++ {
		_ = os.Remove(r.path(i))
	}
}

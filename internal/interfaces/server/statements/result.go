package statements

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/interfaces/server/warehouse"
)

type manifest struct {
	Format string `json:"format"`
	Schema struct {
		ColumnCount int           `json:"column_count"`
		Columns     []rest.Column `json:"columns"`
	} `json:"schema"`
	Chunks      []chunkInfo `json:"chunks"`
	ChunkCount  int         `json:"total_chunk_count"`
	Rows        int64       `json:"total_row_count"`
	Bytes       int64       `json:"total_byte_count"`
	Truncated   bool        `json:"truncated"`
	Transfers   bool        `json:"is_volume_operation,omitzero"`
	Compression string      `json:"result_compression,omitempty"`
}

type chunkInfo struct {
	Index  int   `json:"chunk_index"`
	Offset int64 `json:"row_offset"`
	Rows   int64 `json:"row_count"`
	Bytes  int64 `json:"byte_count"`
}

func infoOf(c warehouse.Chunk) chunkInfo { return chunkInfo{c.Index, c.Offset, c.Rows, c.Bytes} }

// place is where a chunk is in its result.
type place struct {
	chunkInfo
	Next     int    `json:"next_chunk_index,omitzero"`
	NextLink string `json:"next_chunk_internal_link,omitempty"`
}

type chunk struct {
	place
	Data       jsontext.Value `json:"data_array,omitzero"`
	Attachment []byte         `json:"attachment,omitzero"`
	Links      []link         `json:"external_links,omitzero"`
}

type link struct {
	place
	URL     string    `json:"external_link"`
	Expires time.Time `json:"expiration"`
}

// formOf refuses a statement that a driver has started by Thrift.
func formOf(s *warehouse.Statement) (*form, error) {
	f, ok := s.Encoder.(*form)
	if !ok {
		return nil, fault.ErrInvalid.New("the statement was not started through this API; fetch its result with the driver that ran it")
	}
	return f, nil
}

func manifestOf(s *warehouse.Statement, f *form) *manifest {
	m := &manifest{Format: f.format, Chunks: slice.Map(s.Chunks(), infoOf), Truncated: s.Truncated(), Transfers: s.Header.Transfers}
	m.ChunkCount, m.Schema.ColumnCount = len(m.Chunks), len(s.Header.Columns)
	if f.compression != uncompressed {
		m.Compression = f.compression
	}
	for _, c := range m.Chunks {
		m.Rows += c.Rows
		m.Bytes += c.Bytes
	}
	for i, field := range s.Header.Columns {
		column := rest.ColumnOf(i, field)
		// The names of a struct's fields keep their case.
		if !field.Type.Contains(types.Struct) {
			column.TypeText = strings.ToUpper(column.TypeText)
		}
		m.Schema.Columns = append(m.Schema.Columns, column)
	}
	return m
}

// chunk returns one of a statement that has succeeded.
func (a *API) chunk(c rest.Call, s *warehouse.Statement, f *form, index int) (*chunk, error) {
	all := s.Chunks()
	switch {
	case index == 0 && len(all) == 0 && f.disposition == inline:
		return &chunk{Data: []byte("[]")}, nil
	case index == 0 && len(all) == 0:
		return &chunk{Links: []link{}}, nil
	case index < 0 || index >= len(all):
		return nil, fault.ErrInvalid.New("the result has no such chunk; it has %d, numbered from 0", len(all))
	}
	at := place{chunkInfo: infoOf(all[index])}
	if index+1 < len(all) {
		at.Next, at.NextLink = index+1, fmt.Sprintf("%s/%s/result/chunks/%d", root, s.ID, index+1)
	}
	if f.disposition == links || f.disposition == inlineOrLinks && len(all) > 1 {
		return &chunk{place: at, Links: []link{a.linkTo(c, s.ID.String(), at)}}, nil
	}
	fetched, err := s.Fetch(c.Context(), index)
	if f.disposition == inline {
		return &chunk{place: at, Data: fetched.Content}, err
	}
	return &chunk{place: at, Attachment: fetched.Content}, err
}

func (a *API) linkTo(c rest.Call, id string, at place) link {
	download := func(c rest.Call) (any, error) {
		s, err := a.Warehouse.Statement(c.Context(), c.Caller, id)
		if err != nil {
			return nil, err
		}
		fetched, err := s.Fetch(c.Context(), at.Index)
		return rest.Bytes{Type: "application/octet-stream", Content: fetched.Content}, err
	}
	expires := c.Caller.Now().Add(rest.LinkLifetime).UTC().Truncate(time.Second)
	return link{place: at, URL: a.Links.Issue(c, http.MethodGet, download), Expires: expires}
}

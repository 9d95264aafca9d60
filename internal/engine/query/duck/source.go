package duck

import (
	"context"
	"runtime/cgo"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// sourceFailed is what a callback tells DuckDB, having left its error in the instance.
const sourceFailed = "Tarn's source failed"

// source is a Source as a table function has it.
type source struct {
	Source
	instance *instance
	names    []string
	types    []duckdb.LogicalType
	handle   cgo.Handle
}

func (i *instance) newSource(ctx context.Context, from Source) (*source, error) {
	s := &source{Source: from, instance: i}
	err := i.eachColumn(ctx, from.Model, func(name string, t duckdb.LogicalType) {
		s.names = append(s.names, name)
		s.types = append(s.types, t)
	})
	if err != nil {
		return nil, err
	}
	s.handle = cgo.NewHandle(s)
	return s, nil
}

func (s *source) close() {
	for i := range s.types {
		duckdb.DestroyLogicalType(&s.types[i])
	}
	s.handle.Delete()
}

// cursor is one pass over a source.
type cursor struct {
	chunks chan duckdb.DataChunk
	cancel context.CancelFunc
	err    error // set before chunks is closed
}

func (s *source) start() *cursor {
	ctx, cancel := context.WithCancel(context.Background())
	c := &cursor{chunks: make(chan duckdb.DataChunk, 16), cancel: cancel}
	go func() {
		defer close(c.chunks)
		c.err = s.Produce(ctx, func(part Part) error { return s.read(ctx, part, c.chunks) })
	}()
	return c
}

func (s *source) read(ctx context.Context, part Part, to chan<- duckdb.DataChunk) error {
	if part.SQL == "" {
		chunk := duckdb.CreateDataChunk(s.types)
		for i, t := range s.Columns {
			fill(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i)), t, part.Values[i])
		}
		duckdb.DataChunkSetSize(chunk, duckdb.IdxT(part.Rows))
		to <- chunk
		return ctx.Err()
	}
	c := s.instance.connect()
	defer c.close()
	for chunk, err := range c.chunks(ctx, part.SQL) {
		if err != nil {
			return err
		}
		to <- chunk
	}
	return nil
}

// next hands over a chunk without copying it. An empty one ends the scan.
func (c *cursor) next(output duckdb.DataChunk) error {
	chunk, ok := <-c.chunks
	if !ok {
		return c.err
	}
	defer duckdb.DestroyDataChunk(&chunk)
	for i := range duckdb.DataChunkGetColumnCount(chunk) {
		duckdb.VectorReferenceVector(duckdb.DataChunkGetVector(output, i), duckdb.DataChunkGetVector(chunk, i))
	}
	duckdb.DataChunkSetSize(output, duckdb.DataChunkGetSize(chunk))
	return nil
}

func (c *cursor) stop() {
	c.cancel()
	for chunk := range c.chunks {
		duckdb.DestroyDataChunk(&chunk)
	}
}

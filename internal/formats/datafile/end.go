package datafile

import (
	"errors"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// End appends column chunks to a file.
type End struct {
	file   *os.File
	offset int64
}

// OpenEnd returns that of a file on disk, which must be closed.
func OpenEnd(path string) (*End, error) {
	opened, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	size, err := opened.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return &End{opened, size}, nil
}

func (e *End) Write(content []byte) (int, error) {
	n, err := e.file.Write(content)
	e.offset += int64(n)
	return n, err
}

// Tell gives a page writer its offset.
func (e *End) Tell() int64 { return e.offset }

// Close closes the file.
func (e *End) Close() error { return e.file.Close() }

func chunkProperties(codec compress.Compression) *parquet.WriterProperties {
	return parquet.NewWriterProperties(parquet.WithCompression(codec), parquet.WithStats(false))
}

// newChunk returns a writer of pages, and what describes them once it has been closed.
func (e *End) newChunk(column *schema.Column, codec compress.Compression) (file.PageWriter, *metadata.ColumnChunkMetaDataBuilder, error) {
	chunk := metadata.NewColumnChunkMetaDataBuilder(chunkProperties(codec), column)
	pages, err := file.NewPageWriter(e, codec, compress.DefaultCompressionLevel, chunk, -1, -1, memory.DefaultAllocator, false, nil, nil)
	return pages, chunk, err
}

// Binaries are some values of a binary column, with their levels.
type Binaries struct {
	Values                   []parquet.ByteArray
	Definitions, Repetitions []int16
}

// AppendBinaries writes a chunk with the levels of another. Change is given each batch of that
// one, and makes it the new one's.
func (e *End) AppendBinaries(like file.ColumnChunkReader, column *schema.Column, codec compress.Compression, change func(*Binaries) error) (*metadata.ColumnChunkMetaDataBuilder, error) {
	const size = 1024
	pages, chunk, err := e.newChunk(column, codec)
	if err != nil {
		return nil, err
	}
	from := like.(*file.ByteArrayColumnChunkReader)
	to := file.NewColumnChunkWriter(chunk, pages, chunkProperties(codec)).(*file.ByteArrayColumnChunkWriter)
	values, definitions, repetitions := make([]parquet.ByteArray, size), make([]int16, size), make([]int16, size)
	for from.HasNext() {
		levels, count, err := from.ReadBatch(size, values, definitions, repetitions)
		if err != nil {
			return nil, err
		}
		batch := Binaries{values[:count], definitions[:levels], repetitions[:levels]}
		if err := change(&batch); err != nil {
			return nil, err
		}
		if _, err := to.WriteBatch(batch.Values, batch.Definitions, batch.Repetitions); err != nil {
			return nil, err
		}
	}
	return chunk, errors.Join(from.Err(), to.Close())
}

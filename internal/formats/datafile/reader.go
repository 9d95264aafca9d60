package datafile

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// Reader returns arrow-go's reader of the file that f is the footer of. Use it within CatchPanic.
func (f *Footer) Reader(ctx context.Context, content *io.SectionReader, allocator memory.Allocator) (*file.Reader, error) {
	if f.uses(compress.Codecs.Lzo) {
		return nil, unsupported("it is compressed with LZO")
	}
	encoded, err := f.Serialize(ctx)
	if err != nil {
		return nil, damaged(err)
	}
	footer, err := metadata.NewFileMetaData(encoded, nil)
	if err != nil {
		return nil, damaged(err)
	}
	footer.SetSourceFileSize(content.Size())
	return file.NewParquetReader(content, file.WithMetadata(footer), file.WithReadProps(parquet.NewReaderProperties(allocator)))
}

func (f *Footer) uses(codec compress.Compression) bool {
	for _, group := range f.RowGroups {
		for _, chunk := range group.Columns {
			if compress.Compression(chunk.MetaData.Codec) == codec {
				return true
			}
		}
	}
	return false
}

// CatchPanic guards a use of arrow-go, which panics on some damaged files.
func CatchPanic(use func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case error:
			err = cause
		default:
			err = fmt.Errorf("%v", cause)
		}
	}()
	return use()
}

// maxDecodedBytes is for one batch of rows, with the pages that they are in.
const maxDecodedBytes = 512 << 20

// ErrOverRation is what a Ration panics with.
var ErrOverRation = errors.New("a few of its rows expand to over 512 MiB")

// Ration is an allocator that panics when one read has taken too much, as Arrow has no other
// way to be refused. A few kilobytes of Parquet can expand to any size.
type Ration struct {
	memory.GoAllocator
	// counting is false while Arrow opens columns, on goroutines where no panic could be caught.
	counting bool
	used     int64
}

// Within makes one read.
func (r *Ration) Within(read func()) {
	r.counting, r.used = true, 0
	defer func() { r.counting = false }()
	read()
}

func (r *Ration) take(bytes int) {
	if !r.counting {
		return
	}
	if r.used += int64(bytes); r.used > maxDecodedBytes {
		panic(ErrOverRation)
	}
}

// Allocate implements memory.Allocator.
func (r *Ration) Allocate(size int) []byte {
	r.take(size)
	return r.GoAllocator.Allocate(size)
}

// Reallocate implements memory.Allocator.
func (r *Ration) Reallocate(size int, old []byte) []byte {
	r.take(max(size-len(old), 0))
	return r.GoAllocator.Reallocate(size, old)
}

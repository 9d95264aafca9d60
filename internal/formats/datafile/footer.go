// Package datafile makes sense of Parquet files, whoever wrote them. A footer is decoded as a
// writer of today would have written it, so that the rest of Tarn need not know of old forms
// and old faults. A file that DuckDB would misread is mended in a copy.
package datafile

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"
	"golang.org/x/sync/semaphore"
)

const (
	// Magic starts and ends a file.
	Magic = "PAR1"
	// encryptedMagic ends one whose footer is encrypted.
	encryptedMagic = "PARE"
	// trailerBytes follow a footer: its length, and the magic.
	trailerBytes = 8
	// TailBytes holds most footers, and often the page indexes before them.
	TailBytes = 48 << 10
	// maxFooterBytes bounds a footer, as it is decoded outside of any statement's memory limit.
	maxFooterBytes = 64 << 20
)

// The reasons why a file cannot be read, other than its store's.
var (
	ErrDamaged     = errors.New("it is damaged, or is not Parquet")
	ErrUnsupported = errors.New("Tarn does not support it") //nolint:staticcheck // The name has a capital.
)

func damaged(cause any) error { return fmt.Errorf("%w (%v)", ErrDamaged, cause) }

func unsupported(what string) error { return fmt.Errorf("%s, and %w", what, ErrUnsupported) }

// Footer is a file's metadata. arrow-go does not export the types within it, so row groups,
// leaves and the elements of the schema go by their positions.
type Footer struct {
	metadata.FileMetaData
	// Columns are the top-level ones.
	Columns []Node
	// Leaves are the columns that have chunks.
	Leaves []Leaf
}

// Tail returns so many of a file's last bytes, or all of a shorter file.
type Tail func(ctx context.Context, bytes int64) ([]byte, error)

// TailOf returns that of some content.
func TailOf(content *io.SectionReader) Tail {
	return func(_ context.Context, bytes int64) ([]byte, error) {
		tail := make([]byte, min(bytes, content.Size()))
		_, err := io.ReadFull(io.NewSectionReader(content, content.Size()-int64(len(tail)), bytes), tail)
		return tail, err
	}
}

// decoding bounds the footers in this process's memory, by their lengths. They grow tenfold there.
var decoding = semaphore.NewWeighted(maxFooterBytes + trailerBytes)

// WithFooter calls use with a file's footer, which it must not keep.
func WithFooter(ctx context.Context, readTail Tail, use func(*Footer) error) error {
	tail, err := readTail(ctx, TailBytes)
	if err != nil {
		return err
	}
	length, err := footerLength(tail)
	if err != nil {
		return err
	}
	if err := decoding.Acquire(ctx, length); err != nil {
		return err
	}
	defer decoding.Release(length)
	if length > int64(len(tail)) {
		if tail, err = readTail(ctx, length); err != nil {
			return err
		}
	}
	if length > int64(len(tail)) {
		return damaged("its footer is longer than the file")
	}
	f, err := Decode(tail[int64(len(tail))-length : len(tail)-trailerBytes])
	if err != nil {
		return err
	}
	return use(f)
}

// WithFooterAt is WithFooter for a file on disk.
func WithFooterAt(ctx context.Context, path string, use func(*Footer) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := contentOf(file)
	if err != nil {
		return err
	}
	return WithFooter(ctx, TailOf(content), use)
}

func contentOf(file *os.File) (*io.SectionReader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(file, 0, info.Size()), nil
}

// footerLength includes the trailer.
func footerLength(tail []byte) (int64, error) {
	switch {
	case bytes.HasSuffix(tail, []byte(encryptedMagic)):
		return 0, unsupported("its footer is encrypted")
	case len(tail) < trailerBytes || !bytes.HasSuffix(tail, []byte(Magic)):
		return 0, damaged("it does not end with " + Magic)
	}
	length := int64(binary.LittleEndian.Uint32(tail[len(tail)-trailerBytes:]))
	switch isWholeFile := len(tail) < TailBytes; {
	case length > 16*maxFooterBytes, isWholeFile && length > int64(len(tail)):
		return 0, damaged("the length of its footer makes no sense")
	case length > maxFooterBytes:
		return 0, unsupported("its footer is over 64 MiB")
	}
	return length + trailerBytes, nil
}

// Decode passes over arrow-go's own schema, which refuses some sound files, and whose
// recursion a crafted one could make overflow the stack.
func Decode(encoded []byte) (*Footer, error) {
	f := new(Footer)
	// No list can have more elements than its message has bytes.
	limits := &thrift.TConfiguration{MaxMessageSize: int32(len(encoded)) + 1}
	protocol := thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(encoded)}, limits)
	if err := fresh(&f.FileMetaData.FileMetaData).Read(context.Background(), protocol); err != nil {
		return nil, damaged(err)
	}
	if err := f.standardizeSchema(); err != nil {
		return nil, err
	}
	if err := f.checkChunks(); err != nil {
		return nil, err
	}
	f.correctRowCount()
	f.dropDoubtfulStatistics()
	return f, nil
}

// fresh points a field at a new value, whose type cannot be named.
func fresh[T any](field **T) *T {
	*field = new(T)
	return *field
}

// Encode returns what ends a file: the footer and its trailer.
func (f *Footer) Encode(ctx context.Context) ([]byte, error) {
	encoded, err := f.Serialize(ctx)
	if err != nil {
		return nil, damaged(err)
	}
	return append(binary.LittleEndian.AppendUint32(encoded, uint32(len(encoded))), Magic...), nil
}

// EncodeSchema returns bytes that are the same for all files with the same columns.
func (f *Footer) EncodeSchema(ctx context.Context) ([]byte, error) {
	var bare metadata.FileMetaData
	fresh(&bare.FileMetaData).Schema = f.FileMetaData.FileMetaData.Schema
	return bare.Serialize(ctx)
}

// Note returns what the writer has noted under a key.
func (f *Footer) Note(key string) (value string, found bool) {
	for _, note := range f.KeyValueMetadata() {
		if note.Key == key {
			return note.GetValue(), true
		}
	}
	return "", false
}

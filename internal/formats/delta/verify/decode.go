package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"

	"tarn/internal/formats/datafile"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// Decodes reports whether a data file or a file of deletion vectors can be read to its
// end. Few Parquet files have checksums, so one that decodes may still be damaged.
func Decodes(ctx context.Context, store storage.Store, at storage.Location) (bool, error) {
	if delta.IsVectorFile(at) {
		content, err := storage.Read(ctx, store, at)
		return delta.VectorsAreIntact(content), err
	}
	_, decoded, err := decodeRows(ctx, store, at)
	return decoded, err
}

// decodeRows counts the rows of a data file by decoding them all.
func decodeRows(ctx context.Context, store storage.Store, at storage.Location) (rows int64, decoded bool, err error) {
	decoded, err = inspectParquet(ctx, store, at, func(parquet *file.Reader) bool {
		rows = parquet.NumRows()
		return decodesInFull(parquet)
	})
	return rows, decoded, err
}

// inspectParquet reports whether a file opens as Parquet, and passes a test.
func inspectParquet(ctx context.Context, store storage.Store, at storage.Location, passes func(*file.Reader) bool) (passed bool, err error) {
	object, err := store.Stat(ctx, at)
	if err != nil {
		return false, err
	}
	content := &watchedReader{file: storage.ReaderAt(ctx, store, object)}
	whole := io.NewSectionReader(content, 0, object.Size)
	var parquet *file.Reader
	refusal := datafile.CatchPanic(func() error {
		err := datafile.WithFooter(ctx, datafile.TailOf(whole), func(footer *datafile.Footer) (err error) {
			parquet, err = footer.Reader(ctx, whole, memory.DefaultAllocator)
			return err
		})
		passed = err == nil && passes(parquet)
		return err
	})
	// Whether such a file is sound cannot be told.
	if errors.Is(refusal, datafile.ErrUnsupported) {
		return false, fault.ErrUnsupported.New("cannot check %s: %w; check it with the engine that wrote it", at, refusal)
	}
	return passed, errors.Join(content.failure, ctx.Err())
}

// watchedReader remembers a failed read, so that an outage is not taken for damage.
type watchedReader struct {
	file    io.ReaderAt
	lock    sync.Mutex
	failure error
}

func (w *watchedReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.file.ReadAt(p, offset)
	if err != nil {
		w.lock.Lock()
		defer w.lock.Unlock()
		w.failure = err
	}
	return n, err
}

// Rows reads a data file to its end, and holds the number of its rows against the action that adds it.
func Rows(ctx context.Context, store storage.Store, at storage.Location, add delta.Add) (Problems, error) {
	rows, decoded, err := decodeRows(ctx, store, at)
	logged, counted := add.NumRecords()
	switch {
	case err != nil:
		return nil, err
	case !decoded:
		return Problems{{Kind: DamagedFile, At: at, Detail: "cannot be decoded"}}, nil
	case counted && logged != rows:
		return Problems{{Kind: WrongRowCount, At: at, Detail: fmt.Sprintf("has %d rows, and the log says %d", rows, logged)}}, nil
	}
	return nil, nil
}

// Contents is Rows for a live data file, and reads its deletion vector too.
func Contents(ctx context.Context, log *delta.Log, add delta.Add) (Problems, error) {
	files, err := log.FilesAt(add.Path, add.DeletionVector)
	if err != nil {
		return nil, err
	}
	problems, err := Rows(ctx, log.Store(), files[0], add)
	if err != nil || add.DeletionVector == nil {
		return problems, err
	}
	_, err = log.ReadDeletionVector(ctx, *add.DeletionVector)
	if errors.Is(err, delta.ErrDeletionVector) {
		return append(problems, Problem{Kind: DamagedFile, At: files[len(files)-1], Detail: "has a damaged deletion vector"}), nil
	}
	return problems, err
}

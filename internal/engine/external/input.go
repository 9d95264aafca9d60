package external

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tarn/internal/engine/query"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

// The limits of a file that is decoded in Go.
const (
	maxRecordBytes = 64 << 20
	maxColumns     = 20_480
	maxDepth       = 100
)

var errNotUTF8 = errors.New("the text is not UTF-8; set the option encoding, to windows-1252 or UTF-16LE for example")

var errLongRecord = fmt.Errorf("a record is longer than %d MiB; check the table's format, or split the record", maxRecordBytes>>20)

// input is the content of a file: decompressed and, if it is text, in UTF-8.
type input struct {
	file
	content io.Reader
	// pending counts the bytes read since a record last ended, and newlines those in all.
	pending, newlines int
	// failure is why content could not be read, which is no fault of a record.
	failure error
	flaws   flaws
}

func (t *Table) withInput(ctx context.Context, f file, use func(*input) error) error {
	content, err := t.log.Store().Open(ctx, f.Location, 0, storage.ToEnd)
	if err != nil {
		return err
	}
	defer content.Close()
	in := &input{file: f, content: bufio.NewReaderSize(content, int(min(f.Size, 256<<10)))}
	in.flaws = flaws{tolerated: t.options.mode != failFast, kept: t.options.rescue != ""}
	switch extension := strings.ToLower(path.Ext(f.key)); extension {
	case ".gz", ".gzip":
		if in.content, err = gzip.NewReader(in.content); err != nil {
			return unreadable(f, t.format, err)
		}
	case ".bz2", ".deflate", ".lz4", ".snappy", ".xz", ".zip", ".zst":
		return query.ErrReadFile.Sub("NO_HINT").New("%s is compressed as %s, and Tarn reads only .gz; decompress it", f.Location, extension)
	}
	if t.format != Avro {
		var decoder transform.Transformer = transform.Nop
		if t.options.encoding != nil {
			decoder = t.options.encoding.NewDecoder()
		}
		in.content = transform.NewReader(in.content, unicode.BOMOverride(decoder))
	}
	err = use(in)
	if in.failure != nil {
		return unreadable(f, t.format, in.failure)
	}
	return err
}

// Read implements io.Reader.
func (in *input) Read(p []byte) (int, error) {
	if in.pending > maxRecordBytes {
		return 0, errLongRecord
	}
	n, err := in.content.Read(p)
	in.pending, in.newlines = in.pending+n, in.newlines+bytes.Count(p[:n], []byte{'\n'})
	if !errors.Is(err, io.EOF) {
		in.failure = err
	}
	return n, err
}

// malformed is the error for a bad record. The cause includes the next step.
func (in *input) malformed(unit string, number int, cause error) error {
	return ErrMalformed.New("%s, %s %d: %w", in.Location, unit, number, cause)
}

// unreadable is the error for a file that a library has refused.
func unreadable(f file, format metastore.Format, err error) error {
	if fault.ClassOf(err) != fault.ErrInternal {
		return err
	}
	return query.ErrReadFile.Sub("NO_HINT").New("%s is damaged, or is not %s (%w); replace or move it, or leave it out with the option pathGlobFilter", f.Location, format, err)
}

// badValue says that a text is not of its column's type.
func badValue(text string, f types.Field) error {
	advice := "correct it, or declare the column as STRING"
	switch f.Type.Kind {
	case types.Date:
		advice = "correct it, or set the option dateFormat"
	case types.Timestamp:
		advice = "correct it, or set the option timestampFormat"
	case types.TimestampNTZ:
		advice = "correct it, or set the option timestampNTZFormat"
	}
	return fmt.Errorf("the column %s has the value %.100q, which is no %s; %s", f.Name, text, f.Type, advice)
}

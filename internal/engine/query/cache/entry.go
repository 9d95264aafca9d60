package cache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"tarn/internal/ground/storage"
)

const (
	// blockBytes is the unit that is fetched, kept and checked.
	blockBytes    = 16 << 10
	checksumBytes = 8
)

// entry is a sparse file with some blocks of a data file at their own offsets, and after
// them all a checksum for each. A block is there only if it matches its checksum, which is
// tested at each use. So a hole, a torn write and a disk's flipped bit all lead to another
// fetch, and an entry needs no lock and no sync.
type entry struct {
	path string
	// size is that of the data file.
	size int64
}

// blocks widens a span to whole blocks.
func (e entry) blocks(s storage.Span) storage.Span {
	return storage.Span{Start: s.Start / blockBytes * blockBytes, End: min((s.End+blockBytes-1)/blockBytes*blockBytes, e.size)}
}

func (e entry) checksumOffset(blockStart int64) int64 {
	return e.size + blockStart/blockBytes*checksumBytes
}

func checksums(content []byte) (sums []byte) {
	for block := range slices.Chunk(content, blockBytes) {
		sums = binary.LittleEndian.AppendUint64(sums, xxh3.Hash(block))
	}
	return sums
}

// read gives take the blocks of some spans that the entry has, and returns the others.
func (e entry) read(spans []storage.Span, take func(content []byte, offset int64) error) (missing []storage.Span, err error) {
	file, err := os.Open(e.path)
	if err != nil {
		return spans, nil // Whatever the cause, nothing is cached.
	}
	defer file.Close()
	_ = os.Chtimes(e.path, time.Time{}, time.Now()) // The time only decides what is evicted first.
	buffer := windows.Get().(*window)
	defer windows.Put(buffer)
	for _, span := range spans {
		for _, piece := range span.Cut(windowBytes) {
			content := buffer[:piece.Len()]
			absent := e.load(file, piece, content)
			// What stands in for absent blocks is overwritten when they arrive.
			if len(absent) == 0 || absent[0] != piece {
				if err := take(content, piece.Start); err != nil {
					return nil, err
				}
			}
			missing = append(missing, absent...)
		}
	}
	return missing, nil
}

// load reads a span into content, and returns the parts of it that do not hold the file's bytes.
func (e entry) load(file *os.File, span storage.Span, content []byte) (absent []storage.Span) {
	blocks := span.Cut(blockBytes)
	recorded := make([]byte, len(blocks)*checksumBytes)
	// What cannot be read matches nothing.
	_, _ = file.ReadAt(recorded, e.checksumOffset(span.Start))
	if bytes.Count(recorded, []byte{0}) == len(recorded) {
		return []storage.Span{span}
	}
	_, _ = file.ReadAt(content, span.Start)
	actual := checksums(content)
	for i, block := range blocks {
		if from, to := i*checksumBytes, (i+1)*checksumBytes; !bytes.Equal(actual[from:to], recorded[from:to]) {
			absent = append(absent, block)
		}
	}
	return storage.Coalesce(absent, 0)
}

// write adds whole blocks. The file is opened for each write, so that an evicted one is freed at once.
func (e entry) write(content []byte, offset int64) error {
	file, err := os.OpenFile(e.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(content, offset)
	if err == nil {
		_, err = file.WriteAt(checksums(content), e.checksumOffset(offset))
	}
	return errors.Join(err, file.Close())
}

package files

import (
	"context"
	"io"

	"tarn/internal/features/volumes"
	"tarn/internal/ground/storage"
)

// stream reads a file from wherever it was last told to, with one request to its store.
type stream struct {
	ctx    context.Context
	file   volumes.File
	offset int64
	// rest is nil until something has been read from offset.
	rest io.ReadCloser
}

func (s *stream) Read(p []byte) (n int, err error) {
	if s.rest == nil {
		if s.rest, err = s.file.Read(s.ctx, s.offset, storage.ToEnd); err != nil {
			return 0, err
		}
	}
	n, err = s.rest.Read(p)
	s.offset += int64(n)
	return n, err
}

func (s *stream) Seek(offset int64, whence int) (int64, error) {
	s.close()
	s.offset = offset + [...]int64{io.SeekStart: 0, io.SeekCurrent: s.offset, io.SeekEnd: s.file.Size}[whence]
	return s.offset, nil
}

func (s *stream) close() {
	if s.rest != nil {
		s.rest.Close()
		s.rest = nil
	}
}

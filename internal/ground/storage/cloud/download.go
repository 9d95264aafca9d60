package cloud

import (
	"bytes"
	"context"
	"errors"
	"io"

	"tarn/internal/ground/storage"
)

// checkedBody resumes a download that breaks off, and holds it to its checksum.
type checkedBody struct {
	Download
	ctx     context.Context
	service Service
	at      storage.Location
	// rest is what is still to come.
	rest Range
	// broken is why Body has no more to give. A second Read of it may claim a clean end.
	broken error
}

func (b *checkedBody) Read(p []byte) (int, error) {
	n, err := Retry(b.ctx, func() (int, error) { return b.readSome(p) }, Unanswered)
	switch {
	case err != nil && b.ctx.Err() != nil:
		return 0, b.ctx.Err()
	case err != nil:
		return 0, storage.ErrUnreachable.New("reading %s broke off (%s); check the network and try again", b.at, Unanswered(err).Detail)
	case n > 0 || len(p) == 0:
		return n, nil
	case b.Hash != nil && !bytes.Equal(b.Hash.Sum(nil), b.Sum):
		return 0, storage.ErrFailed.New("what was read of %s does not match its checksum; try again, and if it fails again restore the file", b.at)
	}
	return 0, io.EOF
}

// readSome returns bytes, or a failure, or at the end neither.
func (b *checkedBody) readSome(p []byte) (int, error) {
	if b.broken != nil {
		if err := b.resume(); err != nil {
			return 0, err
		}
	}
	n, err := b.Body.Read(p)
	for n == 0 && err == nil && len(p) > 0 {
		n, err = b.Body.Read(p)
	}
	b.rest = b.rest.after(int64(n))
	if b.Hash != nil {
		b.Hash.Write(p[:n])
	}
	if !errors.Is(err, io.EOF) {
		b.broken = err
	}
	if n > 0 {
		return n, nil
	}
	return 0, b.broken
}

// resume asks for the rest, which must be of the same object.
func (b *checkedBody) resume() error {
	// A failure after the last byte is an SDK's own check of the content.
	final := &Failure{Detail: Unanswered(b.broken).Detail}
	if b.rest.Length == 0 || b.ETag == "" {
		return final
	}
	next, err := b.service.Get(b.ctx, b.at, b.rest)
	switch {
	case Is(err, OutOfRange):
		return final
	case err != nil:
		return &Failure{Detail: Unanswered(err).Detail} // Get has had its own attempts.
	case next.ETag != b.ETag:
		next.Body.Close()
		return &Failure{Detail: "the file was replaced meanwhile"}
	}
	b.Body.Close()
	b.Body, b.broken = next.Body, nil
	return nil
}

func (b *checkedBody) Close() error { return b.Body.Close() }

package cache

import (
	"context"
	"errors"
	"io"

	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

// fetch gets spans of whole blocks from the store. It calls take from several goroutines.
func (f *File) fetch(ctx context.Context, spans []storage.Span, take func(content []byte, offset int64) error) error {
	var requests []storage.Span
	for _, span := range storage.Coalesce(spans, maxGap) {
		requests = append(requests, span.Cut(requestBytes)...)
	}
	return parallel.Each(ctx, ParallelRequests, requests, func(ctx context.Context, span storage.Span) error {
		if err := f.reader.requests.Acquire(ctx, 1); err != nil {
			return err
		}
		defer f.reader.requests.Release(1)
		return f.request(ctx, span, take)
	})
}

func (f *File) request(ctx context.Context, span storage.Span, take func(content []byte, offset int64) error) error {
	// Reading on to the end shows whether the size is right.
	length := span.Len()
	if span.End == f.Size {
		length = storage.ToEnd
	}
	body, err := f.store.Open(ctx, f.Location, span.Start, length)
	if err != nil {
		return err
	}
	defer body.Close()
	buffer := windows.Get().(*window)
	defer windows.Put(buffer)
	for _, piece := range span.Cut(windowBytes) {
		content := buffer[:piece.Len()]
		_, err := io.ReadFull(body, content)
		if err == nil && piece.End == span.End {
			err = expectEnd(body)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errTooLong) {
			return f.explainLength(ctx)
		}
		if err != nil {
			return err
		}
		if err := take(content, piece.Start); err != nil {
			return err
		}
	}
	return nil
}

var errTooLong = errors.New("more bytes came than were expected")

// expectEnd also has the store check the body's checksum, and use its connection again.
func expectEnd(body io.Reader) error {
	more, err := io.Copy(io.Discard, io.LimitReader(body, 1))
	if more > 0 {
		return errTooLong
	}
	return err
}

// wrongSizeError has the size of a file that was taken to have another.
type wrongSizeError struct {
	error
	size int64
}

func (e wrongSizeError) Unwrap() error { return e.error }

// explainLength tells a reply that ended early without an error, as one through a proxy
// can, from an object whose size the log has wrong.
func (f *File) explainLength(ctx context.Context) error {
	object, err := f.store.Stat(ctx, f.Location)
	switch {
	case err != nil:
		return err
	case object.Size == f.Size:
		return storage.ErrUnreachable.New("only a part of %s arrived; check the network and try again", f.Location)
	}
	return wrongSizeError{storage.ErrChanged.New("%s was replaced while it was read; try again", f.Location), object.Size}
}

// withTrueSize makes a read that reaches the file's end, and makes it again if that is elsewhere.
func (f *File) withTrueSize(read func() error) error {
	err := read()
	if wrong, ok := errors.AsType[wrongSizeError](err); ok {
		f.Size = wrong.size
		return read()
	}
	return err
}

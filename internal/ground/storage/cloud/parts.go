package cloud

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"tarn/internal/ground/parallel"
)

const (
	// MaxParts is the lowest limit among the clouds, that of S3.
	MaxParts = 10_000

	minPartSize = 8 << 20
	// partsInFlight lets one large object fill a fast link.
	partsInFlight = 4
)

// partSize returns how much of an object goes into one request.
func partSize(size int64) int64 { return max(minPartSize, (size/MaxParts/minPartSize+1)*minPartSize) }

// UploadMemory returns the most that an upload of the given size buffers.
func UploadMemory(size int64) int64 {
	part := partSize(size)
	if size < part {
		return size
	}
	return min(size/part+1, partsInFlight+1) * part
}

// Parts cuts a stream into buffers, so that each can be checksummed and sent again.
type Parts struct {
	// First is the whole stream unless More is set.
	First []byte
	More  bool
	Rest  io.Reader
	size  int64
}

// Split reads the first part of content, whose size is a hint.
func Split(content io.Reader, size int64) (*Parts, error) {
	p := &Parts{Rest: content, size: partSize(size)}
	var err error
	p.First, err = p.read(make([]byte, 0, min(max(size, 0), p.size)+bytes.MinRead))
	p.More = int64(len(p.First)) == p.size
	return p, err
}

func (p *Parts) read(into []byte) ([]byte, error) {
	buffer := bytes.NewBuffer(into[:0])
	_, err := buffer.ReadFrom(io.LimitReader(p.Rest, p.size))
	return buffer.Bytes(), err
}

// Send calls send for every part, a few at a time, and returns their number.
func (p *Parts) Send(ctx context.Context, send func(ctx context.Context, index int, part []byte) error) (int, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsInFlight)
	spare := make(chan []byte, partsInFlight+1)
	count := 0
	var readErr error
	for part := p.First; len(part) > 0 && readErr == nil; count++ {
		index, full := count, part
		group.Go(func() error {
			defer func() { spare <- full }()
			return send(ctx, index, full)
		})
		if int64(len(full)) < p.size {
			part = nil
			continue
		}
		select {
		case part = <-spare:
		default:
			part = make([]byte, 0, p.size+bytes.MinRead)
		}
		if readErr = ctx.Err(); readErr == nil {
			part, readErr = p.read(part)
		}
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	return count, readErr
}

const (
	copyPartSize      = 128 << 20
	copyPartsInFlight = 16
)

// CopyPartSize returns how much of an object a store is asked to copy in one part.
func (s Sizes) CopyPartSize() int64 { return cmp.Or(s.CopyPart, copyPartSize) }

// CopyParts calls copyPart for every part of an object, a few at a time, and returns
// their number.
func (s Sizes) CopyParts(ctx context.Context, size int64, copyPart func(ctx context.Context, index int, span Range) error) (int, error) {
	partSize := max(s.CopyPartSize(), size/MaxParts+1)
	count := int((size + partSize - 1) / partSize)
	return count, parallel.For(ctx, copyPartsInFlight, count, func(ctx context.Context, index int) error {
		offset := int64(index) * partSize
		return copyPart(ctx, index, Range{Offset: offset, Length: min(partSize, size-offset)})
	})
}

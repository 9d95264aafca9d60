package datafile

import (
	"encoding/binary"
	"errors"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/pierrec/lz4/v4"
)

func init() {
	compress.RegisterCodec(compress.Codecs.Lz4, olderLZ4{})
	snappy, _ := compress.GetCodec(compress.Codecs.Snappy)
	compress.RegisterCodec(compress.Codecs.Snappy, emptySnappy{snappy})
}

// emptySnappy takes no bytes for no values, as parquet-java writes in a page of nulls.
type emptySnappy struct{ compress.Codec }

// DecodeWithError implements compress.ErrorCodec.
func (s emptySnappy) DecodeWithError(page, compressed []byte) ([]byte, error) {
	if len(compressed) == 0 {
		return page[:0], nil
	}
	return compress.Decode(s.Codec, page, compressed)
}

// olderLZ4 only decodes. Under this codec's name, Hadoop's writers put blocks behind their
// sizes, and others put one bare block.
type olderLZ4 struct{ compress.Codec }

// DecodeWithError implements compress.ErrorCodec.
func (olderLZ4) DecodeWithError(page, compressed []byte) ([]byte, error) {
	if decodeFramed(page, compressed) == nil {
		return page, nil
	}
	size, err := lz4.UncompressBlock(compressed, page)
	return page[:max(size, 0)], err
}

var errNotFramed = errors.New("not in Hadoop's frames")

// decodeFramed fills a page. A frame is its decoded size, and then blocks that each follow their own size.
func decodeFramed(page, compressed []byte) error {
	const sizeBytes = 4
	for len(compressed) >= sizeBytes {
		frame := int(binary.BigEndian.Uint32(compressed))
		if compressed = compressed[sizeBytes:]; frame > len(page) {
			return errNotFramed
		}
		for frame > 0 {
			if len(compressed) < sizeBytes || int(binary.BigEndian.Uint32(compressed)) > len(compressed)-sizeBytes {
				return errNotFramed
			}
			end := sizeBytes + int(binary.BigEndian.Uint32(compressed))
			size, err := lz4.UncompressBlock(compressed[sizeBytes:end], page[:frame])
			if err != nil {
				return err
			}
			page, compressed, frame = page[size:], compressed[end:], frame-size
		}
	}
	if len(page)+len(compressed) > 0 {
		return errNotFramed
	}
	return nil
}

package delta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"tarn/internal/ground/storage"
)

// DeletionVector says where the positions of a file's deleted rows are kept.
type DeletionVector struct {
	StorageType    string `json:"storageType"`
	PathOrInlineDV string `json:"pathOrInlineDv"`
	Offset         *int32 `json:"offset,omitempty"`
	SizeInBytes    int32  `json:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality"`
}

// The storage types of a deletion vector.
const (
	RelativeVector = "u"
	InlineVector   = "i"
	AbsoluteVector = "p"
)

const (
	vectorMagic       = 1681511377
	vectorFileVersion = 1
	encodedUUIDLength = 20
	// vectorFraming is the bytes of a stored vector's size and checksum.
	vectorFraming = 8
)

func (v *DeletionVector) uniqueID() string {
	switch {
	case v == nil:
		return ""
	case v.Offset == nil:
		return v.StorageType + v.PathOrInlineDV
	}
	return v.StorageType + v.PathOrInlineDV + "@" + strconv.Itoa(int(*v.Offset))
}

// File returns the file that holds the vector. It is zero if v is nil or inline.
func (v *DeletionVector) File(root storage.Location) (storage.Location, error) {
	if v == nil || v.StorageType == InlineVector {
		return storage.Location{}, nil
	}
	if v.StorageType == AbsoluteVector {
		return Resolve(root, v.PathOrInlineDV)
	}
	split := max(len(v.PathOrInlineDV)-encodedUUIDLength, 0)
	id, err := uuid.FromBytes(decodeZ85(v.PathOrInlineDV[split:]))
	key := strings.TrimPrefix(v.PathOrInlineDV[:split]+"/"+vectorFileName(id), "/")
	if err != nil || v.StorageType != RelativeVector || !storage.IsPlainKey(key) {
		return storage.Location{}, ErrInvalidPath.New("the log of %s names the deletion vector %q, which is no valid name; restore the log from a backup", root, v.uniqueID())
	}
	return root.Join(key), nil
}

// InFile returns the same vector in the file that id names, at a table's root.
func (v DeletionVector) InFile(id uuid.UUID) *DeletionVector {
	v.StorageType, v.PathOrInlineDV = RelativeVector, encodeZ85(id[:])
	return &v
}

func vectorFileName(id uuid.UUID) string { return "deletion_vector_" + id.String() + ".bin" }

// IsVectorFile reports whether a file is named as those that hold deletion vectors are.
func IsVectorFile(at storage.Location) bool {
	return strings.Contains(at.Name(), "deletion_vector_") && strings.HasSuffix(at.Name(), ".bin")
}

// VectorsAreIntact reports whether each vector in such a file has the right checksum.
func VectorsAreIntact(file []byte) bool {
	rest, known := bytes.CutPrefix(file, []byte{vectorFileVersion})
	for known && len(rest) >= vectorFraming {
		length := int64(binary.BigEndian.Uint32(rest)) + vectorFraming
		if length > int64(len(rest)) || unframe(rest[:length]) == nil {
			return false
		}
		rest = rest[length:]
	}
	return known && len(rest) == 0
}

// unframe returns the vector between its size and its checksum, or nil if it is damaged.
func unframe(framed []byte) []byte {
	data, checksum := framed[4:len(framed)-4], framed[len(framed)-4:]
	if len(data) == 0 || crc32.ChecksumIEEE(data) != binary.BigEndian.Uint32(checksum) {
		return nil
	}
	return data
}

// ReadDeletionVector returns the positions of the deleted rows.
func (l *Log) ReadDeletionVector(ctx context.Context, v DeletionVector) (*roaring64.Bitmap, error) {
	data, err := l.vectorData(ctx, v)
	if err != nil {
		return nil, err
	}
	rows, err := decodeVector(data)
	if err != nil || rows.GetCardinality() != uint64(v.Cardinality) {
		return nil, ErrDeletionVector.New("deletion vector %s of %s is damaged; restore its file from a backup", v.uniqueID(), l.root)
	}
	return rows, nil
}

// vectorData returns the serialized vector, or nothing if it is damaged.
func (l *Log) vectorData(ctx context.Context, v DeletionVector) ([]byte, error) {
	size := int(max(v.SizeInBytes, 0))
	if v.StorageType == InlineVector {
		data := decodeZ85(v.PathOrInlineDV)
		return data[:min(size, len(data))], nil
	}
	file, err := v.File(l.root)
	if err != nil {
		return nil, err
	}
	var offset int64
	if v.Offset != nil {
		offset = int64(*v.Offset)
	}
	r, err := l.store.Open(ctx, file, offset, int64(size)+vectorFraming)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	framed, err := io.ReadAll(r)
	if err != nil || len(framed) != size+vectorFraming {
		return nil, err
	}
	return unframe(framed), nil
}

func decodeVector(data []byte) (*roaring64.Bitmap, error) {
	// The bitmap starts with its number of buckets, for which the library allocates.
	if len(data) < 12 || binary.LittleEndian.Uint32(data) != vectorMagic || binary.LittleEndian.Uint64(data[4:]) > uint64(len(data)) {
		return nil, errors.New("not a deletion vector")
	}
	rows := roaring64.New()
	_, err := rows.ReadFrom(bytes.NewReader(data[4:]))
	return rows, err
}

// WriteDeletionVectors stores vectors in one new file, and describes each.
func (l *Log) WriteDeletionVectors(ctx context.Context, vectors []*roaring64.Bitmap) ([]*DeletionVector, error) {
	id := uuid.New()
	file := []byte{vectorFileVersion}
	described := make([]*DeletionVector, len(vectors))
	for i, rows := range vectors {
		rows.RunOptimize()
		bitmap, err := rows.ToBytes()
		if err != nil {
			return nil, err
		}
		data := append(binary.LittleEndian.AppendUint32(nil, vectorMagic), bitmap...)
		described[i] = DeletionVector{Offset: new(int32(len(file))), SizeInBytes: int32(len(data)), Cardinality: int64(rows.GetCardinality())}.InFile(id)
		file = binary.BigEndian.AppendUint32(file, uint32(len(data)))
		file = binary.BigEndian.AppendUint32(append(file, data...), crc32.ChecksumIEEE(data))
	}
	return described, storage.Write(ctx, l.store, l.root.Join(vectorFileName(id)), file)
}

// Z85 is the Base85 variant in which logs hold deletion vectors and their ids.
const z85Alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

// encodeZ85 takes a multiple of four bytes.
func encodeZ85(data []byte) string {
	text := make([]byte, len(data)/4*5)
	for block := range len(data) / 4 {
		value := binary.BigEndian.Uint32(data[block*4:])
		for i := 4; i >= 0; i-- {
			text[block*5+i] = z85Alphabet[value%85]
			value /= 85
		}
	}
	return string(text)
}

// decodeZ85 returns nothing if text is not Z85.
//
// Z85 has no way to end in fewer than four bytes. Java's writers add zero bytes, which the
// caller drops. Rust's start the last block with a # for each missing byte, as no full
// block can start.
func decodeZ85(text string) (data []byte) {
	for ; len(text) >= 5; text = text[5:] {
		digits := text[:5]
		if len(text) == 5 {
			digits = strings.TrimLeft(digits, "#")
		}
		block := decodeZ85Block(digits)
		if block == nil {
			return nil
		}
		data = append(data, block...)
	}
	if text != "" {
		return nil
	}
	return data
}

// decodeZ85Block returns one byte fewer than it has digits, or nil if they are not valid.
func decodeZ85Block(digits string) []byte {
	var value uint64
	for _, letter := range []byte(digits) {
		digit := strings.IndexByte(z85Alphabet, letter)
		if digit < 0 {
			return nil
		}
		value = value*85 + uint64(digit)
	}
	size := len(digits) - 1
	if size < 1 || value >= 1<<(8*size) {
		return nil
	}
	return binary.BigEndian.AppendUint64(nil, value)[8-size:]
}

package scalars

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// Each argument of Murmur3 and XXHash64 starts with one of these, which says how Spark holds it.
const (
	AsInt        = "i"
	AsLong       = "l"
	AsFloat      = "f"
	AsDouble     = "d"
	AsBigInteger = "n"
	AsBytes      = "b"
)

const sparkSeed = 42

// inMemory returns the bytes of a value that Spark hashes. DuckDB has written the numbers, so they parse.
func inMemory(tagged string) []byte {
	const javaFloatNaN, javaDoubleNaN = 0x7fc00000, 0x7ff8000000000000
	order, text := binary.LittleEndian, tagged[1:]
	switch tagged[:1] {
	case AsInt:
		n, _ := strconv.ParseInt(text, 10, 32)
		return order.AppendUint32(nil, uint32(n))
	case AsLong:
		n, _ := strconv.ParseInt(text, 10, 64)
		return order.AppendUint64(nil, uint64(n))
	case AsFloat:
		f, err := strconv.ParseFloat(text, 32)
		if err != nil || math.IsNaN(f) {
			return order.AppendUint32(nil, javaFloatNaN)
		}
		return order.AppendUint32(nil, math.Float32bits(float32(f)+0)) // Adding 0 makes 0 of -0.
	case AsDouble:
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(f) {
			return order.AppendUint64(nil, javaDoubleNaN)
		}
		return order.AppendUint64(nil, math.Float64bits(f+0))
	case AsBigInteger:
		n, _ := new(big.Int).SetString(text, 10)
		return twosComplement(n)
	}
	return []byte(text)
}

// twosComplement returns the fewest big-endian bytes that hold n with its sign.
func twosComplement(n *big.Int) []byte {
	if n.Sign() >= 0 {
		return n.FillBytes(make([]byte, n.BitLen()/8+1))
	}
	inverted := twosComplement(new(big.Int).Not(n))
	for i := range inverted {
		inverted[i] ^= 0xff
	}
	return inverted
}

// murmur3 seeds the hash of each value with that of the one before. No library has Spark's
// variant, which mixes each of the last bytes as a block of its own.
func murmur3(values []string) (*string, error) {
	h := uint32(sparkSeed)
	mix := func(block uint32) {
		h ^= bits.RotateLeft32(block*0xcc9e2d51, 15) * 0x1b873593
		h = bits.RotateLeft32(h, 13)*5 + 0xe6546b64
	}
	for _, value := range values {
		data := inMemory(value)
		length := uint32(len(data))
		for ; len(data) >= 4; data = data[4:] {
			mix(binary.LittleEndian.Uint32(data))
		}
		for _, b := range data {
			mix(uint32(int8(b)))
		}
		h ^= length
		h = (h ^ h>>16) * 0x85ebca6b
		h = (h ^ h>>13) * 0xc2b2ae35
		h ^= h >> 16
	}
	return new(strconv.Itoa(int(int32(h)))), nil
}

func xxhash64(values []string) (*string, error) {
	h, digest := uint64(sparkSeed), xxhash.New()
	for _, value := range values {
		digest.ResetWithSeed(h)
		_, _ = digest.Write(inMemory(value)) // It never fails.
		h = digest.Sum64()
	}
	return new(strconv.FormatInt(int64(h), 10)), nil
}

// sha2 takes bytes, and a number of bits.
func sha2(args []string) (*string, error) {
	var digest hash.Hash
	switch args[1] {
	case "224":
		digest = sha256.New224()
	case "0", "256":
		digest = sha256.New()
	case "384":
		digest = sha512.New384()
	case "512":
		digest = sha512.New()
	default:
		return nil, nil
	}
	digest.Write([]byte(args[0]))
	return new(hex.EncodeToString(digest.Sum(nil))), nil
}

package scalars

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"slices"
	"strings"

	"tarn/internal/ground/fault"
)

var errAES = fault.ErrInvalid.Sub("AES_CRYPTO_ERROR")

// scheme is a key, a mode and the data that is authenticated beside the message.
type scheme struct {
	block      cipher.Block
	mode       string
	ivSize     int
	additional []byte
}

func newScheme(key, mode, padding, additional string) (scheme, error) {
	block, err := aes.NewCipher([]byte(key))
	if err != nil {
		return scheme{}, fault.ErrInvalid.Sub("AES_KEY_LENGTH").New("an AES key must have 16, 24 or 32 bytes")
	}
	s := scheme{block: block, mode: strings.ToUpper(mode), additional: []byte(additional)}
	switch s.mode + " " + strings.ToUpper(padding) {
	case "GCM DEFAULT", "GCM NONE":
		s.ivSize = 12
		return s, nil
	case "CBC DEFAULT", "CBC PKCS":
		s.ivSize = aes.BlockSize
	case "ECB DEFAULT", "ECB PKCS":
	default:
		return s, fault.ErrUnsupported.Sub("AES_MODE").New("this mode or padding of AES is not supported; use GCM with NONE, or CBC or ECB with PKCS")
	}
	if additional != "" {
		return s, fault.ErrUnsupported.Sub("AES_MODE_AAD").New("only the mode GCM takes authenticated data")
	}
	return s, nil
}

// encrypt takes a message, a key, a mode, a padding, an IV and authenticated data. Its result starts with the IV.
func encrypt(args []string) (*string, error) {
	s, err := newScheme(args[1], args[2], args[3], args[5])
	if err != nil {
		return nil, err
	}
	message, iv := []byte(args[0]), []byte(args[4])
	if len(iv) == 0 {
		iv = make([]byte, s.ivSize)
		rand.Read(iv)
	}
	if len(iv) != s.ivSize {
		return nil, fault.ErrInvalid.Sub("AES_IV_LENGTH").New("the mode %s takes an IV of %d bytes", s.mode, s.ivSize)
	}
	if s.mode == "GCM" {
		gcm, _ := cipher.NewGCM(s.block) // AES has the block size that it needs.
		return new(string(iv) + string(gcm.Seal(nil, iv, message, s.additional))), nil
	}
	padding := aes.BlockSize - len(message)%aes.BlockSize
	message = append(message, bytes.Repeat([]byte{byte(padding)}, padding)...)
	if s.mode == "CBC" {
		cipher.NewCBCEncrypter(s.block, iv).CryptBlocks(message, message)
	} else {
		for block := range slices.Chunk(message, aes.BlockSize) {
			s.block.Encrypt(block, block)
		}
	}
	return new(string(iv) + string(message)), nil
}

// decrypt takes what encrypt gave, a key, a mode, a padding and authenticated data.
func decrypt(args []string) (*string, error) {
	s, err := newScheme(args[1], args[2], args[3], args[4])
	if err != nil {
		return nil, err
	}
	message, ok := s.open([]byte(args[0]))
	if !ok {
		return nil, errAES.New("the value cannot be decrypted; check the key and the mode, or use try_aes_decrypt to get NULL")
	}
	return new(string(message)), nil
}

func (s scheme) open(sealed []byte) (message []byte, ok bool) {
	if len(sealed) < s.ivSize+aes.BlockSize {
		return nil, false
	}
	iv, message := sealed[:s.ivSize], sealed[s.ivSize:]
	switch {
	case s.mode == "GCM":
		gcm, _ := cipher.NewGCM(s.block) // AES has the block size that it needs.
		message, err := gcm.Open(nil, iv, message, s.additional)
		return message, err == nil
	case len(message)%aes.BlockSize != 0:
		return nil, false
	case s.mode == "CBC":
		cipher.NewCBCDecrypter(s.block, iv).CryptBlocks(message, message)
	default:
		for block := range slices.Chunk(message, aes.BlockSize) {
			s.block.Decrypt(block, block)
		}
	}
	padding := message[len(message)-1]
	if padding == 0 || padding > aes.BlockSize {
		return nil, false
	}
	return bytes.CutSuffix(message, bytes.Repeat([]byte{padding}, int(padding)))
}

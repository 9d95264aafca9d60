package duck

// void tarnChangeCase(void *, void *, void *);
import "C"

import (
	"strings"
	"unicode/utf8"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"tarn/internal/engine/query/ducksql"
)

// newCaser returns one of ducksql's case functions, for use by one thread.
func newCaser(name string) func(string) string {
	lower := cases.Lower(language.Und)
	switch name {
	case ducksql.Upper:
		return cases.Upper(language.Und).String
	case ducksql.Lower:
		return lower.String
	}
	title := cases.Title(language.Und)
	return func(text string) string {
		words := strings.Split(text, " ")
		for i, word := range words {
			_, first := utf8.DecodeRuneInString(word)
			words[i] = title.String(word[:first]) + lower.String(word)[len(lower.String(word[:first])):]
		}
		return strings.Join(words, " ")
	}
}

func (i *instance) registerCasers() (ok bool) {
	for _, name := range []string{ducksql.Upper, ducksql.Lower, ducksql.Title} {
		if !i.registerScalar(name, C.tarnChangeCase, duckdb.TypeVarchar, duckdb.TypeVarchar) {
			return false
		}
	}
	return true
}

//export tarnChangeCase
func tarnChangeCase(info, input, output unsafe.Pointer) {
	change, chunk := newCaser(callOf(info).name), duckdb.DataChunk{Ptr: input}
	texts := duckdb.VectorGetData(duckdb.DataChunkGetVector(chunk, 0))
	for row := range duckdb.DataChunkGetSize(chunk) {
		duckdb.VectorAssignStringElementLen(duckdb.Vector{Ptr: output}, row, []byte(change(string(bytesAt(texts, int(row))))))
	}
}

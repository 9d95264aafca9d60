package duck

// void tarnRebase(void *, void *, void *);
import "C"

import (
	"time"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"tarn/internal/formats/datafile"
)

func (i *instance) registerRebase() (ok bool) {
	return i.registerScalar(Rebase, C.tarnRebase, duckdb.TypeBigInt, duckdb.TypeBigInt, duckdb.TypeVarchar)
}

//export tarnRebase
func tarnRebase(info, input, output unsafe.Pointer) {
	chunk := duckdb.DataChunk{Ptr: input}
	legacy := integers(chunk, 0)
	if len(legacy) == 0 {
		return
	}
	// The zone is a constant.
	rebase, err := datafile.Rebaser(string(bytesAt(duckdb.VectorGetData(duckdb.DataChunkGetVector(chunk, 1)), 0)))
	if err != nil {
		duckdb.ScalarFunctionSetError(duckdb.FunctionInfo{Ptr: info}, err.Error())
		return
	}
	rebased := unsafe.Slice((*int64)(duckdb.VectorGetData(duckdb.Vector{Ptr: output})), len(legacy))
	for row, microseconds := range legacy {
		rebased[row] = rebase(time.UnixMicro(microseconds)).UnixMicro()
	}
}

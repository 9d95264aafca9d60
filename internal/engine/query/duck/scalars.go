package duck

// void tarnCall(void *, void *, void *);
import "C"

import (
	"fmt"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"tarn/internal/engine/query/scalars"
	"tarn/internal/ground/fault"
)

func (i *instance) registerDispatcher() (ok bool) {
	return i.registerScalar(scalars.Dispatcher, C.tarnCall, duckdb.TypeBlob, duckdb.TypeVarchar, duckdb.TypeList)
}

//export tarnCall
func tarnCall(info, input, output unsafe.Pointer) {
	chunk, results := duckdb.DataChunk{Ptr: input}, duckdb.Vector{Ptr: output}
	function := scalars.Find(scalars.Name(bytesAt(duckdb.VectorGetData(duckdb.DataChunkGetVector(chunk, 0)), 0)))
	arguments := argumentReader(duckdb.DataChunkGetVector(chunk, 1))
	duckdb.VectorEnsureValidityWritable(results)
	for row := range duckdb.DataChunkGetSize(chunk) {
		var value *string
		var err error
		if args, ok := arguments(int(row)); ok {
			value, err = function(args)
		}
		switch class := fault.ClassOf(err); {
		case err != nil:
			duckdb.ScalarFunctionSetError(duckdb.FunctionInfo{Ptr: info}, fmt.Sprintf("[%s %s] %s", class.Name, class.State, err))
			return
		case value == nil:
			duckdb.ValiditySetRowInvalid(duckdb.VectorGetValidity(results), row)
		default:
			duckdb.VectorAssignStringElementLen(results, row, []byte(*value))
		}
	}
}

// argumentReader reads lists of BLOBs. It reports false for one that is or holds NULL.
func argumentReader(lists duckdb.Vector) func(row int) ([]string, bool) {
	elements := duckdb.ListVectorGetChild(lists)
	spans, validLists := duckdb.VectorGetData(lists), duckdb.VectorGetValidity(lists)
	blobs, validBlobs := duckdb.VectorGetData(elements), duckdb.VectorGetValidity(elements)
	return func(row int) ([]string, bool) {
		if !isValid(validLists, row) {
			return nil, false
		}
		span := at[struct{ offset, length uint64 }](spans, row)
		args := make([]string, span.length)
		for i := range args {
			if !isValid(validBlobs, int(span.offset)+i) {
				return nil, false
			}
			args[i] = string(bytesAt(blobs, int(span.offset)+i))
		}
		return args, true
	}
}

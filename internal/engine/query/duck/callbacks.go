package duck

/*
#include <stdint.h>
#include <stdlib.h>

void tarnIsLive(void *, void *, void *);
void tarnRelease(void *);
void tarnSourceBind(void *);
void tarnSourceInit(void *);
void tarnSourceNext(void *, void *);
void tarnSourceStop(void *);
*/
import "C"

import (
	"runtime/cgo"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"tarn/internal/ground/fault"
)

func (i *instance) registerCallbacks() error {
	bigint := duckdb.CreateLogicalType(duckdb.TypeBigInt)
	defer duckdb.DestroyLogicalType(&bigint)

	sourceRows := duckdb.CreateTableFunction()
	defer duckdb.DestroyTableFunction(&sourceRows)
	duckdb.TableFunctionSetName(sourceRows, SourceRows)
	duckdb.TableFunctionAddParameter(sourceRows, bigint)
	duckdb.TableFunctionSetExtraInfo(sourceRows, box(i.handle), C.free)
	duckdb.TableFunctionSetBind(sourceRows, C.tarnSourceBind)
	duckdb.TableFunctionSetInit(sourceRows, C.tarnSourceInit)
	duckdb.TableFunctionSetFunction(sourceRows, C.tarnSourceNext)

	if !i.registerScalar(IsLive, C.tarnIsLive, duckdb.TypeBoolean, duckdb.TypeBigInt, duckdb.TypeBigInt) || !i.registerCasers() || !i.registerRebase() || !i.registerDispatcher() ||
		duckdb.RegisterTableFunction(i.main.Connection, sourceRows) == duckdb.StateError {
		return fault.ErrInternal.New("the query engine refused Tarn's functions")
	}
	return nil
}

// scalarCall is what the callback of a scalar function is told.
type scalarCall struct {
	name     string
	instance *instance
}

func callOf(info unsafe.Pointer) scalarCall {
	return unbox[scalarCall](duckdb.ScalarFunctionGetExtraInfo(duckdb.FunctionInfo{Ptr: info}))
}

func (i *instance) registerScalar(name string, callback unsafe.Pointer, result duckdb.Type, parameters ...duckdb.Type) (ok bool) {
	function := duckdb.CreateScalarFunction()
	defer duckdb.DestroyScalarFunction(&function)
	declare := func(set func(duckdb.ScalarFunction, duckdb.LogicalType), t duckdb.Type) {
		logical := logicalType(t)
		defer duckdb.DestroyLogicalType(&logical)
		set(function, logical)
	}
	for _, t := range parameters {
		declare(duckdb.ScalarFunctionAddParameter, t)
	}
	declare(duckdb.ScalarFunctionSetReturnType, result)
	duckdb.ScalarFunctionSetName(function, name)
	duckdb.ScalarFunctionSetExtraInfo(function, box(cgo.NewHandle(scalarCall{name, i})), C.tarnRelease)
	duckdb.ScalarFunctionSetFunction(function, callback)
	return duckdb.RegisterScalarFunction(i.main.Connection, function) != duckdb.StateError
}

// logicalType takes a list for one of BLOBs.
func logicalType(t duckdb.Type) duckdb.LogicalType {
	if t != duckdb.TypeList {
		return duckdb.CreateLogicalType(t)
	}
	element := duckdb.CreateLogicalType(duckdb.TypeBlob)
	defer duckdb.DestroyLogicalType(&element)
	return duckdb.CreateListType(element)
}

// box puts a handle in C memory, where DuckDB may keep it.
func box(handle cgo.Handle) unsafe.Pointer {
	pointer := C.malloc(C.sizeof_uintptr_t)
	*(*cgo.Handle)(pointer) = handle
	return pointer
}

func unbox[T any](pointer unsafe.Pointer) T { return (*(*cgo.Handle)(pointer)).Value().(T) }

//export tarnIsLive
func tarnIsLive(info, input, output unsafe.Pointer) {
	s := callOf(info).instance
	s.mu.RLock()
	vectors := s.vectors
	s.mu.RUnlock()

	chunk := duckdb.DataChunk{Ptr: input}
	numbers, positions := integers(chunk, 0), integers(chunk, 1)
	live := unsafe.Slice((*bool)(duckdb.VectorGetData(duckdb.Vector{Ptr: output})), len(numbers))
	markLive(live, numbers, positions, vectors)
}

//export tarnSourceBind
func tarnSourceBind(pointer unsafe.Pointer) {
	info := duckdb.BindInfo{Ptr: pointer}
	number := duckdb.BindGetParameter(info, 0)
	defer duckdb.DestroyValue(&number)
	owner := unbox[*instance](duckdb.BindGetExtraInfo(info))
	owner.mu.RLock()
	scan := owner.sources[duckdb.GetInt64(number)]
	owner.mu.RUnlock()
	for i, name := range scan.names {
		duckdb.BindAddResultColumn(info, name, scan.types[i])
	}
	duckdb.BindSetCardinality(info, duckdb.IdxT(scan.Rows), false)
	duckdb.BindSetBindData(info, box(scan.handle), C.free)
}

//export tarnSourceInit
func tarnSourceInit(pointer unsafe.Pointer) {
	info := duckdb.InitInfo{Ptr: pointer}
	cursor := unbox[*source](duckdb.InitGetBindData(info)).start()
	duckdb.InitSetInitData(info, box(cgo.NewHandle(cursor)), C.tarnSourceStop)
}

//export tarnSourceNext
func tarnSourceNext(pointer, output unsafe.Pointer) {
	info := duckdb.FunctionInfo{Ptr: pointer}
	if err := unbox[*cursor](duckdb.FunctionGetInitData(info)).next(duckdb.DataChunk{Ptr: output}); err != nil {
		s := unbox[*instance](duckdb.FunctionGetExtraInfo(info))
		s.mu.Lock()
		defer s.mu.Unlock()
		s.failure = err
		duckdb.FunctionSetError(info, sourceFailed)
	}
}

//export tarnSourceStop
func tarnSourceStop(pointer unsafe.Pointer) {
	unbox[*cursor](pointer).stop()
	tarnRelease(pointer)
}

//export tarnRelease
func tarnRelease(pointer unsafe.Pointer) {
	(*(*cgo.Handle)(pointer)).Delete()
	C.free(pointer)
}

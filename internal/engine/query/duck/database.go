package duck

import (
	"context"
	"fmt"
	"maps"
	"runtime/cgo"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
)

// instance is an Instance in this process.
type instance struct {
	db   duckdb.Database
	main connection
	// handle leads callbacks to the instance.
	handle cgo.Handle

	// DuckDB's threads reach the rest through callbacks.
	mu      sync.RWMutex
	vectors []*roaring64.Bitmap
	sources []*source
	// failure is what made a source fail.
	failure error
}

// Open starts an instance in this process, which takes longer than a small query.
func Open() (Instance, error) {
	var config duckdb.Config
	duckdb.CreateConfig(&config)
	defer duckdb.DestroyConfig(&config)
	for _, name := range []string{"autoinstall_known_extensions", "autoload_known_extensions", "allow_community_extensions", "enable_external_file_cache"} {
		if duckdb.SetConfig(config, name, "false") == duckdb.StateError {
			return nil, fault.ErrInternal.New("the query engine has no setting %s", name)
		}
	}
	i := &instance{}
	var message string
	if duckdb.OpenExt("", &i.db, config, &message) == duckdb.StateError {
		return nil, fault.ErrInternal.New("the query engine did not start: %s", message)
	}
	i.handle = cgo.NewHandle(i)
	i.main = i.connect()
	err := i.registerCallbacks()
	if err == nil {
		err = i.main.exec(context.Background(), `SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian';
			SET GLOBAL enable_geoparquet_conversion = false; SET partitioned_write_max_open_files = `+openFileBudget())
	}
	if err != nil {
		i.Close()
		return nil, err
	}
	return i, nil
}

// openFileBudget is how many partitions a write may fill at once. Beyond that it
// has to start new files for partitions that it has closed.
func openFileBudget() string {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return strconv.FormatUint(min(max(limit.Cur/2, 100), 50_000), 10)
}

func (i *instance) Confine(ctx context.Context, limits Limits) error {
	settings := fmt.Sprintf("SET temp_directory = %s; SET allowed_directories = [%s];",
		ducksql.String(limits.SpillDir), quoted(limits.Dirs))
	if limits.Memory > 0 {
		settings += fmt.Sprintf("SET memory_limit = '%dB';", limits.Memory)
	}
	settings += fmt.Sprintf("SET allowed_configs = [%s];", quoted(slices.Collect(maps.Keys(Frugal))))
	return i.main.exec(ctx, settings+"SET enable_external_access = false; SET lock_configuration = true")
}

func quoted(texts []string) string { return strings.Join(slice.Map(texts, ducksql.String), ", ") }

func (i *instance) Add(ctx context.Context, inputs Inputs) error {
	sources, err := slice.TryMap(inputs.Sources, func(s Source) (*source, error) { return i.newSource(ctx, s) })
	i.mu.Lock()
	defer i.mu.Unlock()
	i.vectors = append(i.vectors, inputs.Vectors...)
	i.sources = append(i.sources, sources...)
	return err
}

func (*instance) IsLost() bool { return false }

func (*instance) PeakMemory() int64 { return 0 }

func (i *instance) Close() {
	i.main.close()
	duckdb.Close(&i.db)
	for _, s := range i.sources {
		s.close()
	}
	i.handle.Delete()
}

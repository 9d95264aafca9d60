package query

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"encoding/json"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

// The columns that a Read can add to a table's own. All are BIGINT.
const (
	FileColumn       = "file_number" // table.File.Number
	PositionColumn   = "file_position"
	RowIDColumn      = "row_id"
	RowVersionColumn = "row_version"
)

// Read says what to take from a table.
type Read struct {
	Table table.Definition
	Files []table.File
	// Columns are positions in the schema, and keep those as their names.
	Columns []int
	// Positions adds FileColumn and PositionColumn.
	Positions bool
	// RowIDs adds RowIDColumn and RowVersionColumn.
	RowIDs bool
}

func (r Read) needsNoData() bool { return !r.Positions && !r.RowIDs && r.OnlyPartitions() }

// OnlyPartitions reports whether all Columns are partition columns, whose values are known without reading a file.
func (r Read) OnlyPartitions() bool {
	return !slices.ContainsFunc(r.Columns, func(i int) bool { return !r.Table.IsPartition(r.Table.Schema.Fields[i]) })
}

// scan is a Read under way.
type scan struct {
	Read
	statement *Statement
	files     []scanFile
}

type scanFile struct {
	*table.File
	// deleted is loaded by localise.
	deleted *roaring64.Bitmap
	// path is where DuckDB finds the file. It is empty until a remote one is fetched.
	path           string
	legacyCalendar legacyCalendar
}

// newScan finds the files, and adds up those that have to be fetched.
func (s *Statement) newScan(ctx context.Context, read Read) (sc *scan, remoteBytes int64, err error) {
	sc = &scan{Read: read, statement: s}
	root := read.Table.Root
	for i := range read.Files {
		file := scanFile{File: &read.Files[i]}
		if err := storage.MayRead(ctx, read.Table.Store, file.Location); err != nil {
			return nil, 0, err
		}
		// A file elsewhere on disk goes through the store.
		if root.IsLocal() && root.Contains(file.Location) {
			file.path = file.Location.Path()
		} else {
			remoteBytes += file.Size
		}
		sc.files = append(sc.files, file)
	}
	return sc, remoteBytes, nil
}

// pin reports whether the cache has room to keep so much more until the statement ends.
func (s *Statement) pin(bytes int64) bool {
	if s.pinned+bytes > s.engine.cache.limit/2 {
		return false
	}
	s.pinned += bytes
	return true
}

// Read returns a SELECT of the live rows of some files.
func (s *Statement) Read(ctx context.Context, read Read) (string, error) {
	read.Columns = slices.Compact(slices.Sorted(slices.Values(read.Columns)))
	for _, i := range read.Columns {
		if f := read.Table.Schema.Fields[i]; isCollated(f) {
			return "", fault.ErrUnsupported.Sub("COLLATION").New("column %s has a collation other than UTF8_BINARY, which Tarn does not support; leave the column out, or use the engine that made it", f.Name)
		}
	}
	sc, remoteBytes, err := s.newScan(ctx, read)
	if err != nil {
		return "", err
	}
	if len(sc.files) == 0 {
		return sc.empty(), nil
	}
	// On disk, DuckDB gets partition values from footers faster than it makes up rows.
	if counts, ok := sc.liveCounts(); ok && (remoteBytes > 0 || len(read.Columns) == 0) {
		return sc.selectFromLog(counts)
	}
	s.Allow(read.Table.Root)
	if _, err := s.TempDir(); err != nil {
		return "", err
	}
	if !s.pin(remoteBytes) {
		return sc.inBatches(ctx), nil
	}
	files, _, err := sc.localise(ctx, sc.files)
	if err != nil {
		return "", err
	}
	return sc.selectFrom(ctx, files)
}

func isCollated(f types.Field) bool {
	var collations map[string]string
	if json.Unmarshal(f.Metadata["__COLLATIONS"], &collations) == nil {
		for _, name := range collations {
			if name != "spark.UTF8_BINARY" {
				return true
			}
		}
	}
	for t := &f.Type; t != nil; t = t.Element {
		if slices.ContainsFunc(t.Fields, isCollated) || t.Key != nil && isCollated(types.Field{Type: *t.Key}) {
			return true
		}
	}
	return false
}

// liveCounts returns each file's rows, if the log says all that the scan needs.
func (sc *scan) liveCounts() (counts []int64, ok bool) {
	if !sc.needsNoData() {
		return nil, false
	}
	for _, file := range sc.files {
		if file.LiveRows == nil {
			return nil, false
		}
		counts = append(counts, *file.LiveRows)
	}
	return counts, true
}

// localise returns copies of files with their paths and deleted rows, and the
// directory that holds those which were fetched.
func (sc *scan) localise(ctx context.Context, files []scanFile) (local []scanFile, pins string, err error) {
	s := sc.statement
	local = slices.Clone(files)
	var withDeletes []*scanFile
	var downloads []download
	for i := range local {
		file := &local[i]
		if file.Deleted != nil {
			withDeletes = append(withDeletes, file)
		}
		if file.path != "" {
			continue
		}
		if pins == "" {
			if pins, err = os.MkdirTemp(s.dir, ""); err != nil {
				return nil, "", localFailure(err)
			}
		}
		file.path = filepath.Join(pins, strconv.Itoa(i))
		downloads = append(downloads, download{from: file.Location, size: file.Size, version: fmt.Sprint(sc.Table.ID, file.ModificationTime), to: file.path})
	}
	s.mu.Lock()
	for _, d := range downloads {
		s.fetched[d.to] = d
	}
	s.mu.Unlock()
	err = parallel.Each(ctx, parallelRequests, withDeletes, func(ctx context.Context, file *scanFile) (err error) {
		file.deleted, err = file.Deleted(ctx)
		return err
	})
	if err != nil {
		return nil, pins, err
	}
	return local, pins, s.engine.cache.fetch(ctx, sc.Table.Store, downloads)
}

// Fetch returns where the files of a read are on disk until the statement ends, by their
// numbers. It returns none if they do not fit in the cache together.
func (s *Statement) Fetch(ctx context.Context, read Read) (map[int]string, error) {
	paths := map[int]string{}
	sc, remoteBytes, err := s.newScan(ctx, read)
	if err != nil || !s.pin(remoteBytes) {
		return paths, err
	}
	if _, err := s.TempDir(); err != nil {
		return nil, err
	}
	local, _, err := sc.localise(ctx, sc.files)
	for _, file := range local {
		paths[file.Number] = file.path
	}
	return paths, err
}

// Scan returns a SELECT of some columns of a table, from the files that may hold
// rows which satisfy the predicate. The caller still has to filter the rows.
func (s *Statement) Scan(ctx context.Context, snapshot table.Snapshot, columns []int, predicate table.Predicate) (string, error) {
	read, _, err := Prune(ctx, snapshot, columns, predicate)
	if err != nil {
		return "", err
	}
	return s.Read(ctx, read)
}

// Prune returns what Scan reads, and how many files the table has.
func Prune(ctx context.Context, snapshot table.Snapshot, columns []int, predicate table.Predicate) (read Read, total int, err error) {
	read = Read{Table: snapshot.Describe(), Columns: columns}
	read.Files, total, err = snapshot.DataFiles(ctx, table.Selection{Predicate: predicate, CountRows: read.needsNoData()})
	return read, total, err
}

// Head is Prune for a query that wants any so many rows: it keeps the first files that hold them.
func Head(ctx context.Context, snapshot table.Snapshot, columns []int, rows int64) (read Read, total int, err error) {
	files, total, err := snapshot.DataFiles(ctx, table.Selection{CountRows: true})
	needed := 0
	for ; needed < len(files) && rows > 0; needed++ {
		if live := files[needed].LiveRows; live != nil {
			rows -= *live
		}
	}
	return Read{Table: snapshot.Describe(), Files: files[:needed], Columns: columns}, total, err
}

package query

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"tarn/internal/engine/query/cache"
	"tarn/internal/engine/query/excerpt"
	"tarn/internal/formats/datafile"
	"tarn/internal/formats/table"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/types"
)

// diskShares divides the space that an engine is given for files from object stores.
type diskShares struct {
	// cache is for what is kept between statements.
	cache int64
	// pinned is for the excerpts that a statement holds until it ends.
	pinned int64
	// batch is for each of the two that a larger scan holds at a time.
	batch int64
}

// largestBatch keeps the wait for a large scan's first rows short.
const largestBatch = 256 << 20

func shareOut(bytes int64) diskShares {
	return diskShares{cache: bytes / 2, pinned: bytes / 8 * 3, batch: min(bytes/16, largestBatch)}
}

// hasRoomFor reports whether the statement may pin so much more.
func (s *Statement) hasRoomFor(bytes int64) bool { return s.pinned+bytes <= s.engine.disk.pinned }

// fetch writes the excerpts among some parts, gives them their paths, and has each finished. It
// returns the directory that holds them, if there are any.
func (s *Statement) fetch(ctx context.Context, parts []part, finish func(context.Context, *part) error) (dir string, err error) {
	var unwritten []*part
	for i := range parts {
		if parts[i].path == "" {
			unwritten = append(unwritten, &parts[i])
		}
	}
	if len(unwritten) == 0 {
		return "", nil
	}
	if dir, err = os.MkdirTemp(s.dir, ""); err != nil {
		return "", localFailure(err)
	}
	s.mu.Lock()
	for i, p := range unwritten {
		p.path = filepath.Join(dir, strconv.Itoa(i))
		s.fetched[p.path] = p.excerpt.Original
	}
	s.mu.Unlock()
	return dir, parallel.Each(ctx, cache.ParallelRequests, unwritten, func(ctx context.Context, p *part) error {
		err := p.excerpt.Write(ctx, p.path)
		if err == nil {
			err = finish(ctx, p)
		}
		return readFailure(p.excerpt.Original, err)
	})
}

// mend readies a part that has been fetched for DuckDB.
func (sc *scan) mend(ctx context.Context, p *part) error {
	wanted := types.StructOf()
	for _, o := range sc.storedOutputs() {
		o.field.Type = o.declared
		wanted.Fields = append(wanted.Fields, o.field)
	}
	return datafile.WithFooterAt(ctx, p.path, func(footer *datafile.Footer) error {
		p.oddTimes = slices.ContainsFunc(footer.Columns, footer.HoldsOddTimes)
		root := datafile.Node{Kind: types.Struct, Children: footer.Columns}
		return footer.Mend(ctx, p.path, variantsIn(root, wanted, sc.Table.Mapping))
	})
}

// Prefetch brings the files of a read into the cache, whole, if there is room for them all.
func (s *Statement) Prefetch(ctx context.Context, read Read) error {
	if _, err := s.newScan(ctx, read); err != nil || !s.hasRoomFor(table.TotalOf(read.Files).Bytes) {
		return err
	}
	return parallel.Each(ctx, cache.ParallelRequests, read.Files, func(ctx context.Context, file table.File) error {
		source := s.Open(read.Table, file)
		return readFailure(source, source.Load(ctx))
	})
}

// Fetch returns where the files of a read are on disk, whole, until the statement ends, by
// their numbers. It returns none if there is no room for them all.
func (s *Statement) Fetch(ctx context.Context, read Read) (map[int]string, error) {
	sc, err := s.newScan(ctx, read)
	if err != nil {
		return nil, err
	}
	var all planned
	for i := range sc.Files {
		file := &sc.Files[i]
		if sc.isInPlace(file) {
			all.parts = append(all.parts, part{File: file, path: file.Location.Path()})
		} else {
			all.parts = append(all.parts, part{File: file, excerpt: excerpt.Whole(s.Open(sc.Table, *file))})
		}
	}
	if !s.hasRoomFor(all.bytesToFetch()) {
		return nil, nil
	}
	s.pinned += all.bytesToFetch()
	if _, err := s.TempDir(); err != nil {
		return nil, err
	}
	_, err = s.fetch(ctx, all.parts, func(context.Context, *part) error { return nil })
	paths := map[int]string{}
	for _, p := range all.parts {
		paths[p.Number] = p.path
	}
	return paths, err
}

// Open returns a data file of a table, to be read through the cache.
func (s *Statement) Open(of table.Definition, file table.File) *cache.File {
	return s.reader.Open(of.Store, file.Location, file.Size, fmt.Sprint(of.ID, file.ModificationTime))
}

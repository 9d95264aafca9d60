package write

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"tarn/internal/engine/query"
	"tarn/internal/formats/delta"
)

// Row groups with this many rows or bytes gain little from being encoded again.
const (
	largeGroupRows  = 50_000
	largeGroupBytes = 4 << 20
	// A smaller file is not worth the look at its footer.
	smallestSpliced = 256 << 10
)

// spliceable is files that one footer can stand for.
type spliceable struct {
	files  []delta.ScanFile
	groups []rowGroups
	bytes  int64
}

// spliceLarge joins the files of a merge whose row groups can stay as they are, and
// returns the others. The new files lack statistics unless Tarn wrote their parts.
func (w *Writer) spliceLarge(ctx context.Context, m Merge, staging string) (spliced []newFile, rest []delta.ScanFile, err error) {
	if m.Decode || len(m.Keys) > 0 || !w.mayCopyChunks() {
		return nil, m.Files, nil
	}
	paths, err := w.fetchSpliceable(ctx, m.Files)
	if err != nil {
		return nil, nil, err
	}
	var sets []*spliceable
	for _, file := range m.Files {
		groups, ok := w.largeGroups(file, paths[file.Path])
		if !ok {
			rest = append(rest, file)
			continue
		}
		i := slices.IndexFunc(sets, func(s *spliceable) bool { return s.bytes+file.Size <= m.FileBytes && s.groups[0].joins(groups) })
		if i < 0 {
			i, sets = len(sets), append(sets, &spliceable{})
		}
		sets[i].files, sets[i].groups, sets[i].bytes = append(sets[i].files, file), append(sets[i].groups, groups), sets[i].bytes+file.Size
	}
	// Rather than leave several small files, the sets that are small get encoded together.
	small := func(s *spliceable) bool { return s.bytes < m.FileBytes/2 }
	mixed := len(rest) > 0 || len(slices.DeleteFunc(slices.Clone(sets), func(s *spliceable) bool { return !small(s) })) > 1
	for _, set := range sets {
		if len(set.files) == 1 || mixed && small(set) {
			rest = append(rest, set.files...)
			continue
		}
		file, err := w.spliceSet(ctx, set, filepath.Join(staging, uuid.NewString()), len(spliced))
		if err != nil {
			return nil, nil, err
		}
		spliced = append(spliced, file)
	}
	return spliced, rest, nil
}

func (w *Writer) spliceSet(ctx context.Context, set *spliceable, path string, n int) (newFile, error) {
	written, err := w.spliceChecked(path, set.groups...)
	if err != nil {
		return newFile{}, err
	}
	if logged, ok := loggedRows(set.files); ok && logged != written.Rows {
		return newFile{}, w.checkCount(written.Rows, logged)
	}
	var stats string
	if first := set.groups[0]; w.layout.footerSuffices(first) {
		if written.Columns, err = w.footerStatistics(ctx, path, first.leaves()); err == nil {
			stats, err = w.statistics(ctx, written)
		}
	}
	return w.named(written, set.files[0], n, stats), err
}

// footerSuffices reports whether a file's footer gives all the statistics for the log.
func (l layout) footerSuffices(file rowGroups) bool { return file.isOwn() && l.isCoveredBy(file) }

// largeGroups reports whether a file's row groups can be copied from a path, which may
// be empty. Any damage is left for a rewrite to report.
func (w *Writer) largeGroups(file delta.ScanFile, path string) (groups rowGroups, ok bool) {
	if path == "" {
		return groups, false
	}
	groups, err := readRowGroups(path)
	if err != nil || groups.footer.IsSetEncryptionAlgorithm() {
		return groups, false
	}
	// Reading the new file back from an object store would cost more than encoding it.
	if !w.table.Log.Root().IsLocal() && !w.layout.footerSuffices(groups) {
		return groups, false
	}
	var dictionaries int64
	for _, group := range groups.footer.RowGroups {
		for _, chunk := range group.Columns {
			if group.NumRows == 0 || chunk.GetFilePath() != "" || chunk.MetaData == nil || !strings.EqualFold(chunk.MetaData.Codec.String(), w.layout.lastingCodec()) {
				return groups, false
			}
			if start := chunk.MetaData.GetDictionaryPageOffset(); start > 0 {
				dictionaries += chunk.MetaData.DataPageOffset - start
			}
		}
	}
	// Other writers keep dictionaries of nearly unique values, which encoding again would save.
	if !groups.isOwn() && dictionaries > file.Size/4 {
		return groups, false
	}
	count := int64(len(groups.footer.RowGroups))
	return groups, count > 0 && (groups.footer.NumRows >= count*largeGroupRows || file.Size >= count*largeGroupBytes)
}

// describeSpliced gives statistics to the files that have none. Those in another
// writer's footers are not trusted, and reading the rows also proves the new file sound.
func (w *Writer) describeSpliced(ctx context.Context, adds []delta.Add, made []newFile) error {
	var files []delta.ScanFile
	for i, add := range adds {
		if add.Stats == "" {
			files = append(files, delta.ScanFile{Add: add, Number: i})
		}
	}
	measured, err := w.measure(ctx, files)
	if err != nil {
		return err
	}
	for _, file := range files {
		i := file.Number
		if err := w.checkCount(measured[i].Rows, made[i].Rows); err != nil {
			return err
		}
		if adds[i].Stats, err = w.layout.statistics(measured[i]); err != nil {
			return err
		}
	}
	return nil
}

// fetchSpliceable returns where on disk the files that are large and whole are, by their paths in the log.
func (w *Writer) fetchSpliceable(ctx context.Context, files []delta.ScanFile) (map[string]string, error) {
	var large []delta.ScanFile
	for _, file := range files {
		if file.Size >= smallestSpliced && file.DeletionVector == nil {
			large = append(large, delta.ScanFile{Add: file.Add, Number: len(large)})
		}
	}
	read, err := w.readOf(large, query.Read{})
	if err != nil {
		return nil, err
	}
	fetched, err := w.statement.Fetch(ctx, read)
	paths := map[string]string{}
	for number, path := range fetched {
		paths[large[number].Path] = path
	}
	return paths, err
}

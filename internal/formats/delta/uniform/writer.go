package uniform

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/skipping"
	"tarn/internal/formats/table"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

const (
	// manifestSize bounds what one removed file causes to be written again.
	manifestSize = 2000
	// Manifests under half that size are merged once there are over maxSmall.
	maxSmall = 16
	workers  = 32
)

// writer writes the manifests of one snapshot. It compares the table's live files with
// those of the parent snapshot, and so needs none of the commits between the two.
type writer struct {
	table      *delta.Snapshot
	layout     *layout
	store      storage.Store
	snapshot   snapshotRecord
	partitions []partition
	measured   []column
	ranges     func(delta.Add) []table.Bounds
	definition string
	header     map[string][]byte

	// zeros is kept by name of partition column.
	zeros map[string]zeroValue

	lock sync.Mutex
	// unlisted has the live files that no manifest has yet.
	unlisted  map[fileKey]bool
	manifests []manifest
	// pending has the entries for the next manifest of each kind.
	pending  map[manifestKind][]entry
	replaces bool
}

// manifestKind is what all the files of one manifest share.
type manifestKind struct {
	content  int32
	lacksIDs bool
}

func newWriter(table *delta.Snapshot, l *layout, m *metadata, snapshot snapshotRecord) (*writer, error) {
	partitions, err := l.partitions(table.Metadata)
	w := &writer{
		table: table, layout: l, store: table.Log.Store(), snapshot: snapshot, partitions: partitions, definition: manifestSchema(partitions),
		unlisted: map[fileKey]bool{}, zeros: map[string]zeroValue{}, pending: map[manifestKind][]entry{},
		header: map[string][]byte{
			"schema": []byte(encode(m.Schemas[len(m.Schemas)-1])), "schema-id": []byte(strconv.Itoa(m.SchemaID)),
			"partition-spec": []byte(encode(m.Specs[0].Fields)), "partition-spec-id": []byte("0"), "format-version": []byte("2"),
		},
	}
	var names [][]string
	for _, c := range l.columns {
		if !slices.ContainsFunc(partitions, func(p partition) bool { return p.id == c.id }) {
			w.measured, names = append(w.measured, c), append(names, c.names)
		}
	}
	w.ranges = skipping.Ranges(table.Describe(), names)
	return w, err
}

func (w *writer) newFile(prefix, suffix string) storage.Location {
	return directory(w.table).Join("files/" + prefix + "-" + rand.Text() + suffix)
}

// write returns the snapshot's manifest list and summary.
func (w *writer) write(ctx context.Context, parentList string) (string, map[string]string, error) {
	err := w.findLive(ctx)
	if err == nil && parentList != "" {
		err = w.carryOver(ctx, parentList)
	}
	if err == nil {
		err = w.listNew(ctx)
	}
	for kind, entries := range w.pending {
		if err == nil {
			err = w.flush(ctx, kind, entries)
		}
	}
	if err != nil {
		return "", nil, err
	}
	at := w.newFile("snap", ".avro")
	_, err = writeAvro(ctx, w.store, at, manifestListSchema, map[string][]byte{"format-version": []byte("2")}, w.manifests)
	return URI(at), w.summary(), err
}

func (w *writer) findLive(ctx context.Context) error {
	for add, err := range w.table.Files(ctx, delta.Paths|delta.Partitions) {
		if err != nil {
			return err
		}
		f, err := w.identify(add)
		if err != nil {
			return err
		}
		w.unlisted[f.key] = true
		if f.deletesKey != (fileKey{}) {
			w.unlisted[f.deletesKey] = true
		}
		if err := w.noteZeros(add); err != nil {
			return err
		}
	}
	return nil
}

// carryOver keeps the parent's manifests whose files are all live, and the live entries of the rest.
func (w *writer) carryOver(ctx context.Context, parentList string) error {
	parents, err := readListed[manifest](ctx, w.table, parentList)
	if err != nil {
		return err
	}
	isLarge := func(m manifest) bool { return m.files() >= manifestSize/2 }
	merges := len(slices.DeleteFunc(slices.Clone(parents), isLarge)) > maxSmall
	return parallel.Each(ctx, workers, parents, func(ctx context.Context, parent manifest) error {
		entries, err := readListed[entry](ctx, w.table, parent.Path)
		if err != nil {
			return err
		}
		live := w.strikeOff(entries)
		if len(live) == parent.files() && (!merges || isLarge(parent)) {
			w.keep(parent)
			return nil
		}
		for i := 0; i < len(live) && err == nil; i++ {
			live[i].Status, live[i].File.lacksIDs = existing, parent.lacksIDs()
			err = w.list(ctx, live[i])
		}
		return err
	})
}

func readListed[Row any](ctx context.Context, table *delta.Snapshot, uri string) ([]Row, error) {
	at, err := locate(table, uri)
	if err != nil {
		return nil, err
	}
	return readAvro[Row](ctx, table.Log.Store(), at)
}

// strikeOff returns the entries that are live, and takes them off the unlisted files.
func (w *writer) strikeOff(entries []entry) []entry {
	w.lock.Lock()
	defer w.lock.Unlock()
	return slices.DeleteFunc(entries, func(e entry) bool {
		key := e.File.key()
		live := w.unlisted[key]
		delete(w.unlisted, key)
		w.replaces = w.replaces || !live
		return !live
	})
}

// listNew stops at the last unlisted file. The newest come first, so that after a few
// commits no checkpoint's statistics are read.
func (w *writer) listNew(ctx context.Context) error {
	if len(w.unlisted) == 0 {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	start := func(key fileKey, f liveFile, describe func(context.Context, liveFile) (dataFile, error)) {
		if !w.unlisted[key] {
			return
		}
		delete(w.unlisted, key)
		group.Go(func() error {
			file, err := describe(ctx, f)
			if err != nil {
				return err
			}
			return w.list(ctx, entry{added, w.snapshot.ID, w.snapshot.Sequence, w.snapshot.Sequence, file})
		})
	}
	for add, err := range w.table.Files(ctx, delta.WholeFiles) {
		var f liveFile
		if err == nil {
			f, err = w.identify(add)
		}
		if err != nil {
			return errors.Join(group.Wait(), err)
		}
		start(f.key, f, w.describeData)
		start(f.deletesKey, f, w.writeDeletes)
		if len(w.unlisted) == 0 {
			break
		}
	}
	return group.Wait()
}

// list puts an entry in the next manifest, and writes that once it is full.
func (w *writer) list(ctx context.Context, e entry) error {
	var full []entry
	kind := manifestKind{min(max(e.File.Content, rows), deletes), e.File.lacksIDs}
	w.lock.Lock()
	w.pending[kind] = append(w.pending[kind], e)
	if len(w.pending[kind]) == manifestSize {
		full, w.pending[kind] = w.pending[kind], nil
	}
	w.replaces = w.replaces || kind.content == deletes && e.Status == added
	w.lock.Unlock()
	return w.flush(ctx, kind, full)
}

func (w *writer) flush(ctx context.Context, kind manifestKind, entries []entry) (err error) {
	if len(entries) == 0 {
		return nil
	}
	prefix := "manifest"
	if kind.lacksIDs {
		prefix = lackingIDsPrefix
	}
	at := w.newFile(prefix, ".avro")
	m := manifest{Path: URI(at), Content: kind.content, Sequence: w.snapshot.Sequence, MinSequence: w.snapshot.Sequence, SnapshotID: w.snapshot.ID}
	for _, e := range entries {
		m.MinSequence = min(m.MinSequence, e.Sequence)
		if e.Status == added {
			m.AddedFiles, m.AddedRows = m.AddedFiles+1, m.AddedRows+e.File.Rows
		} else {
			m.ExistingFiles, m.ExistingRows = m.ExistingFiles+1, m.ExistingRows+e.File.Rows
		}
	}
	header := maps.Clone(w.header)
	header["content"] = []byte([]string{"data", "deletes"}[kind.content])
	m.Length, err = writeAvro(ctx, w.store, at, w.definition, header, entries)
	w.keep(m)
	return err
}

func (w *writer) keep(m manifest) {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.manifests = append(w.manifests, m)
}

func (w *writer) summary() map[string]string {
	total := func(content int32) (files, count int64) {
		for _, m := range w.manifests {
			if m.Content == content {
				files, count = files+int64(m.files()), count+m.AddedRows+m.ExistingRows
			}
		}
		return files, count
	}
	summary := map[string]string{
		"operation": appendOperation, "delta-version": strconv.FormatInt(w.table.Version, 10), "total-equality-deletes": "0", zerosKey: encode(w.zeros),
	}
	if w.replaces {
		summary["operation"] = overwriteOperation
	}
	for content, names := range [][2]string{rows: {"total-data-files", "total-records"}, deletes: {"total-delete-files", "total-position-deletes"}} {
		files, count := total(int32(content))
		summary[names[0]], summary[names[1]] = strconv.FormatInt(files, 10), strconv.FormatInt(count, 10)
	}
	var lackingIDs int
	for _, m := range w.manifests {
		if m.lacksIDs() {
			lackingIDs += m.files()
		}
	}
	if lackingIDs > 0 {
		summary[lackingIDsKey] = strconv.Itoa(lackingIDs)
	}
	return summary
}

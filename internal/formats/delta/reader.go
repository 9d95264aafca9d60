package delta

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"tarn/internal/ground/storage"
)

const (
	// smallFile is the size up to which a log file is fetched whole and ahead of need.
	smallFile = 2 << 20
	// readAhead bounds the files in flight, and readAheadBytes their size.
	readAhead      = 64
	readAheadBytes = 16 << 20
	cacheBytes     = 32 << 20
)

// errStop ends a read early without failing it.
var errStop = errors.New("stop")

// Reader streams the actions of log files. It keeps small files, as a snapshot
// reads the same ones for its state and then for its files.
type Reader struct {
	log *Log

	mu     sync.Mutex
	cache  map[storage.Location][]byte
	cached int
}

// NewReader returns a reader of l's files.
func (l *Log) NewReader() *Reader { return &Reader{log: l, cache: map[storage.Location][]byte{}} }

// Log returns the log that r reads.
func (r *Reader) Log() *Log { return r.log }

// Visitor is given each action, and the log file that holds it.
type Visitor func(file *LogFile, action Action) error

// Read visits the actions of files in order, in bounded memory. The actions in
// sidecars are left to ReadCheckpoint.
func (r *Reader) Read(ctx context.Context, files []LogFile, want Projection, visit Visitor) error {
	ctx, cancel := context.WithCancel(ctx)
	var fetching sync.WaitGroup
	defer fetching.Wait()
	defer cancel()

	ahead := make([]chan fetched, len(files))
	next, bytesAhead := 0, int64(0)
	for i := range files {
		for ; next < len(files) && (next == i || next < i+readAhead && bytesAhead < readAheadBytes); next++ {
			file := files[next]
			if file.Size > smallFile || len(files) == 1 {
				continue
			}
			done := make(chan fetched, 1)
			ahead[next], bytesAhead = done, bytesAhead+file.Size
			fetching.Go(func() { done <- r.fetch(ctx, file, want) })
		}

		visitOne := func(action Action) error { return visit(&files[i], action) }
		if ahead[i] == nil {
			if err := r.stream(ctx, files[i], want, visitOne); err != nil {
				return err
			}
			continue
		}
		f := <-ahead[i]
		bytesAhead -= files[i].Size
		if err := f.replay(ctx, files[i], want, visitOne); err != nil {
			return err
		}
	}
	return nil
}

// fetched is a file that was read ahead: a commit's actions, or a checkpoint's content. That
// is decoded only in its turn, as it may expand to any size.
type fetched struct {
	actions    []Action
	checkpoint []byte
	err        error
}

func (r *Reader) fetch(ctx context.Context, file LogFile, want Projection) (f fetched) {
	if file.isParquet() {
		f.checkpoint, f.err = r.Content(ctx, file.Object)
		return f
	}
	f.err = r.stream(ctx, file, want, func(action Action) error {
		f.actions = append(f.actions, action)
		return nil
	})
	return f
}

func (f fetched) replay(ctx context.Context, file LogFile, want Projection, visit func(Action) error) error {
	if f.err != nil {
		return f.err
	}
	if file.isParquet() {
		return decodeSmallParquet(ctx, file, f.checkpoint, want, visit)
	}
	for _, action := range f.actions {
		if err := visit(action); err != nil {
			return err
		}
	}
	return nil
}

func decodeSmallParquet(ctx context.Context, file LogFile, content []byte, want Projection, visit func(Action) error) error {
	return decodeParquet(ctx, file.Location, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), false, want, visit)
}

// ReadCheckpoint visits the actions of a checkpoint, and of its sidecars if files
// are wanted.
func (r *Reader) ReadCheckpoint(ctx context.Context, checkpoint Checkpoint, want Projection, visit Visitor) error {
	var sidecars []LogFile
	err := r.Read(ctx, checkpoint, want, func(file *LogFile, action Action) error {
		if action.Sidecar != nil && want != TableState {
			sidecar := *file
			sidecar.Object = r.log.sidecar(*action.Sidecar)
			sidecars = append(sidecars, sidecar)
		}
		return visit(file, action)
	})
	if err != nil {
		return err
	}
	return r.Read(ctx, sidecars, want&^TableState, visit)
}

// sidecar returns a sidecar's file. However its path is spelled, it is in the
// table's own directory for them.
func (l *Log) sidecar(sidecar Sidecar) storage.Object {
	name := storage.Location{Key: decodePath(sidecar.Path)}.Name()
	return storage.Object{Location: l.root.Join(SidecarDir).Join(name), Size: sidecar.Size}
}

func (r *Reader) stream(ctx context.Context, file LogFile, want Projection, visit func(Action) error) error {
	if file.Size <= smallFile && (file.isParquet() || r.keeps(file.Location)) {
		content, err := r.Content(ctx, file.Object)
		if err != nil {
			return err
		}
		if file.isParquet() {
			return decodeSmallParquet(ctx, file, content, want, visit)
		}
		return decodeActions(file.Location, bytes.NewReader(content), want, visit)
	}
	if file.isParquet() {
		// A checkpoint can be written again, so the size in hand may be stale.
		object, err := r.log.store.Stat(ctx, file.Location)
		if err != nil {
			return err
		}
		return decodeParquet(ctx, file.Location, storage.ReaderAt(ctx, r.log.store, object), !file.Location.IsLocal(), want, visit)
	}
	content, err := r.log.store.Open(ctx, file.Location, 0, storage.ToEnd)
	if err != nil {
		return err
	}
	defer content.Close()
	return decodeActions(file.Location, content, want, visit)
}

// keeps reports whether a file is in the cache, or can still go there.
func (r *Reader) keeps(at storage.Location) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cached < cacheBytes || r.cache[at] != nil
}

// Content returns the bytes of a log file, which must not be changed.
func (r *Reader) Content(ctx context.Context, file storage.Object) ([]byte, error) {
	r.mu.Lock()
	content, ok := r.cache[file.Location]
	r.mu.Unlock()
	if ok {
		return content, nil
	}
	content, err := r.readWhole(ctx, file)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil && r.cached < cacheBytes {
		r.cache[file.Location] = content
		r.cached += len(content)
	}
	return content, err
}

// readWhole takes the file's size only as a hint.
func (r *Reader) readWhole(ctx context.Context, file storage.Object) ([]byte, error) {
	source, err := r.log.store.Open(ctx, file.Location, 0, storage.ToEnd)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	content := bytes.NewBuffer(make([]byte, 0, max(file.Size, 0)+bytes.MinRead))
	_, err = content.ReadFrom(source)
	return content.Bytes(), err
}

package replicate

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/storage"
)

// status is what is known of a file and its copy.
type status uint8

const (
	// absent files have not been found at the source.
	absent status = iota
	// damaged files are there, or in the copy, with the wrong size.
	damaged
	// wanted files are yet to be copied.
	wanted
	// doubtful files have a copy already, to be compared with them.
	doubtful
	// copied files have a copy, to be validated.
	copied
	// valid files have a copy that was seen to be whole.
	valid
)

type file struct {
	key  string
	size int64
	// version is the first that names the file.
	version int64
	status  status
	// measured is true if size is that of the source's file, as the log gives none.
	measured bool
}

func (f file) inLog() bool { return strings.HasPrefix(f.key, delta.LogDir+"/") }

// Inventory holds the files that the retained versions of a table name: data
// files, deletion vectors and change data.
type Inventory struct {
	root  storage.Location
	files []file
	index map[string]int
	// origins has the files that are not at their key under the root.
	origins map[string]storage.Location
	// readded has the known files that were added again since they were found unusable.
	readded []int

	// relocated is true if the log has an absolute path, and relocatedIn says in
	// which commits.
	relocated   bool
	relocatedIn map[int64]bool
	// fences has the versions at which Tarn once fenced the table.
	fences map[int64]bool
	// lastBySpark is the newest version that Spark committed, or -1.
	lastBySpark int64
	// checkpointActions counts the actions in the newest checkpoint.
	checkpointActions int64
}

func newInventory(root storage.Location) *Inventory {
	return &Inventory{
		root: root, index: map[string]int{}, origins: map[string]storage.Location{},
		relocatedIn: map[int64]bool{}, fences: map[int64]bool{}, lastBySpark: -1,
	}
}

// TakeInventory reads all of a listed log.
func TakeInventory(ctx context.Context, log *delta.Log, listing delta.Listing) (*Inventory, error) {
	inventory := newInventory(log.Root())
	_, err := inventory.scan(ctx, log.NewReader(), listing)
	return inventory, err
}

// InventoryOf reads all of a snapshot's log, and fetches again none of the files that it holds.
func InventoryOf(ctx context.Context, snapshot *delta.Snapshot) (*Inventory, error) {
	listing, err := snapshot.History(ctx)
	if err != nil {
		return nil, err
	}
	inventory := newInventory(snapshot.Log.Root())
	_, err = inventory.scan(ctx, snapshot.Reader(), listing)
	return inventory, err
}

// Entry is a file in an inventory.
type Entry struct {
	// Origin is where the file is, and Key where a copy of the table has it.
	Origin storage.Location
	Key    string
	// Size may be storage.UnknownSize.
	Size int64
	// Version is the first that names the file.
	Version int64
}

// Entries yields the files.
func (v *Inventory) Entries() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, f := range v.files {
			if !yield(Entry{Origin: v.origin(f.key), Key: f.key, Size: f.size, Version: f.version}) {
				return
			}
		}
	}
}

func (v *Inventory) origin(key string) storage.Location {
	if origin, ok := v.origins[key]; ok {
		return origin
	}
	return v.root.Join(key)
}

// scan reads every commit, and the checkpoints that say what commits cannot. The newest is read
// too, as it is the one that readers will use. It returns the listing less those that turn out
// to be unsound, and can be spared.
func (v *Inventory) scan(ctx context.Context, reader *delta.Reader, listing delta.Listing) (delta.Listing, error) {
	if err := v.scanCommits(ctx, reader, listing.Commits, func(delta.Action) {}); err != nil {
		return listing, err
	}
	for unread := essentialCheckpoints(listing); len(unread) > 0; {
		switch err := v.scanCheckpoint(ctx, reader, listing, unread[0]); {
		case err == nil:
			unread = unread[1:]
		case errors.Is(err, delta.ErrDamagedLog) && listing.CanSpare(unread[0]):
			listing = listing.Without(unread[0])
			unread = essentialCheckpoints(listing)
		default:
			return listing, err
		}
	}
	return listing, nil
}

func (v *Inventory) scanCheckpoint(ctx context.Context, reader *delta.Reader, listing delta.Listing, checkpoint delta.Checkpoint) error {
	v.checkpointActions = 0
	return reader.ReadCounted(ctx, listing, checkpoint, delta.TableState|delta.Paths|delta.Tombstones, func(_ *delta.LogFile, action delta.Action) error {
		v.checkpointActions++
		v.relocated = v.relocated || action.Sidecar != nil && strings.Contains(action.Sidecar.Path, "/")
		_, err := v.note(action, checkpoint.Version())
		return err
	})
}

func essentialCheckpoints(listing delta.Listing) []delta.Checkpoint {
	newest := listing.Checkpoints[max(len(listing.Checkpoints)-1, 0):]
	return slices.CompactFunc(append(listing.Roots(), newest...), func(a, b delta.Checkpoint) bool { return a.Version() == b.Version() })
}

func (v *Inventory) scanCommits(ctx context.Context, reader *delta.Reader, commits []delta.LogFile, observe func(delta.Action)) error {
	step := int64(-1)
	return reader.Read(ctx, commits, delta.TableState|delta.Paths, func(commit *delta.LogFile, action delta.Action) error {
		observe(action)
		if action.CommitInfo != nil && action.CommitInfo.SetsFence() {
			step = commit.Version
		}
		if action.CommitInfo != nil && action.CommitInfo.IsSpark() {
			v.lastBySpark = max(v.lastBySpark, commit.Version)
		}
		if step == commit.Version && action.Protocol != nil && action.Protocol.IsFence() {
			v.fences[step] = true
		}
		relocated, err := v.note(action, commit.Version)
		if relocated {
			v.relocatedIn[commit.Version] = true
		}
		return err
	})
}

// note adds the files that an action names, and relocates it.
func (v *Inventory) note(action delta.Action, version int64) (relocated bool, err error) {
	fields, ok := asFileAction(action)
	if !ok {
		return false, nil
	}
	moved, err := fields.relocate(v.root)
	if err != nil {
		return false, err
	}
	v.add(moved.data, fields.size, version, action.Add != nil)
	if moved.vector.key != "" {
		v.add(moved.vector, storage.UnknownSize, version, action.Add != nil)
	}
	v.relocated = v.relocated || moved.changed
	return moved.changed, nil
}

func (v *Inventory) add(ref reference, size, version int64, live bool) {
	i, known := v.index[ref.key]
	if !known {
		// A key cut from a longer string would keep all of it in memory.
		key := strings.Clone(ref.key)
		v.index[key] = len(v.files)
		v.files = append(v.files, file{key: key, size: size, version: version})
		if inRoot, ok := v.root.Rel(ref.origin); !ok || inRoot != key {
			v.origins[key] = ref.origin
		}
		return
	}
	f := &v.files[i]
	f.version = min(f.version, version)
	if inRoot, ok := v.root.Rel(ref.origin); ok && inRoot == f.key {
		// The table has come to hold its own copy of a file that it once borrowed.
		delete(v.origins, f.key)
	}
	if size != storage.UnknownSize && f.size != size {
		f.size, f.status = size, absent
	}
	if live && f.status < wanted {
		v.readded = append(v.readded, i)
	}
}

package replicate

import (
	"bytes"
	"context"
	"slices"

	"github.com/goccy/go-json"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

// Each commit of a follower has one of these marks, under markKey in its commitInfo.
const (
	markKey = "tarnCopy"
	// followsMark is on a commit that is the table's own of that version, but for the fence.
	followsMark = "follows"
	// abandonedMark is on one that closes the copy, and is not the table's.
	abandonedMark = "abandoned"
	// suspendedMark is on one that closes it until the table's own takes its place.
	suspendedMark = "suspended"
)

// markOf returns the mark of a version, which is empty if no follower wrote it.
func markOf(ctx context.Context, log *delta.Log, version int64) (string, error) {
	content, err := storage.Read(ctx, log.Store(), log.CommitLocation(version))
	return markIn(content), fault.Ignore(err, storage.ErrNotFound)
}

func markIn(commit []byte) string {
	first, _, _ := bytes.Cut(commit, []byte("\n"))
	var action struct {
		CommitInfo struct {
			Mark string `json:"tarnCopy"`
		} `json:"commitInfo"`
	}
	// What cannot be decoded has no mark.
	_ = json.Unmarshal(first, &action)
	return action.CommitInfo.Mark
}

// IsFollowed reports whether a log has a version as a follower wrote it from its table's.
func IsFollowed(ctx context.Context, log *delta.Log, version int64) (bool, error) {
	mark, err := markOf(ctx, log, version)
	return mark == followsMark, err
}

// WrittenByFollower reports whether a follower wrote a commit, from its table's or otherwise.
func WrittenByFollower(commit []byte) bool { return markIn(commit) != "" }

// FollowedTo returns the end of the run of commits that a follower wrote after a version.
func FollowedTo(ctx context.Context, log *delta.Log, listing delta.Listing, after int64) (int64, error) {
	marks := make([]string, max(listing.Latest()-after, 0))
	err := parallel.For(ctx, 32, len(marks), func(ctx context.Context, i int) (err error) {
		if _, listed := listing.Commit(after + 1 + int64(i)); listed {
			marks[i], err = markOf(ctx, log, after+1+int64(i))
		}
		return err
	})
	for _, mark := range marks {
		if mark == "" {
			break
		}
		after++
	}
	return after, err
}

// StartFollowing returns a commit of a table as the first of a follower at its old location.
func StartFollowing(fence delta.Redirect, base delta.State, commit []byte) ([]byte, delta.State, error) {
	return behind(fence, base, commit, true, followsMark)
}

// behind returns a commit of a table as the version after base in a follower's log:
// marked, and with its protocol and metadata behind a fence.
func behind(fence delta.Redirect, base delta.State, commit []byte, restate bool, mark string) ([]byte, delta.State, error) {
	restate = restate || !base.Shows(fence)
	next := base.Unfenced()
	next.Version++
	var info struct {
		Fields map[string]json.RawMessage `json:"commitInfo"`
	}
	var rest []byte
	err := delta.DecodeLines(storage.Location{}, bytes.NewReader(commit), delta.Everything, func(action delta.Action, line []byte) error {
		next.Apply(action)
		switch {
		case action.CommitInfo != nil:
			// A commitInfo that is no object is left out.
			_ = json.Unmarshal(bytes.Clone(line), &info)
		case action.Protocol != nil, action.Metadata != nil:
			restate = true
		default:
			rest = append(append(rest, line...), '\n')
		}
		return nil
	})
	if err == nil {
		next, err = next.Fenced(fence)
	}
	if err != nil {
		return nil, next, err
	}
	if info.Fields == nil {
		info.Fields = map[string]json.RawMessage{}
	}
	info.Fields[markKey] = json.RawMessage(`"` + mark + `"`)
	content, err := json.Marshal(info)
	content = append(content, '\n')
	if err == nil && restate {
		var state []byte
		state, err = delta.EncodeCommit(delta.Action{Metadata: &next.Metadata}, delta.Action{Protocol: &next.Protocol})
		content = append(content, state...)
	}
	return append(content, rest...), next, err
}

// copyAdded copies the files that some commits bring into the table, into a copy that
// has readers and all the files of the version before them.
func (r *Replicator) copyAdded(ctx context.Context, commits []delta.LogFile) error {
	r.targetIsLive = true
	// A file that a commit removes and adds again, with another deletion vector, is there already.
	type event struct {
		version int64
		key     string
	}
	removed := map[event]bool{}
	err := r.source.NewReader().Read(ctx, commits, delta.TableState|delta.Paths, func(commit *delta.LogFile, action delta.Action) error {
		if action.Remove == nil {
			_, err := r.note(action, commit.Version)
			return err
		}
		data, _, err := relocatePath(r.root, action.Remove.Path)
		removed[event{commit.Version, data.key}] = !storage.IsAbsolute(action.Remove.Path)
		return err
	})
	if err != nil {
		return sourceChangedIf(err)
	}
	files := slices.DeleteFunc(r.all(), func(i int) bool {
		f := &r.files[i]
		if removed[event{f.version, f.key}] {
			f.status = valid
		}
		return f.status == valid
	})
	if err := r.want(files); err != nil {
		return err
	}
	err = r.each(ctx, files, func(f file) bool { return f.status == wanted }, func(ctx context.Context, f *file) error {
		// Copying over a file on disk would break those who read it.
		if _, err := r.store.Stat(ctx, r.target.Root().Join(f.key)); err != nil || !r.target.Root().IsLocal() {
			return fault.Ignore(err, storage.ErrNotFound)
		}
		f.status = doubtful
		return nil
	})
	if err == nil {
		err = r.transfer(ctx, files, nil, r.lookAtEach)
	}
	if err != nil {
		return err
	}
	return r.checkLive(ctx, files)
}

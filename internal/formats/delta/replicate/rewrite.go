package replicate

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"slices"
	"time"

	"github.com/goccy/go-json"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

func (r *Replicator) rewriteCommits(ctx context.Context, commits []delta.LogFile) error {
	if r.Rejoin.isFollowing() {
		return nil
	}
	commits = slices.DeleteFunc(slices.Clone(commits), func(c delta.LogFile) bool { return c.Version <= r.base() || !r.rewrites(c.Version) })
	// Few at a time, as each holds the paths of its commit.
	return parallel.For(ctx, 8, len(commits), func(ctx context.Context, i int) error {
		version := commits[i].Version
		if r.Rejoin.holdsBack(version) {
			return r.Rejoin.load(ctx, r.source, r.times[version])
		}
		to := r.target.CommitLocation(version)
		if err := storage.PutFrom(ctx, r.store, to, func(w io.Writer) error { return rewriteCommit(ctx, r.source, version, w) }); err != nil {
			return err
		}
		// Other engines take a commit's time from its file.
		return r.store.SetTime(ctx, to, time.UnixMilli(r.times[version]))
	})
}

// rewriteCommit writes a commit with its paths relocated and without a fence of
// Tarn's. All else stays as it is, unknown fields included.
func rewriteCommit(ctx context.Context, source *delta.Log, version int64, out io.Writer) error {
	content, err := source.Store().Open(ctx, source.CommitLocation(version), 0, storage.ToEnd)
	if err != nil {
		return err
	}
	defer content.Close()
	return rewriteContent(source, version, content, out)
}

func rewriteContent(source *delta.Log, version int64, content io.Reader, out io.Writer) error {
	type removal struct {
		id   delta.FileID
		line []byte
	}
	var removals []removal
	named := map[delta.FileID]bool{}
	fence := false
	w := bufio.NewWriter(out)
	// Flush reports any failure.
	write := func(line []byte) {
		_, _ = w.Write(line)
		_ = w.WriteByte('\n')
	}
	err := delta.DecodeLines(source.CommitLocation(version), content, delta.Everything, func(action delta.Action, line []byte) error {
		if action.CommitInfo != nil {
			fence = action.CommitInfo.SetsFence()
		}
		if fence && (action.Protocol != nil || action.Metadata != nil) {
			return nil
		}
		fields, ok := asFileAction(action)
		if !ok {
			write(line)
			return nil
		}
		moved, err := fields.relocate(source.Root())
		if err == nil && moved.changed {
			line, err = withFiles(line, fields)
		}
		id := source.FileID(*fields.path, *fields.vector)
		if action.Remove != nil {
			removals = append(removals, removal{id, bytes.Clone(line)})
			return err
		}
		if action.Add != nil {
			named[id.Clone()] = true
		}
		write(line)
		return err
	})
	if err != nil {
		return err
	}
	// Two spellings of a path become one, and a commit may name a file only once.
	for _, removal := range removals {
		if !named[removal.id] {
			named[removal.id] = true
			write(removal.line)
		}
	}
	return w.Flush()
}

// withFiles returns an action's line with the path and deletion vector replaced.
func withFiles(line []byte, fields fileAction) ([]byte, error) {
	var action map[string]map[string]json.RawMessage
	err := json.Unmarshal(line, &action)
	for _, members := range action {
		if err == nil && members["path"] != nil {
			members["path"], err = json.Marshal(*fields.path)
		}
		if err == nil && members["path"] != nil && *fields.vector != nil {
			members["deletionVector"], err = json.Marshal(*fields.vector)
		}
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(action)
}

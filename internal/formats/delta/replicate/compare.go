package replicate

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/verify"
	"tarn/internal/ground/parallel"
)

// CompareLogs finds the commits of a table that lack an action which their twins in another
// copy have. It allows for what copying changes: paths, fences and a follower's commits.
func CompareLogs(ctx context.Context, table *delta.Snapshot, other *delta.Reader) (verify.Problems, error) {
	own, err := table.History(ctx)
	if err != nil {
		return nil, err
	}
	twins, err := other.Log().List(ctx, 0)
	if err != nil {
		return nil, err
	}
	problems := make(verify.Problems, len(own.Commits))
	err = parallel.For(ctx, 8, len(own.Commits), func(ctx context.Context, i int) error {
		commit := own.Commits[i]
		twin, shared := twins.Commit(commit.Version)
		if !shared {
			return nil
		}
		covered, err := covers(ctx, table.Reader(), other, commit, twin)
		if err == nil && !covered {
			problems[i] = verify.Problem{Kind: verify.DifferentCopies, At: commit.Location, Twin: twin.Location, Detail: "differs from its copy, " + twin.Location.String()}
		}
		return err
	})
	return slices.DeleteFunc(problems, func(p verify.Problem) bool { return p.Kind == "" }), err
}

// covers reports whether a commit of a table has every action of its twin. It may have
// more, as a keystone does.
func covers(ctx context.Context, table, other *delta.Reader, commit, twinCommit delta.LogFile) (bool, error) {
	own, err := table.Content(ctx, commit.Object)
	if err != nil {
		return false, err
	}
	twin, err := other.Content(ctx, twinCommit.Object)
	if err != nil || bytes.Equal(own, twin) || markIn(own) != "" || markIn(twin) != "" {
		return true, err
	}
	has, ownErr := copiedActions(table.Log(), commit.Version, own)
	needs, twinErr := copiedActions(other.Log(), commit.Version, twin)
	if err := errors.Join(ownErr, twinErr); err != nil {
		return false, err
	}
	for action := range needs {
		if !has[action] {
			return false, nil
		}
	}
	return true, nil
}

// copiedActions returns the lines that any copy of a commit has. Its commitInfo is not
// among them, as recovery may write that anew.
func copiedActions(log *delta.Log, version int64, commit []byte) (map[string]bool, error) {
	var copied bytes.Buffer
	if err := rewriteContent(log, version, bytes.NewReader(commit), &copied); err != nil {
		return nil, err
	}
	lines := map[string]bool{}
	err := delta.DecodeLines(log.CommitLocation(version), &copied, delta.Everything, func(action delta.Action, line []byte) error {
		if action.CommitInfo == nil {
			lines[string(line)] = true
		}
		return nil
	})
	return lines, err
}

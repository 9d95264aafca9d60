package delta

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"tarn/internal/ground/storage"
)

// A checkpoint only repeats what the log said before it. So where one turns out to be unsound,
// that earlier log stands in for it, if it remains.

// isUnsound reports whether reading a checkpoint failed for what it holds, or for a part that it lacks.
func isUnsound(err error) bool {
	return errors.Is(err, ErrDamagedLog) || errors.Is(err, storage.ErrNotFound)
}

// ReadCounted is ReadCheckpoint, and fails at the end if the hint or a checksum file counts more than was found.
func (r *Reader) ReadCounted(ctx context.Context, listing Listing, checkpoint Checkpoint, want Projection, visit Visitor) error {
	var found Tally
	err := r.ReadCheckpoint(ctx, checkpoint, want, func(file *LogFile, action Action) error {
		found.Count(action)
		return visit(file, action)
	})
	if err != nil || want&Paths == 0 {
		return err
	}
	counter, err := r.log.exceeding(ctx, listing, checkpoint, found, want)
	if err != nil || counter.IsZero() {
		return err
	}
	return ErrDamagedLog.New("the checkpoint %s holds less than %s counts; restore it from a backup or, if the table has all its rows, delete the count", checkpoint[0].Location, counter)
}

// readCheckpoint visits the actions of the snapshot's checkpoint, or what it should have held.
func (s *Snapshot) readCheckpoint(ctx context.Context, want Projection, visit Visitor) error {
	if len(s.checkpoint) == 0 {
		return nil
	}
	var refusal error
	var state State
	visited := 0
	err := s.reader.ReadCounted(ctx, s.listing, s.checkpoint, want, func(file *LogFile, action Action) error {
		visited++
		state.Apply(action)
		refusal = visit(file, action)
		return refusal
	})
	lacksState := err == nil && want&TableState != 0 && (state.Protocol.MinReaderVersion == 0 || state.Metadata.SchemaString == "")
	if refusal != nil || !isUnsound(err) && !lacksState {
		return err
	}
	standIn, failure := s.beforeCheckpoint(ctx)
	if errors.Is(failure, ErrTruncatedLog) {
		return err
	}
	if failure != nil {
		return failure
	}
	slog.WarnContext(ctx, "a checkpoint is damaged or short, so the log before it is read instead; delete it", "checkpoint", s.checkpoint[0].Location.String())
	return s.readRest(ctx, standIn, want, visited, visit)
}

// beforeCheckpoint returns the version of the snapshot's checkpoint, made up without it.
func (s *Snapshot) beforeCheckpoint(ctx context.Context) (*Snapshot, error) {
	listing, err := s.History(ctx)
	if err != nil {
		return nil, err
	}
	standIn := &Snapshot{State: State{Version: s.checkpoint.Version()}, Log: s.Log, reader: s.reader, listing: listing.Without(s.checkpoint)}
	if err := standIn.findSegment(standIn.listing.Through(standIn.Version)); err != nil {
		return nil, err
	}
	return standIn, standIn.readState(ctx)
}

// readRest visits what is in force at a stand-in, less the files among the checkpoint's first so
// many actions. Those are read again, as no sound checkpoint is to pay for a list of them.
func (s *Snapshot) readRest(ctx context.Context, standIn *Snapshot, want Projection, visited int, visit Visitor) error {
	type fileAction struct {
		FileID
		adds bool
	}
	keyOf := func(action Action) (key fileAction, isFile bool) {
		switch {
		case action.Add != nil:
			return fileAction{s.Log.FileID(action.Add.Path, nil).Clone(), true}, true
		case action.Remove != nil:
			return fileAction{s.Log.FileID(action.Remove.Path, action.Remove.DeletionVector).Clone(), false}, true
		}
		return key, false
	}
	done := map[fileAction]bool{}
	err := s.reader.ReadCheckpoint(ctx, s.checkpoint, want, func(_ *LogFile, action Action) error {
		if key, isFile := keyOf(action); isFile && visited > 0 {
			done[key] = true
		}
		visited--
		return nil
	})
	if visited > 0 {
		return errors.Join(ErrDamagedLog.New("the checkpoint %s changed while it was read; try again", s.checkpoint[0].Location), err)
	}
	for _, action := range []Action{{Protocol: &standIn.Protocol}, {Metadata: &standIn.Metadata}} {
		if err := visit(&s.checkpoint[0], action); err != nil {
			return err
		}
	}
	return standIn.Replay(ctx, want, func(action Action) error {
		if key, isFile := keyOf(action); isFile && done[key] {
			return nil
		}
		return visit(&s.checkpoint[0], action)
	})
}

// Without returns s less a checkpoint. Another of that version takes its place, if there is one.
func (s Listing) Without(unsound Checkpoint) Listing {
	all := slices.Concat(s.Checkpoints, s.Alternatives)
	slices.SortStableFunc(all, func(a, b Checkpoint) int { return cmp.Compare(a.Version(), b.Version()) })
	s.Checkpoints, s.Alternatives = nil, nil
	for _, checkpoint := range all {
		if checkpoint[0].Location != unsound[0].Location {
			s.addCheckpoint(checkpoint)
		}
	}
	return s
}

// CanSpare reports whether a checkpoint's version can be read without it.
func (s Listing) CanSpare(checkpoint Checkpoint) bool {
	version := checkpoint.Version()
	isRoot := slices.ContainsFunc(s.Roots(), func(root Checkpoint) bool { return root.Version() == version })
	return !isRoot || len(s.CheckpointsAt(version)) > 1
}

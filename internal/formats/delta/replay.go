package delta

import (
	"context"
	"errors"
	"iter"
)

// Files yields the live files, with at least the wanted parts of each. Memory
// grows with the commits after the checkpoint, not with the table.
func (s *Snapshot) Files(ctx context.Context, want Projection) iter.Seq2[Add, error] {
	return func(yield func(Add, error) bool) {
		err := s.Replay(ctx, want|Paths, func(action Action) error {
			if action.Add != nil && !yield(*action.Add, nil) {
				return errStop
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStop) {
			yield(Add{}, err)
		}
	}
}

// Domains returns the configuration of each metadata domain.
func (s *Snapshot) Domains(ctx context.Context) (map[string]string, error) {
	domains := map[string]string{}
	err := s.Replay(ctx, TableState, func(action Action) error {
		if action.Domain != nil {
			domains[action.Domain.Domain] = action.Domain.Configuration
		}
		return nil
	})
	return domains, err
}

// Replay visits the wanted actions that are in force: live files, tombstones,
// transaction identifiers and domains.
func (s *Snapshot) Replay(ctx context.Context, want Projection, visit func(Action) error) error {
	r := replay{
		log: s.Log, want: want, visit: visit,
		added: map[string]string{}, removed: map[FileID]bool{}, apps: map[string]bool{}, domains: map[string]bool{},
	}
	var current *LogFile
	err := s.read(ctx, want, func(file *LogFile, action Action) error {
		if file != current {
			if err := r.endFile(); err != nil {
				return err
			}
			current = file
		}
		return r.apply(action, file.Kind == CheckpointFile)
	})
	if err != nil {
		return err
	}
	return r.endFile()
}

// replay reconciles actions that arrive newest file first.
type replay struct {
	log   *Log
	want  Projection
	visit func(Action) error

	added         map[string]string // the deletion vector of each live path
	removed       map[FileID]bool
	apps, domains map[string]bool
	// removes waits for the end of its commit, within which order means nothing.
	removes []*Remove
}

func (r *replay) apply(action Action, checkpointed bool) error {
	switch {
	case action.Add != nil && r.want&Paths != 0:
		if checkpointed && len(r.added)+len(r.removed) == 0 {
			return r.visit(action)
		}
		id := r.log.FileID(action.Add.Path, action.Add.DeletionVector)
		if _, newer := r.added[id.path]; newer || r.removed[id] {
			return nil
		}
		if !checkpointed {
			r.added[id.Clone().path] = id.vector
		}
		return r.visit(action)
	case action.Remove != nil && !checkpointed:
		r.removes = append(r.removes, action.Remove)
	case action.Remove != nil:
		return r.tombstone(action.Remove, r.log.FileID(action.Remove.Path, action.Remove.DeletionVector))
	case action.Txn != nil && r.want&TableState != 0 && !r.apps[action.Txn.AppID]:
		r.apps[action.Txn.AppID] = true
		return r.visit(action)
	case action.Domain != nil && r.want&TableState != 0 && !r.domains[action.Domain.Domain]:
		r.domains[action.Domain.Domain] = true
		if !action.Domain.Removed {
			return r.visit(action)
		}
	}
	return nil
}

func (r *replay) endFile() error {
	for _, remove := range r.removes {
		id := r.log.FileID(remove.Path, remove.DeletionVector).Clone()
		if err := r.tombstone(remove, id); err != nil {
			return err
		}
		r.removed[id] = true
	}
	r.removes = nil
	return nil
}

func (r *replay) tombstone(remove *Remove, id FileID) error {
	if vector, live := r.added[id.path]; r.want&Tombstones == 0 || r.removed[id] || live && vector == id.vector {
		return nil
	}
	return r.visit(Action{Remove: remove})
}

package catalog

import (
	"context"
	"maps"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Change is an edit to an object in the catalog. A zero field changes nothing.
type Change struct {
	Name, Owner, Comment *string
	Tags, Properties     Edits
	// Location is a namespace's managed root, or an external location's URL.
	Location storage.Location
	// Credential names an external location's storage credential. Empty is the server's own.
	Credential *string
	// Retention is how long a namespace keeps the tables that are dropped from now on.
	Retention *time.Duration
}

// Edits set some keys and remove others.
type Edits struct {
	Set   map[string]string
	Unset []string
}

// Any reports whether there is an edit.
func (e Edits) Any() bool { return len(e.Set)+len(e.Unset) > 0 }

// ApplyTo returns an edited copy of some values.
func (e Edits) ApplyTo(values map[string]string) map[string]string {
	edited := map[string]string{}
	maps.Copy(edited, values)
	maps.Copy(edited, e.Set)
	for _, key := range e.Unset {
		delete(edited, key)
	}
	return edited
}

// ApplyChange makes the changes that any securable can have.
func ApplyChange(tx *access.Tx, o metastore.Object, s *metastore.Securable, change Change) error {
	if err := RequireChange(tx, o, change); err != nil {
		return err
	}
	if change.Name != nil {
		s.Name = *change.Name
	}
	if change.Owner != nil {
		owner, err := tx.Unchecked.Principal(*change.Owner)
		if err != nil {
			return err
		}
		s.Owner = owner.Name
	}
	if change.Comment != nil {
		s.Comment = *change.Comment
	}
	tx.Touch(s)
	return editTags(tx.Unchecked, s.ID, change.Tags)
}

// RequireChange asks for MANAGE, unless the change is to tags alone or to a table's
// comment alone.
func RequireChange(tx *access.Tx, o metastore.Object, change Change) error {
	managing := change.Name != nil || change.Owner != nil || change.Properties.Any() || !change.Location.IsZero() || change.Retention != nil
	switch {
	case managing || tx.Allows(o, metastore.Manage):
	case change.Tags.Any() && change.Comment == nil && o.Kind.Takes(metastore.ApplyTag):
		return tx.Require(o, metastore.ApplyTag)
	case !change.Tags.Any() && o.Kind == metastore.TableKind:
		return tx.Require(o, metastore.Modify)
	}
	return tx.Require(o, metastore.Manage)
}

// AddTo adds what a change sets to an action.
func (change Change) AddTo(a audit.Action) audit.Action {
	if change.Name != nil {
		a = a.With("new_name", *change.Name)
	}
	if change.Owner != nil {
		a = a.With("owner", *change.Owner)
	}
	if !change.Location.IsZero() {
		a = a.With("url", change.Location.String())
	}
	return a
}

// ChangeAt is access.Caller.Change for one that may record a location. If allow passes, that is
// listed first, so that a wrong bucket or wrong credentials show.
func (s *Service) ChangeAt(ctx context.Context, a audit.Action, at storage.Location, allow, write func(*access.Tx) error) error {
	if !at.IsZero() {
		if err := s.Caller.Authorize(ctx, a, allow); err != nil {
			return err
		}
		if err := CheckReachable(ctx, s.Home.Store, at); err != nil {
			return s.Caller.AuditFailure(a, err)
		}
	}
	return s.Caller.Change(ctx, a, func(tx *access.Tx) error {
		if err := allow(tx); err != nil {
			return err
		}
		return write(tx)
	})
}

// CheckReachable fails if a location cannot be listed. It may be empty.
func CheckReachable(ctx context.Context, store storage.Store, at storage.Location) error {
	for _, err := range store.List(ctx, at, storage.ListOptions{Shallow: true}) {
		return err
	}
	return nil
}

package sql

import (
	"context"
	"regexp"
	"strings"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/features/sharing"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/sql/syntax"
)

type (
	sharingObjectRow struct {
		Name      string    `column:"name"`
		Owner     string    `column:"owner"`
		CreatedAt time.Time `column:"created_at"`
		CreatedBy string    `column:"created_by"`
		Comment   *string   `column:"comment"`
	}
	recipientRow struct {
		sharingObjectRow
		Expiries []time.Time `column:"token_expiration_times"`
	}
	sharedRow struct {
		Name    string    `column:"name"`
		Type    string    `column:"type"`
		Table   *string   `column:"shared_object"`
		AddedAt time.Time `column:"added_at"`
		AddedBy string    `column:"added_by"`
		Comment *string   `column:"comment"`
		History bool      `column:"with_history"`
		Refusal *string   `column:"unavailable_because"`
	}
	shareGrantRow struct {
		Share     string              `column:"share"`
		Recipient string              `column:"recipient"`
		Privilege metastore.Privilege `column:"privilege"`
	}
)

// createSharingObject creates a share or a recipient.
func (x *execution) createSharingObject(ctx context.Context, kind metastore.Kind, object syntax.Name, comment string, ifNotExists bool) error {
	name, err := simpleName(object)
	if err == nil {
		err = x.caller.Sharing.Create(ctx, kind, name, comment)
	}
	return ignoring(ifNotExists, err, metastore.ErrShareExists, metastore.ErrRecipientExists)
}

// withSharingObject runs a statement, which has no result, on a share or recipient.
func (*execution) withSharingObject(sharingObject syntax.Name, do func(name string) error) error {
	name, err := simpleName(sharingObject)
	if err != nil {
		return err
	}
	return do(name)
}

func (x *execution) grantShare(ctx context.Context, s *syntax.GrantShare) error {
	recipient, err := simpleName(s.Recipient)
	if err != nil {
		return err
	}
	return x.withSharingObject(s.Share, func(share string) error {
		if s.Revoke {
			return x.caller.Sharing.RevokeShare(ctx, share, recipient)
		}
		return x.caller.Sharing.GrantShare(ctx, share, recipient)
	})
}

func (x *execution) alterShare(ctx context.Context, s *syntax.Alter) error {
	return x.withSharingObject(s.Name, func(name string) error {
		switch action := s.Action.(type) {
		case *syntax.ShareTable:
			table, err := x.tableToShare(action.Table)
			if err != nil {
				return err
			}
			sharing := sharing.TableOptions{Table: table, Exists: action.Exists, Comment: action.Comment, WithHistory: action.History}
			if action.Alias != nil {
				sharing.Alias = action.Alias.Parts
			}
			return x.caller.Sharing.ShareTable(ctx, name, sharing)
		case *syntax.UnshareTable:
			table, err := x.tableToShare(action.Table)
			if err != nil {
				return err
			}
			return x.caller.Sharing.UnshareTable(ctx, name, strings.Join(action.Table.Parts, "."), table)
		}
		return x.alterSharingObject(ctx, metastore.ShareKind, name, s.Action)
	})
}

func (x *execution) tableToShare(name syntax.Name) (metastore.TableName, error) {
	ref, err := x.ref(name)
	if err == nil && !ref.Path.IsZero() {
		err = access.ErrWrongObject.New("a path cannot be shared; register it with CREATE TABLE ... LOCATION, and share that table")
	}
	return ref.Name, err
}

func (x *execution) alterRecipient(ctx context.Context, s *syntax.Alter) error {
	return x.withSharingObject(s.Name, func(name string) error { return x.alterSharingObject(ctx, metastore.RecipientKind, name, s.Action) })
}

func (x *execution) alterSharingObject(ctx context.Context, kind metastore.Kind, name string, action syntax.Action) error {
	what := strings.ToLower(string(kind))
	switch action.(type) {
	case *syntax.Rename, *syntax.SetOwner, *syntax.SetComment:
	case *syntax.SetTags, *syntax.UnsetTags:
		return unsupportedBut(action, "a tag on a "+what, "describe it with COMMENT ON "+string(kind))
	default:
		return unsupportedBut(action, "this change to a "+what, "docs/sharing.md lists what is")
	}
	change, err := changeOf(action)
	if err != nil {
		return err
	}
	return x.caller.Sharing.Alter(ctx, kind, name, change)
}

func (x *execution) sharingObject(ctx context.Context, object syntax.Object, sharingObject syntax.Name) (sharing.Detail, error) {
	name, err := simpleName(sharingObject)
	if err != nil {
		return sharing.Detail{}, err
	}
	return x.caller.Sharing.Describe(ctx, metastore.Kind(object), name)
}

func sharingObjectRowOf(p metastore.SharingObject) sharingObjectRow {
	return sharingObjectRow{p.Name, p.Owner, p.CreatedAt.Time(), p.CreatedBy, OrNull(p.Comment)}
}

func (x *execution) describeSharing(ctx context.Context, s *syntax.Describe) (Result, error) {
	p, err := x.sharingObject(ctx, s.Object, s.Name)
	if s.Object == syntax.ShareObject {
		return Tabulate([]sharingObjectRow{sharingObjectRowOf(p.SharingObject)}), err
	}
	return Tabulate([]recipientRow{{sharingObjectRowOf(p.SharingObject), slice.Map(p.TokenExpiries, metastore.Millis.Time)}}), err
}

func (x *execution) showShareGrants(ctx context.Context, s *syntax.ShowShareGrants) (Result, error) {
	p, err := x.sharingObject(ctx, s.Object, s.Name)
	return Tabulate(slice.Map(p.Granted, func(other metastore.SharingObject) shareGrantRow {
		if other.Kind == metastore.ShareKind {
			return shareGrantRow{other.Name, p.Name, metastore.Select}
		}
		return shareGrantRow{p.Name, other.Name, metastore.Select}
	})), err
}

func (x *execution) showSharing(ctx context.Context, s *syntax.Show, like *regexp.Regexp) (Result, error) {
	if s.What == syntax.ShowShared {
		share, err := x.sharingObject(ctx, syntax.ShareObject, s.In)
		return listing(share.Tables, like, func(t sharing.ShareEntry) (string, sharedRow) { return t.Alias(), sharedRowOf(t) }), err
	}
	sharingObjects, err := x.caller.Sharing.List(ctx, metastore.Kind(strings.TrimSuffix(string(s.What), "S")))
	return listing(sharingObjects, like, func(p metastore.SharingObject) (string, sharingObjectRow) { return p.Name, sharingObjectRowOf(p) }), err
}

func sharedRowOf(t sharing.ShareEntry) sharedRow {
	row := sharedRow{Name: t.Alias(), Type: "TABLE", AddedAt: t.AddedAt.Time(), AddedBy: t.AddedBy, Comment: OrNull(t.Comment), History: t.WithHistory}
	if t.Table.Table != "" {
		row.Table = new(t.Table.String())
	}
	if t.Refusal != nil {
		row.Refusal = new(fault.Format(t.Refusal))
	}
	return row
}

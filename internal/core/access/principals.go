package access

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"tarn/internal/core/audit"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
)

// Groups returns the groups of the principal that runs the statement, also within a
// view or function.
func (c *Caller) Groups(ctx context.Context) ([]string, error) {
	return Read(ctx, c, func(tx *Tx) ([]string, error) {
		roles, err := tx.Unchecked.Roles(c.user)
		return slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return role == c.user }), err
	})
}

// Identity is a principal, and the groups that it is in, directly or not.
type Identity struct {
	metastore.Principal
	Groups []string
	Admin  bool
}

// Identity returns a principal, with all the groups that it is in.
func (tx *Tx) Identity(name string) (Identity, error) {
	principal, err := tx.Unchecked.Principal(name)
	if err != nil {
		return Identity{}, err
	}
	roles, err := tx.Unchecked.Roles(principal.Name)
	groups := slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return role == principal.Name })
	return Identity{Principal: principal, Groups: groups, Admin: slices.Contains(roles, metastore.Admins)}, err
}

// Me returns who the caller is.
func (c *Caller) Me(ctx context.Context) (Identity, error) {
	return Read(ctx, c, func(tx *Tx) (Identity, error) { return tx.Identity(c.user) })
}

// RequireAdmin refuses all but metastore admins an operation that is done with
// no transaction, and audits it under the name given.
func (c *Caller) RequireAdmin(ctx context.Context, operation string) error {
	err := c.Check(ctx, (*Tx).RequireAdmin)
	c.Audit(audit.On(operation), err)
	return err
}

// MetastoreID returns the id of the metastore, which never changes.
func (c *Caller) MetastoreID(ctx context.Context) (string, error) {
	find := func(tx *Tx) (string, error) { return tx.Unchecked.MetastoreID() }
	id, err := Read(ctx, c, find)
	if id != "" || err != nil {
		return id, err
	}
	if err := c.UpdateUnchecked(ctx, (*metastore.Tx).NameMetastore); err != nil {
		return "", err
	}
	return Read(ctx, c, find)
}

// Principals lists the users, groups and service principals by name. Anyone may, so
// as to know whom to grant to.
func (c *Caller) Principals(ctx context.Context) ([]Identity, error) {
	return ReadAudited(ctx, c, audit.On("listPrincipals"), func(tx *Tx) ([]Identity, error) {
		principals, err := tx.Unchecked.Principals()
		if err != nil {
			return nil, err
		}
		return slice.TryMap(principals, func(p metastore.Principal) (Identity, error) { return tx.Identity(p.Name) })
	})
}

// CreatePrincipal adds a user, group or service principal.
func (c *Caller) CreatePrincipal(ctx context.Context, kind metastore.PrincipalKind, name string) error {
	return c.Change(ctx, audit.On("createPrincipal", "kind", string(kind), "name", name), func(tx *Tx) error {
		if err := tx.RequireAdmin(); err != nil {
			return err
		}
		_, err := tx.Unchecked.AddPrincipal(kind, name, c.user)
		return err
	})
}

// administered finds a principal of one kind, for an admin.
func (tx *Tx) administered(kind metastore.PrincipalKind, name string) (metastore.Principal, error) {
	principal, err := tx.Unchecked.Principal(name)
	if err == nil && principal.Kind != kind {
		err = ErrWrongObject.New("%s is a %s; write %s in place of %s", principal.Name, strings.ToLower(string(principal.Kind)), principal.Kind, kind)
	}
	return principal, cmp.Or(tx.RequireAdmin(), err)
}

// DropPrincipal removes a principal that owns nothing, with its grants and tokens.
func (c *Caller) DropPrincipal(ctx context.Context, kind metastore.PrincipalKind, name string) error {
	return c.Change(ctx, audit.On("deletePrincipal", "kind", string(kind), "name", name), func(tx *Tx) error {
		principal, err := tx.administered(kind, name)
		if err != nil {
			return err
		}
		if slices.Contains([]string{metastore.Admin, metastore.Admins, metastore.Everyone}, principal.Name) {
			return fault.ErrInvalid.New("%s is built in, and cannot be dropped; revoke its grants or tokens instead", principal.Name)
		}
		return tx.Unchecked.DeletePrincipal(principal.Name)
	})
}

// AlterGroup adds members to a group, and removes others.
func (c *Caller) AlterGroup(ctx context.Context, name string, add, remove []string) error {
	return c.Change(ctx, audit.On("updateGroup", "name", name, "add", strings.Join(add, ", "), "remove", strings.Join(remove, ", ")), func(tx *Tx) error {
		group, err := tx.administered(metastore.Group, name)
		if err != nil {
			return err
		}
		above, err := tx.Unchecked.Roles(group.Name)
		if err != nil {
			return err
		}
		for i, name := range slices.Concat(add, remove) {
			member, err := tx.Unchecked.Principal(name)
			membership, adding := metastore.Membership{Member: member.Name, Group: group.Name}, i < len(add)
			switch {
			case err != nil:
			case group.Name == metastore.Everyone:
				err = fault.ErrInvalid.New("`%s` always holds everyone; create a group of your own", group.Name)
			case adding && slices.Contains(above, member.Name):
				err = fault.ErrInvalid.New("the group %s would be a member of itself through %s; add another principal", group.Name, member.Name)
			case adding:
				err = tx.Unchecked.AddMember(membership)
			case membership == metastore.Membership{Member: metastore.Admin, Group: metastore.Admins}:
				err = fault.ErrInvalid.New("%s is always a metastore admin; revoke its tokens instead", member.Name)
			default:
				err = tx.Unchecked.RemoveMember(membership)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

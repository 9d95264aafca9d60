package sql

import (
	"context"
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/sql/syntax"
)

type (
	grantRow struct {
		Principal string              `column:"Principal"`
		Privilege metastore.Privilege `column:"ActionType"`
		Kind      metastore.Kind      `column:"ObjectType"`
		Name      string              `column:"ObjectKey"`
	}
	principalRow struct {
		Name string `column:"name"`
	}
)

// objectName completes the name of any securable.
func (s *Session) objectName(on syntax.Securable) (name access.ObjectName, err error) {
	parents := []string{s.namespace.Catalog, s.namespace.Schema}
	name.Kind = metastore.Kind(on.Object)
	if on.Object == syntax.ViewObject {
		name.Kind = metastore.TableKind
	}
	switch name.Kind {
	case metastore.MetastoreKind:
		return name, nil
	case metastore.TableKind:
		if ref, err := s.ref(on.Name); err != nil {
			return name, err
		} else if !ref.Path.IsZero() {
			return name, access.ErrWrongObject.New("a path has no grants; name the table, or the EXTERNAL LOCATION that holds it")
		}
	case metastore.FunctionKind, metastore.VolumeKind:
	case metastore.SchemaKind:
		parents = parents[:1]
	default:
		parents = nil
	}
	name.Parts, err = complete(on.Name, parents...)
	return name, err
}

func (x *execution) grant(ctx context.Context, s *syntax.Grant) error {
	name, err := x.objectName(s.On)
	if err != nil {
		return err
	}
	privileges := slice.Map(s.Privileges, metastore.ParsePrivilege)
	return x.caller.Catalog.ChangeGrants(ctx, name, slice.Map(s.Principals, func(principal string) access.GrantChange {
		if s.Revoke {
			return access.GrantChange{Principal: principal, Remove: privileges}
		}
		return access.GrantChange{Principal: principal, Add: privileges}
	})...)
}

func (x *execution) showGrants(ctx context.Context, s *syntax.ShowGrants) (Result, error) {
	name, err := x.objectName(s.On)
	if err != nil {
		return Result{}, err
	}
	grants, err := x.caller.Catalog.Grants(ctx, name, s.Principal)
	return Tabulate(slice.Map(grants, func(g access.Grant) grantRow { return grantRow{g.Principal, g.Privilege, g.On.Kind, g.On.Name} })), err
}

func (x *execution) createPrincipal(ctx context.Context, s *syntax.CreatePrincipal) error {
	return ignoring(s.IfNotExists, x.caller.CreatePrincipal(ctx, metastore.PrincipalKind(s.Object), s.Name), metastore.ErrPrincipalExists)
}

func (x *execution) dropPrincipal(ctx context.Context, s *syntax.DropPrincipal) error {
	return ignoring(s.IfExists, x.caller.DropPrincipal(ctx, metastore.PrincipalKind(s.Object), s.Name), metastore.ErrPrincipalNotFound)
}

func (x *execution) showPrincipals(ctx context.Context, s *syntax.ShowPrincipals) (Result, error) {
	like, err := likePattern(s.Like)
	if err != nil {
		return Result{}, err
	}
	principals, err := x.caller.Principals(ctx)
	if err != nil {
		return Result{}, err
	}
	var named access.Identity
	if name := s.Member + s.Group; name != "" {
		i := slices.IndexFunc(principals, func(p access.Identity) bool { return strings.EqualFold(p.Name, name) })
		if i < 0 {
			return Result{}, metastore.ErrPrincipalNotFound.New("there is no principal %.300q; SHOW USERS and SHOW GROUPS list them", name)
		}
		named = principals[i]
	}
	principals = slices.DeleteFunc(principals, func(p access.Identity) bool {
		return p.Kind != metastore.PrincipalKind(s.Object) ||
			s.Member != "" && !slices.Contains(named.Groups, p.Name) || s.Group != "" && !slices.Contains(p.Groups, named.Name)
	})
	return listing(principals, like, func(p access.Identity) (string, principalRow) { return p.Name, principalRow{p.Name} }), nil
}

package unity

import (
	"maps"
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/interfaces/server/rest"
)

// objectOf reads a kind in any case, even as Python prints its enum: SecurableType.TABLE.
func objectOf(c rest.Call) (object access.ObjectName, err error) {
	kind := c.PathValue("kind")
	object.Kind = metastore.Kind(strings.ToUpper(strings.ReplaceAll(kind[strings.LastIndexByte(kind, '.')+1:], "_", " ")))
	form := "name"
	switch object.Kind {
	case metastore.MetastoreKind:
		return object, nil
	case "CREDENTIAL":
		object.Kind = metastore.CredentialKind
	case metastore.CatalogKind, metastore.LocationKind, metastore.CredentialKind, metastore.ConnectionKind:
	case metastore.SchemaKind:
		form = string(schemas)
	case metastore.TableKind, metastore.FunctionKind, metastore.VolumeKind:
		form = "catalog.schema.name"
	default:
		return object, fault.ErrInvalid.New("there is no securable type %.40q; give metastore, catalog, schema, table, function, volume, connection, external_location or storage_credential", kind)
	}
	object.Parts, err = split(c.PathValue("name"), form)
	return object, err
}

func spell[Words ~string](words Words) string { return strings.ReplaceAll(string(words), " ", "_") }

type assignment[Privilege any] struct {
	Principal  string      `json:"principal"`
	Privileges []Privilege `json:"privileges"`
}

func listGrants[Privilege any](c rest.Call, inherited bool, describe func(access.Grant) Privilege) (any, error) {
	object, err := objectOf(c)
	if err != nil {
		return nil, err
	}
	grants, err := c.Caller.Catalog.Grants(c.Context(), object, c.URL.Query().Get("principal"))
	if err != nil {
		return nil, err
	}
	held := map[string][]Privilege{}
	for _, grant := range grants {
		if inherited || !grant.Inherited {
			held[grant.Principal] = append(held[grant.Principal], describe(grant))
		}
	}
	return list(c, "privilege_assignments", slices.Collect(maps.Keys(held)), strings.Clone, func(principal string) assignment[Privilege] {
		return assignment[Privilege]{principal, held[principal]}
	})
}

// isOpenSourceClient tells the clients that are generated from the open-source catalog's
// specification, in which a privilege is USE CATALOG. In Databricks' it is USE_CATALOG,
// and neither kind of client reads the other's spelling.
func isOpenSourceClient(c rest.Call) bool {
	return strings.HasPrefix(c.UserAgent(), "UnityCatalog-") || strings.HasPrefix(c.UserAgent(), "OpenAPI-Generator/")
}

func getPermissions(c rest.Call) (any, error) {
	if isOpenSourceClient(c) {
		return listGrants(c, false, func(g access.Grant) metastore.Privilege { return g.Privilege })
	}
	return listGrants(c, false, func(g access.Grant) string { return spell(g.Privilege) })
}

func getEffectivePermissions(c rest.Call) (any, error) {
	type effective struct {
		Privilege string `json:"privilege"`
		FromType  string `json:"inherited_from_type,omitempty"`
		FromName  string `json:"inherited_from_name,omitempty"`
	}
	return listGrants(c, true, func(g access.Grant) effective {
		if !g.Inherited {
			return effective{Privilege: spell(g.Privilege)}
		}
		return effective{spell(g.Privilege), spell(g.On.Kind), g.On.Name}
	})
}

type grantChange struct {
	Principal string   `json:"principal"`
	Add       []string `json:"add"`
	Remove    []string `json:"remove"`
}

func updatePermissions(c rest.Call, r struct {
	Changes []grantChange `json:"changes"`
}) (any, error) {
	object, err := objectOf(c)
	if err != nil {
		return nil, err
	}
	err = c.Caller.Catalog.ChangeGrants(c.Context(), object, slice.Map(r.Changes, func(g grantChange) access.GrantChange {
		return access.GrantChange{Principal: g.Principal, Add: slice.Map(g.Add, metastore.ParsePrivilege), Remove: slice.Map(g.Remove, metastore.ParsePrivilege)}
	})...)
	if err != nil {
		return nil, err
	}
	return afterUpdate(getPermissions(c))
}

// Package unity serves the REST API of Unity Catalog, in the form that both
// Databricks' clients and those of the open-source catalog accept.
package unity

import (
	"slices"
	"strings"

	"tarn/internal/core/catalog"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/lake"
)

// API translates requests into a lake's operations.
type API struct {
	lake     *lake.Lake
	outlines *outlines
}

// New returns the API of a lake.
func New(l *lake.Lake) *API {
	return &API{lake: l, outlines: newOutlines()}
}

// Routes lists the API's routes.
func (a *API) Routes() []rest.Route {
	handlers := map[string]rest.Handler{
		"GET /catalogs":           listCatalogs,
		"POST /catalogs":          rest.WithBody(createCatalog),
		"GET /catalogs/{name}":    catalogs.get,
		"PATCH /catalogs/{name}":  rest.WithBody(catalogs.update),
		"DELETE /catalogs/{name}": catalogs.drop,

		"GET /schemas":           listSchemas,
		"POST /schemas":          rest.WithBody(createSchema),
		"GET /schemas/{name}":    schemas.get,
		"PATCH /schemas/{name}":  rest.WithBody(schemas.update),
		"DELETE /schemas/{name}": schemas.drop,

		"GET /tables":               a.listTables,
		"POST /tables":              rest.WithBody(a.createTable),
		"GET /tables/{name}":        onTable(a.getTable),
		"GET /tables/{name}/exists": onTable(tableExists),
		"PATCH /tables/{name}":      onTable(updateTable),
		"DELETE /tables/{name}":     onTable(dropTable),
		"GET /table-summaries":      listSummaries,

		"GET /volumes":           listVolumes,
		"POST /volumes":          rest.WithBody(createVolume),
		"GET /volumes/{name}":    onVolume(getVolume),
		"PATCH /volumes/{name}":  onVolume(updateVolume),
		"DELETE /volumes/{name}": onVolume(dropVolume),

		"POST /staging-tables":        rest.WithBody(stageTable),
		"GET /delta/preview/commits":  rest.WithBody(getCommits),
		"POST /delta/preview/commits": rest.WithBody(postCommit),

		"GET /permissions/{kind}/{name}":           getPermissions,
		"PATCH /permissions/{kind}/{name}":         rest.WithBody(updatePermissions),
		"GET /effective-permissions/{kind}/{name}": getEffectivePermissions,

		"GET /external-locations":           listLocations,
		"POST /external-locations":          rest.WithBody(createLocation),
		"GET /external-locations/{name}":    func(c rest.Call) (any, error) { return getLocation(c, c.PathValue("name")) },
		"PATCH /external-locations/{name}":  rest.WithBody(updateLocation),
		"DELETE /external-locations/{name}": dropLocation,

		"GET /connections":           listConnections,
		"POST /connections":          rest.WithBody(createConnection),
		"GET /connections/{name}":    func(c rest.Call) (any, error) { return getConnection(c, c.PathValue("name")) },
		"PATCH /connections/{name}":  rest.WithBody(updateConnection),
		"DELETE /connections/{name}": dropConnection,

		"POST /temporary-table-credentials":  rest.WithBody(vendForTable),
		"POST /temporary-path-credentials":   rest.WithBody(vendForPath),
		"POST /temporary-volume-credentials": rest.WithBody(vendForVolume),
		"GET /metastore_summary":             summarizeMetastore,
	}
	for path, key := range map[string]string{"/storage-credentials": "storage_credentials", "/credentials": "credentials"} {
		handlers["GET "+path] = func(c rest.Call) (any, error) { return listCredentials(c, key) }
		handlers["POST "+path] = rest.WithBody(createCredential)
		handlers["GET "+path+"/{name}"] = func(c rest.Call) (any, error) { return getCredential(c, c.PathValue("name")) }
		handlers["PATCH "+path+"/{name}"] = rest.WithBody(updateCredential)
		handlers["DELETE "+path+"/{name}"] = dropCredential
	}
	routes := []rest.Route{{Pattern: "GET /api/2.0/preview/scim/v2/Me", Handle: me}}
	for pattern, handle := range handlers {
		for _, prefix := range []string{" /api/2.1/unity-catalog", " /api/2.0/unity-catalog"} {
			routes = append(routes, rest.Route{Pattern: strings.Replace(pattern, " ", prefix, 1), Handle: handle})
		}
	}
	return routes
}

// securable is what every reply says of an object.
type securable struct {
	Name      string           `json:"name"`
	Owner     string           `json:"owner"`
	Comment   string           `json:"comment,omitempty"`
	CreatedAt metastore.Millis `json:"created_at"`
	CreatedBy string           `json:"created_by"`
	UpdatedAt metastore.Millis `json:"updated_at"`
	UpdatedBy string           `json:"updated_by"`
}

func securableOf(s metastore.Securable) securable {
	return securable{s.Name, s.Owner, s.Comment, s.CreatedAt, s.CreatedBy, s.UpdatedAt, s.UpdatedBy}
}

// edit is what a request may say of any object.
type edit struct {
	Name    string  `json:"name"`
	NewName *string `json:"new_name"`
	Owner   *string `json:"owner"`
	Comment *string `json:"comment"`
	// ReadOnly is refused, as ignoring it would leave open what was meant to be shut.
	ReadOnly bool `json:"read_only"`
}

// creation and update return the change, with a location unless that is empty.
func (e edit) creation(location string) (catalog.Change, error) {
	e.NewName, e.Owner = nil, nil
	return e.update(location)
}

func (e edit) update(location string) (change catalog.Change, err error) {
	if e.ReadOnly {
		return change, fault.ErrUnsupported.New("read_only is not supported; leave it out, and grant only READ FILES")
	}
	change = (catalog.Change{Name: e.NewName, Owner: e.Owner, Comment: e.Comment})
	if location != "" {
		change.Location, err = rest.ParseLocation(location)
	}
	return change, err
}

// nameAfter returns the name that an object has once it is updated.
func (e edit) nameAfter(name string) string {
	if e.NewName != nil {
		return *e.NewName
	}
	return name
}

// split cuts a full name of a form such as catalog.schema into its parts.
func split(name, form string) ([]string, error) {
	parts := strings.Split(name, ".")
	if len(parts) != strings.Count(form, ".")+1 || slices.Contains(parts, "") {
		return nil, fault.ErrInvalid.New("%.300q is not a name of the right form; give it as %s", name, form)
	}
	return slice.Map(parts, func(part string) string {
		if len(part) > 2 && part[0] == '`' && part[len(part)-1] == '`' {
			return strings.ReplaceAll(part[1:len(part)-1], "``", "`")
		}
		return part
	}), nil
}

func isSet(c rest.Call, parameter string) bool {
	return strings.EqualFold(c.URL.Query().Get(parameter), "true")
}

func summarizeMetastore(c rest.Call) (any, error) {
	id, err := c.Caller.MetastoreID(c.Context())
	return struct {
		ID             string `json:"metastore_id"`
		Name           string `json:"name"`
		ExternalAccess bool   `json:"external_access_enabled"`
	}{id, "tarn", true}, err
}

func me(c rest.Call) (any, error) {
	type group struct {
		Display string `json:"display"`
	}
	identity, err := c.Caller.Me(c.Context())
	return struct {
		Schemas     []string `json:"schemas"`
		ID          string   `json:"id"`
		UserName    string   `json:"userName"`
		DisplayName string   `json:"displayName"`
		Active      bool     `json:"active"`
		Groups      []group  `json:"groups"`
	}{
		[]string{"urn:ietf:params:scim:schemas:core:2.0:User"}, identity.ID, identity.Name, identity.Name, true,
		slice.Map(identity.Groups, func(name string) group { return group{name} }),
	}, err
}

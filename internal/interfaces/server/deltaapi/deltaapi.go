// Package deltaapi serves the Delta API of Unity Catalog's managed-tables specification.
package deltaapi

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/interfaces/server/rest"
)

const (
	root            = "/api/2.1/unity-catalog/delta"
	inSchema        = "/v1/catalogs/{catalog}/schemas/{schema}"
	atTable         = inSchema + "/tables/{table}"
	protocolVersion = "1.0"
)

// endpoints are the routes that the configuration lists, with paths from root.
func endpoints() []rest.Route {
	return []rest.Route{
		{Pattern: "POST " + inSchema + "/staging-tables", Handle: withBody(stageTable)},
		{Pattern: "GET /v1/staging-tables/{table_id}/credentials", Handle: stagingCredentials},
		{Pattern: "POST " + inSchema + "/tables", Handle: withBody(createTable)},
		{Pattern: "GET " + atTable, Handle: getTable},
		{Pattern: "POST " + atTable, Handle: withBody(updateTable)},
		{Pattern: "DELETE " + atTable, Handle: dropTable},
		{Pattern: "POST " + atTable + "/rename", Handle: withBody(renameTable)},
		{Pattern: "GET " + atTable + "/credentials", Handle: tableCredentials},
		{Pattern: "POST " + atTable + "/metrics", Handle: withBody(reportMetrics)},
		{Pattern: "GET /v1/temporary-path-credentials", Handle: pathCredentials},
	}
}

// Routes lists the API's routes.
func Routes() []rest.Route {
	return slice.Map(append(endpoints(), rest.Route{Pattern: "GET /v1/config", Handle: configuration}), func(route rest.Route) rest.Route {
		route.Pattern, route.WriteError = strings.Replace(route.Pattern, " ", " "+root, 1), writeError
		return route
	})
}

// withBody is rest.WithBody, but tells a body that cannot be read from a wrong value.
func withBody[Body any](handle func(rest.Call, Body) (any, error)) rest.Handler {
	return func(c rest.Call) (any, error) {
		var body Body
		if err := c.Decode(&body, rest.MaxBody); err != nil {
			return nil, errMalformed.New("%v", err)
		}
		return handle(c, body)
	}
}

func configuration(c rest.Call) (any, error) {
	query := c.URL.Query()
	offered := strings.Split(strings.ReplaceAll(query.Get("protocol-versions"), " ", ""), ",")
	version := regexp.MustCompile(`^\d+\.\d+$`)
	switch {
	case query.Get("catalog") == "":
		return nil, fault.ErrInvalid.New("the request names no catalog; give the parameter catalog")
	case slices.ContainsFunc(offered, func(v string) bool { return !version.MatchString(v) }),
		!slices.ContainsFunc(offered, func(v string) bool { return strings.HasPrefix(v, "1.") }):
		return nil, fault.ErrInvalid.New("Tarn speaks version %s of this API; give protocol-versions as a list such as 1.0,2.3 that covers it", protocolVersion)
	}
	if _, err := c.Caller.Catalog.Namespace(c.Context(), access.NamespaceName{Catalog: query.Get("catalog")}); errors.Is(err, metastore.ErrCatalogNotFound) {
		return nil, errNoCatalog.New("%v", err)
	} else if err != nil {
		return nil, err
	}
	return struct {
		Endpoints []string `json:"endpoints"`
		Version   string   `json:"protocol-version"`
	}{append(slice.Map(endpoints(), func(r rest.Route) string { return r.Pattern }), "HEAD "+atTable), protocolVersion}, nil
}

func nameIn(c rest.Call, table string) metastore.TableName {
	return metastore.TableName{Catalog: c.PathValue("catalog"), Schema: c.PathValue("schema"), Table: table}
}

func nameOf(c rest.Call) metastore.TableName { return nameIn(c, c.PathValue("table")) }

func refOf(c rest.Call) access.Ref { return access.Ref{Name: nameOf(c)} }

// noContent is the reply of a call that returns only whether it failed.
func noContent(err error) (any, error) {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }), err
}

// Package iceberg serves the reading part of the Iceberg REST catalog protocol. A warehouse
// is a catalog, and a namespace one of its schemas.
package iceberg

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/lake"
)

// The URIs that clients are given: that of open-source Unity Catalog, and that of Databricks.
const (
	Base           = "/api/2.1/unity-catalog/iceberg"
	DatabricksBase = Base + "-rest"
)

var errReadOnly = fault.Class{Name: "ICEBERG_CATALOG_IS_READ_ONLY", State: "0A000"}

// endpoint is a route as the protocol's specification names it.
type endpoint struct {
	name   string
	handle rest.Handler
}

func endpoints() []endpoint {
	const namespace = "/v1/{prefix}/namespaces/{namespace}"
	return []endpoint{
		{"GET /v1/{prefix}/namespaces", listNamespaces},
		{"GET " + namespace, loadNamespace},
		{"HEAD " + namespace, exists(loadNamespace)},
		{"GET " + namespace + "/tables", listTables},
		{"GET " + namespace + "/tables/{table}", loadTable},
		{"HEAD " + namespace + "/tables/{table}", exists(findTable)},
		{"GET " + namespace + "/tables/{table}/credentials", loadCredentials},
	}
}

// Routes returns the catalog's routes.
func Routes(l *lake.Lake) []rest.Route {
	return slices.Concat(routesAt(Base, l), routesAt(DatabricksBase, l))
}

func routesAt(base string, l *lake.Lake) []rest.Route {
	routes := []rest.Route{
		{Pattern: "GET " + base + "/v1/config", Handle: configure, WriteError: writeError},
		{Pattern: "POST " + base + "/v1/oauth/tokens", Handle: signIn(l), ForOutsiders: true, WriteError: writeOAuthError},
		{Pattern: base + "/", Handle: refuse, WriteError: writeError},
	}
	for _, e := range endpoints() {
		pattern := strings.Replace(e.name, "/v1/", base+"/v1/", 1)
		routes = append(routes, rest.Route{Pattern: strings.Replace(pattern, "{prefix}", "catalogs/{catalog}", 1), Handle: e.handle, WriteError: writeError})
	}
	return routes
}

func configure(c rest.Call) (any, error) {
	name := c.URL.Query().Get("warehouse")
	if name == "" {
		return nil, fault.ErrInvalid.New("the client names no warehouse; set its warehouse to the name of a catalog, such as %s", metastore.DefaultCatalog)
	}
	catalog, err := c.Caller.Catalog.Namespace(c.Context(), access.NamespaceName{Catalog: name})
	return struct {
		Defaults  map[string]string `json:"defaults"`
		Overrides map[string]string `json:"overrides"`
		Endpoints []string          `json:"endpoints"`
	}{
		Overrides: map[string]string{"prefix": "catalogs/" + url.PathEscape(catalog.Name)},
		Endpoints: slice.Map(endpoints(), func(e endpoint) string { return e.name }),
	}, err
}

func refuse(c rest.Call) (any, error) {
	if c.Method == http.MethodGet || c.Method == http.MethodHead {
		return nil, rest.ErrNoRoute.New("Tarn's Iceberg catalog has no %.200q; docs/iceberg.md lists what it serves", c.URL.Path)
	}
	return nil, errReadOnly.New("Tarn's Iceberg catalog only reads; change the table through Delta Lake or SQL")
}

// exists answers with no content if find succeeds.
func exists(find rest.Handler) rest.Handler {
	return func(c rest.Call) (any, error) {
		_, err := find(c)
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }), err
	}
}

func schemaOf(c rest.Call) access.NamespaceName {
	return access.NamespaceName{Catalog: c.PathValue("catalog"), Schema: c.PathValue("namespace")}
}

func listNamespaces(c rest.Call) (any, error) {
	var schemas []metastore.Namespace
	var err error
	// A schema holds no others.
	if parent := c.URL.Query().Get("parent"); parent != "" {
		_, err = c.Caller.Catalog.Namespace(c.Context(), access.NamespaceName{Catalog: c.PathValue("catalog"), Schema: parent})
	} else {
		schemas, err = c.Caller.Catalog.Schemas(c.Context(), c.PathValue("catalog"))
	}
	return struct {
		Namespaces [][]string `json:"namespaces"`
	}{slice.Map(schemas, func(s metastore.Namespace) []string { return []string{s.Name} })}, err
}

func loadNamespace(c rest.Call) (any, error) {
	schema, err := c.Caller.Catalog.Namespace(c.Context(), schemaOf(c))
	properties := map[string]string{}
	if schema.Comment != "" {
		properties["comment"] = schema.Comment
	}
	return struct {
		Namespace  []string          `json:"namespace"`
		Properties map[string]string `json:"properties"`
	}{[]string{schema.Name}, properties}, err
}

type identifier struct {
	Namespace []string `json:"namespace"`
	Name      string   `json:"name"`
}

func listTables(c rest.Call) (any, error) {
	tables, err := c.Caller.Engines.IcebergTables(c.Context(), schemaOf(c))
	return struct {
		Identifiers []identifier `json:"identifiers"`
	}{slice.Map(tables, func(t metastore.Table) identifier { return identifier{[]string{t.Schema}, t.Name} })}, err
}

func writeError(w http.ResponseWriter, err error) int {
	status, _ := rest.Status(err)
	kind := "RESTException"
	switch {
	case errors.Is(err, errReadOnly):
		status, kind = http.StatusNotAcceptable, "UnsupportedOperationException"
	case errors.Is(err, metastore.ErrSchemaNotFound), errors.Is(err, metastore.ErrCatalogNotFound):
		kind = "NoSuchNamespaceException"
	case status == http.StatusNotFound:
		kind = "NoSuchTableException"
	case status == http.StatusUnauthorized:
		kind = "NotAuthorizedException"
	case status == http.StatusForbidden:
		kind = "ForbiddenException"
	case status == http.StatusBadRequest:
		kind = "BadRequestException"
	}
	type model struct {
		Message string `json:"message"`
		Type    string `json:"type"`
		Code    int    `json:"code"`
	}
	// Strings alone cannot fail to encode.
	_ = rest.Write(w, status, map[string]model{"error": {fault.Format(err), kind, status}})
	return status
}

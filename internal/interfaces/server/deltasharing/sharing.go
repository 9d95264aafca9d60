// Package deltasharing serves the Delta Sharing protocol.
package deltasharing

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"

	"tarn/internal/features/sharing"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/interfaces/command"
	"tarn/internal/interfaces/server/rest"
)

const maxPage = 1000

// call is a request, and the recipient that makes it.
type call struct {
	rest.Call
	recipient *sharing.Recipient
}

// Routes returns the protocol's routes. They take a profile's token or a signed URL,
// and no principal's token.
func Routes(provider *sharing.Provider) []rest.Route {
	const table = "/shares/{share}/schemas/{schema}/tables/{table}"
	route := func(method, path string, handle func(call) (any, error)) rest.Route {
		return rest.Route{Pattern: method + " " + command.SharingPath + path, ForOutsiders: true, WriteError: writeError, Handle: func(c rest.Call) (any, error) {
			recipient, err := provider.Authenticate(c.Context(), rest.Bearer(c.Request), rest.ClientOf(c.Request))
			if err != nil {
				return nil, err
			}
			return handle(call{c, recipient})
		}}
	}
	return []rest.Route{
		route("GET", "/shares", listShares),
		route("GET", "/shares/{share}", getShare),
		route("GET", "/shares/{share}/schemas", listSchemas),
		route("GET", "/shares/{share}/schemas/{schema}/tables", listTables),
		route("GET", "/shares/{share}/all-tables", listTables),
		route("HEAD", table, getVersion),
		route("GET", table+"/version", getVersion),
		route("GET", table+"/metadata", getMetadata),
		route("POST", table+"/query", queryTable),
		route("GET", table+"/changes", getChanges),
		{Pattern: "GET " + command.SharingPath + sharing.SharedFilesPath + "{ticket}", ForOutsiders: true, WriteError: writeError, Handle: func(c rest.Call) (any, error) {
			file, err := provider.File(c.Context(), c.PathValue("ticket"), c.URL.Query().Get(sharing.SignatureParameter), rest.ClientOf(c.Request))
			return http.Handler(&download{SharedFile: file}), err
		}},
	}
}

func writeError(w http.ResponseWriter, err error) int {
	status, code := rest.Status(err)
	// Strings alone cannot fail to encode.
	_ = rest.Write(w, status, map[string]string{"errorCode": code, "message": fault.Format(err)})
	return status
}

// item is a share, a schema or a table in a listing.
type item struct {
	Name    string `json:"name"`
	Schema  string `json:"schema,omitempty"`
	Share   string `json:"share,omitempty"`
	ShareID string `json:"shareId,omitempty"`
	ID      string `json:"id,omitempty"`
	Comment string `json:"comment,omitempty"`
}

func (i item) key() string { return i.Schema + "." + i.Name }

func shareItem(s metastore.SharingObject) item {
	return item{Name: s.Name, ID: s.ID, Comment: s.Comment}
}

// page answers with part of a listing. Its token is the last key of the page before,
// so items that come and go make no other repeat or vanish.
func (c call) page(items []item) (any, error) {
	query := c.URL.Query()
	size, err := strconv.Atoi(cmp.Or(query.Get("maxResults"), strconv.Itoa(maxPage)))
	if err != nil || size < 0 {
		return nil, fault.ErrInvalid.New("maxResults is not a count; give a number, or leave it out")
	}
	after, err := base64.RawURLEncoding.DecodeString(query.Get("pageToken"))
	if err != nil {
		return nil, fault.ErrInvalid.New("pageToken is not one of this server's; give nextPageToken as it came")
	}
	items = slices.DeleteFunc(items, func(i item) bool { return i.key() <= string(after) })
	slices.SortFunc(items, func(a, b item) int { return cmp.Compare(a.key(), b.key()) })
	var next string
	if size = min(size, maxPage); len(items) > size {
		// The protocol lets a page be empty. No key is as low as a space.
		items, next = items[:size], cmp.Or(string(after), " ")
		if size > 0 {
			next = items[size-1].key()
		}
	}
	return struct {
		Items []item `json:"items"`
		Next  string `json:"nextPageToken,omitempty"`
	}{items, base64.RawURLEncoding.EncodeToString([]byte(next))}, nil
}

func listShares(c call) (any, error) {
	shares, err := c.recipient.Shares(c.Context())
	if err != nil {
		return nil, err
	}
	return c.page(slice.Map(shares, shareItem))
}

func (c call) tables() (metastore.SharingObject, []metastore.SharedTable, error) {
	return c.recipient.Tables(c.Context(), c.PathValue("share"), c.PathValue("schema"))
}

func getShare(c call) (any, error) {
	share, _, err := c.tables()
	return map[string]item{"share": shareItem(share)}, err
}

func listSchemas(c call) (any, error) {
	share, tables, err := c.tables()
	if err != nil {
		return nil, err
	}
	return c.page(slices.Compact(slice.Map(tables, func(t metastore.SharedTable) item { return item{Name: t.Schema, Share: share.Name} })))
}

func listTables(c call) (any, error) {
	share, tables, err := c.tables()
	if err != nil {
		return nil, err
	}
	return c.page(slice.Map(tables, func(t metastore.SharedTable) item {
		return item{Name: t.Name, Schema: t.Schema, Share: share.Name, ShareID: share.ID, ID: t.TableID, Comment: t.Comment}
	}))
}

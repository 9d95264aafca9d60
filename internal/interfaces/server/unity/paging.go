package unity

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/interfaces/server/rest"
)

const maxPage = 1000

// page is the part of a listing that a request asks for. Its token is the last name
// of the page before, so objects that come and go make no other repeat or vanish.
type page struct {
	after string
	size  int
}

func pageOf(c rest.Call) (page, error) {
	query := c.URL.Query()
	size, err := strconv.Atoi(cmp.Or(query.Get("max_results"), "0"))
	if err != nil || size < 0 {
		return page{}, fault.ErrInvalid.New("max_results is not a count; give a number, or 0 for the server's choice")
	}
	after, err := base64.RawURLEncoding.DecodeString(query.Get("page_token"))
	if err != nil {
		return page{}, fault.ErrInvalid.New("page_token is not one of this server's; give next_page_token as it came")
	}
	return page{after: string(after), size: min(cmp.Or(size, maxPage), maxPage)}, nil
}

// cut returns the page of items, and its last name if more follow.
func cut[Item any](p page, items []Item, name func(Item) string) (part []Item, last string) {
	items = slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return name(item) <= p.after })
	slices.SortFunc(items, func(a, b Item) int { return cmp.Compare(name(a), name(b)) })
	if len(items) > p.size {
		return items[:p.size], name(items[p.size-1])
	}
	return items, ""
}

// listing has no token on its last page, as Polars would follow an empty one.
func listing[Item any](key string, items []Item, last string) any {
	return struct {
		Items map[string][]Item `json:",embed"` //nolint:staticcheck // It knows only the options of encoding/json.
		Next  string            `json:"next_page_token,omitempty"`
	}{map[string][]Item{key: items}, base64.RawURLEncoding.EncodeToString([]byte(last))}
}

// list answers with a page of items.
func list[Item, Reply any](c rest.Call, key string, items []Item, name func(Item) string, describe func(Item) Reply) (any, error) {
	p, err := pageOf(c)
	if err != nil {
		return nil, err
	}
	items, last := cut(p, items, name)
	return listing(key, slice.Map(items, describe), last), nil
}

package rest

import (
	"crypto/rand"
	"net/http"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"tarn/internal/core/access"
	"tarn/internal/lake"
)

const (
	linksPath = "/api/2.0/links/"
	// LinkLifetime is how long a link can be followed.
	LinkLifetime = 15 * time.Minute
	maxLinks     = 100_000
)

// Links are URLs that need no token, as drivers send none to a presigned one. Each does one
// thing for the caller that it was made for, whose rights are checked again when it is followed.
type Links struct{ bySecret *lru.Cache[string, link] }

type link struct {
	caller  *lake.Caller
	method  string
	handle  Handler
	expires time.Time
}

// NewLinks returns an empty set.
func NewLinks() *Links {
	cache, _ := lru.New[string, link](maxLinks) // Only a size below 1 is refused.
	return &Links{bySecret: cache}
}

// Issue returns the URL at which a method leads to a handler, at the address that a call came to.
func (l *Links) Issue(c Call, method string, handle Handler) string {
	secret := rand.Text()
	l.bySecret.Add(secret, link{caller: c.Caller, method: method, handle: handle, expires: c.Caller.Now().Add(LinkLifetime)})
	return Origin(c.Request) + linksPath + secret
}

// Route returns the route of all links.
func (l *Links) Route() Route {
	return Route{Pattern: linksPath + "{secret}", ForOutsiders: true, Handle: func(c Call) (any, error) {
		found, known := l.bySecret.Get(c.PathValue("secret"))
		if !known || found.method != c.Method || found.caller.Now().After(found.expires) {
			return nil, access.ErrDenied.New("the link is unknown or has expired; ask for it again")
		}
		c.Caller = found.caller
		return found.handle(c)
	}}
}

// IsSecure reports whether a client uses HTTPS, perhaps to a proxy.
func IsSecure(r *http.Request) bool {
	return r.TLS != nil || strings.HasPrefix(r.Header.Get("X-Forwarded-Proto"), "https")
}

// Origin returns the server's URL as a client knows it.
func Origin(r *http.Request) string {
	if IsSecure(r) {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

package explorer

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"tarn/internal/core/access"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/lake"
)

const (
	sessionCookie = "tarn_session"
	// attemptCookie holds a sign-in at the provider while that is under way.
	attemptCookie   = "tarn_attempt"
	attemptLifetime = 10 * time.Minute
	callbackPath    = "/ui/oidc/callback"
)

var errNoSession = access.ErrUnauthenticated.New("sign in first")

// Provider is an OpenID Connect provider that users can sign in at.
type Provider struct {
	// Client lacks its RedirectURL, which follows the address that the browser uses.
	Client oauth2.Config
	HTTP   *http.Client
	// Verify returns the principal that an ID token names, and the token's nonce.
	Verify func(ctx context.Context, token string) (name, nonce string, err error)
}

// cookieName keeps other hosts of the domain from setting the cookie, where that can be done.
func (v *visit) cookieName(name string) string {
	if rest.IsSecure(v.Request) {
		return "__Host-" + name
	}
	return name
}

func (v *visit) cookie(name string) string {
	if cookie, err := v.Cookie(v.cookieName(name)); err == nil {
		return cookie.Value
	}
	return ""
}

// setCookie adds a cookie to a reply. A lifetime below zero deletes it.
func (v *visit) setCookie(name, value string, lifetime time.Duration, reply http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{
			Name: v.cookieName(name), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
			HttpOnly: true, Secure: rest.IsSecure(v.Request), SameSite: http.SameSiteLaxMode,
		})
		reply.ServeHTTP(w, r)
	})
}

// proof is in each form of a session. Any server can work it out from the cookie.
func (v *visit) proof() string {
	sum := sha256.Sum256([]byte("proof " + v.secret))
	return hex.EncodeToString(sum[:])
}

type signInForm struct {
	Next    string
	OIDC    bool
	Failure error
}

func (v *visit) signInForm(err error) signInForm {
	form := signInForm{Next: v.Form.Get("next"), OIDC: v.Provider != nil}
	if v.Method == http.MethodGet && !strings.HasPrefix(v.URL.Path, "/ui/oidc") {
		form.Next = v.URL.RequestURI()
	}
	if !errors.Is(err, errNoSession) || v.Method != http.MethodGet {
		form.Failure = err
	}
	return form
}

// enter opens a session, and leads on to a page of the explorer and nowhere else.
func (v *visit) enter(caller *lake.Caller, next string) (http.Handler, error) {
	secret, err := caller.OpenSession(v.Context())
	return v.setCookie(sessionCookie, secret, access.SessionLifetime, seeOther(ownPage(next))), err
}

// ownPage rebuilds an address from the parts that it has checked. A redirect would
// resolve dot segments in any other part too, such as the fragment.
func ownPage(address string) string {
	to, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, "/ui/") || strings.Contains(to.Path, "..") {
		return "/"
	}
	return to.RequestURI()
}

func signIn(v *visit) (http.Handler, error) {
	caller, err := v.Lake.Authenticate(v.Context(), strings.TrimSpace(v.PostFormValue("token")), rest.ClientOf(v.Request))
	if err != nil {
		return nil, err
	}
	return v.enter(caller, v.PostFormValue("next"))
}

func signOut(v *visit) (http.Handler, error) {
	return v.setCookie(sessionCookie, "", -time.Second, seeOther("/")), v.caller.CloseSession(v.Context(), v.secret)
}

func (v *visit) oidcClient() (oauth2.Config, error) {
	if v.Provider == nil {
		return oauth2.Config{}, access.ErrUnauthenticated.New("the server has no identity provider; sign in with a token")
	}
	callback := url.URL{Scheme: "http", Host: v.Host, Path: callbackPath}
	if rest.IsSecure(v.Request) {
		callback.Scheme = "https"
	}
	client := v.Provider.Client
	client.RedirectURL = callback.String()
	return client, nil
}

func startOIDC(v *visit) (http.Handler, error) {
	client, err := v.oidcClient()
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	attempt := url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {v.Form.Get("next")}}
	return v.setCookie(attemptCookie, attempt.Encode(), attemptLifetime, seeOther(client.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)))), err
}

func finishOIDC(v *visit) (http.Handler, error) {
	client, err := v.oidcClient()
	if err != nil {
		return nil, err
	}
	attempt, err := url.ParseQuery(v.cookie(attemptCookie))
	if state := attempt.Get("state"); err != nil || state == "" || state != v.Form.Get("state") {
		return nil, access.ErrUnauthenticated.New("this sign-in did not start in this browser, or took too long; start it again")
	}
	if refusal := v.Form.Get("error"); refusal != "" {
		return nil, access.ErrUnauthenticated.New("the identity provider said %.100q; try again, or ask its admin for access", refusal)
	}
	tokens, err := client.Exchange(oidc.ClientContext(v.Context(), v.Provider.HTTP), v.Form.Get("code"), oauth2.VerifierOption(attempt.Get("verifier")))
	if err != nil {
		// The provider's reply may quote what it was sent.
		why := "no usable reply"
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.ErrorCode != "" {
			why = refusal.ErrorCode
		}
		return nil, access.ErrUnauthenticated.New("the identity provider gave no token (%.100s); try again, or have the server's client id and secret checked", why)
	}
	idToken, _ := tokens.Extra("id_token").(string)
	name, nonce, err := v.Provider.Verify(v.Context(), idToken)
	if err != nil {
		return nil, err
	}
	if nonce == "" || nonce != attempt.Get("nonce") {
		return nil, access.ErrUnauthenticated.New("the identity provider's token is for another sign-in; start again")
	}
	caller, err := v.Lake.Identify(v.Context(), name, rest.ClientOf(v.Request))
	if err != nil {
		return nil, err
	}
	reply, err := v.enter(caller, attempt.Get("next"))
	return v.setCookie(attemptCookie, "", -time.Second, reply), err
}

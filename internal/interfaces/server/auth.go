package server

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"tarn/internal/core/access"
	"tarn/internal/ground/fault"
	"tarn/internal/interfaces/server/explorer"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/lake"
)

var errIssuer = fault.Class{Name: "OIDC_ISSUER_UNUSABLE", State: "08001"}

// OIDC names an identity provider whose tokens are accepted beside Tarn's own.
type OIDC struct {
	// Issuer is empty if there is none.
	Issuer, Audience string
	// Claim holds the principal's name.
	Claim string
	// ClientID and ClientSecret are the explorer's at the provider. The id is by default
	// Audience, and a public client has no secret.
	ClientID, ClientSecret string
}

// identities verifies the tokens of an identity provider.
type identities struct {
	verifier *oidc.IDTokenVerifier
	claim    string
	// browser is how the explorer signs users in. It is nil if the provider takes no browsers.
	browser *explorer.Provider
}

func discover(ctx context.Context, config OIDC) (*identities, error) {
	if config.Issuer == "" {
		return nil, nil
	}
	web := &http.Client{Timeout: 10 * time.Second}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, web), config.Issuer)
	if err != nil {
		return nil, errIssuer.New("cannot use the issuer %s: %.300v; check --oidc-issuer against the iss of its tokens", config.Issuer, err)
	}
	audience := func(id string) *identities {
		return &identities{verifier: provider.Verifier(&oidc.Config{ClientID: id}), claim: config.Claim}
	}
	i := audience(config.Audience)
	client := oauth2.Config{
		ClientID: cmp.Or(config.ClientID, config.Audience), ClientSecret: config.ClientSecret,
		Endpoint: provider.Endpoint(), Scopes: []string{oidc.ScopeOpenID, "email", "profile"},
	}
	if client.ClientSecret == "" {
		client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	if client.Endpoint.AuthURL != "" {
		i.browser = &explorer.Provider{Client: client, HTTP: web, Verify: audience(client.ClientID).verify}
	}
	return i, nil
}

// explorerRoutes returns the pages for a browser, which has a way of its own to sign in.
func (s *Server) explorerRoutes() []rest.Route {
	pages := &explorer.Explorer{Lake: s.Lake, Engine: s.Engine, Pool: s.pool, MaxDownload: s.MaxResultSize}
	if s.identities != nil {
		pages.Provider = s.identities.browser
	}
	return pages.Routes()
}

func (i *identities) verify(ctx context.Context, token string) (name, nonce string, err error) {
	var claims map[string]any
	verified, err := i.verifier.Verify(ctx, token)
	if err == nil {
		err = verified.Claims(&claims)
	}
	if err != nil {
		return "", "", access.ErrUnauthenticated.New("the identity provider's token is not accepted (%.200v); sign in again", err)
	}
	if name, _ = claims[i.claim].(string); name == "" {
		return "", "", access.ErrUnauthenticated.New("the token has no claim %s; ask the provider for it, or start the server with another --oidc-claim", i.claim)
	}
	// Some providers spell the flag as text.
	if flag := claims["email_verified"]; i.claim == "email" && flag != true && flag != "true" {
		return "", "", access.ErrUnauthenticated.New("the token does not say that its email address is verified; verify it, or start the server with another --oidc-claim")
	}
	return name, verified.Nonce, nil
}

func (s *Server) authenticate(r *http.Request) (*lake.Caller, error) {
	token, client := rest.Bearer(r), rest.ClientOf(r)
	if token == "" {
		return nil, access.ErrUnauthenticated.New("the request has no bearer token; get one from an admin, who runs `tarn token create NAME`")
	}

	if strings.HasPrefix(token, access.AccessTokenPrefix) {
		return s.Lake.ResumeSession(r.Context(), token, client)
	}
	if isJWT := strings.Count(token, ".") == 2; !isJWT || s.identities == nil {
		return s.Lake.Authenticate(r.Context(), token, client)
	}
	name, _, err := s.identities.verify(r.Context(), token)
	if err != nil {
		return nil, err
	}
	return s.Lake.Identify(r.Context(), name, client)
}

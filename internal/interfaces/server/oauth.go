package server

import (
	"errors"
	"net/http"
	"net/url"

	"tarn/internal/core/access"
	"tarn/internal/ground/fault"
	"tarn/internal/interfaces/server/rest"
)

const tokenPath = "/oidc/v1/token"

// oauthRoutes serve the grant of client credentials, by which Databricks' clients sign in as a
// service principal. The client's id is the principal's name, and its secret one of its tokens.
func (s *Server) oauthRoutes() []rest.Route {
	return []rest.Route{
		{Pattern: "POST " + tokenPath, ForOutsiders: true, Handle: s.grantAccessToken, WriteError: writeOAuthError},
		{Pattern: "GET /.well-known/databricks-config", Public: true, Handle: describeHost},
		{Pattern: "GET /oidc/.well-known/oauth-authorization-server", Public: true, Handle: describeOAuth},
		{Pattern: "GET /oidc/.well-known/openid-configuration", Public: true, Handle: describeOAuth},
	}
}

// describeHost answers what Databricks' clients ask first, however they sign in.
func describeHost(c rest.Call) (any, error) {
	return struct {
		OIDC string `json:"oidc_endpoint"`
	}{rest.Origin(c.Request) + "/oidc"}, nil
}

func describeOAuth(c rest.Call) (any, error) {
	origin := rest.Origin(c.Request)
	return struct {
		Issuer string `json:"issuer"`
		Token  string `json:"token_endpoint"`
		// Authorization is not served, and clients fail without its name.
		Authorization string   `json:"authorization_endpoint"`
		Grants        []string `json:"grant_types_supported"`
	}{origin + "/oidc", origin + tokenPath, origin + "/oidc/v1/authorize", []string{"client_credentials"}}, nil
}

func (s *Server) grantAccessToken(c rest.Call) (any, error) {
	body, err := c.ReadBody(maxHeaderSize)
	if err != nil {
		return nil, err
	}
	form, _ := url.ParseQuery(string(body)) // A pair that is malformed is as good as missing.
	if form.Get("grant_type") != "client_credentials" {
		return nil, fault.ErrUnsupported.New("the only grant_type is client_credentials; give a service principal's name as the client's id, and a token of its as the secret")
	}
	id, secret, inHeader := c.BasicAuth()
	if !inHeader {
		id, secret = form.Get("client_id"), form.Get("client_secret")
	}
	caller, err := s.Lake.Authenticate(c.Context(), secret, rest.ClientOf(c.Request))
	if err != nil {
		return nil, err
	}
	token, lifetime, err := caller.GrantAccessToken(c.Context(), id)
	return struct {
		Token   string `json:"access_token"`
		Type    string `json:"token_type"`
		Seconds int64  `json:"expires_in"`
		Scope   string `json:"scope"`
	}{token, "Bearer", int64(lifetime.Seconds()), "all-apis"}, err
}

func writeOAuthError(w http.ResponseWriter, err error) int {
	status, _ := rest.Status(err)
	code := "invalid_request"
	switch {
	case errors.Is(err, access.ErrUnauthenticated):
		code = "invalid_client"
	case errors.Is(err, fault.ErrUnsupported):
		code = "unsupported_grant_type"
	}
	// Strings alone cannot fail to encode.
	_ = rest.Write(w, status, struct {
		Code        string `json:"error"`
		Description string `json:"error_description"`
	}{code, fault.Format(err)})
	return status
}

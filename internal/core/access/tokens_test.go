package access_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

// login is a token, and the caller that came with it.
type login struct {
	caller *access.Caller
	token  metastore.Token
	secret string
}

func (f *fixture) logIn(request access.NewToken) login {
	secret, token, err := f.admin.CreateToken(f.Context(), request)
	require.NoError(f, err)
	caller, err := f.home.Authenticate(f.Context(), secret, access.Client{})
	require.NoError(f, err)
	return login{caller: caller, token: token, secret: secret}
}

func (f *fixture) authenticate(secret string) error {
	_, err := f.home.Authenticate(f.Context(), secret, access.Client{})
	return err
}

func (f *fixture) openSession(c *access.Caller) (secret string) {
	secret, err := c.OpenSession(f.Context())
	require.NoError(f, err)
	return secret
}

func (f *fixture) resume(session string) error {
	_, err := f.home.ResumeSession(f.Context(), session, access.Client{})
	return err
}

func TestATokenStandsForANewUserForNinetyDays(t *testing.T) {
	f := newFixture(t)
	cy := f.logIn(access.NewToken{Principal: "cy"})
	require.Equal(t, "cy", cy.caller.User())
	require.ErrorIs(t, f.check(cy.caller, f.orders, metastore.Select), access.ErrDenied)

	f.clock.Skip(90*24*time.Hour - time.Minute)
	require.NoError(t, f.authenticate(cy.secret))
	f.clock.Skip(time.Minute)
	require.ErrorIs(t, f.authenticate(cy.secret), access.ErrUnauthenticated)
}

func TestAnUnknownTokenIsRefusedAndAudited(t *testing.T) {
	f := newFixture(t)
	require.ErrorIs(t, f.authenticate("tarn_unknown"), access.ErrUnauthenticated)
	require.EqualValues(t, 401, f.lastEvent("tokenLogin").Status)
}

func TestOnlyAdminsCreateTokensAndNotForGroups(t *testing.T) {
	f := newFixture(t)
	secret, _, err := f.ana.CreateToken(t.Context(), access.NewToken{Principal: "ana"})
	require.ErrorIs(t, err, access.ErrDenied)
	require.Empty(t, secret)

	_, _, err = f.admin.CreateToken(t.Context(), access.NewToken{Principal: metastore.Admins})
	require.ErrorIs(t, err, fault.ErrInvalid)
}

func TestAUserListsAndRevokesOnlyItsOwnTokens(t *testing.T) {
	f := newFixture(t)
	ana, bob := f.logIn(access.NewToken{Principal: "ana"}), f.logIn(access.NewToken{Principal: "bob"})

	listed, err := ana.caller.Tokens(t.Context())
	require.NoError(t, err)
	require.Equal(t, []metastore.Token{ana.token}, listed)
	require.ErrorIs(t, ana.caller.RevokeToken(t.Context(), bob.token.ID), access.ErrTokenNotFound)
	require.NoError(t, ana.caller.RevokeToken(t.Context(), ana.token.ID))
}

func TestASecretGivenForATokensIDIsNotRepeated(t *testing.T) {
	f := newFixture(t)
	ana := f.logIn(access.NewToken{Principal: "ana"})
	err := ana.caller.RevokeToken(t.Context(), ana.secret)
	require.ErrorIs(t, err, access.ErrTokenNotFound)
	require.NotContains(t, err.Error(), ana.secret)
}

func TestRevokingATokenStopsItsCallersAndSessions(t *testing.T) {
	f := newFixture(t)
	ana := f.logIn(access.NewToken{Principal: "ana"})
	session := f.openSession(ana.caller)
	browser, err := f.home.ResumeSession(t.Context(), session, access.Client{})
	require.NoError(t, err)

	require.NoError(t, f.admin.RevokeToken(t.Context(), ana.token.ID))
	require.ErrorIs(t, f.authenticate(ana.secret), access.ErrUnauthenticated)
	require.ErrorIs(t, f.resume(session), access.ErrUnauthenticated)
	for _, c := range []*access.Caller{ana.caller, browser} {
		_, err := c.Me(t.Context())
		require.ErrorIs(t, err, access.ErrUnauthenticated)
	}
}

func TestANamesakeOfADroppedUserInheritsNothing(t *testing.T) {
	f := newFixture(t)
	f.grant("ana", f.catalog, metastore.AllPrivileges)
	token, session := f.logIn(access.NewToken{Principal: "ana"}).secret, f.openSession(f.ana)

	require.NoError(t, f.admin.DropPrincipal(t.Context(), metastore.User, "ana"))
	require.ErrorIs(t, f.check(f.ana, f.orders, metastore.Select), access.ErrUnauthenticated)

	require.Empty(t, f.allowed(f.addUser("ana"), f.orders))
	require.ErrorIs(t, f.authenticate(token), access.ErrUnauthenticated)
	require.ErrorIs(t, f.resume(session), access.ErrUnauthenticated)
}

func TestASessionStandsForItsCallerUntilClosedAndIsNoToken(t *testing.T) {
	f := newFixture(t)
	session := f.openSession(f.ana)
	browser, err := f.home.ResumeSession(t.Context(), session, access.Client{})
	require.NoError(t, err)
	require.Equal(t, "ana", browser.User())
	require.True(t, browser.Confined())
	require.ErrorIs(t, f.authenticate(session), access.ErrUnauthenticated)

	require.NoError(t, browser.CloseSession(t.Context(), session))
	require.ErrorIs(t, f.resume(session), access.ErrUnauthenticated)
}

func TestASessionEndsWithItsTokenOrAfterTwelveHours(t *testing.T) {
	f := newFixture(t)
	short := f.openSession(f.logIn(access.NewToken{Principal: "ana", Lifetime: time.Hour}).caller)
	long := f.openSession(f.logIn(access.NewToken{Principal: "ana"}).caller)

	f.clock.Skip(11 * time.Hour)
	require.ErrorIs(t, f.resume(short), access.ErrUnauthenticated)
	require.NoError(t, f.resume(long))
	f.clock.Skip(time.Hour)
	require.ErrorIs(t, f.resume(long), access.ErrUnauthenticated)
}

func TestAnIdentityProviderCannotVouchForTheAdminOrAGroup(t *testing.T) {
	f := newFixture(t)
	cy, err := f.home.Identify(t.Context(), "cy", access.Client{})
	require.NoError(t, err)
	me, err := cy.Me(t.Context())
	require.NoError(t, err)
	require.Equal(t, "cy", me.Name)

	for _, name := range []string{metastore.Admin, "ADMIN", metastore.Admins, metastore.MaintainerName} {
		_, err := f.home.Identify(t.Context(), name, access.Client{})
		require.ErrorIs(t, err, access.ErrUnauthenticated, name)
	}
}

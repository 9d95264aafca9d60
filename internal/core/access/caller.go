package access

import (
	"time"

	"tarn/internal/ground/metastore"
)

// Caller runs operations as one principal. It holds no rights: each operation looks
// them up anew.
type Caller struct {
	home *Home
	// user runs the operation, with the rights of runsAs. The two differ inside a view.
	user, runsAs string
	// confined is false only for the local admin. Other callers have their privileges checked, on objects and on paths.
	confined bool
	// inView is true of the caller that reads for a view or function.
	inView bool
	client Client
	// tokenHash is empty unless the user came with a token.
	tokenHash string
	// flow is nil outside a statement.
	flow *flow
	// defersRecord is set by DeferringRecord.
	defersRecord bool
}

// Client says where a request came from.
type Client struct {
	Address   string `json:"Address"`
	UserAgent string `json:"UserAgent"`
}

// User returns the principal's name.
func (c *Caller) User() string { return c.user }

// RunsAs returns the principal whose rights count. Inside a view, that is the view's owner.
func (c *Caller) RunsAs() string { return c.runsAs }

// Confined is false only for the local admin, who may use any object and any path.
func (c *Caller) Confined() bool { return c.confined }

// Client returns where the caller's request came from.
func (c *Caller) Client() Client { return c.client }

// Now returns the time by the home's clock.
func (c *Caller) Now() time.Time { return c.home.Now() }

// RunAs returns the caller with the rights of the owner of a view or function.
func (c *Caller) RunAs(owner string) *Caller {
	definer := *c
	definer.runsAs, definer.confined, definer.inView = owner, c.confined || owner != metastore.Admin, true
	return &definer
}

// DeferringRecord returns a caller whose changes reach the catalog's record in storage only
// with the next write of it. That saves a round trip in the first steps of a longer operation.
func (c *Caller) DeferringRecord() *Caller {
	deferring := *c
	deferring.defersRecord = true
	return &deferring
}

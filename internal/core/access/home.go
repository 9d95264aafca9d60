// Package access authenticates callers, checks their privileges, and audits what they do.
// It is the only source of a transaction in which privileges are checked.
package access

import (
	"time"

	"tarn/internal/core/audit"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Home is an open home, as every service needs it. All callers come from one.
type Home struct {
	// Dir is the home's directory.
	Dir  storage.Location
	Meta *metastore.Store
	// Store reaches every location, with the storage credential that covers it. It checks no privileges.
	Store   storage.Store
	Journal *audit.Journal
	Now     func() time.Time
}

// Admin returns the caller that in-process commands use. It may do anything, with
// any path.
func (h *Home) Admin() *Caller {
	return &Caller{home: h, user: metastore.Admin, runsAs: metastore.Admin}
}

// Remote returns the confined caller for a name that has been authenticated.
func (h *Home) Remote(name string, client Client) *Caller {
	return &Caller{home: h, user: name, runsAs: name, confined: true, client: Client{Address: audit.Clip(client.Address), UserAgent: audit.Clip(client.UserAgent)}}
}

// MaintainerName is the name under which the audit log and a table's history show
// predictive optimization. It is no principal.
const MaintainerName = metastore.MaintainerName

// Maintainer returns the caller that maintains tables with a principal's rights. Whatever
// those are, it reaches no file outside the table: a writer could otherwise name another
// table's file in the log, and have its rows copied in.
func (h *Home) Maintainer(principal string) *Caller {
	return &Caller{home: h, user: MaintainerName, runsAs: principal, confined: true}
}

// Delegation is a caller as a job carries it to another process.
type Delegation struct {
	User     string `json:"User"`
	Confined bool   `json:"Confined"`
	Client   Client `json:"Client"`
}

// Delegate returns what lets a job run as c.
func (c *Caller) Delegate() Delegation {
	return Delegation{User: c.runsAs, Confined: c.confined, Client: c.client}
}

// Delegated returns the caller that a job runs as.
func (h *Home) Delegated(d Delegation) *Caller {
	return &Caller{home: h, user: d.User, runsAs: d.User, confined: d.Confined, client: d.Client}
}

package lake

import (
	"context"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/core/tables"
	"tarn/internal/features/checker"
	"tarn/internal/features/cleanup"
	"tarn/internal/features/compat"
	"tarn/internal/features/engines"
	"tarn/internal/features/federation"
	"tarn/internal/features/ingest"
	"tarn/internal/features/migration"
	"tarn/internal/features/optimize"
	"tarn/internal/features/recovery"
	"tarn/internal/features/sharing"
	"tarn/internal/features/sizes"
	"tarn/internal/features/vending"
	"tarn/internal/features/volumes"
)

// Caller has every service as one principal. It holds no rights: each operation looks them up anew.
type Caller struct {
	*access.Caller

	Catalog *catalog.Service
	Tables  *tables.Service

	Checker    *checker.Service
	Cleaner    *cleanup.Service
	Compat     *compat.Service
	Engines    *engines.Service
	Federation *federation.Service
	Ingest     *ingest.Service
	Migration  *migration.Service
	Optimize   *optimize.Service
	Recovery   *recovery.Service
	Sharing    *sharing.Service
	Sizes      *sizes.Service
	Vending    *vending.Service
	Volumes    *volumes.Service

	lake *Lake
}

// Admin returns the caller that in-process commands use. It may do anything, with any path.
func (l *Lake) Admin() *Caller { return l.newCaller(l.tables) }

// Authenticate returns the caller that a token stands for.
func (l *Lake) Authenticate(ctx context.Context, secret string, client access.Client) (*Caller, error) {
	return l.admit(l.home.Authenticate(ctx, secret, client))
}

// Identify returns the caller for a name that an identity provider has vouched for.
func (l *Lake) Identify(ctx context.Context, name string, client access.Client) (*Caller, error) {
	return l.admit(l.home.Identify(ctx, name, client))
}

// ResumeSession returns the caller that a browser's session stands for.
func (l *Lake) ResumeSession(ctx context.Context, secret string, client access.Client) (*Caller, error) {
	return l.admit(l.home.ResumeSession(ctx, secret, client))
}

func (l *Lake) admit(caller *access.Caller, refusal error) (*Caller, error) {
	if refusal != nil {
		return nil, refusal
	}
	return l.callerOf(caller), nil
}

func (l *Lake) callerOf(caller *access.Caller) *Caller { return l.newCaller(l.tables.As(caller)) }

// As returns another caller in the same statement, such as the owner of a view that it reads.
func (c *Caller) As(other *access.Caller) *Caller { return c.lake.newCaller(c.Tables.As(other)) }

// ForStatement returns the caller for one statement, which is part of a transaction unless that
// is nil. Done records the statement's lineage.
func (c *Caller) ForStatement(id string, transaction *tables.Transaction) (_ *Caller, done func()) {
	traced, done := c.InStatement(id)
	consistent := c.Tables.As(traced).Pinned()
	return c.lake.newCaller(consistent.In(transaction)), done
}

// newCaller builds every service around a tables service, for the same principal.
func (l *Lake) newCaller(t *tables.Service) *Caller {
	caller, home, rule := t.Caller, l.home, l.converter.Rule
	c := &Caller{Caller: caller, Tables: t, lake: l}

	c.Catalog = &catalog.Service{Caller: caller, Home: home, Keyring: l.keyring, OwnStore: l.config.Store, Copies: l.Copies}
	c.Compat = &compat.Service{Caller: caller, Home: home, Tables: t, Copies: l.Copies}
	c.Federation = &federation.Service{Caller: caller, Home: home, Catalog: c.Catalog, Tables: t, Connector: l.connector()}
	c.Ingest = &ingest.Service{Caller: caller, Home: home, Tables: t}
	c.Sharing = &sharing.Service{Caller: caller, Tables: t}
	c.Sizes = &sizes.Service{Caller: caller, Home: home, Tables: t}
	c.Volumes = &volumes.Service{Caller: caller, Home: home}
	c.Migration = &migration.Service{
		Caller: caller, Home: home, Catalog: c.Catalog, Tables: t, Compat: c.Compat, Federation: c.Federation, Sharing: c.Sharing,
		Converter: l.converter, Recorder: l.recorder, Jobs: l.Jobs, OwnStore: l.config.Store,
	}
	c.Optimize = &optimize.Service{
		Caller: caller, Home: home, Tables: t, Converter: l.converter, Copies: l.Copies, Rule: rule,
		Jobs: l.Jobs, Engine: l.config.Engine, RecentClients: &l.recentClients,
	}
	c.Vending = &vending.Service{Caller: caller, Home: home, Tables: t, Keyring: l.keyring, Cache: l.vended, NoteClient: c.Optimize.NoteClient}
	c.Engines = &engines.Service{Caller: caller, Home: home, Catalog: c.Catalog, Tables: t, Compat: c.Compat, Vending: c.Vending}
	c.Checker = &checker.Service{Caller: caller, Home: home, Tables: t, Converter: l.converter, Copies: l.Copies, Recorder: l.recorder, Rule: rule}
	c.Recovery = &recovery.Service{
		Caller: caller, Home: home, Tables: t, Migration: c.Migration, Converter: l.converter, Copies: l.Copies, Recorder: l.recorder,
		AsAdmin: func() *recovery.Service { return l.Admin().Recovery },
	}
	c.Cleaner = &cleanup.Service{
		Caller: caller, Home: home, Tables: t, Volumes: c.Volumes, Migration: c.Migration, LateWatch: l.LateWatch, Converter: l.converter,
		Copies: l.Copies, Recorder: l.recorder, Rule: rule, AuditRetention: l.config.AuditRetention,
	}

	c.Catalog.Federation = c.Federation
	c.Catalog.Migration = c.Migration
	return c
}

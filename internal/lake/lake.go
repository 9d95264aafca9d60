// Package lake opens a home, and connects the services that work on it. An interface gets a
// Caller from it, which has every service as one principal.
package lake

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/core/cluster"
	"tarn/internal/core/keyring"
	"tarn/internal/core/late"
	"tarn/internal/core/reclaim"
	"tarn/internal/core/record"
	"tarn/internal/core/tables"
	"tarn/internal/engine/query"
	"tarn/internal/features/compat"
	"tarn/internal/features/federation"
	"tarn/internal/features/migration"
	"tarn/internal/features/migration/convert"
	"tarn/internal/features/optimize"
	"tarn/internal/features/sharing"
	"tarn/internal/features/vending"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/stores"
)

// Config is what a Lake is opened with.
type Config struct {
	// Home is the directory on disk that holds the metastore.
	Home storage.Location
	// Cluster is set if machines share the metastore.
	Cluster metastore.Cluster
	Store   storage.Store
	Now     func() time.Time
	// Engine is for the jobs that read or write rows. By default it keeps its files in the home.
	Engine *query.Engine
	// RollbackWindow is how long SET MANAGED can be undone, and RolledBackRetention
	// how long the managed copy stays after that is done.
	RollbackWindow, RolledBackRetention time.Duration
	// AuditRetention is how long audit and lineage are kept. Zero is the default.
	AuditRetention time.Duration
	// CredentialKeyFile holds the key that encrypts storage credentials. By default
	// it is in the home, and made on first use.
	CredentialKeyFile string
	// Intercept, if set, stands between conversions and the metastore, so that a
	// test can fail any call.
	Intercept func(convert.Metastore) convert.Metastore
}

func (c Config) check() error {
	if !c.Home.IsLocal() {
		return storage.ErrInvalidLocation.New("Tarn's home cannot be %s; give --home a directory on disk, and put tables in a bucket with MANAGED LOCATION", c.Home)
	}
	if c.RollbackWindow < 0 || c.RolledBackRetention < 0 || c.AuditRetention < 0 {
		return fault.ErrInvalid.New("the rollback window and the retentions cannot be negative; give durations such as 336h")
	}
	return nil
}

// Lake is an open home, with the parts that all its callers share. It is safe for concurrent use.
type Lake struct {
	// These work for no caller.
	Copies    *compat.Refresher
	Jobs      *cluster.Jobs
	LateWatch *migration.LateWatch
	Shares    *sharing.Provider

	config    Config
	home      *access.Home
	keyring   *keyring.Keyring
	recorder  *record.Recorder
	converter *convert.Converter
	// tables is the admin's service. Those of other callers are made from it.
	tables        *tables.Service
	vended        *vending.Cache
	recentClients optimize.RecentClients
}

// Open opens a home, and creates it on first use.
func Open(ctx context.Context, config Config) (*Lake, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	config.AuditRetention = cmp.Or(config.AuditRetention, audit.DefaultRetention)
	if config.Engine == nil {
		config.Engine = query.NewEngine(query.Options{Dir: config.Home.Join("cache").Path()})
	}
	meta, err := config.Cluster.Open(ctx, config.Home, config.Now)
	if err != nil {
		return nil, err
	}

	l := &Lake{config: config, vended: vending.NewCache(), keyring: keyring.New(meta, config.Home, config.CredentialKeyFile)}
	store := stores.Using(config.Store, l.keyring.StoreAt)
	if meta.LeasesExpire() {
		store = cluster.NewStore(store, meta)
	}
	l.home = &access.Home{Dir: config.Home, Meta: meta, Store: store, Journal: audit.NewJournal(meta), Now: config.Now}
	l.recorder = record.Attach(meta, store, config.Home)
	if !config.Cluster.Recovering {
		l.recorder.CheckAtOpen(ctx)
	}
	l.connect()
	return l, nil
}

// connect makes the shared parts. Tables and the features that have a part in opening one need each other.
func (l *Lake) connect() {
	l.Jobs = cluster.NewJobs(l.home)
	l.converter = l.newConverter()
	l.tables = &tables.Service{
		Caller: l.home.Admin(), Home: l.home, Recorder: l.recorder, Rule: l.converter.Rule, Own: l.converter.Own, Writes: &atomic.Int64{},
		Conversions: l.converter, Partitions: l.connector(),
	}
	l.converter.TableLog = l.tables.Log
	l.converter.Carried = l.tables.AuditLateCommit
	l.Copies = compat.NewRefresher(l.tables)
	l.tables.Copies = l.Copies
	l.LateWatch = &migration.LateWatch{Meta: l.home.Meta, Converter: l.converter}
	l.Shares = &sharing.Provider{Home: l.home, Tables: l.tables}

	migration.HandleJobs(l.Jobs, func(c *access.Caller) *migration.Service { return l.callerOf(c).Migration })
	optimize.HandleJobs(l.Jobs, func(c *access.Caller) *optimize.Service { return l.callerOf(c).Optimize })
}

func (l *Lake) newConverter() *convert.Converter {
	meta := l.home.Meta
	var records convert.Metastore = meta
	if l.config.Intercept != nil {
		records = l.config.Intercept(meta)
	}
	rule := &reclaim.Rule{Meta: records, Store: l.home.Store, Now: l.home.Now, LacksDisk: meta.CheckDisk() != nil}
	rule.Holds = append(rule.Holds, func(ctx context.Context, d reclaim.Deletion) error {
		return l.recorder.ConfirmTable(ctx, d.Table.ID)
	})
	converter := &convert.Converter{
		Meta: records, Store: l.home.Store, Now: l.home.Now, Recorder: l.recorder, Rule: rule,
		Own: late.Own{Meta: meta, Now: l.home.Now}, Probed: &sync.Map{},
		RollbackWindow: l.config.RollbackWindow, RolledBackRetention: l.config.RolledBackRetention,
	}
	if meta.Shared() {
		converter.Copiers = migration.CopyWorkers{Home: l.home, Jobs: l.Jobs}
	}
	return converter
}

func (l *Lake) connector() federation.Connector {
	return federation.Connector{Home: l.home, Keyring: l.keyring}
}

// Close stores the audit events that are still in memory, and releases the metastore.
func (l *Lake) Close() error {
	l.home.Journal.Close()
	return errors.Join(l.Jobs.Close(), l.home.Meta.Close())
}

// MoveMetastore moves the metastore in a home to the cluster's database, and returns the
// rows of each of its tables.
func MoveMetastore(ctx context.Context, config Config) ([]metastore.Moved, error) {
	return config.Cluster.MoveFrom(ctx, config.Home, config.Now)
}

// maxRecoveryInterval is how long a conversion may lie abandoned by its process.
const maxRecoveryInterval = 10 * time.Second

// Ping reports whether the metastore answers, and is fit to serve users.
func (l *Lake) Ping(ctx context.Context) error {
	if err := l.home.Meta.Ping(ctx); err != nil {
		return err
	}
	return access.ConcealRecovery(l.home.Meta.ViewCached(ctx, (*metastore.Tx).CheckRecovered))
}

// KeepRecords writes the changes that the catalog's records in storage lack. A process that
// keeps running calls it before it serves anyone, and then with Recover.
func (l *Lake) KeepRecords(ctx context.Context) error { return l.recorder.Watch(ctx) }

// RecoveryInterval is how often a process that keeps running is to call Recover.
func (l *Lake) RecoveryInterval() time.Duration {
	return min(cmp.Or(l.home.Meta.RenewalInterval(), maxRecoveryInterval), maxRecoveryInterval)
}

// Recover sees through, or undoes, the conversions whose process has died. In a cluster
// it also stores the audit events that an outage left in this home.
func (l *Lake) Recover(ctx context.Context) error {
	if err := l.home.Meta.ViewCached(ctx, (*metastore.Tx).CheckRecovered); err != nil {
		return err
	}
	err := l.Admin().Migration.SettleAbandoned(ctx)
	if l.home.Meta.Shared() {
		err = errors.Join(err, l.home.Meta.Drain(ctx), l.home.Meta.ForgetLeases(ctx))
	}
	return err
}

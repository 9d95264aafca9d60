package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/features/migration/convert"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/memory"
	"tarn/internal/ground/types"
	"tarn/internal/lake"
)

var (
	tableRef = access.Ref{Name: metastore.TableName{Catalog: "main", Schema: "default", Table: "t"}}
	original = storage.Location{Scheme: storage.S3, Bucket: "lake", Key: "t"}
	// stray is a file of the user's in the table's directory, which no log names.
	stray = original.Join("_notes.txt")
	// source holds a file that the table borrows, as a shallow clone would.
	source = storage.Location{Scheme: storage.S3, Bucket: "other", Key: "lender/borrowed"}
)

const tableID = "simulated-table"

// world is one history: a store, a home, and what has been promised about the table.
type world struct {
	t *testing.T
	*scheduler
	store *memory.Store
	home  storage.Location
	// leaseTime is zero for the file locks of one machine.
	leaseTime time.Duration
	// observer looks at the catalog without taking turns.
	observer *lake.Caller
	lakes    []*lake.Lake
	// backup is the path of an older metastore, if one has been kept.
	backup string

	frame           frame
	protocol        delta.Protocol
	firstProperties int
	spawned         int
	// locations has each that the catalog has given for the table.
	locations []storage.Location
	// handedOut locations may lag behind the table between their fence and their closing.
	handedOut map[storage.Location]bool
	// damagedSpares are in copies that the table does not use.
	damagedSpares []damage
	// sights and compared spare the checks from repeating their work.
	sights   map[storage.Location]sight
	compared map[string]bool

	modelMu sync.Mutex
	// acknowledged rows must be in the table, and pending ones may be.
	acknowledged, pending map[string]bool
	// properties have been set on the table.
	properties []string
	// failures collects what actors see go wrong.
	failures []string
	// hasOverwriter is true if a writer has no conditional writes.
	hasOverwriter bool
}

// emptyHome is a new metastore, made once, as migrations take longer than a history.
var emptyHome string

func newWorld(t *testing.T, seed uint64) *world {
	home := t.TempDir()
	require.NoError(t, os.CopyFS(home, os.DirFS(emptyHome)))
	w := &world{
		t: t, scheduler: &scheduler{random: rand.New(rand.NewPCG(seed, 0))}, store: memory.New(time.Now),
		acknowledged: map[string]bool{}, pending: map[string]bool{}, sights: map[storage.Location]sight{}, compared: map[string]bool{},
		handedOut: map[storage.Location]bool{},
	}
	var err error
	w.home, err = storage.Parse(home)
	require.NoError(t, err)
	t.Cleanup(w.closeAll)
	w.frame = w.newFrame()
	w.afterWrite = w.checkAlways
	w.observer = w.open(lake.Config{Store: w.store, Now: time.Now})
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d:\n%s", seed, strings.Join(w.trace, "\n"))
		}
	})
	w.createTable()
	return w
}

func (w *world) open(config lake.Config) *lake.Caller {
	config.Home, config.Cluster.LeaseTime = w.home, w.leaseTime
	config.RollbackWindow, config.RolledBackRetention = convert.DefaultRollbackWindow, convert.DefaultRolledBackRetention
	opened, err := lake.Open(context.Background(), config)
	require.NoError(w.t, err)
	w.lakes = append(w.lakes, opened)
	return opened.Admin()
}

func (w *world) closeAll() {
	for _, opened := range w.lakes {
		require.NoError(w.t, opened.Close())
	}
	w.lakes = nil
}

func (w *world) createTable() {
	ctx := context.Background()
	columns, err := types.StructOf(types.Field{Name: "row", Type: types.Of(types.String)}).JSON()
	require.NoError(w.t, err)
	metadata := delta.Metadata{ID: tableID, SchemaString: columns, Configuration: map[string]string{"owner": "sim"}}
	w.protocol = delta.Protocol{MinReaderVersion: 1, MinWriterVersion: 2}
	if w.random.IntN(4) == 0 {
		w.protocol = w.protocol.With(delta.InCommitTimestamps)
		metadata.Configuration[delta.CommitTimesProperty] = "true"
	}
	w.firstProperties = len(metadata.Configuration)
	create := delta.Transaction{Operation: "CREATE TABLE", Protocol: &w.protocol, Metadata: &metadata}
	if w.random.IntN(3) == 0 {
		content := w.frame.around("borrowed")
		w.write(source, content)
		create.Adds = []delta.Add{{Path: source.String(), Size: int64(len(content)), DataChange: true}}
		w.acknowledged["borrowed"] = true
	}
	log := w.log(w.store, original)
	_, err = log.Empty().Commit(ctx, create)
	require.NoError(w.t, err)
	for i := range 2 {
		snapshot, err := log.Latest(ctx)
		require.NoError(w.t, err)
		require.NoError(w.t, w.insert(ctx, snapshot, fmt.Sprint("first-", i)))
		if i == 1 && w.random.IntN(2) == 0 {
			require.NoError(w.t, snapshot.WriteCheckpoint(ctx))
		}
	}
	require.NoError(w.t, storage.Write(ctx, w.store, stray, []byte("mine")))
	intoHome := catalog.Change{Properties: catalog.Edits{Set: map[string]string{convert.IntoHomeProperty: "true"}}}
	require.NoError(w.t, w.observer.Catalog.AlterNamespace(ctx, access.NamespaceName{Catalog: "main"}, intoHome))
	require.NoError(w.t, w.observer.Tables.Register(ctx, tableRef.Name, original))
	w.locations = []storage.Location{original}
}

func (*world) log(store storage.Store, at storage.Location) *delta.Log {
	return delta.NewLog(store, at, time.Now)
}

func (w *world) newName(role string) string {
	w.spawned++
	return fmt.Sprintf("%s-%d", role, w.spawned)
}

func (w *world) newProcess(role string, faults map[int]faultKind) (*process, context.Context) {
	ctx, interrupt := context.WithCancel(context.Background())
	w.t.Cleanup(interrupt)
	return &process{
		name: w.newName(role), scheduler: w.scheduler, faults: faults, interrupt: interrupt, weight: 1 << w.random.IntN(5),
	}, ctx
}

// tarn starts a Tarn process.
func (w *world) tarn(role string, faults map[int]faultKind, act func(context.Context, *lake.Caller, *process)) *process {
	p, ctx := w.newProcess(role, faults)
	caller := w.open(lake.Config{
		Store:     gatedStore{w.store, p},
		Now:       p.now,
		Intercept: func(records convert.Metastore) convert.Metastore { return gatedRecords{records, p} },
	})
	w.spawn(func() { act(ctx, caller, p) })
	return p
}

// expect notes a failure, from any goroutine.
func (w *world) expect(ok bool, format string, args ...any) {
	w.modelMu.Lock()
	defer w.modelMu.Unlock()
	if !ok {
		w.failures = append(w.failures, fmt.Sprintf(format, args...))
	}
}

// play runs the actors that have been started to their end.
func (w *world) play() {
	w.run()
	require.Empty(w.t, w.failures)
}

func (w *world) entry() metastore.Table {
	entry, err := w.observer.Catalog.Entry(context.Background(), tableRef)
	require.NoError(w.t, err)
	return entry
}

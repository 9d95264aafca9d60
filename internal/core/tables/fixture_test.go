package tables_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
	"tarn/internal/ground/storage/memory"
	"tarn/internal/ground/types"
	"tarn/internal/lake"
)

var orders = access.Ref{Name: metastore.TableName{Catalog: "main", Schema: "default", Table: "orders"}}

// fixture is a lake with the external table orders, at version 0.
type fixture struct {
	*testing.T
	tables *tables.Service
	clock  *deltatest.Clock
	// rival is the table as another engine has it, which Tarn does not hear from.
	rival deltatest.Table
}

func onDisk(t *testing.T) *fixture {
	return newFixture(t, local.Store{}, tempDir(t), &deltatest.Clock{})
}

func inBucket(t *testing.T) *fixture {
	clock := &deltatest.Clock{}
	return newFixture(t, memory.New(clock.Now), storage.Location{Scheme: storage.S3, Bucket: "lake", Key: "orders"}, clock)
}

func tempDir(t *testing.T) storage.Location {
	dir, err := storage.Parse(t.TempDir())
	require.NoError(t, err)
	return dir
}

func newFixture(t *testing.T, store storage.Store, root storage.Location, clock *deltatest.Clock) *fixture {
	opened, err := lake.Open(t.Context(), lake.Config{Home: tempDir(t), Store: store, Now: clock.Now})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, opened.Close()) })

	service := opened.Admin().Tables
	require.NoError(t, service.CreateTable(t.Context(), tables.NewTable{Ref: orders, Location: root}, func(table tables.Table) (delta.Metadata, error) {
		columns := []types.Field{{Name: "id", Type: types.Of(types.Long), Nullable: true}}
		tx, err := evolve.New(table.Snapshot, columns).Transaction(t.Context(), "CREATE TABLE", nil)
		require.NoError(t, err)
		return table.CommitDefinition(t.Context(), *tx)
	}))
	return &fixture{T: t, tables: service, clock: clock, rival: deltatest.Open(t, store, root, clock.Now)}
}

func (f *fixture) read() tables.Table {
	table, err := f.tables.Read(f.Context(), orders, tables.AsOf{})
	require.NoError(f, err)
	return table
}

// setting returns a commit that sets a property.
func (f *fixture) setting(key string) func(tables.Table) error {
	return func(table tables.Table) error {
		_, err := table.EditDefinition(f.Context(), "SET TBLPROPERTIES", nil, func(draft *evolve.Draft) error {
			return draft.SetProperties(map[string]string{key: "set"})
		})
		return err
	}
}

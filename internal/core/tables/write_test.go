package tables_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/tables"
	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

func TestOnlyATableThatWasOpenedForWritingCommits(t *testing.T) {
	f := onDisk(t)
	table := f.read()
	_, rowsErr := table.CommitRows(t.Context(), table.Snapshot, &write.Writer{})
	_, definitionErr := table.CommitDefinition(t.Context(), delta.Transaction{Metadata: &table.Snapshot.Metadata})
	for _, err := range []error{rowsErr, definitionErr, f.setting("key")(table)} {
		require.ErrorIs(t, err, fault.ErrInternal)
		require.ErrorContains(t, err, "opened for reading")
	}
	require.Zero(t, f.read().Snapshot.Version)

	require.NoError(t, f.tables.Write(t.Context(), orders, f.setting("key")))
	require.EqualValues(t, 1, f.read().Snapshot.Version)
}

func TestAWriteThatLosesToARivalIsRepeatedOnTheNewerVersion(t *testing.T) {
	f := onDisk(t)
	var bases []int64
	require.NoError(t, f.tables.Write(t.Context(), orders, func(table tables.Table) error {
		bases = append(bases, table.Snapshot.Version)
		if len(bases) == 1 {
			require.NoError(t, f.tables.Write(t.Context(), orders, f.setting("theirs")))
		}
		return f.setting("ours")(table)
	}))

	require.Equal(t, []int64{0, 1}, bases)
	require.Equal(t, map[string]string{"ours": "set", "theirs": "set"}, f.read().Snapshot.Metadata.Configuration)
}

func TestAWriteThatFailsOtherwiseIsNotRepeated(t *testing.T) {
	f := onDisk(t)
	attempts := 0
	err := f.tables.Write(t.Context(), orders, func(tables.Table) error {
		attempts++
		return storage.ErrOutcomeUnknown.New("the commit may have landed")
	})
	require.ErrorIs(t, err, storage.ErrOutcomeUnknown)
	require.Equal(t, 1, attempts)
}

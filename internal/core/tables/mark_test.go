package tables_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta/deltatest"
)

// mark marks the latest version, and returns a way to ask whether that holds.
func (f *fixture) mark() (holds func() bool) {
	table := f.read()
	mark := f.tables.Mark(f.Context(), table)
	require.True(f, mark.Holds(f.Context(), table.Entry))
	return func() bool { return mark.Holds(f.Context(), table.Entry) }
}

func TestAMarkOnDiskEndsWithAnotherEnginesCommit(t *testing.T) {
	f := onDisk(t)
	holds := f.mark()
	f.rival.Append(deltatest.Add("file", 1))
	require.False(t, holds())
}

func TestAMarkEndsWhenItsLogIsStartedAgain(t *testing.T) {
	f := onDisk(t)
	holds := f.mark()
	first := deltatest.LogKey(0, "json")
	f.rival.Put(first, f.rival.Get(first)+deltatest.Add("file", 1))
	require.False(t, holds())
}

func TestAMarkEndsWithAChangeToTheEntry(t *testing.T) {
	f := onDisk(t)
	table := f.read()
	mark := f.tables.Mark(t.Context(), table)
	moved, altered := table.Entry, table.Entry
	moved.Location.Location = tempDir(t)
	altered.UpdatedAt++
	require.False(t, mark.Holds(t.Context(), moved))
	require.False(t, mark.Holds(t.Context(), altered))
}

func TestAMarkInABucketEndsASecondAfterAnotherEnginesCommit(t *testing.T) {
	f := inBucket(t)
	holds := f.mark()
	f.rival.Append(deltatest.Add("file", 1))
	f.clock.Skip(time.Second)
	require.False(t, holds())
}

func TestAMarkInABucketEndsAtOnceWithTarnsOwnCommit(t *testing.T) {
	f := inBucket(t)
	holds := f.mark()
	require.NoError(t, f.tables.Write(t.Context(), orders, f.setting("key")))
	require.False(t, holds())
}

package warehouse

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

func TestADamagedChunkIsNotServed(t *testing.T) {
	c := newChunks(filepath.Join(t.TempDir(), "id"))
	require.NoError(t, c.add(bytes.Repeat([]byte("22"), maxHeld), maxHeld))
	sound, err := c.fetch(t.Context(), 0)
	require.NoError(t, err)

	require.NoError(t, os.WriteFile(c.path(0), bytes.Replace(sound.Content, []byte("2"), []byte("3"), 1), 0o600))
	_, err = c.fetch(t.Context(), 0)
	require.ErrorIs(t, err, storage.ErrFailed)
}

func TestTheLastChunkShowsOnlyOnceItsStatementHasSucceeded(t *testing.T) {
	c := newChunks(filepath.Join(t.TempDir(), "id"))
	c.holdBack()
	require.NoError(t, c.add([]byte("rows"), 1))
	require.False(t, c.has(0))

	c.end(fault.ErrConflict.New("a rival won"))
	_, err := c.fetch(t.Context(), 0)
	require.ErrorIs(t, err, fault.ErrConflict)
}

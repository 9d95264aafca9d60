package statements

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/ground/storage"
)

func TestADamagedChunkIsNotServed(t *testing.T) {
	r := &storedResult{id: "id", dir: t.TempDir()}
	require.NoError(t, r.add(bytes.Repeat([]byte(`,["2"]`), maxHeld), maxHeld))
	sound, err := r.chunk(0)
	require.NoError(t, err)

	require.NoError(t, os.WriteFile(r.path(0), bytes.Replace(sound.Data, []byte("2"), []byte("3"), 1), 0o600))
	_, err = r.chunk(0)
	require.ErrorIs(t, err, storage.ErrFailed)
}

package convert_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/formats/delta/verify"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// TestCorpus converts and rolls back tables from other engines. The interop suite
// checks their rows.
func TestCorpus(t *testing.T) {
	for _, table := range deltatest.Corpus(t) {
		t.Run(table.Name, func(t *testing.T) {
			t.Parallel()
			f := onDisk(t)
			root, err := storage.Parse(table.Copy(t))
			require.NoError(t, err)
			f.old = f.at(root)
			if table.IsRefused() {
				_, err := f.old.Latest(t.Context())
				require.Error(t, err)
				f.requireRefused(fault.ClassOf(err), root.String())
				return
			}
			if table.Kind == deltatest.LogOnly && table.LiveFiles > 0 {
				f.requireRefused(errValidation, "missing")
				return
			}
			before := f.old.Head()
			paths := deltatest.Paths(t, before)
			managed := f.set()

			require.NoError(t, os.Rename(root.Path(), root.Path()+".away"))
			problems, err := verify.Files(t.Context(), managed.Head())
			require.NoError(t, err)
			require.Empty(t, problems)
			require.NoError(t, os.Rename(root.Path()+".away", root.Path()))
			require.Len(t, deltatest.Paths(t, managed.Head()), int(table.LiveFiles))
			require.Equal(t, before.Protocol, managed.Head().Protocol)
			require.Equal(t, before.Metadata, managed.Head().Metadata)
			if strings.Contains(table.Features, "+uuid-checkpoint") {
				require.Contains(t, managed.Get("_delta_log/_last_checkpoint"), "v2Checkpoint")
			}

			require.NoError(t, f.tryUnset())
			after := f.old.Head()
			require.Equal(t, table.Version+4, after.Version)
			require.Equal(t, before.Protocol, after.Protocol)
			require.Equal(t, before.Schema, after.Schema)
			require.Equal(t, paths, deltatest.Paths(t, after))

			// The rule for deleting finds nothing wrong with a sound copy, in either direction.
			if table.Kind == deltatest.Data {
				f.set()
				f.clock.Skip(15 * day)
				require.Len(t, f.maintain(), 2)
			}
		})
	}
}

package thriftwire_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/ground/thriftwire"
)

type tree struct {
	Name     string           `thrift:"1"`
	Weight   *float64         `thrift:"2"`
	Branches []tree           `thrift:"3"`
	Counts   map[string]int64 `thrift:"0x501"`
	Raw      []byte           `thrift:"5"`
}

var sample = tree{Name: "é", Weight: new(0.5), Branches: []tree{{Counts: map[string]int64{"a": -1}}}, Raw: []byte{0xff}}

func TestAReaderKeepsTheFieldsThatItKnows(t *testing.T) {
	content, err := thriftwire.Marshal(t.Context(), sample)
	require.NoError(t, err)
	var whole tree
	require.NoError(t, thriftwire.Unmarshal(t.Context(), content, &whole))
	require.Equal(t, sample, whole)

	var part struct {
		Raw string `thrift:"5"`
	}
	require.NoError(t, thriftwire.Unmarshal(t.Context(), content, &part))
	require.Equal(t, "\xff", part.Raw)

	var other struct {
		Name int32 `thrift:"1"`
	}
	require.ErrorIs(t, thriftwire.Unmarshal(t.Context(), content, &other), thriftwire.ErrForm)
}

func TestDeepNestingIsRefused(t *testing.T) {
	deep := tree{}
	for range 100 {
		deep = tree{Branches: []tree{deep}}
	}
	content, err := thriftwire.Marshal(t.Context(), deep)
	require.NoError(t, err)
	require.ErrorIs(t, thriftwire.Unmarshal(t.Context(), content, new(tree)), thriftwire.ErrForm)
}

func FuzzWhatIsReadCanBeWrittenAndReadAgain(f *testing.F) {
	seed, err := thriftwire.Marshal(f.Context(), sample)
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, content []byte) {
		var first, second tree
		if thriftwire.Unmarshal(t.Context(), content, &first) != nil {
			return
		}
		written, err := thriftwire.Marshal(t.Context(), first)
		require.NoError(t, err)
		require.NoError(t, thriftwire.Unmarshal(t.Context(), written, &second))
		require.Equal(t, first.Counts, second.Counts)
		require.Len(t, second.Branches, len(first.Branches))
	})
}

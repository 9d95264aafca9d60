package result_test

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"tarn/internal/engine/result"
	"tarn/internal/ground/types"
)

var textColumn = []types.Field{{Name: "v", Type: types.Of(types.String)}}

func TestCSVDefusesFormulasWhereverACellCanStart(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1":       "'=1+1",
		"@SUM(A1)":   "'@SUM(A1)",
		"x;=1+1":     "x;'=1+1",
		"\t=1+1":     "'\t'=1+1",
		`x;"=1+1`:    `"x;'""=1+1"`,
		"x\n+A1;-B1": "\"x\n'+A1;'-B1\"",
		"=\n1+1":     "\"'=\n1+1\"",
		"-1\n+2":     "\"'-1\n+2\"",
		"-5":         "-5",
		"-":          "-",
		"a;-5":       "a;-5",
		"a=b; c-d":   "a=b; c-d",
	} {
		require.Equal(t, want+"\n", string(result.CSV{Columns: textColumn}.AppendRow(nil, []any{text})), text)
	}
	list := result.CSV{Columns: []types.Field{{Type: types.ArrayOf(types.Of(types.String))}}}
	require.Equal(t, `"[""x;'=1+1;""]"`+"\n", string(list.AppendRow(nil, []any{[]any{"x;=1+1;"}})))
}

func TestExactCSVReadsBackAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("=+-@'\",;\t\n a1"))).Draw(t, "text")
		line := result.CSV{Columns: textColumn, Exact: true}.AppendRow(nil, []any{text})
		cells, err := csv.NewReader(strings.NewReader(string(line))).Read()
		require.NoError(t, err)
		require.Equal(t, []string{text}, cells)
	})
}

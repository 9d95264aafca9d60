package scalars

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

// Package bind's cases hold these functions to Spark's answers. Here they meet any text: a panic would end the engine.
func FuzzParsers(f *testing.F) {
	f.Add("<1,234.5>", "9,999.99PR")
	f.Add(`{"a":[{"b":1},null],"A":"\ud800"}`, "a")
	f.Add("https://u@a.b:1/c?d=e#f", "QUERY")
	f.Add("-zz", "S$0.")
	f.Fuzz(func(t *testing.T, text, other string) {
		const key = "0123456789abcdef"
		for name, args := range map[Name][]string{
			ParseNumber: {text, other}, FormatNumber: {"-1234.50", other}, ConvertBase: {text, "36", "-2"},
			Soundex: {text}, Luhn: {text}, URLPart: {text, other, "d"}, CSVFields: {text, other}, JSONSchema: {text},
			JSONAt: {text, KeyInAnyCase + other, EachElement, Position + "0"}, Decrypt: {text, key, "CBC", "PKCS", ""},
		} {
			require.NotPanics(t, func() { _, _ = Find(name)(args) }, name)
		}
		if found, _ := jsonAt([]string{"[" + text + "]", EachElement}); found != nil {
			require.True(t, json.Valid([]byte(*found)), *found)
		}
	})
}

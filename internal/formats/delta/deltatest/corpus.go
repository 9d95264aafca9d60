// Package deltatest gives tests Delta tables to work on.
package deltatest

import (
	"archive/zip"
	"bytes"
	_ "embed"
	"encoding/csv"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta"
)

// CorpusVariable names a folder of tables written by other engines, with a
// manifest.tsv that says what to expect of each.
const CorpusVariable = "TARN_TEST_TABLES"

// storedCorpus is a few small tables by Spark and deltalake, laid out as that folder is.
// The interop tests write it again with -store-corpus.
//
//go:embed testdata/corpus.zip
var storedCorpus []byte

// The kinds of table in the corpus.
const (
	Data    = "data"
	LogOnly = "log-only"
	Invalid = "invalid"
)

// CorpusTable is a row of the manifest. An unknown number is -1.
type CorpusTable struct {
	Name, Kind               string
	Version, Rows, LiveFiles int64
	Features, Note           string
	// Path is the table itself, which must not be written to.
	Path string
}

// Corpus returns the tables in the folder that CorpusVariable names, or else the
// stored ones.
func Corpus(t testing.TB) []CorpusTable {
	t.Helper()
	dir := os.Getenv(CorpusVariable)
	if dir == "" {
		dir = unpackStoredCorpus(t)
	}
	manifest, err := os.Open(filepath.Join(dir, "manifest.tsv"))
	require.NoError(t, err)
	defer manifest.Close()
	reader := csv.NewReader(manifest)
	reader.Comma, reader.LazyQuotes = '\t', true
	rows, err := reader.ReadAll()
	require.NoError(t, err)

	number := func(text string) int64 {
		if text == "-" {
			return -1
		}
		n, err := strconv.ParseInt(text, 10, 64)
		require.NoError(t, err)
		return n
	}
	var tables []CorpusTable
	for _, row := range rows[1:] {
		tables = append(tables, CorpusTable{
			Name: row[0], Kind: row[1], Version: number(row[2]), Rows: number(row[3]), LiveFiles: number(row[4]),
			Features: row[6], Note: row[7], Path: filepath.Join(dir, row[0]),
		})
	}
	require.NotEmpty(t, tables)
	return tables
}

func unpackStoredCorpus(t testing.TB) string {
	t.Helper()
	archive, err := zip.NewReader(bytes.NewReader(storedCorpus), int64(len(storedCorpus)))
	require.NoError(t, err)
	dir := t.TempDir()
	// A commit's time is its file's. CopyFS writes in the order of names, so no
	// version is older than the one before it.
	require.NoError(t, os.CopyFS(dir, archive))
	return dir
}

// Copy returns the path of a scratch copy of the table.
func (c CorpusTable) Copy(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "table")
	require.NoError(t, os.CopyFS(dir, os.DirFS(c.Path)))
	// A conversion would wait for Spark to finish a write that seemed so recent.
	commits, err := fs.Glob(os.DirFS(dir), delta.LogDir+"/*.json")
	require.NoError(t, err)
	for _, commit := range commits {
		path := filepath.Join(dir, commit)
		info, err := os.Stat(path)
		require.NoError(t, err)
		earlier := info.ModTime().Add(-time.Minute)
		require.NoError(t, os.Chtimes(path, earlier, earlier))
	}
	return dir
}

// IsRefused reports whether Tarn is not to open the table. Of those that a reader may refuse, it opens the geospatial ones.
func (c CorpusTable) IsRefused() bool {
	return c.Kind == Invalid || strings.Contains(c.Note, "refusing it is acceptable") && !strings.Contains(c.Features, "geospatial")
}

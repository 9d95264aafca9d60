package maintain_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query"
	"tarn/internal/engine/write"
	"tarn/internal/engine/write/writetest"
	"tarn/internal/features/optimize/maintain"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/fault"
)

const clusteringColumns = "tarn.clusteringColumns"

var vectors = delta.Metadata{Configuration: settings{delta.DeletionVectorsProperty: "true"}}

func TestCompactionLeavesAHealthyTable(t *testing.T) {
	inEachPlace(t, func(t *testing.T, where place) {
		e := newEvents(t, where, delta.Metadata{Configuration: settings{delta.AppendOnlyProperty: "true"}})
		e.fill(4, 10)
		sick := e.health()
		require.EqualValues(t, 40, sick.Rows)
		require.Equal(t, sick.Live, sick.Small)

		part := e.optimize(maintain.OptimizeOptions{Budget: sick.Live.Bytes * 6 / 10})
		require.EqualValues(t, 2, part.Read.Files)
		require.EqualValues(t, 2, part.Left.Files)
		planned := e.health().Rewrite
		require.Equal(t, planned, e.optimize(maintain.OptimizeOptions{}).Read)

		well := e.health()
		require.EqualValues(t, 1, well.Live.Files)
		require.EqualValues(t, 5, well.Removed.Files)
		require.Zero(t, well.Rewrite)
		require.Zero(t, e.optimize(maintain.OptimizeOptions{}).Commits)
		require.EqualValues(t, 1, e.optimize(maintain.OptimizeOptions{Full: true}).Read.Files)
	})
}

func TestCompactionCopiesLargeRowGroups(t *testing.T) {
	inEachPlace(t, func(t *testing.T, where place) {
		e := newEvents(t, where, delta.Metadata{Configuration: settings{"delta.parquet.compression.codec": "snappy"}})
		e.fill(3, 50_000)
		e.optimize(maintain.OptimizeOptions{})
		require.Equal(t, 3, e.onlyFooter().NumRowGroups())

		outcome, err := e.job().Analyze(t.Context(), maintain.AnalyzeOptions{All: true})
		require.NoError(t, err)
		require.Zero(t, outcome.Commits, "the rows give the statistics that the footers gave")
	})
}

func TestCompactionEncodesWhatTheCacheCannotHold(t *testing.T) {
	e := newEvents(t, inBucket, delta.Metadata{Configuration: settings{"delta.parquet.compression.codec": "snappy"}})
	e.fill(3, 50_000)
	e.engine = query.NewEngine(query.Options{Dir: t.TempDir(), CacheBytes: 2 * e.files()[0].Size})
	e.optimize(maintain.OptimizeOptions{})
	require.Less(t, e.onlyFooter().NumRowGroups(), 3)
}

func TestLargeCompactionKeepsTheDictionariesThatPay(t *testing.T) {
	e := newEvents(t, onDisk, delta.Metadata{})
	for range 2 {
		e.Append(t, "SELECT range AS c0, range % 9000 AS c1, range % 7 AS c2, NULL AS c3 FROM range(1000000)")
	}
	e.optimize(maintain.OptimizeOptions{})
	var dictionaries []bool
	for _, chunk := range e.onlyFooter().RowGroups[0].Columns[:3] {
		dictionaries = append(dictionaries, chunk.MetaData.IsSetDictionaryPageOffset())
	}
	require.Equal(t, []bool{false, true, true}, dictionaries)
}

// onlyFooter returns that of the table's one file.
func (e events) onlyFooter() *metadata.FileMetaData {
	statement := query.NewEngine(query.Options{Dir: e.t.TempDir()}).Statement()
	defer statement.Close()
	files := e.files()
	require.Len(e.t, files, 1)
	paths, err := statement.Fetch(e.t.Context(), writetest.ReadAll(e.t, e.Current(e.t)))
	require.NoError(e.t, err)
	reader, err := file.OpenParquetFile(paths[0], false)
	require.NoError(e.t, err)
	footer, err := reader.MetaData(), reader.Close()
	require.NoError(e.t, err)
	return footer
}

func TestClusteringIsIncremental(t *testing.T) {
	inEachPlace(t, func(t *testing.T, where place) {
		e := newEvents(t, where, delta.Metadata{Configuration: settings{clusteringColumns: `[["x"]]`, "delta.targetFileSize": "64kb"}})
		protocol := e.Current(t).Protocol
		e.fill(2, 20_000)
		require.Equal(t, maintain.Clustering, e.optimize(maintain.OptimizeOptions{}).Operation)
		require.Greater(t, len(e.files()), 10)
		require.LessOrEqual(t, e.matching("x", int64(500)), 2)
		require.Zero(t, e.optimize(maintain.OptimizeOptions{}).Commits)

		e.fill(2, 100)
		require.EqualValues(t, 2, e.health().Unclustered.Files)
		require.EqualValues(t, 2, e.optimize(maintain.OptimizeOptions{}).Read.Files)
		e.fill(1, 100)
		require.EqualValues(t, 2, e.optimize(maintain.OptimizeOptions{}).Read.Files, "the new file and the small run")
		require.NoError(t, e.Current(t).WriteCheckpoint(t.Context()))
		require.Zero(t, e.health().Rewrite)

		e.set(settings{clusteringColumns: `[["y"]]`})
		require.Equal(t, e.health().Live, e.optimize(maintain.OptimizeOptions{}).Read)
		require.LessOrEqual(t, e.matching("y", 500.0), 2)
		require.Equal(t, protocol, e.Current(t).Protocol)
	})
}

func TestZOrderSkipsByEachKey(t *testing.T) {
	e := newEvents(t, onDisk, delta.Metadata{Configuration: settings{"delta.targetFileSize": "32kb"}})
	e.fill(1, 64*2048)
	e.Append(t, "SELECT -1 AS c0, NULL::BIGINT AS c1, 'NaN'::DOUBLE AS c2, NULL::VARCHAR AS c3")
	options := maintain.OptimizeOptions{ZOrderBy: []evolve.Path{{"x"}, {"Y"}}}
	e.optimize(options)
	files := len(e.files())
	require.GreaterOrEqual(t, files, 60)
	for _, value := range []int64{100, 480, 830} {
		require.Less(t, e.matching("x", value), files/2)
		require.Less(t, e.matching("y", float64(value)), files/2)
	}
	require.Zero(t, e.optimize(options).Commits)
	require.Zero(t, e.optimize(maintain.OptimizeOptions{}).Commits, "compaction keeps the order")
}

func TestClusteringSpills(t *testing.T) {
	const limit = 64 << 20
	e := newEvents(t, onDisk, delta.Metadata{Configuration: settings{clusteringColumns: `[["x"]]`}})
	for range 8 {
		e.Append(t, fmt.Sprintf("SELECT range AS c0, (hash(range) %% 1000)::BIGINT AS c1, 0::DOUBLE AS c2, repeat(md5(range::VARCHAR), 2) AS c3 FROM range(%d)", limit/4/100))
	}
	job := e.job()
	job.Engine = query.NewEngine(query.Options{Dir: t.TempDir(), MemoryBytes: limit})
	outcome, err := job.Optimize(t.Context(), maintain.OptimizeOptions{})
	require.NoError(t, err)
	require.Greater(t, outcome.Written.Files, int64(4))
	require.LessOrEqual(t, e.matching("x", int64(500)), 2)
}

func TestAnotherEnginesClustersStay(t *testing.T) {
	e := newEvents(t, onDisk, delta.Metadata{}, delta.Clustering, delta.Domains)
	e.commit(delta.Transaction{Domains: []delta.DomainMetadata{{Domain: "delta.clustering", Configuration: `{"clusteringColumns":[["x"]]}`}}})
	e.fill(1, 10)
	e.edit(func(_ int, add *delta.Add) { add.ClusteringProvider = "liquid" })
	e.fill(2, 10)
	require.EqualValues(t, 2, e.optimize(maintain.OptimizeOptions{}).Read.Files)
	files := e.files()
	require.ElementsMatch(t, []string{"liquid", "tarn"}, []string{files[0].ClusteringProvider, files[1].ClusteringProvider})
}

func TestDeletedRowsStayDeleted(t *testing.T) {
	inEachPlace(t, func(t *testing.T, where place) {
		e := newEvents(t, where, vectors, delta.DeletionVectors)
		e.fill(1, 100)
		e.delete("c0 = 3")
		require.Zero(t, e.optimize(maintain.OptimizeOptions{}).Commits, "one row is not worth a rewrite")
		require.Zero(t, e.health().Removed)
		marked := e.files()[0]
		require.EqualValues(t, 1, e.optimize(maintain.OptimizeOptions{Purge: true}).DeletedRows)
		for _, action := range e.lastCommit()[1:] {
			if action.Remove != nil {
				require.Equal(t, marked.DeletionVector, action.Remove.DeletionVector)
				require.False(t, action.Remove.DataChange)
			} else {
				require.Nil(t, action.Add.DeletionVector)
				require.False(t, action.Add.DataChange)
			}
		}
		e.delete("c0 < 20")
		require.EqualValues(t, 1, e.health().Purgeable.Files)
		require.EqualValues(t, 19, e.optimize(maintain.OptimizeOptions{}).DeletedRows)
	})
}

func TestJobsYieldToRivalsThatTouchTheirFiles(t *testing.T) {
	jobs := map[string]func(maintain.Job) (maintain.Outcome, error){
		"optimize": func(j maintain.Job) (maintain.Outcome, error) {
			return j.Optimize(t.Context(), maintain.OptimizeOptions{})
		},
		"analyze": func(j maintain.Job) (maintain.Outcome, error) {
			return j.Analyze(t.Context(), maintain.AnalyzeOptions{})
		},
	}
	rivals := map[string]func(events){
		"append":   func(e events) { e.fill(1, 5) },
		"mark":     func(e events) { e.delete("c0 = 1") },
		"remove":   func(e events) { e.delete("c0 < 100") },
		"optimize": func(e events) { e.optimize(maintain.OptimizeOptions{}) },
		"alter":    func(e events) { e.set(settings{"owner": "ann"}) },
	}
	for jobName, run := range jobs {
		for name, rival := range rivals {
			t.Run(jobName+" after "+name, func(t *testing.T) {
				e := newEvents(t, onDisk, vectors, delta.DeletionVectors)
				e.fill(2, 5)
				e.edit(func(_ int, add *delta.Add) { add.Stats = `{"numRecords":5}` })
				job := e.job()
				rival(e)
				want := e.digest()
				if _, err := run(job); name == "append" {
					require.NoError(t, err)
				} else {
					require.ErrorIs(t, err, fault.ErrConflict)
				}
				require.Equal(t, want, e.digest())
			})
		}
	}
}

func TestRowsKeepTheirIDs(t *testing.T) {
	e := newEvents(t, onDisk, vectors.WithProperties(settings{delta.RowTrackingProperty: "true"}), delta.DeletionVectors, delta.RowTracking, delta.Domains)
	e.fill(2, 50)
	require.ErrorIs(t, e.health().Refusal, delta.ErrUnsupportedWrite)
	_, err := e.job().Optimize(t.Context(), maintain.OptimizeOptions{})
	require.ErrorContains(t, err, "rowTracking")

	e.set(settings{delta.RowIDColumnProperty: "_id", delta.RowVersionColumnProperty: "_version"})
	e.delete("c0 = 7")
	require.EqualValues(t, 2, e.optimize(maintain.OptimizeOptions{}).Read.Files)
	e.fill(1, 50)
	require.EqualValues(t, 2, e.optimize(maintain.OptimizeOptions{ZOrderBy: []evolve.Path{{"x"}}}).Read.Files)
}

func TestPartitionValuesKeepTheirSpelling(t *testing.T) {
	e := newEvents(t, onDisk, delta.Metadata{PartitionColumns: []string{"x"}})
	for range 6 {
		e.Append(t, "SELECT 1 AS c0, 7 AS c1, 0.5 AS c2, 'a' AS c3")
	}
	spellings := []*string{new("007"), new(""), nil}
	e.edit(func(i int, add *delta.Add) { add.PartitionValues = delta.PartitionValues{"x": spellings[i%3]} })
	require.EqualValues(t, 3, e.optimize(maintain.OptimizeOptions{}).Partitions)
	var found []*string
	for _, file := range e.files() {
		found = append(found, file.PartitionValues["x"])
	}
	require.ElementsMatch(t, spellings, found)
}

func TestWrongCountsStopARewriteUntilAnalyzed(t *testing.T) {
	e := newEvents(t, onDisk, delta.Metadata{})
	e.fill(2, 5)
	e.edit(func(_ int, add *delta.Add) { add.Stats = `{"numRecords":4}` })
	_, err := e.job().Optimize(t.Context(), maintain.OptimizeOptions{})
	require.ErrorIs(t, err, write.ErrRowCountMismatch)
	_, err = e.job().Analyze(t.Context(), maintain.AnalyzeOptions{All: true})
	require.NoError(t, err)
	require.EqualValues(t, 2, e.optimize(maintain.OptimizeOptions{}).Read.Files)
}

func TestAnalyzeBoundsEveryValue(t *testing.T) {
	inEachPlace(t, func(t *testing.T, where place) {
		e := newEvents(t, where, vectors, delta.DeletionVectors)
		e.fill(1, 20)
		e.Append(t, "SELECT -1 AS c0, NULL::BIGINT AS c1, 'NaN'::DOUBLE AS c2, 'a' AS c3")
		e.Append(t, "SELECT -2 AS c0, NULL::BIGINT AS c1, 0.1::DOUBLE AS c2, repeat('é', 300) AS c3")
		e.delete("c0 = 19")
		stats := func() (texts []string) {
			for _, file := range e.files() {
				texts = append(texts, file.Stats)
			}
			return slices.Sorted(slices.Values(texts))
		}
		written, rows := stats(), e.digest()
		e.edit(func(_ int, add *delta.Add) { add.Stats = "" })
		require.EqualValues(t, 3, e.health().WithoutStatistics.Files)

		outcome, err := e.job().Analyze(t.Context(), maintain.AnalyzeOptions{})
		require.NoError(t, err)
		require.Equal(t, "3", outcome.Metrics()["number_of_scanned_files"])
		require.Equal(t, written, stats(), "deleted rows count, and a NaN leaves no bounds")
		require.Equal(t, rows, e.digest())
		require.Zero(t, e.health().WithoutStatistics)
	})
}

func TestFilesWithoutLiveRowsJustGo(t *testing.T) {
	for _, keys := range [][]evolve.Path{nil, {{"x"}, {"y"}}} {
		e := newEvents(t, onDisk, vectors, delta.DeletionVectors)
		e.fill(1, 2)
		all, err := e.WriteDeletionVectors(t.Context(), []*roaring64.Bitmap{roaring64.BitmapOf(0, 1)})
		require.NoError(t, err)
		file := e.files()[0].Add
		removal := file.Removal(e.Now(), true)
		file.DeletionVector = all[0]
		e.commit(delta.Transaction{Removes: []delta.Remove{removal}, Adds: []delta.Add{file}})
		require.EqualValues(t, 1, e.optimize(maintain.OptimizeOptions{ZOrderBy: keys}).Read.Files)
		require.Empty(t, e.files())
	}
}

func TestZOrderByKeysThatNeverDiffer(t *testing.T) {
	e := newEvents(t, onDisk, delta.Metadata{Configuration: settings{"delta.targetFileSize": "1kb"}})
	e.Append(t, "SELECT range AS c0, NULL::BIGINT AS c1, 1::DOUBLE AS c2, 'a' AS c3 FROM range(9000)")
	require.Positive(t, e.optimize(maintain.OptimizeOptions{ZOrderBy: []evolve.Path{{"x"}, {"y"}}}).Commits)
}

// A large job commits each of its batches on the version that it started from.
func TestBatchesOfOneVersionDoNotConflict(t *testing.T) {
	e := newEvents(t, onDisk, delta.Metadata{Configuration: settings{
		delta.RowTrackingProperty: "true", delta.RowIDColumnProperty: "_id", delta.RowVersionColumnProperty: "_version",
	}}, delta.RowTracking, delta.Domains)
	e.fill(4, 5)
	job, want := e.job(), e.digest()
	for batch := range 2 {
		_, err := job.Optimize(t.Context(), maintain.OptimizeOptions{Where: func(_ *delta.Snapshot, files []delta.ScanFile) ([]delta.ScanFile, error) {
			return files[2*batch:][:2], nil
		}})
		require.NoError(t, err)
	}
	files := e.files()
	require.Len(t, files, 2)
	require.NotEqual(t, *files[0].BaseRowID, *files[1].BaseRowID)
	require.Equal(t, want, e.digest())
}

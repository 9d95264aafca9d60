//go:build interop

package interop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
	"tarn/interop/peers"
)

// recipe is how Spark makes a table with a feature. Its columns are id, day, p and x.
type recipe struct {
	// x is that column's definition, and value an expression for it of id. Both may be empty.
	x, value string
	clauses  string
	// then are statements on the table, for which %s stands.
	then []string
	// added, if set, gives the table a feature that Spark cannot.
	added func(*delta.State)
}

func withProperties(pairs string) string { return "TBLPROPERTIES (" + pairs + ")" }

func supporting(feature string) recipe {
	return recipe{clauses: withProperties("'delta.feature." + feature + "' = 'supported'")}
}

// addedFeature returns the recipe for one that is only in the protocol, and perhaps in properties.
func addedFeature(feature delta.Feature, forReaders bool, properties map[string]string) recipe {
	return recipe{added: func(s *delta.State) {
		s.Protocol, s.Metadata = s.Protocol.With(feature), s.Metadata.WithProperties(properties)
		if forReaders {
			s.Protocol.MinReaderVersion, s.Protocol.ReaderFeatures = 3, []delta.Feature{feature}
		}
	}}
}

const (
	nestedType  = "STRUCT<a: ARRAY<INT>, m: MAP<STRING, ARRAY<TIMESTAMP>>>"
	nestedValue = "named_struct('a', array(1, NULL), 'm', map('k', array(timestamp_seconds(id))))"
	// variantValue has each of the types of JSON, and objects whose fields differ in type.
	variantValue = `CASE id WHEN 1 THEN parse_json('{"a":1,"b":{"c":[1.50,"x",null]},"A":true}') WHEN 2 THEN parse_json('{"a":"two","b":{"c":[]},"d":1e3}')
		WHEN 4 THEN parse_json('null') WHEN 3 THEN NULL ELSE parse_json('{"a":7,"b":null}') END`
)

var recipes = map[string]recipe{
	"appendOnly":           {clauses: withProperties("delta.appendOnly = true")},
	"allowColumnDefaults":  {x: "STRING DEFAULT 'none'", value: "string(id)", clauses: supporting("allowColumnDefaults").clauses},
	"changeDataFeed":       {clauses: withProperties("delta.enableChangeDataFeed = true")},
	"checkConstraints":     {then: []string{"ALTER TABLE %s ADD CONSTRAINT natural CHECK (id >= 0)"}},
	"checkpointProtection": {clauses: withProperties("delta.enableDeletionVectors = true"), then: []string{"ALTER TABLE %s DROP FEATURE deletionVectors"}},
	"clustering":           {x: "DOUBLE", value: "double('NaN')", clauses: "CLUSTER BY (id)"},
	"columnMapping":        {x: nestedType, value: nestedValue, clauses: withProperties("delta.columnMapping.mode = 'id'")},
	"deletionVectors":      {clauses: withProperties("delta.enableDeletionVectors = true"), then: []string{"DELETE FROM %s WHERE id = 3"}},
	"domainMetadata":       supporting("domainMetadata"),
	"generatedColumns":     {x: "INT GENERATED ALWAYS AS (p * 2)"},
	"geospatial":           supporting("geospatial"),
	"icebergCompatV1":      {clauses: "PARTITIONED BY (p) " + withProperties("delta.enableIcebergCompatV1 = true")},
	"icebergCompatV2":      {x: nestedType, value: nestedValue, clauses: "PARTITIONED BY (p) " + withProperties("delta.enableIcebergCompatV2 = true")},
	"icebergCompatV3": {
		x: nestedType, value: nestedValue, clauses: "PARTITIONED BY (p) " + withProperties("delta.enableIcebergCompatV3 = true, delta.enableDeletionVectors = true"),
	},
	"identityColumns":             {x: "BIGINT GENERATED ALWAYS AS IDENTITY (START WITH 100 INCREMENT BY -3)"},
	"inCommitTimestamp":           {clauses: withProperties("delta.enableInCommitTimestamps = true")},
	"invariants":                  {x: "BIGINT NOT NULL", value: "id"},
	"materializePartitionColumns": {clauses: "PARTITIONED BY (p) " + supporting("materializePartitionColumns").clauses},
	"rowTracking":                 {clauses: withProperties("delta.enableRowTracking = true")},
	"timestampNtz":                {x: "TIMESTAMP_NTZ", value: "TIMESTAMP_NTZ '0001-01-01 00:00:00.000001'"},
	"typeWidening": {
		x: "ARRAY<INT>", value: "array(int(id))", clauses: withProperties("delta.enableTypeWidening = true"),
		then: []string{"ALTER TABLE %s ALTER COLUMN x.element TYPE BIGINT"},
	},
	"v2Checkpoint":        {clauses: withProperties("delta.checkpointPolicy = 'v2', delta.checkpointInterval = 1")},
	"vacuumProtocolCheck": supporting("vacuumProtocolCheck"),
	"variantShredding":    {x: "STRUCT<v: VARIANT>", value: "named_struct('v', " + variantValue + ")", clauses: withProperties("delta.enableVariantShredding = true")},
	"variantType":         {x: "VARIANT", value: variantValue, clauses: withProperties("delta.enableVariantShredding = false")},

	"collations": {x: "STRING", value: "'Ab'", added: func(s *delta.State) {
		s.Protocol = s.Protocol.With(delta.Collations, delta.Domains)
		s.Metadata.SchemaString = strings.Replace(s.Metadata.SchemaString, `"string","nullable":true,"metadata":{}`, `"string","nullable":true,"metadata":{"__COLLATIONS":{"x":"spark.UTF8_LCASE"}}`, 1)
	}},
	"icebergWriterCompatV1": {
		clauses: withProperties("delta.enableIcebergCompatV2 = true, delta.columnMapping.mode = 'id'"),
		added:   addedFeature(delta.IcebergWriterCompat, false, map[string]string{"delta.enableIcebergWriterCompatV1": "true"}).added,
	},
	"liquid":                     addedFeature("liquid", false, nil),
	"columnMappingUsageTracking": addedFeature("columnMappingUsageTracking", false, nil),
	"timestampNanos":             addedFeature("timestampNanos", true, nil),
	"adaptiveMetadata-preview":   addedFeature("adaptiveMetadata-preview", true, nil),
	"catalogManaged":             addedFeature(delta.CatalogManaged, true, nil),
	"coordinatedCommits-preview": addedFeature("coordinatedCommits-preview", false, map[string]string{"delta.coordinatedCommits.commitCoordinator-preview": "dynamodb"}),
}

// documentedMatrix returns the cells of the manual's table, by feature and by heading.
func documentedMatrix(t *testing.T) map[string]map[string]string {
	page, err := os.ReadFile("../docs/other-writers.md")
	require.NoError(t, err)
	table := regexp.MustCompile(`(?s)\| Feature \|.*?\n\n`).Find(page)
	cellsOf := func(line string) []string { return strings.Split(strings.Trim(line, "| "), " | ") }
	lines := strings.Split(strings.TrimSpace(string(table)), "\n")
	matrix := map[string]map[string]string{}
	for _, line := range lines[2:] {
		row := map[string]string{}
		for i, cell := range cellsOf(line) {
			row[cellsOf(lines[0])[i]] = cell
		}
		matrix[strings.Trim(row["Feature"], "`")] = row
	}
	return matrix
}

func featureMatrix(t *testing.T, spark peers.Spark) {
	matrix := documentedMatrix(t)
	require.ElementsMatch(t, slices.Collect(maps.Keys(recipes)), slices.Collect(maps.Keys(matrix)))
	for feature, cells := range matrix {
		t.Run(feature, func(t *testing.T) {
			t.Parallel()
			trial := featureTrial{workbench: diskWorkbench(t), recipe: recipes[feature], spark: spark, feature: feature, cells: cells}
			require.Equal(t, trial.added == nil, cells["Made by"] == "Spark")
			trial.run(t)
		})
	}
}

type featureTrial struct {
	workbench
	recipe
	spark   peers.Spark
	feature string
	cells   map[string]string
	// values has Spark's text of x for each id that the table should have. It is empty for one that the table generates.
	values map[string]string
}

// insert returns a statement that adds some ids to a table.
func (f *featureTrial) insert(table, ids string) string {
	columns, values := "id, day, p", "id, if(id = 0, DATE '2001-01-01', DATE '2999-01-01'), int(id % 2)"
	if f.value != "" {
		columns, values = columns+", x", values+", "+f.value
	}
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s", table, columns, values, ids)
}

func (f *featureTrial) read(t *testing.T, location string) map[string]string {
	values := map[string]string{}
	for _, row := range f.spark.SQL(t, "SELECT id, to_json(struct(x)) FROM "+byPath(location)) {
		require.NotContains(t, values, row[0])
		values[row[0]] = row[1]
	}
	return values
}

func (f *featureTrial) make(t *testing.T) {
	table := byPath(f.root)
	f.spark.SQL(t, fmt.Sprintf("CREATE TABLE %s (id BIGINT, day DATE, p INT, x %s) USING delta %s", table, cmp.Or(f.x, "INT"), f.clauses))
	f.spark.SQL(t, f.insert(table, "range(5)"))
	for _, statement := range f.then {
		f.spark.SQL(t, fmt.Sprintf(statement, table))
	}
	f.values = f.read(t, f.root)
	state := amend(t, f.root, f.added)
	require.True(t, state.Protocol.Has(delta.Feature(f.feature)) || state.Protocol.Has(delta.Feature(f.feature+"-preview")), state.Protocol)
}

// try runs statements if the manual says that they work, and otherwise sees that the first is refused.
func (f *featureTrial) try(t *testing.T, heading string, statements ...string) (worked bool) {
	t.Helper()
	if f.cells[heading] == "yes" {
		f.sql(t, statements...)
		return true
	}
	require.Equal(t, "no", f.cells[heading], heading)
	require.NotContains(t, f.refused(t, "sql", statements[0]), "INTERNAL_ERROR", heading)
	return false
}

func (f *featureTrial) run(t *testing.T) {
	f.make(t)
	f.try(t, "Read", "SELECT * FROM "+byPath(f.root))
	if !f.try(t, "Convert", "CREATE TABLE t LOCATION '"+f.root+"'") {
		require.NotContains(t, slices.Collect(maps.Values(f.cells)), "yes")
		return
	}
	var forecast []struct{ Limitations []string }
	require.NoError(t, json.Unmarshal(f.sql(t, "ALTER TABLE t SET MANAGED DRY RUN"), &forecast))
	require.Equal(t, f.cells["INSERT"] == "no" || f.feature == "collations", len(forecast[0].Limitations) > 0, forecast)
	managed := f.alter(t, "SET MANAGED").Location
	f.change(t)

	if f.feature != "timestampNanos" { // Spark would refuse to read it.
		f.requireRows(t, managed)
	}
	if f.added == nil {
		f.spark.SQL(t, f.insert(byPath(managed), "range(7, 8)"))
		f.values["7"] = ""
	}
	if f.feature == "checkConstraints" {
		f.sql(t, "ALTER TABLE t DROP CONSTRAINT natural")
	}
	dropped := f.try(t, "DROP FEATURE", "ALTER TABLE t DROP FEATURE "+f.feature)
	if dropped {
		f.spark.SQL(t, "UPDATE "+byPath(managed)+" SET day = NULL WHERE id = 7")
	}
	if dropped || f.feature == "identityColumns" {
		f.requireRows(t, managed)
	}
	require.Len(t, f.ids(t), len(f.values))
	f.requireSound(t)
}

// change makes each kind of change in Tarn, and notes what the table should then hold.
func (f *featureTrial) change(t *testing.T) {
	move := func(from, to string) {
		f.values[to] = f.values[from]
		delete(f.values, from)
	}
	copied := "id, day, p"
	if f.value != "" {
		copied += ", x"
	}
	if f.try(t, "INSERT", fmt.Sprintf("INSERT INTO t (%s) SELECT 4 + %[1]s FROM t WHERE id = 1", copied)) {
		f.values["5"] = f.copyOf("1")
	}
	merge := fmt.Sprintf(`MERGE INTO t USING (SELECT 2 * %s FROM t WHERE id = 1 UNION ALL SELECT 2 + %[1]s FROM t WHERE id = 4) s (%[1]s) ON t.id = s.id
		WHEN MATCHED THEN UPDATE SET id = 20 WHEN NOT MATCHED THEN INSERT (%[1]s) VALUES (%[1]s)`, copied)
	if f.try(t, "UPDATE, DELETE, MERGE", merge, "UPDATE t SET id = 40 WHERE id = 4", "DELETE FROM t WHERE id = 3") {
		f.values["6"] = f.copyOf("4")
		move("2", "20")
		move("4", "40")
		delete(f.values, "3")
	}
	if f.try(t, "Expiry", "ALTER TABLE t DELETE ROWS 1 DAYS AFTER day") {
		f.tarn(t, "maintain")
		delete(f.values, "0")
	}
	f.try(t, "ALTER", "ALTER TABLE t ADD COLUMN more STRUCT<n: BIGINT>")
	f.try(t, "OPTIMIZE", "OPTIMIZE t FULL")
}

func (f *featureTrial) copyOf(id string) string {
	if f.feature == "identityColumns" {
		return ""
	}
	return f.values[id]
}

func (f *featureTrial) requireRows(t *testing.T, location string) {
	found := f.read(t, location)
	if f.feature == "identityColumns" {
		require.Len(t, slices.Compact(slices.Sorted(maps.Values(found))), len(found), "distinct values in %v", found)
	}
	for id, want := range f.values {
		if _, exists := found[id]; exists && want == "" {
			found[id] = ""
		}
	}
	require.Equal(t, f.values, found)
}

// Spark 4.1 cannot store a geometry, so pyarrow judges the files.
func TestCompactedGeometriesAreStillGeometries(t *testing.T) {
	const point = "0101000000000000000000F03F0000000000000040"
	w := diskWorkbench(t)
	w.sql(t, "CREATE TABLE t LOCATION '"+w.root+"' AS SELECT X'"+point+"' AS g")
	amend(t, w.root, func(s *delta.State) {
		s.Protocol = s.Protocol.With(delta.Geospatial)
		s.Metadata.SchemaString = strings.Replace(s.Metadata.SchemaString, `"binary"`, `"geometry(EPSG:3857)"`, 1)
	})
	managed := w.alter(t, "SET MANAGED").Location
	w.sql(t, "INSERT INTO t SELECT * FROM t", "OPTIMIZE t FULL")

	var found []string
	peers.Clients.Python(t, w.env, &found, "-c", `import glob, json, os, sys, pyarrow.parquet
file = pyarrow.parquet.ParquetFile(max(glob.glob(sys.argv[1] + "/*.parquet"), key=os.path.getmtime))
print(json.dumps([str(file.schema.column(0).logical_type)] + [g.hex().upper() for g in file.read()["g"].to_pylist()]))`, strings.TrimPrefix(managed, "file://"))
	require.Equal(t, []string{"Geometry(crs=EPSG:3857)", point, point}, found)
}

// amend commits a change to the protocol or metadata of a table on disk, unless it is nil.
func amend(t *testing.T, location string, change func(*delta.State)) delta.State {
	root, err := storage.Parse(location)
	require.NoError(t, err)
	log := deltatest.Open(t, local.Store{}, root, time.Now)
	state := log.Head().State
	if change != nil {
		change(&state)
		commit, err := delta.EncodeCommit(delta.Action{Protocol: &state.Protocol}, delta.Action{Metadata: &state.Metadata})
		require.NoError(t, err)
		log.Append(strings.TrimSpace(string(commit)))
	}
	return state
}

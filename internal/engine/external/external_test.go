package external_test

import (
	"bytes"
	"compress/gzip"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"golang.org/x/text/encoding/unicode"

	"tarn/internal/engine/external"
	"tarn/internal/engine/query"
	"tarn/internal/engine/result"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/memory"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// sample is a table of one file, in an object store.
type sample struct {
	name, content string
	// columns is as in CREATE TABLE, and options is key=value with spaces between.
	columns, options string
	// want is the table's type and then its rows, or else part of an error.
	want, refusal string
}

func (s sample) read(t *testing.T, format metastore.Format, engine *query.Engine) (string, error) {
	store, root := memory.New(time.Now), storage.Location{Scheme: "s3", Bucket: "lake", Key: "t"}
	require.NoError(t, storage.Write(t.Context(), store, root.Join("f"+s.name), []byte(s.content)))
	definition := metastore.Definition{Options: map[string]string{}}
	for option := range strings.FieldsSeq(s.options) {
		key, value, _ := strings.Cut(option, "=")
		definition.Options[key] = value
	}
	if s.columns != "" {
		declared, err := syntax.ParseType("STRUCT<" + s.columns + ">")
		require.NoError(t, err)
		definition.Columns = declared.Fields
	}
	opened, err := external.Open(delta.NewLog(store, root, time.Now), format, definition)
	if err == nil {
		err = opened.Define(t.Context())
	}
	if err != nil {
		return "", err
	}
	statement, columns := engine.Statement(), types.StructOf(opened.Columns...)
	defer statement.Close()
	var all []int
	for i := range opened.Columns {
		all = append(all, i)
	}
	sql, err := opened.Scan(t.Context(), statement, all, table.Predicate{})
	if err != nil {
		return "", err
	}
	lines := []string{strings.TrimPrefix(columns.String(), "struct")}
	for row, err := range statement.Query(t.Context(), sql, columns) {
		if err != nil {
			return "", err
		}
		var values []string
		for i, value := range row {
			values = append(values, string(result.AppendText(nil, value, opened.Columns[i].Type)))
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	return strings.Join(lines, " "), nil
}

func check(t *testing.T, format metastore.Format, samples map[string]sample) {
	engine := query.NewEngine(query.Options{Dir: t.TempDir()})
	for name, s := range samples {
		t.Run(name, func(t *testing.T) {
			got, err := s.read(t, format, engine)
			if s.refusal == "" {
				require.NoError(t, err)
				require.Equal(t, s.want, got)
				return
			}
			require.ErrorContains(t, err, s.refusal)
			require.NotEqual(t, fault.ErrInternal, fault.ClassOf(err))
		})
	}
}

func gzipped(t *testing.T, text string) string {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, err := w.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return buffer.String()
}

func utf16(t *testing.T, bom unicode.BOMPolicy, text string) string {
	encoded, err := unicode.UTF16(unicode.LittleEndian, bom).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const clean = "id,name\n1,\"Zoë, \"\"Z\"\"\"\n2,\n"
	samples := map[string]sample{
		"clean":              {content: clean},
		"BOM":                {content: "\uFEFF" + clean},
		"CRLF":               {content: strings.ReplaceAll(clean, "\n", "\r\n")},
		"CR":                 {content: strings.ReplaceAll(clean, "\n", "\r")},
		"no last line break": {content: strings.TrimSpace(clean)},
		"empty rows":         {content: "\n,\n" + strings.ReplaceAll(clean, "\n", "\n \n,\n")},
		"header":             {content: strings.Replace(clean, "id,name", `"ID", Name `, 1)},
		"backslashes":        {content: strings.Replace(clean, `""Z""`, `\"Z\"`, 1)},
		"UTF-16":             {content: utf16(t, unicode.UseBOM, clean)},
		"named encoding":     {content: strings.Replace(clean, "ë", "\xeb", 1), options: "encoding=windows-1252"},
		"named separator":    {content: "sep=;\nid;name\n1;\"Zoë, \"\"Z\"\"\"\n2;\n", options: "sep=;"},
		"gzip":               {name: ".csv.gz", content: gzipped(t, clean)},
		"cut gzip":           {name: ".csv.gz", content: gzipped(t, clean)[:30], refusal: "f.csv.gz is damaged"},
		"UTF-16 with no BOM": {content: utf16(t, unicode.IgnoreBOM, clean), refusal: "line 1: the text is not UTF-8"},
		"other encoding":     {content: strings.Replace(clean, "ë", "\xeb", 1), refusal: "line 2: the text is not UTF-8"},
		"other separator":    {content: "id;name\n1;\"Zoë, \"\"Z\"\"\"\n2;\n"},
		"other order":        {content: "name,id\n1,2\n", refusal: "the same order"},
		"short row":          {content: clean + "3\n", refusal: "s3://lake/t/f, line 4: the row has 1 fields"},
		"long row":           {content: clean + "3,a,b\n", refusal: "line 4: the row has 3 fields"},
		"overflow":           {content: clean + "3000000000,a\n", refusal: `line 4: the column id has the value "3000000000"`},
		"open quote":         {content: clean + "3,\"a\nb\"\n", refusal: "line 4: a quote is not closed"},
	}
	for name, s := range samples {
		s.columns, s.options, s.want = "id INT, name STRING", "header=true "+s.options, `<id:int,name:string> 1|Zoë, "Z" 2|NULL`
		samples[name] = s
	}
	check(t, external.CSV, samples)
}

func TestCSVOptionsAndTypes(t *testing.T) {
	check(t, external.CSV, map[string]sample{
		"multiLine":      {content: "\"a\r\nb\",c\n", options: "multiLine=true", want: "<_c0:string,_c1:string> a\nb|c"},
		"never closed":   {content: "x\n\"a\nb\n", options: "multiLine=true", refusal: "line 2: a quote is never closed"},
		"nullValue":      {content: "NA,\"\",,x\n", options: "nullValue=NA", want: "<_c0:string,_c1:string,_c2:string,_c3:string> NULL||NULL|x"},
		"quote, comment": {content: "#x\n'a,b'\t\"c\n", options: `quote=' comment=# sep=\t`, want: `<_c0:string,_c1:string> a,b|"c`},
		"escape":         {content: `"C:\",x`, options: `escape="`, want: `<_c0:string,_c1:string> C:\|x`},
		"formats": {
			content: "31/01/2024,2024/01/31-23:00:01.5+02:00\n", options: "inferSchema=true dateFormat=dd/MM/yyyy timestampFormat=yyyy/MM/dd-HH:mm:ss.SXXX",
			want: "<_c0:date,_c1:timestamp> 2024-01-31|2024-01-31T21:00:01.5Z",
		},
		"decimals": {
			content: "-0.05,123456.785,-12345678901234567890123456789.5,-1\n", columns: "a DECIMAL(2,2), b DECIMAL(8,2), c DECIMAL(38,1), d DECIMAL(20,0)",
			want: "<a:decimal(2,2),b:decimal(8,2),c:decimal(38,1),d:decimal(20,0)> -0.05|123456.79|-12345678901234567890123456789.5|-1",
		},
		"wide decimal":  {content: "99.995\n", columns: "a DECIMAL(4,2)", refusal: "no decimal(4,2)"},
		"old date":      {content: "0001-01-01,1969-12-31 23:59:59.9\n", columns: "a DATE, b TIMESTAMP_NTZ", want: "<a:date,b:timestamp_ntz> 0001-01-01|1969-12-31T23:59:59.9"},
		"local date":    {content: "01/02/2024\n", columns: "a DATE", refusal: "set the option dateFormat"},
		"unsaid header": {content: "id\n1\n", columns: "id INT", refusal: "set the option header"},
		"title":         {content: "Report,,\na,b,c\n", options: "header=true", refusal: "seems to be a title"},
		"permissive":    {content: "1\nx\n", columns: "a INT", options: "mode=PERMISSIVE", want: "<a:int> 1 NULL"},
		"unknown mode":  {content: "1\n", options: "mode=LAX", refusal: "give FAILFAST"},
		"nested":        {content: "1\n", columns: "a ARRAY<INT>", refusal: "cannot have the column a"},
		"many chunks":   {content: strings.Repeat("1,\n", 5000), columns: "a INT, b STRING", want: "<a:int,b:string>" + strings.Repeat(" 1|NULL", 5000)},
	})
}

func TestJSON(t *testing.T) {
	const columns, want = "id INT, tags ARRAY<STRING>", `<id:int,tags:array<string>> 1|["a",null] 2|NULL`
	check(t, external.JSON, map[string]sample{
		"lines":       {content: "\uFEFF{\"id\":1,\"tags\":[\"a\",null]}\r\n\r\n{\"ID\":2,\"other\":{}}", columns: columns, want: want},
		"array":       {content: utf16(t, unicode.UseBOM, "[\n{\"id\":1,\n\"tags\":[\"a\",null]},\n{\"id\":2}\n]"), columns: columns, want: want},
		"bad value":   {content: "{\"id\":1}\n\n{\"id\":1.5}\n{}\n", columns: columns, refusal: `line 3: the column id has the value "1.5"`},
		"bad shape":   {content: `{"tags":{"a":1}}`, columns: columns, refusal: "no array<string>"},
		"bad syntax":  {content: "{\"id\":1}\n{\"id\":,}\n{}\n", columns: columns, refusal: "line 2: the JSON breaks off"},
		"cut short":   {content: "[{\"id\":1},\n{\"id\":2}", columns: columns, refusal: "line 2: the JSON breaks off"},
		"no object":   {content: "{}\n7\n", columns: columns, refusal: "line 2: a record is not a JSON object"},
		"twice":       {content: `{"id":1,"ID":2}`, columns: columns, refusal: "there twice"},
		"wrapped":     {content: `{"rows":[{"id":1}]}`, columns: columns, refusal: "has the columns (rows)"},
		"too deep":    {content: `{"a":` + strings.Repeat("[", 100_000), refusal: "nested over 100 deep"},
		"as text":     {content: `{"a":{"z": 1, "b": [1.50]}}`, columns: "a STRING", want: `<a:string> {"z": 1, "b": [1.50]}`},
		"long arrays": {content: `{"a":[` + strings.Repeat("null,1,", 3000) + `2]}`, want: "<a:array<bigint>> [" + strings.Repeat("null,1,", 3000) + "2]"},
		"nested": {
			content: `{"m":{"1":[{"x":"aGk="},null],"2":null},"at":86400} {"m":{}}`, columns: "m MAP<INT,ARRAY<STRUCT<x:BINARY>>>, at TIMESTAMP",
			want: `<m:map<int,array<struct<x:binary>>>,at:timestamp> {"1":[{"x":"aGk="},null],"2":null}|1970-01-02T00:00:00Z {}|NULL`,
		},
	})
}

func avroFile(t *testing.T, fields string, records ...map[string]any) string {
	var buffer bytes.Buffer
	w, err := ocf.NewWriter(&buffer, avro.MustParse(`{"type":"record","name":"r","fields":[`+fields+`]}`), ocf.WithCodec(ocf.SnappyCodec()))
	require.NoError(t, err)
	for _, record := range records {
		require.NoError(t, w.Encode(record))
	}
	require.NoError(t, w.Close())
	return buffer.String()
}

func TestAvro(t *testing.T) {
	content := avroFile(t, `{"name":"n","type":["null","int","long"]}, {"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}},
		{"name":"a","type":{"type":"enum","name":"e","symbols":["x"]}}, {"name":"b","type":{"type":"map","values":"e"}}`,
		map[string]any{"n": int32(1), "price": big.NewRat(-3, 2), "a": "x", "b": map[string]any{"k": "x"}},
		map[string]any{"n": nil, "price": new(big.Rat), "a": "x", "b": map[string]any{}})
	check(t, external.Avro, map[string]sample{
		"inferred":   {content: content, want: `<n:bigint,price:decimal(5,2),a:string,b:map<string,string>> 1|-1.50|x|{"k":"x"} NULL|0.00|x|{}`},
		"declared":   {content: content, columns: "PRICE DECIMAL(9,3), absent INT", want: "<PRICE:decimal(9,3),absent:int> -1.500|NULL 0.000|NULL"},
		"other type": {content: content, columns: "n INT", refusal: "holds the column n as bigint"},
		"cut short":  {content: content[:len(content)-5], refusal: "record 1"},
		"not Avro":   {content: "a,b\n1,2\n", refusal: "is not AVRO"},
		"union":      {content: avroFile(t, `{"name":"u","type":["int","string"]}`), refusal: "a union of int and string"},
		"recursive":  {content: avroFile(t, `{"name":"next","type":["null","r"]}`), refusal: "recursive type r"},
	})
}

func FuzzFiles(f *testing.F) {
	f.Add("a,b\n1,\"x\\\"\"\"\n2024-01-01,\"\n\"", false)
	f.Add(`[{"a":[1,{"b":null}],"c":{"d":1e3}},{"a":[],"C":{"e":"x"}}]`, true)
	engine := query.NewEngine(query.Options{Dir: f.TempDir()})
	f.Fuzz(func(t *testing.T, content string, isJSON bool) {
		s, format := sample{content: content, options: "header=true inferSchema=true multiLine=true"}, external.CSV
		if isJSON {
			s.options, format = "", external.JSON
		}
		if _, err := s.read(t, format, engine); err != nil {
			require.True(t, slices.Contains([]fault.Class{external.ErrMalformed, external.ErrNoSchema}, fault.ClassOf(err)) || strings.Contains(err.Error(), "twice"), err)
			require.NotContains(t, err.Error(), "which is no ", "an inferred type holds every value")
		}
	})
}

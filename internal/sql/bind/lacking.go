package bind

import (
	"slices"
	"strings"
)

// insteadOf returns what to use in place of a function that Databricks has and Tarn lacks, or "" for any other name.
func insteadOf(name string) string {
	for names, advice := range map[string]string{
		"monotonically_increasing_id":                                          "use row_number() OVER (ORDER BY ...), or an identity column",
		"spark_partition_id input_file_block_start input_file_block_length":    "Tarn has no tasks or blocks; _metadata names a plain file",
		"window session_window window_time":                                    "group by date_trunc(), or by unix_seconds(time) div the window's seconds",
		"make_interval try_make_interval":                                      "add make_ym_interval() and make_dt_interval() in turn",
		"collate collation collations":                                         "to ignore letter case, compare and sort by lower()",
		"time current_time make_time to_time try_to_time time_diff time_trunc": "there is no type TIME; keep a time of day as an interval or a timestamp",
		"schema_of_variant schema_of_variant_agg":                              "use schema_of_json(to_json(variant))",
		"to_variant_object":                                                    "use parse_json(to_json(value))",
		"to_csv":                                                               "use concat_ws(), or tarn sql --format csv",
		"schema_of_csv":                                                        "use DESCRIBE QUERY on read_files()",
		"sentences":                                                            "use split()",
		"histogram_numeric":                                                    "group by width_bucket()",
		"bitmap_construct_agg bitmap_or_agg bitmap_and_agg hll_sketch_agg hll_union_agg theta_sketch_agg": "use count(DISTINCT ...)",
		"approx_top_k count_min_sketch": "group, count and order the values",
		"from_avro to_avro schema_of_avro from_protobuf to_protobuf from_xml to_xml schema_of_xml": "convert the values before loading them; JSON has functions here",
		"java_method reflect try_reflect":           "write the function in SQL, with CREATE FUNCTION",
		"version current_version current_metastore": "run tarn version",
	} {
		if slices.Contains(strings.Fields(names), name) {
			return advice
		}
	}
	return ""
}

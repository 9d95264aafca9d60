package sql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/ground/fault"
	"tarn/internal/sql/syntax"
)

// Settings are those of Spark's that change what a statement does. The zero value has the defaults.
type Settings struct {
	// OverwritesPartitions limits INSERT OVERWRITE to the partitions that get new rows.
	OverwritesPartitions bool
	// MergesSchemas gives every INSERT and MERGE the clause WITH SCHEMA EVOLUTION.
	MergesSchemas bool
	// TimeoutSeconds is the most that a statement may take, unless it is 0.
	TimeoutSeconds uint64
}

var errStatementTimeout = fault.Class{Name: "QUERY_EXECUTION_TIMEOUT_EXCEEDED", State: "57KD0"}

func (x *execution) set(s *syntax.Set) (Result, error) {
	if err := x.settings.set(s.Key, s.Value); err != nil {
		return Result{}, fmt.Errorf("%w (%s)", err, s.Where())
	}
	return Tabulate([]propertyRow{{s.Key, s.Value}}), nil
}

// set also accepts a setting that changes no result: one that only tunes Spark's speed, or
// one that is given the value by which Tarn always works.
func (s *Settings) set(name, value string) error {
	key, choice := strings.ToLower(name), strings.ToLower(value)
	refuse := func(advice string) error {
		return fault.ErrUnsupported.New("this value of %s is not supported; %s", name, advice)
	}
	switch key {
	case "spark.sql.sources.partitionoverwritemode":
		if choice != "static" && choice != "dynamic" {
			return refuse("give STATIC or DYNAMIC")
		}
		s.OverwritesPartitions = choice == "dynamic"
	case "spark.databricks.delta.schema.automerge.enabled":
		if choice != "true" && choice != "false" {
			return refuse("give true or false")
		}
		s.MergesSchemas = choice == "true"
	case "statement_timeout":
		seconds, err := strconv.ParseUint(value, 10, 31)
		if err != nil {
			return refuse("give a number of seconds, or 0 for no limit")
		}
		s.TimeoutSeconds = seconds
	default:
		values, fixed := fixedSettings()[key]
		if fixed && !slices.ContainsFunc(values, func(v string) bool { return strings.EqualFold(v, value) }) {
			return refuse("Tarn always works as with " + values[0] + ", so check that the script allows for that, and leave the setting out")
		}
		if !fixed && !changesNoResult(key) {
			return fault.ErrUnsupported.New("the setting %.200s is not supported; check that the script does not depend on it, and leave it out", name)
		}
	}
	return nil
}

// limit ends a statement's context when its time is up.
func (s *Settings) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.TimeoutSeconds == 0 {
		return ctx, func() {}
	}
	timeout := time.Duration(s.TimeoutSeconds) * time.Second
	return context.WithTimeoutCause(ctx, timeout, errStatementTimeout.New("the statement took over %s, which is the session's STATEMENT_TIMEOUT; check what it did, then narrow it or raise that", timeout))
}

func fixedSettings() map[string][]string {
	utc := []string{"UTC", "Etc/UTC", "GMT", "Z", "+00:00"}
	return map[string][]string{
		strings.ToLower(syntax.TimeZoneKey): utc, "timezone": utc,
		"spark.sql.ansi.enabled": {"true"}, "ansi_mode": {"true"},
		"spark.sql.casesensitive": {"false"},
	}
}

func changesNoResult(key string) bool {
	return slices.ContainsFunc([]string{
		"spark.sql.shuffle.partitions", "spark.sql.adaptive", "spark.sql.autobroadcastjointhreshold", "spark.sql.broadcasttimeout",
		"spark.sql.cbo", "spark.sql.files.maxpartitionbytes", "spark.sql.files.maxrecordsperfile", "spark.databricks.io.cache",
		"spark.databricks.delta.optimizewrite", "spark.databricks.delta.autocompact", "spark.databricks.photon", "use_cached_result",
		"enable_photon", "max_file_partition_bytes", "query_tags", "spark.thriftserver",
	}, func(name string) bool { return key == name || strings.HasPrefix(key, name+".") })
}

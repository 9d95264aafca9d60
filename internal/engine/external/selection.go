package external

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

// SplitGlob cuts a path before its first segment that has a wildcard. The pattern is empty if none has.
func SplitGlob(text string) (dir, pattern string) {
	wildcard := strings.IndexAny(text, "*?[{")
	slash := strings.LastIndexByte(text[:max(wildcard, 0)], '/')
	if slash <= 0 {
		return text, ""
	}
	return text[:slash], strings.TrimSuffix(text[slash+1:], "/")
}

const maxChoices = 2000

func (s Selection) matches(key string) (bool, error) {
	if s.Pattern == "" {
		return true, nil
	}
	// Matching tries each choice in turn, and cannot be cancelled.
	choices := 1
	for _, group := range strings.Split(s.Pattern, "{")[1:] {
		if choices *= strings.Count(group, ",") + 1; choices > maxChoices {
			return false, fault.ErrInvalid.New("the braces of a pattern may give %d choices in all; use * or [a-z] for some", maxChoices)
		}
	}
	// Hadoop negates a class with ^, which doublestar takes too.
	matches, err := doublestar.Match(s.Pattern+"{,/**}", key)
	if err != nil {
		return false, fault.ErrInvalid.New("%.200q is not a pattern; close each [ and {", s.Pattern)
	}
	return matches, nil
}

// Listed is one of a table's files.
type Listed struct {
	// Key is relative to the table's root.
	Key      string
	Location storage.Location
}

// Files lists the table's files.
func (t *Table) Files(ctx context.Context) ([]Listed, error) {
	err := t.list(ctx)
	return slice.Map(t.files, file.listed), err
}

func (f file) listed() Listed { return Listed{f.key, f.Location} }

// Only returns a table of some of the files that have been listed.
func (t *Table) Only(keep func(Listed) bool) *Table {
	fewer := *t
	fewer.files = slices.DeleteFunc(slices.Clone(t.files), func(f file) bool { return !keep(f.listed()) })
	return &fewer
}

// Expect has text parsed as the type of the column that it is bound for. An inferred type could
// change it first, as it would make 7 of 007. A struct keeps the fields that the files gave it.
func (t *Table) Expect(targets types.Type) {
	if t.format != CSV && t.format != JSON {
		return
	}
	for i, f := range t.Columns {
		position := targets.Index(f.Name)
		if position < 0 || f.Name == t.options.rescue {
			continue
		}
		wanted := targets.Fields[position].Type
		mayNest := t.format == JSON && !isAmong(t.PartitionColumns, f.Name)
		if isReadable(wanted, false) && !wanted.Contains(types.Struct) && (mayNest || wanted.Element == nil) {
			t.Columns[i].Type = wanted
		}
	}
}

// FormatOf tells a file's format by its name, and returns "" if that does not.
func FormatOf(name string) metastore.Format {
	return map[string]metastore.Format{
		".parquet": Parquet, ".csv": CSV, ".tsv": CSV, ".json": JSON, ".jsonl": JSON, ".ndjson": JSON, ".avro": Avro, ".txt": Text,
	}[path.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))]
}

package external

import (
	"context"
	"errors"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"tarn/internal/engine/result"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

const nullPartition = "__HIVE_DEFAULT_PARTITION__"

// file is a data file, and the partition that its directories name.
type file struct {
	storage.Object
	key          string
	names, texts []string // an empty text is null
	// The rest is set by place.
	values []any
	add    delta.Add
}

// list finds the table's files, in the order of their keys.
func (t *Table) list(ctx context.Context) (err error) {
	if t.files != nil {
		return nil
	}
	root, files := t.log.Root(), []file{}
	var markers []file
	for object, err := range t.log.Store().List(ctx, root, storage.ListOptions{}) {
		if err != nil {
			return err
		}
		key, _ := root.Rel(object.Location)
		segments := strings.Split(key, "/")
		if err := refuseLog(root, segments); err != nil {
			return err
		}
		if isMarker(key) {
			markers = append(markers, file{Object: object, key: key})
		}
		matches, _ := path.Match(t.options.glob, segments[len(segments)-1])
		isSelected, err := t.matches(key)
		if err != nil {
			return err
		}
		if !matches || !isSelected || object.Size == 0 || slices.ContainsFunc(segments, isHidden) {
			t.passedOver = true
			continue
		}
		f := file{Object: object, key: key}
		if !t.options.recursive {
			directories := segments[:len(segments)-1]
			if t.Unsorted || t.Pattern != "" {
				directories = slices.DeleteFunc(directories, func(name string) bool { return !strings.Contains(name, "=") })
			}
			if err := f.readPartition(directories); err != nil {
				return err
			}
		}
		files = append(files, f)
	}
	if len(files) == 0 && root.Key != "" {
		object, err := t.log.Store().Stat(ctx, root)
		if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return err
		}
		if err == nil && object.Size > 0 {
			files = append(files, file{Object: object, key: root.Name()})
		} else if err == nil {
			t.passedOver = true
		}
	}
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.key, b.key) })
	if len(markers) > 0 {
		files, err = t.keepCommitted(ctx, files, markers)
	}
	t.files = files
	return err
}

// root returns the directory that the keys of files are relative to.
func (t *Table) root() storage.Location {
	if len(t.files) == 1 && t.files[0].Location == t.log.Root() {
		return t.log.Root().Dir()
	}
	return t.log.Root()
}

// isHidden is Spark's rule for the files and directories that hold no data.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=") || strings.HasSuffix(name, "._COPYING_")
}

// refuseLog refuses a directory whose files are not all part of the table.
func refuseLog(root storage.Location, segments []string) error {
	for i, name := range segments[:len(segments)-1] {
		switch {
		case name == delta.LogDir && !isHidden(segments[len(segments)-1]):
			return ErrHasLog.New("%s holds a Delta table, whose files alone give wrong rows; read it as Delta, and if it is registered as Parquet, run CONVERT TO DELTA on that table",
				strings.TrimSuffix(root.String()+"/"+strings.Join(segments[:i], "/"), "/"))
		case name == "_spark_metadata" || name == ".hoodie":
			return ErrHasLog.New("only %s says which files under %s belong to the table, and Tarn cannot read it; copy the table with the engine that wrote it", name, root)
		case isHidden(name):
			return nil
		}
	}
	return nil
}

func (f *file) readPartition(directories []string) error {
	for _, directory := range directories {
		name, text, ok := strings.Cut(directory, "=")
		if name, text = unescape(name), unescape(text); !ok || name == "" || !utf8.ValidString(name+text) {
			return ErrLayout.New("%s is in the directory %q, which does not name a partition as column=value; move it, or give the table the option recursiveFileLookup 'true'", f.Location, directory)
		}
		if text == nullPartition {
			text = ""
		}
		f.names, f.texts = append(f.names, name), append(f.texts, text)
	}
	return nil
}

// unescape leaves alone a percent sign that starts no escape, as Hive does.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return regexp.MustCompile(`%[[:xdigit:]]{2}`).ReplaceAllStringFunc(text, unescape)
}

func (f *file) checkPartition(columns []string) error {
	if !slices.EqualFunc(f.names, columns, strings.EqualFold) {
		return ErrLayout.New("the table is partitioned by %s, but the directories of %s by %s; move the file, or define the table to match", spell(columns), f.Location, spell(f.names))
	}
	return nil
}

// place gives a file the values of the table's partition columns.
func (f *file) place(columns []types.Field) error {
	if err := f.checkPartition(types.Names(columns)); err != nil {
		return err
	}
	f.values = make([]any, len(columns))
	f.add = delta.Add{Path: delta.EncodePath(f.key), Size: f.Size, ModificationTime: f.Modified.UnixMilli(), DataChange: true, PartitionValues: delta.PartitionValues{}}
	for i, column := range columns {
		f.add.PartitionValues[column.Name] = nil
		if f.texts[i] == "" {
			continue
		}
		value, ok := spelling{}.parse(f.texts[i], column.Type)
		if !ok {
			return ErrPartitionValue.New("the directory of %s gives the column %s the value %q, which is no %s; rename the directory, or declare the column as STRING", f.Location, column.Name, f.texts[i], column.Type)
		}
		f.values[i], f.add.PartitionValues[column.Name] = value, new(partitionText(value, column.Type))
	}
	return nil
}

// partitionText spells a value as a Delta log does.
func partitionText(value any, t types.Type) string {
	switch t.Kind {
	case types.Timestamp:
		return value.(time.Time).Format("2006-01-02T15:04:05.000000Z")
	case types.TimestampNTZ:
		return value.(time.Time).Format("2006-01-02 15:04:05.000000")
	case types.Binary:
		return string(value.([]byte))
	}
	return string(result.AppendText(nil, value, t))
}

package sql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine/external"
	"tarn/internal/features/volumes"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
	"tarn/internal/lake"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// openPath opens the files at a path, which may have wildcards or be in a volume. It gives
// the entry its location.
func openPath(ctx context.Context, reader *lake.Caller, path string, entry *metastore.Table, selection external.Selection) (*external.Table, error) {
	open := func(dir, pattern string) (files *external.Table, err error) {
		if entry.Location.Location, err = locate(ctx, reader, dir); err != nil {
			return nil, err
		}
		if files, err = reader.Tables.Files(ctx, *entry); err != nil {
			return nil, err
		}
		files.Selection = selection
		files.Pattern = strings.Trim(pattern+"/"+selection.Pattern, "/")
		if p, err := volumes.ParsePath(dir); err == nil {
			files.Shown = "dbfs:" + p.String()
		}
		return files, nil
	}
	dir, pattern := external.SplitGlob(path)
	if pattern != "" {
		// A directory may have such characters in its own name.
		if literal, err := open(path, ""); err == nil {
			if found, _ := literal.Files(ctx); len(found) > 0 {
				return literal, nil
			}
		}
	}
	return open(dir, pattern)
}

// fileOptions are those of a format, by their names in lower case.
type fileOptions map[string]string

// take removes an option, and returns its value.
func (o fileOptions) take(name string) string {
	defer delete(o, name)
	return o[name]
}

// readFiles is the table function read_files.
func (r *resolver) readFiles(ctx context.Context, args []any, in bind.Namespace) (*bind.Relation, error) {
	path, options, err := readFilesArguments(args)
	if err != nil {
		return nil, err
	}
	entry := filesEntry(options.take("format"), storage.Location{})
	if entry.Format == "" {
		if entry.Format, err = guessFormat(ctx, r.reader(in), path); err != nil {
			return nil, err
		}
	}
	if schema := options.take("schema"); schema != "" {
		declared, err := syntax.ParseFields(schema)
		if err != nil {
			return nil, fmt.Errorf("in the schema of read_files: %w", err)
		}
		entry.Definition.Columns = evolve.Plain(syntax.Stored(types.StructOf(declared...)).Fields)
	}
	infersTypes := cmp.Or(options.take("infercolumntypes"), "true")
	if entry.Format == external.CSV {
		options["header"], options["inferschema"] = cmp.Or(options["header"], "true"), cmp.Or(options["inferschema"], infersTypes)
	} else if entry.Format == external.JSON && strings.EqualFold(infersTypes, "false") {
		options["primitivesasstring"] = "true"
	}
	entry.Definition.Options = options
	files, err := openPath(ctx, r.reader(in), path, &entry, external.Selection{Unsorted: true})
	if err != nil {
		return nil, err
	}
	if err := files.Define(ctx); err != nil {
		return nil, err
	}
	return r.relationOf(files, []string{"read_files"}), nil
}

func readFilesArguments(args []any) (path string, options fileOptions, err error) {
	usage := fault.ErrInvalid.New("read_files takes a path, and then options by name, each once; write read_files('/dir', format => 'csv')")
	options = fileOptions{}
	for i, arg := range args {
		named, isNamed := arg.(bind.Named)
		if text, isText := arg.(string); isText && i == 0 {
			named, isNamed = bind.Named{Name: "path", Value: text}, true
		}
		if _, repeated := options[strings.ToLower(named.Name)]; repeated || !isNamed {
			return "", nil, usage
		}
		options[strings.ToLower(named.Name)] = named.Value
	}
	if path = options.take("path"); path == "" {
		return "", nil, usage
	}
	return path, options, nil
}

// guessFormat goes by the names of all the files.
func guessFormat(ctx context.Context, reader *lake.Caller, path string) (metastore.Format, error) {
	files, err := openPath(ctx, reader, path, new(filesEntry(string(external.Text), storage.Location{})), external.Selection{Unsorted: true})
	if err != nil {
		return "", err
	}
	listed, err := files.Files(ctx)
	if err != nil || len(listed) == 0 {
		return "", cmp.Or(err, files.Define(ctx))
	}
	format := external.FormatOf(listed[0].Key)
	if format == "" || slices.ContainsFunc(listed, func(f external.Listed) bool { return external.FormatOf(f.Key) != format }) {
		return "", external.ErrFormat.New("the names of the files in %s do not say that they have one format; give it, as in format => 'csv', or pick files with a wildcard", path)
	}
	return format, nil
}

package query

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"tarn/internal/engine/query/cache"
	"tarn/internal/engine/query/duck"
	"tarn/internal/formats/datafile"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// Failures of a running query.
var (
	ErrOverflow     = fault.Class{Name: "ARITHMETIC_OVERFLOW", State: "22003"}
	ErrCastInput    = fault.Class{Name: "CAST_INVALID_INPUT", State: "22018"}
	ErrCastOverflow = fault.Class{Name: "CAST_OVERFLOW", State: "22003"}
	ErrSubqueryRows = fault.Class{Name: "SCALAR_SUBQUERY_TOO_MANY_ROWS", State: "21000"}
	ErrDuplicateKey = fault.Class{Name: "DUPLICATED_MAP_KEY", State: "23505"}
	ErrNullKey      = fault.Class{Name: "NULL_MAP_KEY", State: "2200E"}
	ErrOutOfMemory  = fault.Class{Name: "UNABLE_TO_ACQUIRE_MEMORY", State: "53200"}
	ErrTooComplex   = fault.Class{Name: "QUERY_TOO_COMPLEX", State: "54001"}
	ErrReadFile     = fault.Class{Name: "FAILED_READ_FILE", State: "KD001"}
)

func missingFile(name string) error {
	return ErrReadFile.Sub("FILE_NOT_EXIST").New("the data file %s does not exist; if VACUUM removed it, read a newer version, and otherwise restore it from a backup", name)
}

func localFailure(err error) error {
	return storage.ErrFailed.New("cannot use the directory for cached and temporary files: %w; check its free space and permissions", err)
}

// Unreadable explains why package datafile has refused a file. It returns any other error as it is.
func Unreadable(file storage.Location, err error) error {
	switch {
	case errors.Is(err, datafile.ErrDamaged):
		return ErrReadFile.Sub("NO_HINT").New("cannot read the data file %s: %w; restore it from a backup", file, err)
	case errors.Is(err, datafile.ErrUnsupported):
		return ErrReadFile.Sub("UNSUPPORTED").New("cannot read the data file %s: %w; have its writer write it in another way", file, err)
	}
	return err
}

// readFailure explains the failure, if any, to plan or fetch a data file.
func readFailure(file *cache.File, err error) error {
	_, onDisk := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, storage.ErrNotFound):
		return missingFile(file.Location.String())
	case onDisk && fault.ClassOf(err) == fault.ErrInternal:
		return localFailure(err)
	case errors.Is(err, datafile.ErrDamaged):
		file.Evict() // The cache must not go on serving it once it has been restored.
	}
	return Unreadable(file.Location, err)
}

// explain turns an instance's failure, if any, into an error for the user, who knows
// neither the generated SQL nor the paths in the cache.
func (s *Statement) explain(ctx context.Context, sql string, failure error) (err error) {
	if failure != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.hidesValues {
		defer func() { err = WithoutValues(err) }()
	}
	raw, isDuckDBs := errors.AsType[duck.Error](failure)
	if !isDuckDBs {
		return failure
	}
	// A failure on another thread may come wrapped in this.
	message := strings.TrimPrefix(string(raw), "Invalid Input Error: Attempting to execute an unsuccessful or closed pending query result\nError: ")
	message, _, _ = strings.Cut(message, "\n\nLINE ")
	kind, text, typed := strings.Cut(message, " Error: ")
	if !typed {
		text = message
	}
	if raised := regexp.MustCompile(`(?s)^\[([A-Z][A-Z0-9_.]*)(?: (\w{5}))?\] (.*?)(?:\.? SQLSTATE: (\w{5}))?$`).FindStringSubmatch(text); raised != nil {
		return fault.Class{Name: raised[1], State: cmp.Or(raised[2], raised[4], "22000")}.New("%s", raised[3])
	}

	text, _, _ = strings.Cut(text, "\n")
	text, _, _ = strings.Cut(text, " when casting from source column")
	for _, dir := range []string{escapeGlob(s.dir), s.dir} {
		text = regexp.MustCompile(regexp.QuoteMeta(dir)+`/[\w./-]*`).ReplaceAllStringFunc(text, func(path string) string {
			if original, ok := s.fetched[s.dir+strings.TrimPrefix(path, dir)]; ok {
				return original.Location.String()
			}
			return "a temporary file"
		})
	}
	err = classify(kind, strings.TrimRight(text, "!.: "))
	if errors.Is(err, fault.ErrInternal) {
		slog.DebugContext(ctx, "query failed", "sql", sql, "error", raw)
	}
	if errors.Is(err, ErrReadFile) {
		// The cache must not go on serving a damaged object once that has been restored.
		// DuckDB does not always say which file it is.
		for _, file := range s.fetched {
			file.Evict()
		}
	}
	return err
}

func classify(kind, text string) error {
	has := func(part string) bool { return strings.Contains(strings.ToLower(text), part) }
	name, isMissing := strings.CutPrefix(text, "No files found that match the pattern ")
	switch {
	case isMissing:
		return missingFile(globUnescapes.Replace(name))
	case kind == "Out of Memory":
		return ErrOutOfMemory.New("the query ran out of memory (%s); work on fewer rows at a time, or give it more memory (on a server, --statement-memory)", text)
	case strings.HasPrefix(text, "Max expression depth limit"):
		return ErrTooComplex.New("the query is over 1,000 levels deep once its CTEs and its columns' types are expanded; store a step of it in a table, or leave out its most deeply nested columns")
	case strings.HasPrefix(text, "Maximum grouping set count"):
		return ErrTooComplex.New("GROUP BY makes over 65,535 grouping sets; give CUBE fewer columns, or list the sets with GROUPING SETS")
	case kind == "Binder" && has("quantile"):
		return fault.ErrInvalid.New("a percentile must be a constant from 0 to 1; correct the array of them")
	case has("more than one row returned by a subquery"):
		return ErrSubqueryRows.New("a subquery used as a value returned more than one row; aggregate it, or add LIMIT 1")
	case has("map keys must be unique"):
		return ErrDuplicateKey.New("a map would hold one key twice; remove the duplicate")
	case has("map keys can not be null"):
		return ErrNullKey.New("a map would hold a null key; filter it out, or replace it")
	case has("while reading file") || has("in parquet reader") || !slices.Contains([]string{"Binder", "Parser", "Catalog", "Conversion", "IO", "Permission"}, kind) &&
		(has("parquet") || has("tprotocol") || has("decompress") || has("corrupt") || has("read file")):
		return ErrReadFile.Sub("NO_HINT").New("a data file is damaged or does not fit the table's schema: %s; restore it from a backup", text)
	case kind == "Out of Range" || has("overflow in"):
		return ErrOverflow.New("%s; cast to a wider type, or use a try_ function to get NULL", text)
	case kind == "Conversion" && (has("out of range") || has("could not cast value")):
		return ErrCastOverflow.New("%s; use a wider type, or try_cast to get NULL", text)
	case kind == "Conversion":
		return ErrCastInput.New("%s; correct the value, or use try_cast to get NULL", text)
	case kind == "IO":
		return storage.ErrFailed.New("%s; check the disk's free space and permissions", text)
	case kind == "Permission":
		return storage.ErrDenied.New("a data file leads out of its table's directory; replace the link with the file")
	case kind == "Invalid Input":
		return fault.ErrInvalid.New("%s; correct the value", text)
	case kind == "Not implemented":
		return fault.ErrUnsupported.New("%s; write the query another way", text)
	}
	return fault.ErrInternal.New("the query engine could not run the statement (%s error); please report it", strings.ToLower(kind))
}

// HideValues keeps values and file names out of the statement's errors from now on. It is
// for a statement that reads what its user may not see.
func (s *Statement) HideValues() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hidesValues = true
}

// WithoutValues returns an error of err's class that says nothing else.
func WithoutValues(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return fault.ClassOf(err).New("the details are withheld, as the statement reads a table with a column mask or row filter; check what the class names, in the statement and in those functions")
}

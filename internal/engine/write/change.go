package write

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/internal/engine/query"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/skipping"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// ErrMultipleMatches reports a row that one statement would change twice.
var ErrMultipleMatches = fault.Class{Name: "DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE", State: "21506"}

// Action is what happens to a row.
type Action int

// The actions.
const (
	Delete Action = iota
	Update
	Insert
)

// The names in a Change's query.
const (
	// Target is the relation of the table's rows.
	Target = "change_target"
	// RowKey is the columns of Target that identify a row.
	RowKey       = query.FileColumn + ", " + query.PositionColumn
	ActionColumn = "change_action"
)

// changes is the temporary table that holds a Change's result. Running the query
// just once keeps one that is not deterministic consistent with itself.
const changes = "changed_rows"

// Change deletes, updates and inserts rows.
type Change struct {
	// Predicate holds for every row of the table that the query depends on.
	Predicate table.Predicate
	// Columns are those of Target that the query uses.
	Columns []int
	// Query selects one row for each change: RowKey (null for an insert),
	// ActionColumn and, unless it only deletes, the new row.
	Query string
	// RepeatsDeletes allows a row to be deleted more than once.
	RepeatsDeletes bool
}

// candidates returns the files that may hold matching rows, and makes the
// transaction depend on them.
func (w *Writer) candidates(ctx context.Context, predicate table.Predicate) ([]delta.ScanFile, error) {
	filter := skipping.New(w.table.Describe(), predicate)
	w.Tx.Reads = filter.MayMatch
	var files []delta.ScanFile
	var skipped table.Total
	var size delta.ListSize
	for add, err := range w.table.Files(ctx, delta.WholeFiles) {
		if err != nil {
			return nil, err
		}
		if !filter.MayMatch(add) {
			skipped.Add(add.Size)
			continue
		}
		if err := size.Grow(add); err != nil {
			return nil, err
		}
		files = append(files, delta.ScanFile{Add: add, Number: len(files)})
	}
	w.statement.Skip(skipped)
	if w.Observe != nil {
		w.Observe(predicate, len(files), len(files)+skipped.Files)
	}
	return files, nil
}

// Apply makes a change. It rewrites, or gives a deletion vector to, only the files
// that hold changed rows.
func (w *Writer) Apply(ctx context.Context, change Change) error {
	files, err := w.candidates(ctx, change.Predicate)
	if err != nil {
		return err
	}
	return w.apply(ctx, files, change)
}

func (w *Writer) apply(ctx context.Context, files []delta.ScanFile, change Change) error {
	target, err := w.read(ctx, files, query.Read{Columns: change.Columns, Predicate: change.Predicate, Positions: true})
	if err != nil {
		return err
	}
	if err := w.statement.CreateTable(ctx, changes, fmt.Sprintf("WITH %s AS NOT MATERIALIZED (%s) FROM (%s)", Target, target, change.Query)); err != nil {
		return err
	}
	counts, err := w.countChanges(ctx)
	if err != nil {
		return err
	}
	positions, err := w.statement.Positions(ctx, fmt.Sprintf("FROM %s WHERE %s <> %d", changes, ActionColumn, Insert))
	if err != nil {
		return err
	}
	var distinct int64
	for _, rows := range positions {
		distinct += int64(rows.GetCardinality())
	}
	if distinct != counts.Deleted+counts.Updated {
		if !change.RepeatsDeletes {
			return ErrMultipleMatches.New("several source rows match one row of the target and would each change it; remove the duplicates from the source first")
		}
		counts.Deleted = distinct - counts.Updated
	}
	touched := slices.DeleteFunc(slices.Clone(files), func(f delta.ScanFile) bool { return positions[f.Number] == nil })
	return w.rewrite(ctx, touched, positions, counts)
}

func (w *Writer) countChanges(ctx context.Context) (counts Counts, err error) {
	number := types.Field{Type: types.Of(types.Long)}
	byAction := map[Action]*int64{Delete: &counts.Deleted, Update: &counts.Updated, Insert: &counts.Inserted}
	for row, err := range w.statement.Query(ctx, fmt.Sprintf("SELECT %s, count(*) FROM %s GROUP BY 1", ActionColumn, changes), types.StructOf(number, number)) {
		if err != nil {
			return Counts{}, err
		}
		*byAction[Action(row[0].(int64))] = row[1].(int64)
	}
	return counts, nil
}

// without returns copies of files that have also lost the rows at some positions.
func (w *Writer) without(ctx context.Context, files []delta.ScanFile, positions map[int]*roaring64.Bitmap) ([]delta.ScanFile, error) {
	if err := w.table.Log.LoadDeleted(ctx, files); err != nil {
		return nil, err
	}
	files = slices.Clone(files)
	for i, file := range files {
		files[i].Deleted = positions[file.Number]
		if file.Deleted != nil {
			files[i].Deleted.Or(file.Deleted)
		}
	}
	return files, nil
}

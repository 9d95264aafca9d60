package changes

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/types"
)

// The kinds of change that the log alone can tell.
const (
	inserted = "insert"
	deleted  = "delete"
)

// piece is some rows of one file, all changed by one commit.
type piece struct {
	delta.ScanFile
	// table defines the file's columns.
	table *delta.Snapshot
	// kind is empty for a change file, whose rows each have their own.
	kind    string
	version int64
	// index is the piece's place among those of its commit.
	index int
	// inCommit is the commit's own timestamp, or 0. Stamp sets the time that is shown.
	inCommit int64
	time     time.Time
}

// commitsInFlight may each be fetching deletion vectors.
const commitsInFlight = 16

// piecesOf returns the changes of the commits before the first that cannot be read, and
// how many those are.
func piecesOf(ctx context.Context, commits []commit) (all []piece, read int, err error) {
	pieces, failures := parallel.Try(commitsInFlight, commits, func(c commit) ([]piece, error) { return c.pieces(ctx) })
	read = slices.IndexFunc(failures, func(err error) bool { return err != nil })
	if read < 0 {
		read = len(commits)
	}
	return slices.Concat(pieces[:read]...), read, cmp.Or(failures...)
}

// pieces returns the changes of a commit, in an order that a copy of the log keeps:
// the change files if there are any, and else what was deleted, then inserted.
func (c commit) pieces(ctx context.Context) (pieces []piece, err error) {
	emit := func(table *delta.Snapshot, kind string, file delta.ScanFile) {
		pieces = append(pieces, piece{ScanFile: file, table: table, kind: kind, version: c.version, index: len(pieces), inCommit: c.state.InCommitTimestamp})
	}
	for _, file := range c.recorded {
		emit(c.after, "", delta.ScanFile{Add: delta.Add{Path: file.Path, Size: file.Size, PartitionValues: file.PartitionValues}})
	}
	if len(pieces) > 0 {
		return pieces, nil
	}
	removals, err := c.removedFiles(ctx)
	if err != nil {
		return nil, err
	}
	for _, file := range removals {
		emit(c.before, deleted, file)
	}
	for _, add := range c.adds {
		emit(c.after, inserted, delta.ScanFile{Add: add})
	}
	return netOfVectors(ctx, c.after.Log, pieces)
}

// netOfVectors narrows the two pieces of each file that was removed and added again to the
// rows in which its deletion vectors differ, and drops a piece that is left with none.
func netOfVectors(ctx context.Context, log *delta.Log, pieces []piece) ([]piece, error) {
	removed := map[delta.FileID]int{}
	var paired []int
	var files []delta.ScanFile
	for i, p := range pieces {
		id := log.FileID(p.Path, nil)
		if before, again := removed[id]; p.kind == deleted {
			removed[id] = i
		} else if again {
			paired, files = append(paired, before, i), append(files, pieces[before].ScanFile, p.ScanFile)
		}
	}
	if err := log.LoadDeleted(ctx, files); err != nil {
		return nil, err
	}
	empty := map[int]bool{}
	for i, at := range paired {
		rows, counted := files[i|1].NumRecords()
		if !counted {
			rows = math.MaxUint32
		}
		// The rows of a piece are those that only the other of its pair has deleted.
		changed := roaring64.New()
		if other := files[i^1].Deleted; other != nil {
			changed.Or(other)
		}
		if own := files[i].Deleted; own != nil {
			changed.AndNot(own)
		}
		pieces[at].Deleted, empty[at] = roaring64.Flip(changed, 0, uint64(rows)), changed.IsEmpty()
	}
	return slices.DeleteFunc(pieces, func(p piece) bool { return empty[p.index] }), nil
}

// removedFiles looks in the version before for what a remove action may leave out.
func (c commit) removedFiles(ctx context.Context) ([]delta.ScanFile, error) {
	log, files := c.after.Log, make([]delta.ScanFile, len(c.removes))
	incomplete := map[delta.FileID]int{}
	for i, remove := range c.removes {
		files[i].Add = delta.Add{Path: remove.Path, PartitionValues: remove.PartitionValues, DeletionVector: remove.DeletionVector}
		if remove.Size == nil || len(remove.PartitionValues) < len(c.before.Metadata.PartitionColumns) {
			incomplete[log.FileID(remove.Path, nil)] = i
		} else {
			files[i].Size = *remove.Size
		}
	}
	if len(incomplete) == 0 {
		return files, nil
	}
	earlier, err := log.At(ctx, c.version-1)
	if err != nil {
		return nil, err
	}
	for add, err := range earlier.Files(ctx, delta.Paths|delta.Partitions) {
		if err != nil {
			return nil, err
		}
		if i, ok := incomplete[log.FileID(add.Path, nil)]; ok {
			files[i].Add = add
		}
	}
	// A file that was not in the table took no rows with it.
	return slices.DeleteFunc(files, func(f delta.ScanFile) bool { return f.Size == 0 }), nil
}

// stamp gives pieces the original times of their commits.
func stamp(timeline *delta.Timeline, pieces []piece) (err error) {
	for i, p := range pieces {
		if pieces[i].time, err = timeline.TimeOf(p.version, p.inCommit); err != nil {
			return err
		}
	}
	return nil
}

// withFeedColumns returns a table's columns, followed by those that describe a change.
func withFeedColumns(table types.Type) types.Type {
	return types.StructOf(slices.Concat(table.Fields, []types.Field{
		{Name: "_change_type", Type: types.Of(types.String), Nullable: true},
		{Name: "_commit_version", Type: types.Of(types.Long)},
		{Name: "_commit_timestamp", Type: types.Of(types.Timestamp)},
	})...)
}

// selectPieces returns a SELECT of some columns of withFeedColumns, and also of each
// row's query.FileColumn, which is an index in pieces, and query.PositionColumn.
func selectPieces(ctx context.Context, statement *query.Statement, table *delta.Snapshot, pieces []piece, columns []int) (string, error) {
	all, kindColumn := withFeedColumns(table.Schema), len(table.Schema.Fields)
	read := query.Read{Table: table.Describe(), Positions: true}
	read.Table.Schema = all
	for i, p := range pieces {
		p.Number = i
		file, err := table.Log.DataFile(p.ScanFile)
		if err != nil {
			return "", err
		}
		read.Files = append(read.Files, file)
	}
	lookup := func(position int, of func(piece) any) string {
		t := all.Fields[position].Type
		values := ducksql.List(pieces, func(_ int, p piece) string { return ducksql.Uncast(of(p), t) })
		return fmt.Sprintf("%s[%s + 1]", ducksql.Cast("["+values+"]", types.ArrayOf(t)), query.FileColumn)
	}
	list := query.FileColumn + ", " + query.PositionColumn
	for _, position := range slices.Compact(slices.Sorted(slices.Values(columns))) {
		value := ducksql.Column(position)
		switch position - kindColumn {
		case 0:
			value = "coalesce(nullif(" + lookup(position, func(p piece) any { return p.kind }) + ", ''), " + value + ")"
		case 1:
			value = lookup(position, func(p piece) any { return p.version })
		case 2:
			value = lookup(position, func(p piece) any { return p.time })
		}
		list += ", " + value + " AS " + ducksql.Column(position)
		if position <= kindColumn {
			read.Columns = append(read.Columns, position)
		}
	}
	sql, err := statement.Read(ctx, read)
	return "SELECT " + list + " FROM (" + sql + ")", err
}

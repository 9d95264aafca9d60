package changes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/types"
)

// A query reads this much at most, unless it is one file.
const (
	filesAtOnce = 500
	bytesAtOnce = 32 << 20
)

// sendInitial sends all the rows of the version at which a stream began.
func (f *follower) sendInitial(ctx context.Context, latest *delta.Snapshot, times *delta.Timeline) (err error) {
	table := latest
	if f.Next.Version != latest.Version {
		if table, err = latest.Log.At(ctx, f.Next.Version); err != nil {
			return err
		}
	}
	var pieces []piece
	for add, err := range table.Files(ctx, delta.WholeFiles&^delta.Statistics) {
		if err != nil {
			return err
		}
		pieces = append(pieces, piece{ScanFile: delta.ScanFile{Add: add}, table: table, kind: inserted, version: table.Version, inCommit: table.InCommitTimestamp})
	}
	slices.SortFunc(pieces, inOrderOfWriting)
	for i := range pieces {
		pieces[i].index = i
	}
	if err := f.send(ctx, times, pieces); err != nil {
		return err
	}
	f.Next = position{Version: table.Version + 1}
	return nil
}

// inOrderOfWriting goes by paths last, as a copy of a table rewrites absolute ones.
func inOrderOfWriting(a, b piece) int {
	if order := cmp.Or(cmp.Compare(a.ModificationTime, b.ModificationTime), cmp.Compare(a.Size, b.Size)); order != 0 {
		return order
	}
	name := func(p piece) string { return p.Path[strings.LastIndexByte(p.Path, '/')+1:] }
	if order := strings.Compare(name(a), name(b)); order != 0 {
		return order
	}
	partition := func(p piece) string {
		text, _ := json.Marshal(p.PartitionValues)
		return string(text)
	}
	return cmp.Or(strings.Compare(partition(a), partition(b)), strings.Compare(a.Path, b.Path))
}

// send sends the rows of pieces, from the stream's position on.
func (f *follower) send(ctx context.Context, times *delta.Timeline, pieces []piece) error {
	pieces = slices.DeleteFunc(pieces, func(p piece) bool { return p.version == f.Next.Version && p.index < f.Next.Piece })
	if f.Changes {
		if err := stamp(times, pieces); err != nil {
			return err
		}
	}
	for len(pieces) > 0 {
		n := 1
		for size := pieces[0].Size; n < min(len(pieces), filesAtOnce) && pieces[n].table == pieces[0].table && size+pieces[n].Size <= bytesAtOnce; n++ {
			size += pieces[n].Size
		}
		if err := f.sendRows(ctx, pieces[:n]); err != nil {
			return err
		}
		pieces = pieces[n:]
	}
	return nil
}

// sendRows sends pieces that have the same columns. It sorts their rows, so that the
// last one sent says which have been.
func (f *follower) sendRows(ctx context.Context, pieces []piece) error {
	statement := f.Engine.Statement()
	defer statement.Close()
	columns := pieces[0].table.Schema
	if f.Changes {
		columns = withFeedColumns(columns)
	}
	positions := make([]int, len(columns.Fields))
	for i := range positions {
		positions[i] = i
	}
	sql, err := selectPieces(ctx, statement, pieces[0].table, pieces, positions)
	if err != nil {
		return err
	}
	var sent int64
	if pieces[0].version == f.Next.Version && pieces[0].index == f.Next.Piece {
		sent = f.Next.Row
	}
	sql = fmt.Sprintf("SELECT %s, %s, %s FROM (%s) WHERE %[1]s > 0 OR %[2]s >= %[5]d ORDER BY 1, 2",
		query.FileColumn, query.PositionColumn, ducksql.List(positions, func(_, i int) string { return ducksql.Column(i) }), sql, sent)
	number := types.Field{Type: types.Of(types.Long)}
	var failure error
	err = f.Emit(append(leadingColumns(), columns.Fields...), func(yield func([]any, error) bool) {
		var values []any
		for row, err := range statement.Query(ctx, sql, types.StructOf(append([]types.Field{number, number}, columns.Fields...)...)) {
			if failure = cmp.Or(err, ctx.Err()); failure != nil {
				yield(nil, failure)
				return
			}
			p := &pieces[row[0].(int64)]
			next := position{Version: p.version, Initial: f.Next.Initial, Piece: p.index, Row: row[1].(int64) + 1}
			if values = append(next.appendTo(append(values[:0], nil)), row[2:]...); !yield(values, nil) {
				return
			}
			f.Next = next
		}
	})
	if failure == nil {
		f.broken = err
	}
	return err
}

// Emit carries rows from Follow to Record, in plain values that can cross a network.
// A row of the table has a nil and the position after it before its own values. A
// mark is a lone row that moves the position with no data: the table's id, the
// position, and whether this is the change feed.
type Emit func(columns []types.Field, rows iter.Seq2[[]any, error]) error

const leadingValues = 5

func leadingColumns() []types.Field {
	number, flag := types.Field{Type: types.Of(types.Long)}, types.Field{Type: types.Of(types.Boolean)}
	return []types.Field{{Type: types.Of(types.String)}, number, flag, number, number}
}

func (p position) appendTo(row []any) []any {
	return append(row, p.Version, p.Initial, int64(p.Piece), p.Row)
}

func positionOf(row []any) position {
	return position{Version: row[1].(int64), Initial: row[2].(bool), Piece: int(row[3].(int64)), Row: row[4].(int64)}
}

func (f *follower) mark() error {
	if f.broken == nil && f.From.TableID != "" {
		f.broken = f.Emit(append(leadingColumns(), types.Field{Type: types.Of(types.Boolean)}), func(yield func([]any, error) bool) {
			yield(append(f.Next.appendTo([]any{f.From.TableID}), f.Changes), nil)
		})
	}
	return f.broken
}

package write

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/slice"
)

func (w *Writer) hasFeed() bool {
	return w.table.Metadata.Enabled(delta.ChangeDataFeedProperty) && w.table.Protocol.Has(delta.ChangeDataFeed)
}

func (w *Writer) hasVectors() bool {
	return w.table.Metadata.Enabled(delta.DeletionVectorsProperty) && w.table.Protocol.Has(delta.DeletionVectors)
}

// mayCopyChunks reports whether column chunks can go into a new file as they are. Rows that
// move would lose their ids, a widened column's statistics would be of the old type, and the
// file may be from before the table had rules for Iceberg.
func (w *Writer) mayCopyChunks() bool {
	widens := w.table.Protocol.Has(delta.TypeWidening) || w.table.Protocol.Has(delta.TypeWidening+"-preview")
	return !w.table.TracksRows() && !widens && w.table.IcebergCompat() == 0
}

// rewrite carries out the changes, which affect some positions of the touched files.
func (w *Writer) rewrite(ctx context.Context, touched []delta.ScanFile, positions map[int]*roaring64.Bitmap, counts Counts) error {
	after, err := w.without(ctx, touched, positions)
	if err != nil {
		return err
	}
	var marked, copied []delta.ScanFile
	for _, file := range after {
		switch rows, counted := file.LiveRows(); {
		case counted && rows == 0:
			w.remove(file)
		case counted && w.hasVectors():
			marked = append(marked, file)
		default:
			w.remove(file)
			copied = append(copied, file)
		}
	}
	moves := len(copied) > 0 || counts.Updated > 0
	if err := checkMovable(w.table); moves && err != nil {
		return err
	}

	written, err := w.writeRows(ctx, touched, copied, counts, moves && w.table.TracksRows())
	if err != nil {
		return err
	}
	w.Rows.Deleted += counts.Deleted
	w.Rows.Updated += counts.Updated
	w.Rows.Inserted += counts.Inserted
	w.Rows.Copied += written - counts.Updated - counts.Inserted
	if err := w.markIdentities(); err != nil {
		return err
	}

	if w.hasFeed() && len(touched) > 0 {
		if err := w.recordChanges(ctx, touched, counts); err != nil {
			return err
		}
	}
	return w.addVectors(ctx, marked)
}

// writeRows adds files with the live rows of the copied files and the new rows, and
// counts them.
func (w *Writer) writeRows(ctx context.Context, touched, copied []delta.ScanFile, counts Counts, keepIDs bool) (written int64, err error) {
	if len(copied) == 0 && counts.Updated+counts.Inserted == 0 {
		return 0, nil
	}
	staging, err := w.newStaging()
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(staging)
	carried, parts, whole, err := w.carry(ctx, copied, staging)
	if err != nil {
		return 0, err
	}
	if len(whole) > 0 {
		rows, err := w.readEncoded(ctx, whole, query.Read{Columns: w.allColumns(), RowIDs: keepIDs})
		if err != nil {
			return 0, err
		}
		parts = append(parts, rows)
	}
	if counts.Updated+counts.Inserted > 0 {
		rows, err := w.newRows(ctx, touched, keepIDs)
		if err != nil {
			return 0, err
		}
		parts = append(parts, w.encoded(w.checked(rows)))
	}
	rows := strings.Join(parts, " UNION ALL ")
	check := func(files []newFile) error { return w.checkRewritten(ctx, rows, files, keepIDs) }
	files, err := w.writeFiles(ctx, batch{rows: rows, keepIDs: keepIDs, check: check})
	if err != nil {
		return 0, err
	}
	_, written = w.add(append(files, carried...))
	return written, w.publish(ctx, carried)
}

func checkMovable(table *delta.Snapshot) error {
	properties := table.Metadata.Configuration
	if table.TracksRows() && slices.Contains([]string{properties[delta.RowIDColumnProperty], properties[delta.RowVersionColumnProperty]}, "") {
		return delta.ErrUnsupportedWrite.New("the table has the feature %s but names no columns to keep row ids in; set %s and %s", delta.RowTracking, delta.RowIDColumnProperty, delta.RowVersionColumnProperty)
	}
	return nil
}

// newRows returns the updated and inserted rows. An updated one can keep its id,
// and takes the version of this commit.
func (w *Writer) newRows(ctx context.Context, touched []delta.ScanFile, keepIDs bool) (string, error) {
	columns, from := w.columnList(), changes
	if keepIDs {
		ids, err := w.read(ctx, touched, query.Read{Positions: true, RowIDs: true})
		if err != nil {
			return "", err
		}
		columns += fmt.Sprintf(", %s, NULL::BIGINT AS %s", query.RowIDColumn, query.RowVersionColumn)
		from += fmt.Sprintf(" LEFT JOIN (%s) USING (%s)", ids, RowKey)
	}
	return fmt.Sprintf("SELECT %s FROM %s WHERE %s <> %d", columns, from, ActionColumn, Delete), nil
}

// recordChanges writes the change data feed.
func (w *Writer) recordChanges(ctx context.Context, touched []delta.ScanFile, counts Counts) error {
	before, err := w.readEncoded(ctx, touched, query.Read{Columns: w.allColumns(), Positions: true})
	if err != nil {
		return err
	}
	selectAs := func(updated, otherwise string) string {
		return fmt.Sprintf("SELECT %s, if(%s = %d, '%s', '%s') AS change_type", w.columnList(), ActionColumn, Update, updated, otherwise)
	}
	feed := selectAs("update_preimage", "delete") + fmt.Sprintf(" FROM (%s) JOIN (SELECT DISTINCT %s, %s FROM %s) USING (%[2]s)", before, RowKey, ActionColumn, changes)
	if counts.Updated+counts.Inserted > 0 {
		feed += " UNION ALL " + selectAs("update_postimage", "insert") + fmt.Sprintf(" FROM (%s) WHERE %s <> %d", w.encoded("FROM "+changes), ActionColumn, Delete)
	}
	return w.writeFeed(ctx, feed)
}

// addVectors adds files again, each with its Deleted as a new deletion vector.
func (w *Writer) addVectors(ctx context.Context, files []delta.ScanFile) error {
	// Offsets in a file of vectors have 32 bits.
	const vectorsPerFile = 256
	for group := range slices.Chunk(files, vectorsPerFile) {
		bitmaps := slice.Map(group, func(file delta.ScanFile) *roaring64.Bitmap { return file.Deleted })
		vectors, err := w.table.Log.WriteDeletionVectors(ctx, bitmaps)
		if err != nil {
			return err
		}
		at, err := vectors[0].File(w.table.Log.Root())
		if err != nil {
			return err
		}
		w.created = append(w.created, at)
		for i, file := range group {
			w.Files.Vectors++
			w.Tx.Removes = append(w.Tx.Removes, file.Removal(w.table.Log.Now(), true))
			file.DeletionVector, file.DataChange = vectors[i], true
			if file.Stats, err = loosened(file.Stats); err != nil {
				return err
			}
			w.Tx.Adds = append(w.Tx.Adds, file.Add)
		}
	}
	return nil
}

// RecordNet writes change files with what is left of several statements' changes once
// those that undo each other are gone, as one version gives its changes no order. The
// SELECT has the table's columns, and then the type of change.
//
// An update's two images are tied by nothing. So if an insert or delete cancels one image,
// the other cannot be found, and all updates become deletes and inserts.
func (w *Writer) RecordNet(ctx context.Context, feed string) error {
	keys := w.columnList()
	for i, f := range w.table.Schema.Fields {
		if holdsFloats(f.Type) {
			keys += ", " + ducksql.Column(i) + "::VARCHAR" // which tells -0.0 from 0.0
		}
	}
	return w.writeFeed(ctx, fmt.Sprintf(`WITH net AS (
			SELECT %[1]s,
				count(*) FILTER (%[2]s = 'update_postimage') - count(*) FILTER (%[2]s = 'update_preimage') AS images,
				count(*) FILTER (%[2]s = 'insert') - count(*) FILTER (%[2]s = 'delete') AS others
			FROM (%[3]s) GROUP BY %[4]s
		), paired AS (
			SELECT %[1]s, images + others AS total, if(bool_or(images * others < 0) OVER (), 0, images) AS updates FROM net
		)
		SELECT %[1]s, if(copy < abs(updates), if(total > 0, 'update_postimage', 'update_preimage'), if(total > 0, 'insert', 'delete')) AS change_type
		FROM (SELECT *, unnest(range(abs(total))) AS copy FROM paired)`, w.columnList(), ducksql.Column(len(w.table.Schema.Fields)), w.encoded(feed), keys))
}

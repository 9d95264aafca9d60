package write

import (
	"context"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

// HandOver returns the files that have been written, for another writer to adopt. Close then leaves them.
func (w *Writer) HandOver() []delta.Add {
	w.created = nil
	return w.Tx.Adds
}

// Adopt is Rearrange for merges that another writer has carried out, perhaps on another machine.
// It believes in that writer's files only once it has seen them.
func (w *Writer) Adopt(ctx context.Context, merges []Merge, adds []delta.Add) error {
	var made, replaced []delta.ScanFile
	for _, add := range adds {
		made = append(made, delta.ScanFile{Add: add})
	}
	for _, merge := range merges {
		replaced = append(replaced, merge.Files...)
	}
	files, err := w.table.Log.DataFiles(made)
	if err != nil {
		return err
	}
	for _, file := range files {
		w.created = append(w.created, file.Location)
	}
	if err := parallel.Each(ctx, parallelUploads, files, w.checkStored); err != nil {
		return err
	}
	rows, _ := loggedRows(made)
	if logged, counted := loggedRows(replaced); counted && rows != logged {
		return w.checkCount(rows, logged)
	}

	w.Tx.Adds = append(w.Tx.Adds, adds...)
	w.Rows.Copied += rows
	w.Files.Added += int64(len(adds))
	w.Files.AddedBytes += table.TotalOf(files).Bytes
	var read table.Total
	for _, file := range replaced {
		w.removeAs(file, false)
		read.Add(file.Size)
	}
	w.statement.CountWhole(read)
	return nil
}

func (w *Writer) checkStored(ctx context.Context, file table.File) error {
	object, err := w.table.Log.Store().Stat(ctx, file.Location)
	if err == nil && object.Size != file.Size {
		return storage.ErrFailed.New("%s has %d bytes, where its writer reports %d; check that all workers reach the same store", file.Location, object.Size, file.Size)
	}
	return err
}

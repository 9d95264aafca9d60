package maintain

import (
	"context"

	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/verify"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// ErrBeyondRepair reports a flaw that could only be hidden, by giving wrong rows.
var ErrBeyondRepair = fault.Class{Name: "DELTA_FSCK_CANNOT_REPAIR", State: "42K03"}

// Flaw is a live data file that is not what the log says.
type Flaw struct {
	File    storage.Location
	Missing bool
	// MissingVector is the file of its deletion vector, if that is gone.
	MissingVector storage.Location
	// WrongSize is true if the log has another than the file.
	WrongSize bool

	add delta.Add
}

// FindFlaws lists the table's directory, and reads no file.
func (j Job) FindFlaws(ctx context.Context) (flaws []Flaw, err error) {
	problems, err := verify.Files(ctx, j.Table)
	if err != nil || len(problems) == 0 {
		return nil, err
	}
	kinds := map[storage.Location]verify.Kind{}
	for _, problem := range problems {
		kinds[problem.At] = problem.Kind
	}
	for add, err := range j.Table.Files(ctx, delta.WholeFiles) {
		if err != nil {
			return nil, err
		}
		files, err := j.Table.Log.FilesAt(add.Path, add.DeletionVector)
		if err != nil {
			return nil, err
		}
		flaw := Flaw{File: files[0], Missing: kinds[files[0]] == verify.MissingFile, WrongSize: kinds[files[0]] == verify.WrongSize, add: add}
		if len(files) > 1 && kinds[files[1]] == verify.MissingFile {
			flaw.MissingVector = files[1]
		}
		if kinds[flaw.File] != "" || !flaw.MissingVector.IsZero() {
			flaws = append(flaws, flaw)
		}
	}
	return flaws, nil
}

// soundSize refuses a file that does not hold the rows which the log counts.
func (j Job) soundSize(ctx context.Context, add delta.Add, file storage.Location) (int64, error) {
	problems, err := verify.Rows(ctx, j.Table.Log.Store(), file, add)
	if err != nil {
		return 0, err
	}
	if len(problems) > 0 {
		return 0, ErrBeyondRepair.New("%s; restore it from a backup, or delete it and repair the table again to give its rows up", problems[0])
	}
	object, err := j.Table.Log.Store().Stat(ctx, file)
	return object.Size, err
}

// Repair removes the missing files from the table, and corrects the sizes of the others.
func (j Job) Repair(ctx context.Context, flaws []Flaw) error {
	tx, flawed := delta.Transaction{Operation: "FSCK"}, map[string]bool{}
	for _, flaw := range flaws {
		flawed[flaw.add.Path] = true
		switch {
		case flaw.Missing:
			tx.Removes = append(tx.Removes, flaw.add.Removal(j.Table.Log.Now(), true))
		case !flaw.MissingVector.IsZero():
			return ErrBeyondRepair.New("%s says which rows of %s are deleted, and without it they would come back; restore it from a backup, or delete that data file and repair the table again to give all its rows up", flaw.MissingVector, flaw.File)
		default:
			size, err := j.soundSize(ctx, flaw.add, flaw.File)
			if err != nil {
				return err
			}
			flaw.add.Size, flaw.add.DataChange = size, false
			tx.Adds = append(tx.Adds, flaw.add)
		}
	}
	// Adding a file that a rival has removed would bring its rows back.
	tx.Reads = func(add delta.Add) bool { return flawed[add.Path] }
	tx.Metrics = map[string]delta.Text{"numRemovedFiles": delta.Number(len(tx.Removes))}
	_, err := j.commit(ctx, tx, func(*write.Writer) error { return nil })
	return err
}

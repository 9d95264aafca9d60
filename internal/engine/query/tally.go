package query

import (
	"tarn/internal/engine/query/excerpt"
	"tarn/internal/formats/table"
)

// Tally is what scans read of their tables, and what they leave out. A file that is taken
// whole counts as one row group.
type Tally struct {
	Files, SkippedFiles         int64
	RowGroups, SkippedRowGroups int64
	Bytes, SkippedBytes         int64
}

// Add counts another scan.
func (t *Tally) Add(other Tally) {
	t.Files += other.Files
	t.SkippedFiles += other.SkippedFiles
	t.RowGroups += other.RowGroups
	t.SkippedRowGroups += other.SkippedRowGroups
	t.Bytes += other.Bytes
	t.SkippedBytes += other.SkippedBytes
}

func tallyOf(file *table.File, plan excerpt.Plan) Tally {
	t := Tally{RowGroups: int64(plan.RowGroups), SkippedRowGroups: int64(plan.SkippedRowGroups)}
	if len(plan.Excerpts) > 0 {
		t.Files = 1
	}
	for _, e := range plan.Excerpts {
		t.Bytes += e.Size
	}
	// An excerpt's footer may be a little longer than the original's.
	t.Bytes = min(t.Bytes, file.Size)
	t.SkippedFiles, t.SkippedBytes = 1-t.Files, file.Size-t.Bytes
	return t
}

// Skip counts files that are not opened.
func (s *Statement) Skip(files table.Total) {
	s.count(Tally{SkippedFiles: int64(files.Files), SkippedBytes: files.Bytes})
}

// CountWhole counts files that are read whole, by other means than the statement's scans.
func (s *Statement) CountWhole(files table.Total) {
	s.count(Tally{Files: int64(files.Files), Bytes: files.Bytes})
}

func (s *Statement) count(t Tally) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally.Add(t)
}

// TakeTally returns that of the statement's scans so far, and starts anew.
func (s *Statement) TakeTally() Tally {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.tally
	s.tally = Tally{}
	return taken
}

// HideTally marks the statement's as telling of rows that its user may not read.
func (s *Statement) HideTally() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hidesTally = true
}

// OnlyPlan has the statement's scans tally their files from now on, and give no rows.
func (s *Statement) OnlyPlan() { s.onlyPlans = true }

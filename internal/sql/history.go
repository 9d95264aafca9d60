package sql

import (
	"context"
	"errors"
	"time"

	"tarn/internal/engine/query"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

// queryRow is a row of system.query.history. The names are Databricks', where it has the column.
type queryRow struct {
	ID               string    `column:"statement_id"`
	User             string    `column:"executed_by"`
	Client           *string   `column:"client_application"`
	Text             string    `column:"statement_text"`
	Status           string    `column:"execution_status"`
	Error            *string   `column:"error_message"`
	Start            time.Time `column:"start_time"`
	End              time.Time `column:"end_time"`
	Duration         int64     `column:"total_duration_ms"`
	Files            *int64    `column:"read_files"`
	SkippedFiles     *int64    `column:"pruned_files"`
	RowGroups        *int64    `column:"read_row_groups"`
	SkippedRowGroups *int64    `column:"pruned_row_groups"`
	Bytes            *int64    `column:"read_bytes"`
	SkippedBytes     *int64    `column:"pruned_bytes"`
	FetchedBytes     *int64    `column:"fetched_bytes"`
	PeakMemory       *int64    `column:"peak_memory_bytes"`
}

// The ways in which a statement ends.
const (
	finished = "FINISHED"
	failed   = "FAILED"
	canceled = "CANCELED"
)

func queryRowOf(_ string, e metastore.QueryEvent) queryRow {
	row := queryRow{
		ID: e.StatementID, User: e.Principal, Client: OrNull(e.UserAgent), Text: e.Text, Status: e.Status, Error: OrNull(e.Error),
		Start: e.At.Time(), End: e.At.Add(time.Duration(e.Duration) * time.Millisecond).Time(), Duration: e.Duration,
	}
	if e.PeakMemory > 0 {
		row.PeakMemory = &e.PeakMemory
	}
	if r := e.Reads; r != nil {
		row.Files, row.RowGroups, row.Bytes = &r.Files, &r.RowGroups, &r.Bytes
		row.SkippedFiles, row.SkippedRowGroups, row.SkippedBytes = &r.SkippedFiles, &r.SkippedRowGroups, &r.SkippedBytes
		row.FetchedBytes = &e.FetchedBytes
	}
	return row
}

// queryEvent keeps only the class of an error, whose text may quote a table's rows.
func queryEvent(id, outline string, took time.Duration, cost query.Cost, err error) metastore.QueryEvent {
	event := metastore.QueryEvent{StatementID: id, Text: outline, Status: finished, Duration: took.Milliseconds(), PeakMemory: cost.PeakMemory}
	if !cost.Hidden {
		event.Reads, event.FetchedBytes = new(metastore.Reads(cost.Tally)), cost.FetchedBytes
	}
	switch {
	case errors.Is(err, context.Canceled):
		event.Status = canceled
	case err != nil:
		event.Status, event.Error = failed, fault.ClassOf(err).Name
	}
	return event
}

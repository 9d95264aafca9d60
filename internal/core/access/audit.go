package access

import (
	"errors"

	"tarn/internal/core/audit"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

func (c *Caller) occasion() metastore.Occasion {
	return metastore.Occasion{At: metastore.MillisOf(c.Now()), Principal: c.user, Address: c.client.Address, UserAgent: c.client.UserAgent}
}

// event keeps only the class of most errors, as their text may quote a table's rows.
func (c *Caller) event(a audit.Action, err error) metastore.AuditEvent {
	event := metastore.AuditEvent{Occasion: c.occasion(), Action: a.Name, Params: a.Params, Status: 200}
	if c.runsAs != c.user {
		event.RunAs = c.runsAs
	}
	switch {
	case err == nil:
	case errors.Is(err, ErrDenied):
		event.Status, event.Error = 403, audit.Clip(err.Error())
	case errors.Is(err, ErrUnauthenticated):
		event.Status, event.Error = 401, audit.Clip(err.Error())
	default:
		event.Status, event.Error = 400, fault.ClassOf(err).Name
	}
	return event
}

// AuditIn audits a change in the transaction that makes it.
func (c *Caller) AuditIn(tx *metastore.Tx, a audit.Action) error {
	return tx.Record(metastore.Batch{Audit: []metastore.AuditEvent{c.event(a, nil)}})
}

// Audit queues the event of an operation that ended in err, or nil.
func (c *Caller) Audit(a audit.Action, err error) {
	event := c.event(a, err)
	c.home.Journal.Add(func(batch *metastore.Batch) { batch.Audit = append(batch.Audit, event) })
}

// AuditFailure returns err, for a step of an operation whose success is audited later.
func (c *Caller) AuditFailure(a audit.Action, err error) error {
	if err != nil {
		c.Audit(a, err)
	}
	return err
}

// NoteQuery records a statement that has just ended.
func (c *Caller) NoteQuery(event metastore.QueryEvent) {
	event.Occasion = c.occasion()
	event.At -= metastore.Millis(event.Duration)
	c.home.Journal.Add(func(batch *metastore.Batch) { batch.Queries = append(batch.Queries, event) })
}

// NoteUse records a use of a table just now, for predictive optimization to learn from.
func (c *Caller) NoteUse(use metastore.Use) {
	use.At = metastore.MillisOf(c.Now())
	c.home.Journal.Add(func(batch *metastore.Batch) { batch.Uses = append(batch.Uses, use) })
}

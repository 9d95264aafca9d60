package access

import (
	"slices"
	"sync"

	"tarn/internal/ground/metastore"
)

// flow is what one statement reads and writes.
type flow struct {
	lock             sync.Mutex
	sources, targets []metastore.LineageEvent
	seen             map[metastore.LineageEvent]bool
}

// InStatement returns a caller whose reads count as the sources of its writes. Done records
// their lineage.
func (c *Caller) InStatement(id string) (_ *Caller, done func()) {
	traced := *c
	traced.flow = &flow{seen: map[metastore.LineageEvent]bool{}}
	return &traced, func() {
		if events := traced.flow.events(); len(events) > 0 {
			c.trace(id, events...)
		}
	}
}

// events pairs each source with each target, if there are both.
func (f *flow) events() []metastore.LineageEvent {
	if len(f.sources) == 0 || len(f.targets) == 0 {
		return slices.Concat(f.sources, f.targets)
	}
	var events []metastore.LineageEvent
	for _, event := range f.sources {
		for _, target := range f.targets {
			event.Target = target.Target
			events = append(events, event)
		}
	}
	return events
}

func (c *Caller) trace(statementID string, events ...metastore.LineageEvent) {
	for i := range events {
		events[i].Occasion, events[i].StatementID = c.occasion(), statementID
	}
	c.home.Journal.Add(func(batch *metastore.Batch) { batch.Lineage = append(batch.Lineage, events...) })
}

// TraceRead records that the table which ref named was read.
func (c *Caller) TraceRead(ref Ref, entry metastore.Table) {
	c.traceInFlow(metastore.LineageEvent{Source: endpoint(ref, entry), Indirect: c.inView})
}

// TraceWrite records that the table which ref named was written.
func (c *Caller) TraceWrite(ref Ref, entry metastore.Table) {
	c.traceInFlow(metastore.LineageEvent{Target: endpoint(ref, entry)})
}

func (c *Caller) traceInFlow(event metastore.LineageEvent) {
	f := c.flow
	if f == nil {
		c.trace("", event)
		return
	}
	f.lock.Lock()
	defer f.lock.Unlock()
	switch {
	case f.seen[event]:
	case event.Source.Type != "":
		f.sources = append(f.sources, event)
	default:
		f.targets = append(f.targets, event)
	}
	f.seen[event] = true
}

func endpoint(ref Ref, entry metastore.Table) metastore.Endpoint {
	e := metastore.Endpoint{Type: "TABLE", ID: entry.ID, Name: entry.FullName(), Path: entry.Location.String()}
	if !ref.Path.IsZero() {
		e.Type, e.Path = "PATH", ref.Path.String()
	} else if entry.Type == metastore.View {
		e.Type = "VIEW"
	}
	return e
}

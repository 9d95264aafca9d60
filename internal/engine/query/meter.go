package query

import "sync"

// Cost is what some statements took.
type Cost struct {
	Tally
	// FetchedBytes are those of data files that came from object stores, and not from the cache.
	FetchedBytes int64
	// PeakMemory is the most that one query engine held. It is 0 unless they ran in processes of their own.
	PeakMemory int64
	// Hidden is true if a statement read what its user may not see, of which the tally could tell.
	Hidden bool
}

// Meter adds up the costs of an engine's statements as they are closed.
type Meter struct {
	mu    sync.Mutex
	total Cost
}

// Metered returns the same engine with a meter of its own.
func (e *Engine) Metered() (*Engine, *Meter) {
	metered := *e
	metered.meter = new(Meter)
	return &metered, metered.meter
}

// Total returns the cost so far.
func (m *Meter) Total() Cost {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.total
}

func (m *Meter) add(c Cost) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total.Add(c.Tally)
	m.total.FetchedBytes += c.FetchedBytes
	m.total.PeakMemory = max(m.total.PeakMemory, c.PeakMemory)
	m.total.Hidden = m.total.Hidden || c.Hidden
}

// Cost returns the statement's so far, without the memory of a query engine that it still has.
func (s *Statement) Cost() Cost {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return Cost{Tally: s.tally, FetchedBytes: s.reader.Fetched(), PeakMemory: s.peakMemory, Hidden: s.hidesValues || s.hidesTally}
}

package warehouse

import (
	"cmp"
	"context"
	"math"
	"time"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/sql"
)

var errResultTooLarge = fault.Class{Name: "RESULT_TOO_LARGE", State: "54000"}

// A chunk ends with the row that takes it past chunkSize bytes.
const chunkSize = 4 << 20

// Header is what is known of a result before its rows.
type Header struct {
	Columns []types.Field
	// Affected is how many rows a statement has changed, if it is of that kind.
	Affected *int64
	// Transfers is true if the one row tells a driver to move a file.
	Transfers bool
}

// Encoder spells rows, in chunks that can be read apart.
type Encoder interface {
	// Add adds a row to the next chunk, unless that would then have over room bytes. It may
	// judge that by an estimate.
	Add(row []any, room int64) (added bool)
	// Size returns the bytes of the next chunk so far.
	Size() int
	// Flush returns that chunk, and starts another.
	Flush() ([]byte, error)
}

// fill stores rows up to the request's limits. Past maxSize it waits for a client that streams,
// and otherwise fails, as nobody asked for less than the whole.
func (s *Statement) fill(ctx context.Context, rows sql.Result, r Request, maxSize int64) error {
	s.Header = Header{Columns: rows.Columns, Affected: rows.Affected, Transfers: rows.Transfers}
	s.Encoder = r.NewEncoder(s.Header)
	rowLimit, byteLimit := *cmp.Or(r.RowLimit, new(int64(math.MaxInt64))), *cmp.Or(r.ByteLimit, new(int64(math.MaxInt64)))
	room := byteLimit
	if !r.Streams {
		room = min(room, maxSize)
	}
	var total, pending int64
	flush := func() error {
		content, err := s.Encoder.Flush()
		if err == nil {
			err = s.chunks.add(content, pending)
		}
		room, pending = room-int64(len(content)), 0
		return err
	}
	for values, err := range rows.All() {
		if err != nil {
			return err
		}
		// A full chunk waits for another row, so that a client can tell which is the last.
		if s.Encoder.Size() >= chunkSize {
			if err := cmp.Or(flush(), s.awaitRoom(ctx, r, maxSize)); err != nil {
				return err
			}
		}
		if total == rowLimit || !s.Encoder.Add(values, room) {
			s.truncated = true
			break
		}
		total++
		pending++
	}
	if s.truncated && total < rowLimit && byteLimit > maxSize && !r.Streams {
		return errResultTooLarge.New("the result is over the server's limit of %d bytes; narrow the query, set byte_limit, or stream it with a driver or tarn sql", maxSize)
	}
	if pending == 0 {
		return nil
	}
	s.chunks.holdBack()
	return flush()
}

func (s *Statement) awaitRoom(ctx context.Context, r Request, maxSize int64) error {
	if !r.Streams {
		return nil
	}
	// The statement holds one of the server's few slots meanwhile.
	const patience = 5 * time.Minute
	ctx, stop := context.WithTimeoutCause(ctx, patience, rest.ErrTimedOut.New("the client fetched no rows for %s; run the query again, and read or close its result", patience))
	defer stop()
	// A client may keep two chunks while it asks for the next.
	return s.chunks.await(ctx, func(c *chunks) bool { return c.stored < maxSize || len(c.all)-c.released <= 2 })
}

// Chunks lists those that there are so far.
func (s *Statement) Chunks() []Chunk { return s.chunks.list() }

// AwaitRows waits until the statement has ended or has a chunk, and reports whether it has.
func (s *Statement) AwaitRows(ctx context.Context) (ready bool) {
	return s.chunks.await(ctx, func(c *chunks) bool { return c.has(0) }) == nil
}

// Fetch waits for a chunk. It gives one without rows past the end.
func (s *Statement) Fetch(ctx context.Context, index int) (Fetched, error) {
	return s.chunks.fetch(ctx, index)
}

// Release deletes the chunks before one.
func (s *Statement) Release(before int) { s.chunks.release(before) }

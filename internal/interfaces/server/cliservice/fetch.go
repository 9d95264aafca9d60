package cliservice

import (
	"context"
	"slices"
	"sync"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/interfaces/server/warehouse"
)

// cursor is the encoder of one result, and how far its client has fetched it.
type cursor struct {
	warehouse.Encoder
	metadata metadataReply
	// failure is why there is no metadata.
	failure error

	mu   sync.Mutex
	next int
}

func (r executeRequest) newCursor(header warehouse.Header) warehouse.Encoder {
	if len(header.Columns) == 0 {
		// Drivers need a column, and this is the one that Databricks gives.
		header.Columns = []types.Field{{Name: "Result", Type: types.Of(types.String), Nullable: true}}
	}
	c := &cursor{metadata: metadataOf(header)}
	if !r.ReadsArrow {
		c.Encoder, c.metadata.Format = newColumns(header), columnsFormat
		return c
	}
	batches := warehouse.NewArrow(header, warehouse.NativeTypes(r.NativeTypes))
	c.Encoder = batches
	c.metadata.ArrowSchema, c.failure = batches.AppendSchema(nil)
	return c
}

// cursorOf waits until a statement has a result.
func cursorOf(ctx context.Context, statement *warehouse.Statement) (*cursor, error) {
	if !statement.AwaitRows(ctx) {
		return nil, context.Cause(ctx)
	}
	if _, err := statement.State(); err != nil {
		return nil, err
	}
	c, ok := statement.Encoder.(*cursor)
	if !ok {
		return nil, fault.ErrInvalid.New("the statement was not started by Thrift; fetch its result through the Statement Execution API")
	}
	return c, c.failure
}

func (s *Service) getResultSetMetadata(c rest.Call, r onOperation) (metadataReply, error) {
	statement, err := s.statement(c, r)
	if err != nil {
		return metadataReply{}, err
	}
	found, err := cursorOf(c.Context(), statement)
	if err != nil {
		return metadataReply{}, err
	}
	return found.metadata, nil
}

// The ways to fetch, and what to fetch.
const (
	fetchNext, fetchAbsolute, fetchFirst = 0, 3, 4
	logsKind                             = 1
)

type fetchRequest struct {
	onOperation
	Orientation int32  `thrift:"2"`
	Kind        int16  `thrift:"4"`
	Offset      *int64 `thrift:"0x502"`
}

type fetchReply struct {
	outcome
	HasMore  bool           `thrift:"2"`
	Rows     *rowSet        `thrift:"3"`
	Metadata *metadataReply `thrift:"0x501"`
}

type rowSet struct {
	Offset int64 `thrift:"1"`
	// Rows is always empty, and has to be there.
	Rows    []struct{}   `thrift:"2"`
	Columns []column     `thrift:"3"`
	Batches []arrowBatch `thrift:"0x501"`
}

type arrowBatch struct {
	Message []byte `thrift:"1"`
	Rows    int64  `thrift:"2"`
}

func (s *Service) fetchResults(c rest.Call, r fetchRequest) (fetchReply, error) {
	statement, err := s.statement(c, r.onOperation)
	if err != nil {
		return fetchReply{}, err
	}
	if r.Kind == logsKind {
		return fetchReply{Rows: &rowSet{Rows: []struct{}{}, Columns: []column{emptyColumn(types.String)}}}, nil
	}
	return fetch(c.Context(), statement, r)
}

// fetch gives one chunk, however many rows were asked for. It keeps the one before, which a driver
// may ask for again.
func fetch(ctx context.Context, statement *warehouse.Statement, r fetchRequest) (reply fetchReply, err error) {
	c, err := cursorOf(ctx, statement)
	if err != nil {
		return reply, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	index, err := c.wanted(statement, r)
	if err != nil {
		return reply, err
	}
	statement.Release(index - 1)
	chunk, err := statement.Fetch(ctx, index)
	if err != nil {
		return reply, err
	}
	c.next = index + 1
	reply = fetchReply{HasMore: !chunk.Last, Rows: &rowSet{Offset: chunk.Offset, Rows: []struct{}{}}, Metadata: &c.metadata}
	switch {
	case c.metadata.Format == columnsFormat:
		reply.Rows.Columns, err = c.Encoder.(*columns).decode(ctx, chunk.Content)
	case chunk.Rows > 0:
		reply.Rows.Batches = []arrowBatch{{Message: chunk.Content, Rows: chunk.Rows}}
	default:
		reply.Rows.Batches = []arrowBatch{}
	}
	return reply, err
}

// wanted returns the index of the chunk that a request is for.
func (c *cursor) wanted(statement *warehouse.Statement, r fetchRequest) (int, error) {
	switch {
	case r.Orientation == fetchFirst:
		return 0, nil
	case r.Orientation != fetchNext && r.Orientation != fetchAbsolute:
		return 0, fault.ErrUnsupported.New("a result is read forwards; run the query again")
	case r.Offset != nil:
		if i := slices.IndexFunc(statement.Chunks(), func(chunk warehouse.Chunk) bool { return chunk.Offset == *r.Offset }); i >= 0 {
			return i, nil
		}
	}
	return c.next, nil
}

package cliservice

import (
	"context"
	"math"
	"strconv"
	"time"

	"tarn/internal/ground/slice"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/interfaces/server/warehouse"
	"tarn/internal/sql"
	"tarn/internal/sql/syntax"
)

// directWait is how long a reply waits to hold the result. Until it is sent, a driver cannot cancel.
const directWait = time.Second

type executeRequest struct {
	inSession
	asksDirect
	Statement      string      `thrift:"2"`
	TimeoutSeconds int64       `thrift:"5"`
	ReadsArrow     bool        `thrift:"0x502"`
	NativeTypes    nativeTypes `thrift:"0x506"`
	RowLimit       int64       `thrift:"0x507"`
	Parameters     []parameter `thrift:"0x508"`
}

type asksDirect struct {
	Direct *struct{} `thrift:"0x501"`
}

type nativeTypes struct {
	Timestamps bool `thrift:"1"`
	Decimals   bool `thrift:"2"`
	Nested     bool `thrift:"3"`
	Void       bool `thrift:"5"`
}

type parameter struct {
	Ordinal int32  `thrift:"1"`
	Name    string `thrift:"2"`
	Type    string `thrift:"3"`
	Value   struct {
		Text    *string  `thrift:"1"`
		Double  *float64 `thrift:"2"`
		Boolean *bool    `thrift:"3"`
	} `thrift:"4"`
	Elements []element `thrift:"5"`
}

// element is a part of an array or a map.
type element struct {
	Type     string    `thrift:"1"`
	Value    *string   `thrift:"2"`
	Elements []element `thrift:"3"`
}

func (p parameter) inSQL() syntax.Parameter {
	given := element{Type: p.Type, Value: p.Value.Text, Elements: p.Elements}.inSQL()
	given.Name, given.Ordinal = p.Name, int(p.Ordinal)
	if p.Value.Double != nil {
		given.Value = new(strconv.FormatFloat(*p.Value.Double, 'f', -1, 64))
	}
	if p.Value.Boolean != nil {
		given.Value = new(strconv.FormatBool(*p.Value.Boolean))
	}
	return given
}

func (e element) inSQL() syntax.Parameter {
	return syntax.Parameter{Type: e.Type, Value: e.Value, Elements: slice.Map(e.Elements, element.inSQL)}
}

type executeReply struct {
	outcome
	Operation *operationHandle `thrift:"2"`
	Direct    *directResults   `thrift:"0x501"`
}

// directResults are the replies to the calls that would follow, as far as they need no wait.
type directResults struct {
	Status   statusReply    `thrift:"1"`
	Metadata *metadataReply `thrift:"2"`
	Rows     *fetchReply    `thrift:"3"`
	Closed   *outcome       `thrift:"4"`
}

func (s *Service) executeStatement(c rest.Call, r executeRequest) (reply executeReply, err error) {
	run := warehouse.Request{
		Text: r.Statement, Streams: true, NewEncoder: r.newCursor,
		Timeout: time.Duration(min(r.TimeoutSeconds, math.MaxInt32)) * time.Second,
		Link:    func(transfer sql.Transfer) string { return s.Link(c, transfer) },
	}
	if r.RowLimit > 0 {
		run.RowLimit = &r.RowLimit
	}
	if run.Parameters, err = syntax.Parameters(slice.Map(r.Parameters, parameter.inSQL)); err != nil {
		return reply, err
	}
	if run.Session, err = s.session(c, r.inSession); err != nil {
		return reply, err
	}
	statement, err := s.Warehouse.Start(c.Context(), c.Caller, run)
	if err != nil {
		return reply, err
	}
	reply.Operation = &operationHandle{ID: identify(statement.ID), HasResult: true}
	if r.Direct != nil {
		reply.Direct, err = s.directResults(c.Context(), statement)
	}
	return reply, err
}

func (s *Service) directResults(ctx context.Context, statement *warehouse.Statement) (*directResults, error) {
	direct := &directResults{Status: statusWithin(ctx, directWait, statement)}
	if direct.Status.State != finishedState {
		return direct, nil
	}
	rows, err := fetch(ctx, statement, fetchRequest{})
	if err != nil {
		return nil, err
	}
	direct.Metadata, direct.Rows = rows.Metadata, &rows
	if !rows.HasMore {
		s.Warehouse.Forget(statement)
		direct.Closed = &outcome{}
	}
	return direct, nil
}

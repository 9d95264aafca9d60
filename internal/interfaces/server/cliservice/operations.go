package cliservice

import (
	"context"
	"time"

	"tarn/internal/ground/fault"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/interfaces/server/warehouse"
)

// pollWait holds up a driver that asks for a status again and again without a pause.
const pollWait = 250 * time.Millisecond

// The states of an operation.
const (
	runningState  = 1
	finishedState = 2
	canceledState = 3
	errorState    = 5
	pendingState  = 7
)

type operationHandle struct {
	ID        identifier `thrift:"1"`
	Type      int32      `thrift:"2"`
	HasResult bool       `thrift:"3"`
}

// onOperation starts each request about an operation.
type onOperation struct {
	Operation operationHandle `thrift:"1"`
}

func (s *Service) statement(c rest.Call, r onOperation) (*warehouse.Statement, error) {
	return s.Warehouse.Statement(c.Context(), c.Caller, r.Operation.ID.id().String())
}

type statusReply struct {
	outcome
	State     int32   `thrift:"2"`
	SQLState  *string `thrift:"3"`
	Message   *string `thrift:"5"`
	Started   int64   `thrift:"7"`
	HasResult bool    `thrift:"9"`
	Modified  *int64  `thrift:"11"`
	Display   *string `thrift:"0x501"`
}

func (s *Service) getOperationStatus(c rest.Call, r onOperation) (statusReply, error) {
	statement, err := s.statement(c, r)
	if err != nil {
		return statusReply{State: errorState}, err
	}
	return statusWithin(c.Context(), pollWait, statement), nil
}

// statusWithin calls a statement finished once there are rows to fetch, as no driver fetches
// sooner. If it fails after that, so does the next fetch.
func statusWithin(ctx context.Context, wait time.Duration, statement *warehouse.Statement) statusReply {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	hasRows := statement.AwaitRows(ctx)
	reply := statusReply{State: runningState, Started: statement.Started.UnixMilli(), HasResult: true}
	switch state, err := statement.State(); {
	case err != nil:
		message := errorText(err)
		reply.State, reply.SQLState, reply.Message, reply.Display = errorState, new(fault.ClassOf(err).State), &message, &message
		if state == warehouse.Canceled {
			reply.State = canceledState
		}
	case hasRows:
		reply.State, reply.Modified = finishedState, statement.Header.Affected
	case state == warehouse.Pending:
		reply.State = pendingState
	}
	return reply
}

// cancelOperation and closeOperation have nothing to do for one that has gone already.
func (s *Service) cancelOperation(c rest.Call, r onOperation) (outcome, error) {
	statement, err := s.statement(c, r)
	if err == nil {
		statement.Cancel()
	}
	return outcome{}, fault.Ignore(err, warehouse.ErrNotFound)
}

func (s *Service) closeOperation(c rest.Call, r onOperation) (outcome, error) {
	statement, err := s.statement(c, r)
	if err == nil {
		s.Warehouse.Forget(statement)
	}
	return outcome{}, fault.Ignore(err, warehouse.ErrNotFound)
}

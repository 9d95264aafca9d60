// Package remote runs commands on a Tarn server, and defines how they travel.
//
// A command is posted as JSON. The reply is a gob stream of events, which keeps the
// Go type of every value. Closing the connection cancels the command.
package remote

import (
	"encoding/gob"
	"io"
	"sync"
	"time"

	"tarn/internal/engine/result"
	"tarn/internal/features/migration"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/types"
	"tarn/internal/interfaces/command"
)

const (
	// Path is where a command is posted, with its name appended.
	Path = "/api/tarn/v1/commands/"
	// ContentType is that of a stream of events.
	ContentType = "application/x-tarn-events"
	// Heartbeat is the longest that a server stays silent.
	Heartbeat = 5 * time.Second
	// NewNamespace is where a session starts.
	NewNamespace = metastore.DefaultCatalog + "." + metastore.DefaultSchema
)

// ErrSessionLost reports a session that the server no longer accepts.
var ErrSessionLost = fault.Class{Name: "INVALID_HANDLE.SESSION_CLOSED", State: "HY000"}

// Request is the body of a post.
type Request struct {
	Command command.Command `json:"command"`
	// Session is from the last End, or empty to start one.
	Session []byte `json:"session"`
	// Aborted says that a statement of the session's transaction failed with no End to record that.
	Aborted bool `json:"aborted,omitzero"`
}

// Kind says what an event is.
type Kind int

// The kinds of event. A result is Columns, any number of Rows, then RowsEnd or RowsFailed.
const (
	Alive Kind = iota
	Columns
	Rows
	RowsEnd
	RowsFailed
	Progress
	ProgressEnd
	Warning
	End
)

// Event is one step of a command.
type Event struct {
	Kind     Kind
	Columns  []types.Field
	Rows     [][]any
	Progress migration.Progress
	// Warning is a message, then the keys and values of its attributes.
	Warning []any

	// End has the rest. The server keeps no session: it seals the state for the client to hold.
	Failure       *Failure
	Session       []byte
	Namespace     string
	InTransaction bool
}

// Failure is an error in transit.
type Failure struct {
	Class  string `json:"error_class"`
	State  string `json:"sql_state"`
	Reason string `json:"reason"`
}

// FailureOf returns nil for nil.
func FailureOf(err error) *Failure {
	if err == nil {
		return nil
	}
	class := fault.ClassOf(err)
	return &Failure{Class: class.Name, State: class.State, Reason: err.Error()}
}

func (f *Failure) err() error {
	if f == nil {
		return nil
	}
	return fault.Class{Name: f.Class, State: f.State}.New("%s", f.Reason)
}

var registerValues = sync.OnceFunc(func() {
	for name, value := range map[string]any{
		"t": time.Time{}, "d": result.Decimal(""), "v": result.Variant(""), "a": []any{}, "m": []result.Entry{},
	} {
		gob.RegisterName(name, value)
	}
})

// NewEncoder returns an encoder of events.
func NewEncoder(w io.Writer) *gob.Encoder {
	registerValues()
	return gob.NewEncoder(w)
}

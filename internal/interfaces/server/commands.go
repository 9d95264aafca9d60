package server

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/interfaces/command"
	"tarn/internal/interfaces/remote"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/sql"
)

// lastWords is how long a client has to read why its command was stopped.
const lastWords = 5 * time.Second

func (s *Server) commandRoutes() []rest.Route {
	return slice.Map(command.Names(), func(name string) rest.Route {
		return rest.Route{Pattern: "POST " + remote.Path + name, Handle: func(c rest.Call) (any, error) {
			return s.runCommand(c, command.New(name))
		}}
	})
}

func (s *Server) runCommand(c rest.Call, cmd command.Command) (any, error) {
	request := remote.Request{Command: cmd}
	if err := c.Decode(&request, rest.MaxStatementBody); err != nil {
		return nil, err
	}
	out := &events{}
	runner := command.NewLocal(c.Caller, s.Engine, out.watch)
	if err := s.resume(runner.Session, c.Caller.User(), request.Session); err != nil {
		return nil, err
	}
	if request.Aborted {
		runner.Abort()
	}
	task, err := s.pool.Admit(command.IsLasting(cmd))
	if err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stop := out.start(w)
		ctx, cancel := context.WithCancelCause(forwardWarnings(r.Context(), out))
		defer cancel(nil)
		if _, endless := cmd.(*command.Tail); endless {
			// A stream must not outlive its token.
			defer every(remote.Heartbeat, func() {
				if _, err := s.authenticate(r); err != nil {
					cancel(err)
				}
			})()
		}
		err := task.Run(ctx, func(ctx context.Context) error {
			defer out.limitWrites(ctx, s.StatementTimeout)()
			return runner.Run(ctx, cmd, out.result)
		})
		stop()
		if err != nil && fault.ClassOf(err) == fault.ErrInternal {
			slog.Error("a command failed", "command", command.Name(cmd), "principal", c.Caller.User(), "error", err)
		}
		_ = out.send(remote.Event{Kind: remote.End, Failure: remote.FailureOf(err), Session: s.seal(runner.Session, c.Caller.User()), Namespace: runner.Namespace(), InTransaction: runner.InTransaction()})
	}), nil
}

// seal returns a session's state, in a form that only its principal can bring
// back, unchanged, to this run of the server. It is nil if there is nothing to keep.
func (s *Server) seal(session *sql.Session, principal string) []byte {
	state := session.State()
	if state.IsFresh() {
		return nil
	}
	// The state is of types that always encode.
	content, _ := json.Marshal(state)
	return append(s.sign(principal, content), content...)
}

func (s *Server) resume(session *sql.Session, principal string, sealed []byte) error {
	if len(sealed) == 0 {
		return nil
	}
	var state sql.State
	if len(sealed) < sha256.Size || !hmac.Equal(sealed[:sha256.Size], s.sign(principal, sealed[sha256.Size:])) || json.Unmarshal(sealed[sha256.Size:], &state) != nil {
		return remote.ErrSessionLost.New("the server has restarted, and the session is lost; run its USE, SET and CREATE TEMPORARY VIEW statements again")
	}
	session.Resume(state)
	return nil
}

func (s *Server) sign(principal string, content []byte) []byte {
	mac := hmac.New(sha256.New, []byte(s.sessionKey+principal))
	mac.Write(content)
	return mac.Sum(nil)
}

package isolate

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
	"github.com/prometheus/procfs"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/wait"
)

// ErrCrashed reports a statement whose query engine died.
var ErrCrashed = fault.Class{Name: "QUERY_ENGINE_CRASHED", State: "XX000"}

// errRetired is why a sound process is ended.
var errRetired = errors.New("the query engine is no longer needed")

// memoryInterval is how often a busy process's memory is looked at. Each of its threads can
// take some 30 MB more in that time.
const memoryInterval = 10 * time.Millisecond

// process is a child, as the server sees it.
type process struct {
	session *yamux.Session
	pid     int
	// alive ends, with the reason, when the process is killed or has died. Then exited is closed.
	alive  context.Context
	kill   context.CancelCauseFunc
	exited chan struct{}
	// user is the instance that has, or last had, the process.
	user atomic.Pointer[instance]
}

// start runs this very program again, even if an upgrade has replaced its file.
func start() (*process, error) {
	p := &process{exited: make(chan struct{})}
	p.alive, p.kill = context.WithCancelCause(context.Background())
	cmd := exec.CommandContext(p.alive, "/proc/self/exe", childArgument)
	cmd.Args[0] = os.Args[0]
	// The server's environment holds secrets.
	cmd.Env = []string{"LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")}
	lastWords := &head{}
	cmd.Stderr = lastWords
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	err := errors.Join(inErr, outErr)
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		p.session, err = yamux.Client(duplex{out, in}, multiplexing())
	}
	if err != nil {
		p.kill(err)
		return nil, ErrCrashed.New("the query engine could not be started: %w; check the server's limits on processes, open files and memory", err)
	}
	p.pid = cmd.Process.Pid
	go answerAll(p.session, func(ctx context.Context, r request, send func(reply) error) error {
		return p.user.Load().producePass(ctx, r.Source, send)
	})
	go func() {
		defer close(p.exited)
		status := cmd.Wait()
		p.kill(crash())
		_ = p.session.Close() // It only closes the pipe again.
		if errors.Is(context.Cause(p.alive), ErrCrashed) {
			slog.Error("a query engine crashed", "status", status)
			// Native code may quote a value as it dies.
			slog.Debug("the query engine's last output", "output", string(*lastWords))
		}
	}()
	return p, nil
}

func crash() error {
	return ErrCrashed.New("the query engine crashed, which ended only this statement; look for values that are nested very deeply, and otherwise report it with the server's log at --log-level debug")
}

// stop ends the process for a reason, unless it has ended for another, and returns why it did.
func (p *process) stop(reason error) error {
	p.kill(reason)
	<-p.exited
	return context.Cause(p.alive)
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(content []byte) (int, error) {
	const size = 2 << 10
	*h = append(*h, content[:min(len(content), size-len(*h))]...)
	return len(content), nil
}

// memory returns the bytes that the process holds, without the program's own pages.
func (p *process) memory() int64 {
	proc, err := procfs.NewProc(p.pid)
	if err != nil {
		return 0 // It has exited.
	}
	pages, _ := proc.Statm()
	return int64(pages.Resident-pages.Shared) * int64(os.Getpagesize())
}

// stopGrace is how long a call that has been cancelled may go on before its process is killed.
const stopGrace = 250 * time.Millisecond

// call is the package's call, which here ends promptly with ctx, and says why a process has gone.
func (p *process) call(ctx context.Context, r request, take func(reply) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	running, returned := context.WithCancel(context.Background())
	defer returned()
	defer context.AfterFunc(ctx, func() {
		// Where only a pass over a source has ended, its statement goes on.
		if cause := context.Cause(ctx); !errors.Is(cause, errUnwanted) && wait.For(running, stopGrace) == nil {
			p.kill(cause)
		}
	})()
	err := call(ctx, p.session, r, take)
	if errors.Is(err, errBroken) {
		err = p.stop(crash())
	}
	if err != nil && ctx.Err() != nil && !errors.Is(err, errEnough) {
		return context.Cause(ctx)
	}
	return err
}

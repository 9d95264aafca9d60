// Package command holds what each command of tarn does. A command is plain data, so
// that it runs alike in this process and on a server.
package command

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"tarn/internal/engine/query"
	"tarn/internal/features/migration"
	"tarn/internal/lake"
	"tarn/internal/sql"
)

// Command is a pointer to a struct that JSON can carry.
type Command interface {
	Run(ctx context.Context, env Env) error
}

// kinds has an empty command of each kind, by the name that ends its URL on a server. Those
// names and the commands' fields are the protocol between tarn and a server of another release.
var kinds = map[string]Command{
	"Backup":           &Backup{},
	"Batches":          &Batches{},
	"CancelBatch":      &CancelBatch{},
	"CancelConversion": &CancelConversion{},
	"Check":            &Check{},
	"Complete":         &Complete{},
	"Conversions":      &Conversions{},
	"Convert":          &Convert{},
	"CreateProfile":    &CreateProfile{},
	"CreateToken":      &CreateToken{},
	"DeleteLeftover":   &DeleteLeftover{},
	"Discover":         &Discover{},
	"Leftovers":        &Leftovers{},
	"Maintain":         &Maintain{},
	"Migrate":          &Migrate{},
	"NamePaths":        &NamePaths{},
	"Recover":          &Recover{},
	"RevokeToken":      &RevokeToken{},
	"Selection":        &Selection{},
	"Statement":        &Statement{},
	"Tail":             &Tail{},
	"Tokens":           &Tokens{},
}

// Names lists the kinds of command.
func Names() []string { return slices.Sorted(maps.Keys(kinds)) }

// New returns an empty command of one of the kinds that Names lists.
func New(name string) Command {
	return reflect.New(reflect.TypeOf(kinds[name]).Elem()).Interface().(Command)
}

// Name returns the name of a command's kind.
func Name(c Command) string {
	for name, kind := range kinds {
		if reflect.TypeOf(kind) == reflect.TypeOf(c) {
			return name
		}
	}
	panic(fmt.Sprintf("%T is missing from the kinds of command", c))
}

// lasting marks a command whose time depends on the data that it moves or waits for.
type lasting struct{}

func (lasting) lasts() {}

// IsLasting reports whether a limit on the time of statements must spare c.
func IsLasting(c Command) bool {
	_, ok := c.(interface{ lasts() })
	return ok
}

// Emit takes one result. Its rows cannot be read after Emit returns.
type Emit func(sql.Result) error

// Env is what a command runs with.
type Env struct {
	Caller  *lake.Caller
	Engine  *query.Engine
	Session *sql.Session
	Emit    Emit
}

// Runner runs one command at a time, all in one session.
type Runner interface {
	Run(ctx context.Context, c Command, emit Emit) error
	// Namespace returns the current catalog and schema, as catalog.schema.
	Namespace() string
	// InTransaction reports whether the session awaits a COMMIT or ROLLBACK.
	InTransaction() bool
}

// EachRow returns an Emit that hands over row by row.
func EachRow(take func(values []any) error) Emit {
	return func(result sql.Result) error {
		for values, err := range result.All() {
			if err == nil {
				err = take(values)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func (env Env) emitUnless(err error, result sql.Result) error {
	if err != nil {
		return err
	}
	return env.Emit(result)
}

// Local runs commands in this process.
type Local struct {
	*sql.Session
	caller *lake.Caller
	engine *query.Engine
	watch  migration.Watcher
}

// NewLocal starts a session.
func NewLocal(caller *lake.Caller, engine *query.Engine, watch migration.Watcher) *Local {
	return &Local{Session: sql.NewSession(caller, engine), caller: caller, engine: engine, watch: watch}
}

// Run implements Runner.
func (l *Local) Run(ctx context.Context, c Command, emit Emit) error {
	ctx = migration.Watching(ctx, l.watch)
	return c.Run(ctx, Env{Caller: l.caller, Engine: l.engine, Session: l.Session, Emit: emit})
}

package sql

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"tarn/internal/ground/metastore"
	"tarn/internal/sql/bind"
)

// State is what a session remembers between statements.
type State struct {
	Namespace   bind.Namespace
	Temporary   map[string]metastore.Table
	Functions   map[string]metastore.Routine
	Variables   map[string]bind.Variable
	Settings    Settings
	Transaction *Transaction
}

// firstNamespace is where a session starts.
var firstNamespace = bind.Namespace{Catalog: metastore.DefaultCatalog, Schema: metastore.DefaultSchema}

// IsFresh reports whether a new session would do as well.
func (s State) IsFresh() bool {
	return s.Namespace == firstNamespace && len(s.Temporary)+len(s.Functions)+len(s.Variables) == 0 && s.Settings == Settings{} && s.Transaction == nil
}

// Size returns about how many bytes the state takes.
func (s State) Size() (bytes int) {
	const perColumn = 256
	for name, view := range s.Temporary {
		bytes += len(name) + len(view.Comment) + len(view.Definition.Query) + perColumn*len(view.Definition.Columns)
	}
	for name, f := range s.Functions {
		bytes += len(name) + len(f.Body) + len(f.Returns)
		for _, p := range f.Parameters {
			bytes += perColumn + len(p.Default)
		}
	}
	for name, v := range s.Variables {
		bytes += perColumn + len(name) + len(*cmp.Or(v.Text, new("")))
	}
	return bytes
}

// State returns what Resume needs.
func (s *Session) State() State {
	return State{Namespace: s.namespace, Temporary: s.temporary, Functions: s.functions, Variables: s.variables, Settings: s.settings, Transaction: s.transaction}
}

// Resume goes on from where a session of the same principal stopped. The state is
// believed, so it must not have been in a client's hands unsealed.
func (s *Session) Resume(state State) {
	s.namespace, s.settings, s.transaction = state.Namespace, state.Settings, state.Transaction
	maps.Copy(s.temporary, state.Temporary)
	maps.Copy(s.functions, state.Functions)
	maps.Copy(s.variables, state.Variables)
}

// Configure starts a session as a client asks. The catalog and schema may be empty, and need
// not exist yet: dbt connects to the schema that it is about to create.
func (s *Session) Configure(catalog, schema string, settings map[string]string) error {
	s.namespace.Catalog = strings.ToLower(cmp.Or(catalog, s.namespace.Catalog))
	s.namespace.Schema = strings.ToLower(cmp.Or(schema, s.namespace.Schema))
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if err := s.settings.set(key, settings[key]); err != nil {
			return err
		}
	}
	return nil
}

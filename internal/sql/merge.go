package sql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

var errMergeColumn = fault.Class{Name: "DELTA_MERGE_UNRESOLVED_EXPRESSION", State: "42601"}

type mergedRows struct {
	Affected int64 `column:"num_affected_rows"`
	Updated  int64 `column:"num_updated_rows"`
	Deleted  int64 `column:"num_deleted_rows"`
	Inserted int64 `column:"num_inserted_rows"`
}

// merger binds and runs one attempt at a MERGE.
type merger struct {
	matching
	*syntax.Merge
	generated generators
	// filtering is that of the target's row filter.
	filtering *bind.Scope
	// starred holds the source's columns that a * uses.
	starred []int
	clauses []mergeClause
}

// mergeClause is a bound WHEN clause.
type mergeClause struct {
	applies string
	action  write.Action
	row     newRow
}

func (x *execution) merge(ctx context.Context, s *syntax.Merge) (Result, error) {
	s.SchemaEvolution = s.SchemaEvolution || x.settings.MergesSchemas
	counts, err := x.editShownRows(ctx, s.Target, func(e *rowEdit, _ *bind.Scope) error {
		return (&merger{matching: matching{rowEdit: e}, Merge: s}).run(ctx)
	})
	if err != nil {
		return Result{}, err
	}
	affected := counts.Updated + counts.Deleted + counts.Inserted
	return affecting(affected, mergedRows{affected, counts.Updated, counts.Deleted, counts.Inserted}), nil
}

func (m *merger) run(ctx context.Context) error {
	if m.masked {
		m.binder.RefuseMaskedValues()
	}
	updates := func(c syntax.MergeClause) bool { return c.Action == "UPDATE" }
	m.updatesRows = slices.ContainsFunc(slices.Concat(m.Matched, m.NotMatchedBySource), updates)
	source, name, err := m.binder.Source(m.Source)
	if err != nil {
		return err
	}
	m.source = source
	if m.SchemaEvolution {
		if err := m.evolveSchema(ctx, source.Fields, m.sets); err != nil {
			return err
		}
	}
	if m.generated, err = m.enforceRules(); err != nil {
		return err
	}
	given := bind.Input{Alias: givenAlias, Name: name, Fields: source.Fields}
	if err := m.openScopes(given); err != nil {
		return err
	}
	on, err := m.both.Choice(m.On.Expr)
	if err != nil {
		return err
	}
	unmatched, err := m.bindClauses()
	if err != nil {
		return err
	}
	if err := m.checkChoiceIsUnmasked(ctx, given); err != nil {
		return err
	}
	sql, err := m.binder.Finish(m.changes(on.SQL))
	if err != nil {
		return err
	}
	sourceRows, keys, err := m.stageSource(ctx, m.On.Expr, slices.Concat(m.both.Used(1), m.sourceOnly.Used(0), m.starred))
	if err != nil {
		return err
	}
	matchable := table.Predicate{Op: table.And, Operands: append(keys, m.both.Predicate(on, 0))}
	err = m.Apply(ctx, write.Change{
		Predicate:      table.Predicate{Op: table.Or, Operands: append(unmatched, matchable)},
		Columns:        slices.Concat(m.both.Used(0), m.targetOnly.Used(0), m.filtering.Used(0)),
		Query:          sql,
		RepeatsDeletes: len(m.Matched) == 1 && m.Matched[0].Action == "DELETE" && m.Matched[0].Condition == nil,
	})
	m.describeMerge(sourceRows)
	return err
}

// bindClauses returns what holds for the rows that each BY SOURCE clause changes.
func (m *merger) bindClauses() (unmatched []table.Predicate, err error) {
	hasTarget, hasSource := write.RowAlias+"."+query.FileColumn+" IS NOT NULL", givenAlias+".present IS NOT NULL"
	for _, kind := range []struct {
		clauses []syntax.MergeClause
		scope   *bind.Scope
		applies string
	}{
		{m.Matched, m.both, hasTarget + " AND " + hasSource},
		{m.NotMatched, m.sourceOnly, "NOT (" + hasTarget + ")"},
		{m.NotMatchedBySource, m.targetOnly, "NOT (" + hasSource + ")"},
	} {
		for _, c := range kind.clauses {
			clause, affects := mergeClause{applies: kind.applies}, table.Predicate{}
			if c.Condition != nil {
				condition, err := kind.scope.Choice(c.Condition.Expr)
				if err != nil {
					return nil, err
				}
				// Unlike AND, CASE keeps the condition from failing on a row of another kind.
				clause.applies = "CASE WHEN " + kind.applies + " THEN " + condition.SQL + " END"
				affects = kind.scope.Predicate(condition, 0)
			}
			if kind.scope == m.targetOnly {
				unmatched = append(unmatched, affects)
			}
			if clause.action, clause.row, err = m.bindAction(kind.scope, c); err != nil {
				return nil, err
			}
			if err := m.checkClause(clause); err != nil {
				return nil, err
			}
			m.clauses = append(m.clauses, clause)
		}
	}
	return unmatched, nil
}

func (m *merger) checkClause(c mergeClause) error {
	if c.action == write.Update {
		return m.checkUpdate(c.row, m.generated)
	}
	return m.checkIdentities(c.row, c.action)
}

func (m *merger) bindAction(scope *bind.Scope, c syntax.MergeClause) (action write.Action, row newRow, err error) {
	switch row = m.emptyRow(); {
	case c.Action == "DELETE":
		return write.Delete, row, nil
	case c.Action == "INSERT" && c.Star:
		err = m.setFromSource(row, c)
	case c.Action == "INSERT":
		err = m.setFromValues(row, c)
	case !c.Star:
		row, err = m.updatedRow(scope, c.Set)
		return write.Update, row, err
	default:
		if err = m.setFromSource(row, c); err == nil {
			err = m.keepOthers(row)
		}
		return write.Update, row, err
	}
	if err == nil {
		err = m.fillDefaults(row)
	}
	return write.Insert, row, err
}

// setFromSource expands *.
func (m *merger) setFromSource(row newRow, c syntax.MergeClause) error {
	for _, name := range c.Except {
		if m.table.Schema.Index(name) < 0 && indexOfName(types.Names(m.source.Fields), name) < 0 {
			return errMergeColumn.New("EXCEPT names %s, which neither side has; check the name (%s)", syntax.QuoteName(name), c.Where())
		}
	}
	isExcepted := func(f types.Field) bool { return indexOfName(c.Except, f.Name) >= 0 }
	for n, f := range m.source.Fields {
		if i := m.table.Schema.Index(f.Name); i >= 0 && !isExcepted(f) {
			m.starred = append(m.starred, n)
			if err := m.setColumn(row, i, m.source.Column(givenAlias, n), true); err != nil {
				return err
			}
		}
	}
	for i, f := range m.fields() {
		if !row.given[i] && m.generated[i] == "" && !m.isIdentity(i) && !isExcepted(f) && !m.SchemaEvolution {
			return errMergeColumn.New("%s * needs the column %s, which the source lacks; add it to the source, or list the columns (%s)", c.Action, syntax.QuoteName(f.Name), c.Where())
		}
	}
	return nil
}

// keepOthers leaves the columns of an updated row that have no value as they were.
func (m *merger) keepOthers(row newRow) error {
	stored, err := m.targetOnly.Assignments(0, nil)
	for i, old := range stored {
		if !row.given[i] {
			row.values[i] = old.SQL
		}
	}
	return err
}

func (m *merger) setFromValues(row newRow, c syntax.MergeClause) error {
	for _, a := range c.Set {
		path, err := m.targetOnly.Target(a.Column, 0)
		switch {
		case err != nil:
			return err
		case len(path) > 1:
			return fault.ErrUnsupported.New("INSERT cannot set the nested field %s; give the whole column (%s)", a.Column, a.Column.Where())
		case isDefault(a.Value):
			continue
		}
		value, err := m.sourceOnly.Expr(a.Value)
		if err != nil {
			return err
		}
		_, namesDiffer := bind.Assign(value, m.fields()[path[0]], true)
		if err := m.setColumn(row, path[0], value, namesDiffer == nil); err != nil {
			return err
		}
	}
	return nil
}

// changes returns the query of the write.Change. The join's two sides pass through
// as structs, so that the bound expressions still find their columns.
func (m *merger) changes(on string) string {
	join := "INNER"
	switch inserts, bySource := len(m.NotMatched) > 0, len(m.NotMatchedBySource) > 0; {
	case inserts && bySource:
		join = "FULL"
	case inserts:
		join = "RIGHT"
	case bySource:
		join = "LEFT"
	}
	var choice strings.Builder
	for n, c := range m.clauses {
		fmt.Fprintf(&choice, " WHEN %s THEN %d", c.applies, n)
	}
	joined := fmt.Sprintf("SELECT %s, %s, CASE%s END AS clause FROM %s %[1]s %[5]s JOIN %s %[2]s ON %[7]s",
		write.RowAlias, givenAlias, choice.String(), m.shownTarget(), join, stagedSource, on)

	values := make([]string, len(m.fields()))
	for i, f := range m.fields() {
		values[i] = m.byClause(f.Type, func(c mergeClause) string { return c.row.values[i] })
	}
	action := m.byClause(types.Of(types.Byte), func(c mergeClause) string { return strconv.Itoa(int(c.action)) })
	rows := fmt.Sprintf("SELECT %s.%s, %[1]s.%[3]s, clause, %s AS %s, %s FROM (%s) WHERE clause IS NOT NULL",
		write.RowAlias, query.FileColumn, query.PositionColumn, action, write.ActionColumn, m.asRow(values), joined)
	var inserted []newRow
	for _, c := range m.clauses {
		if c.action == write.Insert {
			inserted = append(inserted, c.row)
		}
	}
	rows = m.identities("PARTITION BY "+write.ActionColumn, inserted...).fill(rows, func(column int) string {
		return m.byClause(types.Of(types.Boolean), func(c mergeClause) string {
			return strconv.FormatBool(c.action == write.Insert && !c.row.given[column])
		})
	})
	return m.generated.fill(rows, func(column int) string {
		return m.byClause(types.Of(types.Boolean), func(c mergeClause) string {
			return strconv.FormatBool(c.action != write.Delete && !c.row.given[column])
		})
	})
}

// byClause picks the value of the clause that applies. An empty one is null.
func (m *merger) byClause(t types.Type, value func(mergeClause) string) string {
	first := value(m.clauses[0])
	if first != "" && !slices.ContainsFunc(m.clauses, func(c mergeClause) bool { return value(c) != first }) {
		return first
	}
	var cases strings.Builder
	for n, c := range m.clauses {
		fmt.Fprintf(&cases, " WHEN clause = %d THEN %s", n, cmp.Or(value(c), ducksql.Literal(nil, t)))
	}
	return "CASE" + cases.String() + " END"
}

func (m *merger) describeMerge(sourceRows int64) {
	type summary struct {
		Predicate  string `json:"predicate,omitempty"`
		ActionType string `json:"actionType"`
	}
	summarise := func(clauses []syntax.MergeClause) delta.Text {
		summaries := make([]summary, len(clauses))
		for i, c := range clauses {
			summaries[i].ActionType = strings.ToLower(c.Action)
			if c.Condition != nil {
				summaries[i].Predicate = c.Condition.Text
			}
		}
		return jsonList(summaries)
	}
	m.describe("MERGE", map[string]delta.Text{
		"predicate": predicateList(m.On), "matchedPredicates": summarise(m.Matched),
		"notMatchedPredicates": summarise(m.NotMatched), "notMatchedBySourcePredicates": summarise(m.NotMatchedBySource),
	}, map[string]int64{
		"numSourceRows": sourceRows, "numOutputRows": m.Rows.Inserted + m.Rows.Updated + m.Rows.Copied,
		"numTargetRowsInserted": m.Rows.Inserted, "numTargetRowsUpdated": m.Rows.Updated,
		"numTargetRowsDeleted": m.Rows.Deleted, "numTargetRowsCopied": m.Rows.Copied,
		"numTargetFilesAdded": m.Files.Added, "numTargetBytesAdded": m.Files.AddedBytes,
		"numTargetFilesRemoved": m.Files.Removed, "numTargetBytesRemoved": m.Files.RemovedBytes,
		"numTargetDeletionVectorsAdded": m.Files.Vectors, "numTargetChangeFilesAdded": int64(len(m.Tx.Changes)),
	})
}

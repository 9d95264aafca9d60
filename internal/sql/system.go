package sql

import (
	"context"
	"iter"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/formats/table"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/lake"
	"tarn/internal/sql/bind"
)

type (
	auditRow struct {
		Time      time.Time         `column:"event_time"`
		Date      date              `column:"event_date"`
		Address   *string           `column:"source_ip_address"`
		UserAgent *string           `column:"user_agent"`
		User      userIdentity      `column:"user_identity"`
		Service   string            `column:"service_name"`
		Action    string            `column:"action_name"`
		Params    map[string]string `column:"request_params"`
		Response  auditResponse     `column:"response"`
		ID        string            `column:"event_id"`
		Identity  identityMetadata  `column:"identity_metadata"`
	}
	userIdentity struct {
		Email   *string `column:"email"`
		Subject *string `column:"subject_name"`
	}
	auditResponse struct {
		Status int32   `column:"status_code"`
		Error  *string `column:"error_message"`
	}
	identityMetadata struct {
		RunBy *string `column:"run_by"`
		RunAs *string `column:"run_as"`
	}
	lineageRow struct {
		SourceFullName *string   `column:"source_table_full_name"`
		SourceCatalog  *string   `column:"source_table_catalog"`
		SourceSchema   *string   `column:"source_table_schema"`
		SourceName     *string   `column:"source_table_name"`
		SourcePath     *string   `column:"source_path"`
		SourceType     *string   `column:"source_type"`
		TargetFullName *string   `column:"target_table_full_name"`
		TargetCatalog  *string   `column:"target_table_catalog"`
		TargetSchema   *string   `column:"target_table_schema"`
		TargetName     *string   `column:"target_table_name"`
		TargetPath     *string   `column:"target_path"`
		TargetType     *string   `column:"target_type"`
		CreatedBy      string    `column:"created_by"`
		Time           time.Time `column:"event_time"`
		Date           date      `column:"event_date"`
		Direct         bool      `column:"direct_access"`
		ID             string    `column:"event_id"`
		StatementID    *string   `column:"statement_id"`
		SourceID       *string   `column:"source_table_id"`
		TargetID       *string   `column:"target_table_id"`
		Address        *string   `column:"source_ip_address"`
		UserAgent      *string   `column:"user_agent"`
		// In Databricks these name the notebook, job or saved query. Tarn runs none, so they are NULL.
		EntityType *string `column:"entity_type"`
		EntityID   *string `column:"entity_id"`
	}
)

// systemTable returns the table of that name, if it is one that Tarn itself keeps.
func (x *execution) systemTable(reader *lake.Caller, name metastore.TableName) (*bind.Relation, bool) {
	switch full := strings.ToLower(name.String()); full {
	case access.AuditTable:
		return journaled(x, full, reader.AuditEvents, auditRowOf), true
	case access.LineageTable:
		return journaled(x, full, reader.LineageEvents, lineageRowOf), true
	case access.QueryTable:
		return journaled(x, full, reader.QueryEvents, queryRowOf), true
	case access.OperationsTable:
		return operationHistory(x, reader, full, operationRowOf), true
	case access.UpgradesTable:
		return operationHistory(x, reader, full, upgradeRowOf), true
	}
	return x.informationSchema(name)
}

func journaled[E metastore.Event, Row any](
	x *execution, name string, read func(context.Context, access.Period) (iter.Seq2[metastore.Numbered[E], error], error), row func(id string, event E) Row,
) *bind.Relation {
	scan := func(ctx context.Context, used []int, filter table.Predicate) (string, error) {
		events, err := read(ctx, periodOf(filter))
		if err != nil {
			return "", err
		}
		if len(used) == 0 {
			used = []int{0}
		}
		// There may be millions of events, so only the columns in use get their values.
		columns := Tabulate[Row](nil).Columns
		return x.selectFrom(Stream(columns, func(yield func([]any, error) bool) {
			var current Row
			fields, values := reflect.ValueOf(&current).Elem(), make([]any, len(columns))
			for e, err := range events {
				current = row(e.Batch+"-"+strconv.Itoa(e.Index), e.Event)
				for _, i := range used {
					values[i] = sqlValue(fields.Field(i))
				}
				if !yield(values, err) {
					return
				}
			}
		}), used)
	}
	return &bind.Relation{Name: strings.Split(name, "."), Schema: types.StructOf(Tabulate[Row](nil).Columns...), Scan: scan}
}

// periodOf returns a period that holds every event which passes a filter.
func periodOf(p table.Predicate) access.Period {
	period := access.Period{From: math.MinInt64, To: math.MaxInt64}
	if p.Op == table.And {
		for _, operand := range p.Operands {
			inner := periodOf(operand)
			period = access.Period{From: max(period.From, inner.From), To: min(period.To, inner.To)}
		}
	}
	if len(p.Values) != 1 || !slices.Contains([]string{"event_time", "event_date", "start_time"}, p.Column[0]) {
		return period
	}
	if at, ok := p.Values[0].(time.Time); ok {
		if p.Op == table.Equal || p.Op == table.Greater || p.Op == table.GreaterOrEqual {
			period.From = metastore.MillisOf(at)
		}
		if p.Op == table.Equal || p.Op == table.Less || p.Op == table.LessOrEqual {
			period.To = metastore.MillisOf(at).Add(24 * time.Hour)
		}
	}
	return period
}

func auditRowOf(id string, e metastore.AuditEvent) auditRow {
	params := map[string]string{}
	for i := 1; i < len(e.Params); i += 2 {
		if e.Params[i] != "" {
			params[e.Params[i-1]] = e.Params[i]
		}
	}
	user := OrNull(e.Principal)
	return auditRow{
		e.At.Time(), date(e.At.Time()), OrNull(e.Address), OrNull(e.UserAgent), userIdentity{user, user}, "unityCatalog", e.Action,
		params, auditResponse{e.Status, OrNull(e.Error)}, id, identityMetadata{user, OrNull(e.RunAs)},
	}
}

func lineageRowOf(id string, e metastore.LineageEvent) lineageRow {
	fullName := func(end metastore.Endpoint) *string {
		if end.ID == "" {
			return nil
		}
		return new(end.Name.String())
	}
	s, t := e.Source, e.Target
	return lineageRow{
		fullName(s), OrNull(s.Name.Catalog), OrNull(s.Name.Schema), OrNull(s.Name.Table), OrNull(s.Path), OrNull(s.Type),
		fullName(t), OrNull(t.Name.Catalog), OrNull(t.Name.Schema), OrNull(t.Name.Table), OrNull(t.Path), OrNull(t.Type),
		e.Principal, e.At.Time(), date(e.At.Time()), !e.Indirect, id, OrNull(e.StatementID), OrNull(s.ID), OrNull(t.ID), OrNull(e.Address), OrNull(e.UserAgent), nil, nil,
	}
}

// builtIn returns, by name, the views that Tarn itself keeps in a catalog.
// Their names are no secret, so anyone may list them.
func builtIn(catalog string) (tables []metastore.Table) {
	add := func(fullName string) {
		t, parts := metastore.Table{Type: metastore.View}, strings.Split(fullName, ".")
		t.ID, t.Catalog, t.Schema, t.Name = fullName, catalog, parts[1], parts[2]
		tables = append(tables, t)
	}
	for _, view := range slices.Sorted(maps.Keys(informationViews())) {
		add(access.SystemCatalog + "." + access.InformationSchema + "." + view)
	}
	if strings.EqualFold(catalog, access.SystemCatalog) {
		for _, table := range []string{access.AuditTable, access.LineageTable, access.QueryTable, access.UpgradesTable, access.OperationsTable} {
			add(table)
		}
	}
	return tables
}

// schemasIn is Catalog.Schemas, for the system catalog too.
func (x *execution) schemasIn(ctx context.Context, catalog string) ([]metastore.Namespace, error) {
	if !strings.EqualFold(catalog, access.SystemCatalog) {
		return x.caller.Catalog.Schemas(ctx, catalog)
	}
	names := slices.Compact(slices.Sorted(slices.Values(slice.Map(builtIn(catalog), func(t metastore.Table) string { return t.Schema }))))
	return slice.Map(names, func(name string) metastore.Namespace {
		return metastore.Namespace{Securable: metastore.Securable{Name: name}}
	}), nil
}

// tablesIn is Catalog.Tables, for built-in schemas too.
func (x *execution) tablesIn(ctx context.Context, in access.NamespaceName) ([]metastore.Table, error) {
	tables := slices.DeleteFunc(builtIn(in.Catalog), func(t metastore.Table) bool { return !strings.EqualFold(t.Schema, in.Schema) })
	if len(tables) == 0 && strings.EqualFold(in.Catalog, access.SystemCatalog) {
		return nil, metastore.ErrSchemaNotFound.New("there is no schema %s.%s; SHOW SCHEMAS IN system lists them", in.Catalog, in.Schema)
	}
	if len(tables) == 0 {
		return x.caller.Catalog.Tables(ctx, in)
	}
	if _, err := x.schemasIn(ctx, in.Catalog); err != nil {
		return nil, err
	}
	return tables, nil
}

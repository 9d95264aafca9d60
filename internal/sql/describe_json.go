package sql

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"tarn/internal/features/optimize"
	"tarn/internal/features/optimize/predict"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

// The document of DESCRIBE ... AS JSON, with Spark's names.
type (
	tableJSON struct {
		Name        string            `json:"table_name,omitempty"`
		Catalog     string            `json:"catalog_name,omitempty"`
		Namespace   []string          `json:"namespace,omitempty"`
		Schema      string            `json:"schema_name,omitempty"`
		Type        string            `json:"type"`
		Provider    string            `json:"provider,omitempty"`
		Columns     []fieldJSON       `json:"columns"`
		Partitions  []string          `json:"partition_columns,omitempty"`
		Clustering  []string          `json:"clustering_columns,omitempty"`
		Location    string            `json:"location,omitempty"`
		ViewText    string            `json:"view_text,omitempty"`
		Comment     string            `json:"comment,omitempty"`
		Owner       string            `json:"owner,omitempty"`
		Properties  map[string]string `json:"table_properties,omitempty"`
		CreatedTime time.Time         `json:"created_time,omitzero"`
		CreatedBy   string            `json:"created_by,omitempty"`
		RowDeletion string            `json:"row_deletion,omitempty"`
		Setting     string            `json:"predictive_optimization,omitempty"`
		Evaluations []evaluationJSON  `json:"predictive_optimization_evaluations,omitempty"`
	}
	fieldJSON struct {
		Name     string   `json:"name"`
		Type     typeJSON `json:"type"`
		Nullable bool     `json:"nullable"`
		Comment  string   `json:"comment,omitempty"`
	}
	typeJSON struct {
		Name            string      `json:"name"`
		Precision       int         `json:"precision,omitempty"`
		Scale           *int        `json:"scale,omitempty"`
		Element         *typeJSON   `json:"element_type,omitempty"`
		ElementNullable *bool       `json:"element_nullable,omitempty"`
		Key             *typeJSON   `json:"key_type,omitempty"`
		Value           *typeJSON   `json:"value_type,omitempty"`
		ValueNullable   *bool       `json:"value_nullable,omitempty"`
		Fields          []fieldJSON `json:"fields,omitempty"`
	}
	evaluationJSON struct {
		Operation predict.Kind `json:"operation_type,omitempty"`
		Planned   bool         `json:"planned"`
		Reason    string       `json:"reason"`
	}
)

func describeAsJSON(ctx context.Context, t inspection, state *optimize.Status) (Result, error) {
	type row struct {
		Document string `column:"json_metadata"`
	}
	clustering, err := t.clustering(ctx)
	if err != nil {
		return Result{}, err
	}
	document := tableJSON{
		Name: t.Name, Catalog: t.Catalog, Schema: t.Schema, Type: string(t.Type), Provider: strings.ToLower(string(t.Format)),
		Columns: slice.Map(t.columns, fieldAsJSON), Partitions: t.partitions, Clustering: slice.Map(clustering, evolve.Path.String),
		Location: t.Location.String(), ViewText: t.Definition.Query, Comment: t.Comment, Owner: t.Owner,
		Properties: t.properties, CreatedBy: t.CreatedBy, RowDeletion: rowDeletionSQL(state),
	}
	if t.ID != "" {
		document.Namespace, document.CreatedTime = []string{t.Schema}, t.CreatedAt.Time()
	}
	if state != nil {
		document.Setting = state.Setting.String()
		document.Evaluations = slice.Map(state.Plan, func(v predict.Verdict) evaluationJSON { return evaluationJSON{v.Kind, v.Planned, v.Reason} })
		if state.Obstacle != "" {
			document.Evaluations = []evaluationJSON{{Reason: state.Obstacle}}
		}
	}
	text, err := json.Marshal(document)
	return Tabulate([]row{{string(text)}}), err
}

func fieldAsJSON(f types.Field) fieldJSON {
	return fieldJSON{f.Name, typeAsJSON(f.Type), f.Nullable, f.Metadata.Text(types.CommentKey)}
}

func typeAsJSON(t types.Type) typeJSON {
	described := typeJSON{Name: string(t.Kind)}
	switch t.Kind {
	case types.Decimal:
		described.Precision, described.Scale = t.Precision, &t.Scale
	case types.Array:
		described.Element, described.ElementNullable = new(typeAsJSON(*t.Element)), &t.ContainsNull
	case types.Map:
		described.Key, described.Value, described.ValueNullable = new(typeAsJSON(*t.Key)), new(typeAsJSON(*t.Element)), &t.ContainsNull
	case types.Struct:
		described.Fields = slice.Map(t.Fields, fieldAsJSON)
	case types.Timestamp:
		described.Name = "timestamp_ltz"
	default:
		described.Name = t.String()
	}
	return described
}

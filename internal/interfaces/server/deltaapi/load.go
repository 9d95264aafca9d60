package deltaapi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/ratify"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/interfaces/server/rest"
)

// Properties that stand for something other than an entry of the table's configuration.
const (
	clusteringProperty    = "delta.clusteringColumns"
	highWaterMarkProperty = "delta.rowTracking.rowIdHighWaterMark"
)

type commit struct {
	Version   int64  `json:"version"`
	Name      string `json:"file-name"`
	Size      int64  `json:"file-size"`
	Timestamp int64  `json:"timestamp"`
	Modified  int64  `json:"file-modification-timestamp"`
}

type metadata struct {
	Etag        string              `json:"etag"`
	Type        metastore.TableType `json:"table-type"`
	ID          string              `json:"table-uuid"`
	Location    string              `json:"location"`
	Created     metastore.Millis    `json:"created-time"`
	Updated     metastore.Millis    `json:"updated-time"`
	Columns     any                 `json:"columns"`
	Partitions  []string            `json:"partition-columns"`
	Properties  map[string]string   `json:"properties"`
	Redefined   *int64              `json:"last-commit-version,omitzero"`
	RedefinedAt *int64              `json:"last-commit-timestamp-ms,omitzero"`
}

// loadedTable has commits and a latest version only if the table is catalog-managed.
type loadedTable struct {
	Metadata metadata `json:"metadata"`
	Commits  []commit `json:"commits,omitzero"`
	Latest   *int64   `json:"latest-table-version,omitzero"`
}

func getTable(c rest.Call) (any, error) {
	if c.Method == http.MethodHead {
		_, err := c.Caller.Catalog.Entry(c.Context(), refOf(c))
		return noContent(err)
	}
	return load(c, nameOf(c))
}

func load(c rest.Call, name metastore.TableName) (any, error) {
	table, err := c.Caller.Engines.LoadTable(c.Context(), name)
	if errors.Is(err, metastore.ErrTableNotFound) {
		_, missing := c.Caller.Catalog.Namespace(c.Context(), access.NamespaceName{Catalog: name.Catalog, Schema: name.Schema})
		err = cmp.Or(missing, err)
	}
	if err != nil {
		return nil, err
	}
	return describe(c.Context(), table)
}

// describe goes by the log for all that is in it, so the two never differ.
func describe(ctx context.Context, table tables.Table) (loadedTable, error) {
	entry, snapshot := table.Entry, table.Snapshot
	m := metadata{
		Type: entry.Type, ID: entry.ID, Location: rest.URIOf(entry.Location.Location), Created: entry.CreatedAt, Updated: entry.UpdatedAt,
		Columns: describeType(snapshot.Schema), Partitions: snapshot.Metadata.PartitionColumns, Properties: map[string]string{},
	}
	if m.Type != metastore.Managed {
		m.Type = metastore.External // The API knows no foreign tables.
	}
	maps.Copy(m.Properties, entry.Definition.Properties)
	maps.Copy(m.Properties, tables.ShownProperties(snapshot))
	var domains map[string]string
	if snapshot.Protocol.Has(delta.Domains) {
		var err error
		if domains, err = snapshot.Domains(ctx); err != nil {
			return loadedTable{}, err
		}
	}
	project(m.Properties, clusteringProperty, domains["delta.clustering"], "clusteringColumns")
	// What follows changes with the rows, which the etag must not.
	definition, err := json.Marshal([]any{m.ID, m.Location, m.Columns, m.Partitions, m.Properties, entry.Comment, snapshot.Metadata.Description},
		json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	sum := sha256.Sum256(definition)
	m.Etag = hex.EncodeToString(sum[:16])
	project(m.Properties, highWaterMarkProperty, domains["delta.rowTracking"], "rowIdHighWaterMark")

	ratified := snapshot.Ratified()
	if ratified == nil {
		return loadedTable{Metadata: m}, err
	}
	m.Redefined, m.RedefinedAt = &ratified.Redefined, &ratified.RedefinedAt
	m.Properties[rest.LastUpdateProperty], m.Properties[rest.LastTimeProperty] = strconv.FormatInt(ratified.Redefined, 10), strconv.FormatInt(ratified.RedefinedAt, 10)
	commits := slice.Map(ratified.Unpublished, func(c ratify.StagedCommit) commit { return commit(c) })
	slices.Reverse(commits)
	return loadedTable{Metadata: m, Commits: commits, Latest: &ratified.Latest}, err
}

// project sets a property to a member of a domain's configuration, if that has it.
func project(properties map[string]string, key, configuration, member string) {
	var members map[string]jsontext.Value
	if json.Unmarshal([]byte(configuration), &members) == nil && members[member] != nil {
		properties[key] = string(members[member])
	}
}

type field struct {
	Name     string                    `json:"name"`
	Type     any                       `json:"type"`
	Nullable bool                      `json:"nullable"`
	Metadata map[string]jsontext.Value `json:"metadata"`
}

type nestedType struct {
	Type              types.Kind `json:"type"`
	Fields            []field    `json:"fields,omitzero"`
	Element           any        `json:"element-type,omitzero"`
	ContainsNull      *bool      `json:"contains-null,omitzero"`
	Key               any        `json:"key-type,omitzero"`
	Value             any        `json:"value-type,omitzero"`
	ValueContainsNull *bool      `json:"value-contains-null,omitzero"`
}

// describeType returns a nestedType, or the name of a primitive one.
func describeType(t types.Type) any {
	switch t.Kind {
	case types.Struct:
		return nestedType{Type: t.Kind, Fields: slice.Map(t.Fields, func(f types.Field) field {
			described := field{Name: f.Name, Type: describeType(f.Type), Nullable: f.Nullable, Metadata: map[string]jsontext.Value{}}
			for key, value := range f.Metadata {
				described.Metadata[key] = jsontext.Value(value)
			}
			return described
		})}
	case types.Array:
		return nestedType{Type: t.Kind, Element: describeType(*t.Element), ContainsNull: &t.ContainsNull}
	case types.Map:
		return nestedType{Type: t.Kind, Key: describeType(*t.Key), Value: describeType(*t.Element), ValueContainsNull: &t.ContainsNull}
	case types.Decimal:
		return t.String()
	default:
		return t.Kind
	}
}

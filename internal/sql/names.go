package sql

import (
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

var errNameParts = fault.Class{Name: "IDENTIFIER_TOO_MANY_NAME_PARTS", State: "42601"}

// pathOf splits a name such as delta.`/dir`. No table's name has a slash or a period.
func pathOf(name syntax.Name) (format, path string, ok bool) {
	if len(name.Parts) != 2 || !strings.ContainsAny(name.Parts[1], "/.") {
		return "", "", false
	}
	format = strings.ToLower(name.Parts[0])
	return format, name.Parts[1], slices.Contains([]string{"delta", "parquet", "csv", "json", "avro", "orc", "text"}, format)
}

// complete puts before a name the parents that it leaves out.
func complete(name syntax.Name, parents ...string) ([]string, error) {
	if slices.Contains(name.Parts, "") {
		return nil, metastore.ErrInvalidName.New("the name at %s has an empty part; write it out", name.Where())
	}
	missing := len(parents) + 1 - len(name.Parts)
	if missing < 0 {
		return nil, errNameParts.New("the name %s has too many parts; give at most %d (%s)", name, len(parents)+1, name.Where())
	}
	return slices.Concat(parents[:missing], name.Parts), nil
}

func tableName(name syntax.Name, in bind.Namespace) (metastore.TableName, error) {
	parts, err := complete(name, in.Catalog, in.Schema)
	if err != nil {
		return metastore.TableName{}, err
	}
	return metastore.TableName{Catalog: parts[0], Schema: parts[1], Table: parts[2]}, nil
}

func refIn(name syntax.Name, in bind.Namespace) (ref access.Ref, err error) {
	switch format, path, isPath := pathOf(name); {
	case !isPath:
		ref.Name, err = tableName(name, in)
	case format == "delta":
		ref.Path, err = parseStorage(path)
	default:
		err = access.ErrNotDelta.New("%s is not a Delta table, and this needs one; give a table's name, or delta.`path`", name)
	}
	return ref, err
}

// ref returns the table that a statement names.
func (s *Session) ref(name syntax.Name) (access.Ref, error) {
	if _, ok := s.temporaryView(name); ok {
		return access.Ref{}, access.ErrWrongObject.New("%s is a temporary view; name a table, with its schema if the view hides it", name)
	}
	return refIn(name, s.namespace)
}

// ParseRef reads a table's name as a new session would.
func ParseRef(text string) (access.Ref, error) {
	name, err := syntax.ParseName(text)
	if err != nil {
		return access.Ref{}, err
	}
	return refIn(name, firstNamespace)
}

func (s *Session) temporaryView(name syntax.Name) (metastore.Table, bool) {
	view, ok := s.temporary[strings.ToLower(name.Last())]
	return view, ok && len(name.Parts) == 1
}

// namespaceName completes the name of a catalog or schema. No name is the current one.
func (s *Session) namespaceName(object syntax.Object, name syntax.Name) (access.NamespaceName, error) {
	parts, err := []string{s.namespace.Catalog, s.namespace.Schema}, error(nil)
	parents := parts[:1]
	if object == syntax.CatalogObject {
		parents = nil
	}
	if len(name.Parts) > 0 {
		parts, err = complete(name, parents...)
	}
	switch {
	case err != nil:
		return access.NamespaceName{}, err
	case object == syntax.CatalogObject:
		return access.NamespaceName{Catalog: parts[0]}, nil
	}
	return access.NamespaceName{Catalog: parts[0], Schema: parts[1]}, nil
}

// simpleName returns a name that has no parents.
func simpleName(name syntax.Name) (string, error) {
	_, err := complete(name)
	return name.Last(), err
}

// QuoteFullName returns a table's name as SQL spells it.
func QuoteFullName(name metastore.TableName) string {
	return syntax.Name{Parts: []string{name.Catalog, name.Schema, name.Table}}.String()
}

func quoteNames(names []string) string { return strings.Join(slice.Map(names, syntax.QuoteName), ", ") }

func propertyMap(properties []syntax.Property) map[string]string {
	values := map[string]string{}
	for _, property := range properties {
		values[property.Key] = property.Value
	}
	return values
}

package sql

import (
	"context"
	"fmt"
	"strings"

	"tarn/internal/features/optimize"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

type createStatementRow struct {
	Statement string `column:"createtab_stmt"`
}

// showCreate returns a statement that would create a table or view like this one.
func (x *execution) showCreate(ctx context.Context, t inspection, name syntax.Name) (_ Result, err error) {
	var state *optimize.Status
	if t.properties[evolve.RowDeletionProperty] != "" {
		if state, err = x.optimizationOf(ctx, t); err != nil {
			return Result{}, err
		}
	}
	clustering, err := t.clustering(ctx)
	if t.ID != "" {
		name.Parts = nameParts(t.Table)
	}
	var sql strings.Builder
	clause := func(format, content string) {
		if content != "" && content != "''" {
			fmt.Fprintf(&sql, format, content)
		}
	}
	properties := evolve.Settings(t.properties)
	if t.Type == metastore.View {
		columns := slice.Map(t.columns, func(f types.Field) string { return syntax.QuoteName(f.Name) + commentSQL(f) })
		fmt.Fprintf(&sql, "CREATE VIEW %s (%s)", name, indented(columns))
	} else {
		constraints := slice.Map(sortedRows(t.constraints()), func(c infoRow) string { return "CONSTRAINT " + syntax.QuoteName(c.Name) + " " + c.Value })
		fmt.Fprintf(&sql, "CREATE TABLE %s (%s)\nUSING %s", name, indented(append(slice.Map(t.columns, t.policy.columnSQL), constraints...)), strings.ToLower(string(t.Format)))
		clause("\nOPTIONS (%s)", propertiesSQL(t.Definition.Options))
		clause("\nPARTITIONED BY (%s)", quoteNames(t.partitions))
		if t.Type == metastore.Managed && len(clustering)+len(t.partitions) == 0 {
			clause("\nCLUSTER BY %s", takeAutoClustering(properties))
		}
		clause("\nCLUSTER BY (%s)", pathsSQL(clustering))
		clause("\nWITH ROW FILTER %s", t.policy.rowFilter)
		clause("\n%s", rowDeletionSQL(state))
	}
	clause("\nCOMMENT %s", syntax.QuoteString(t.Comment))
	if t.Type == metastore.External || t.Type == metastore.Foreign {
		clause("\nLOCATION %s", syntax.QuoteString(t.Location.String()))
	}
	clause("\nTBLPROPERTIES (%s)", propertiesSQL(properties))
	clause("\nAS %s", t.Definition.Query)
	return Tabulate([]createStatementRow{{sql.String()}}), err
}

// takeAutoClustering turns the property that CLUSTER BY AUTO or NONE has set back into that word.
func takeAutoClustering(properties map[string]string) string {
	word := map[string]string{"true": "AUTO", "false": "NONE"}[properties[evolve.AutoClusteringProperty]]
	if word != "" {
		delete(properties, evolve.AutoClusteringProperty)
	}
	return word
}

func indented(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "\n  " + strings.Join(items, ",\n  ")
}

func propertiesSQL(properties map[string]string) string {
	return indented(slice.Map(sortedRows(properties), func(p infoRow) string {
		return syntax.QuoteString(p.Name) + " = " + syntax.QuoteString(p.Value)
	}))
}

func pathsSQL(paths []evolve.Path) string {
	return strings.Join(slice.Map(paths, func(path evolve.Path) string { return syntax.Name{Parts: path}.String() }), ", ")
}

func columnSQL(f types.Field) string {
	dataType := f.Metadata.Text(syntax.DeclaredTypeKey)
	if dataType == "" {
		dataType = typeSQL(f.Type)
	}
	sql := syntax.QuoteName(f.Name) + " " + dataType
	if !f.Nullable {
		sql += " NOT NULL"
	}
	if text := f.Metadata.Text(evolve.DefaultKey); text != "" {
		sql += " DEFAULT " + text
	}
	if text := f.Metadata.Text(evolve.GeneratedKey); text != "" {
		sql += " GENERATED ALWAYS AS (" + text + ")"
	}
	if start, ok := f.Metadata.Int(delta.IdentityStartKey); ok {
		when := "ALWAYS"
		if string(f.Metadata[delta.IdentityExplicitKey]) == "true" {
			when = "BY DEFAULT"
		}
		step, _ := f.Metadata.Int(delta.IdentityStepKey)
		sql += fmt.Sprintf(" GENERATED %s AS IDENTITY (START WITH %d INCREMENT BY %d)", when, start, step)
	}
	return sql + commentSQL(f)
}

func commentSQL(f types.Field) string {
	if comment := f.Metadata.Text(types.CommentKey); comment != "" {
		return " COMMENT " + syntax.QuoteString(comment)
	}
	return ""
}

// typeSQL keeps what Type.String leaves out: quoting, NOT NULL and comments of fields.
func typeSQL(t types.Type) string {
	switch t.Kind {
	case types.Array:
		return "ARRAY<" + typeSQL(*t.Element) + ">"
	case types.Map:
		return "MAP<" + typeSQL(*t.Key) + ", " + typeSQL(*t.Element) + ">"
	case types.Struct:
		return "STRUCT<" + strings.Join(slice.Map(t.Fields, columnSQL), ", ") + ">"
	default:
		return strings.ToUpper(t.String())
	}
}

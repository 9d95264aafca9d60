package sql

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"tarn/internal/core/access"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

const keywords = `
ADD AFTER ALL ALTER ANALYZE AND APPLY AS ATOMIC AUTO BEGIN BETWEEN BIGINT BOOLEAN BY CASCADE CASE CAST CATALOG CATALOGS CHECK
CLONE CLUSTER COLUMN COLUMNS COMMENT COMMIT COMPUTE CONNECTION CONNECTIONS CONSTRAINT CONVERT COPY CREATE CREDENTIAL CREDENTIALS
CROSS DATE DAYS DECIMAL DEEP DEFAULT DELETE DELETION DELTA DESCRIBE DETAIL DISABLE DISTINCT DOUBLE DROP DROPPED DRY ELSE ENABLE
END EXCEPT EXISTS EXTENDED EXTERNAL FEATURE FILTER FORCE FOREIGN FROM FULL FUNCTION FUNCTIONS GRANT GRANTS GROUP GROUPS HAVING
HISTORY IF IN INHERIT INNER INSERT INT INTERSECT INTERVAL INTO IS JOIN LEFT LIKE LIMIT LITE LOCATION LOCATIONS MANAGED MASK
MATCHED MERGE MOVE NONE NOT NULL OF ON OPTIMIZATION OPTIMIZE OPTIONS OR ORDER OVER OVERWRITE OWNER PARTITION PARTITIONED
PARTITIONS PREDICTIVE PRIVILEGES PURGE QUALIFY RECIPIENT RECIPIENTS REFRESH REMOVE RENAME REORG REPAIR REPLACE RESTORE RETAIN
RETURN RETURNS REVOKE RIGHT ROLLBACK ROW ROWS RUN SCHEMA SCHEMAS SELECT SET SHARE SHARES SHOW STATISTICS STORAGE STRING TABLE
TABLES TAGS TBLPROPERTIES TEMPORARY THEN TIMESTAMP TO TRANSACTION TRUNCATE TYPE UNDROP UNIFORM UNION UNSET UPDATE URL USE USER
USERS USING VACUUM VALUES VERSION VIEW VIEWS VOLUME VOLUMES WHEN WHERE WITH WITHOUT ZORDER`

// Complete returns the word that ends before, and the keywords and names that it
// could become. Before and after are the statement on either side of the cursor.
// What cannot be listed is left out.
func (s *Session) Complete(ctx context.Context, before, after string) (word string, completions []string) {
	dotted := before[len(strings.TrimRightFunc(before, func(r rune) bool {
		return r == '.' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r)
	})):]
	parts := strings.Split(dotted, ".")
	word, parents := parts[len(parts)-1], parts[:len(parts)-1]
	candidates := slice.Map(slices.Concat(s.childNames(ctx, parents), s.columnNames(ctx, before+after, len(parents))), syntax.QuoteName)
	if len(parents) == 0 && word == strings.ToLower(word) {
		candidates = append(candidates, strings.Fields(strings.ToLower(keywords))...)
	} else if len(parents) == 0 {
		candidates = append(candidates, strings.Fields(keywords)...)
	}
	for _, candidate := range candidates {
		if strings.HasPrefix(strings.ToLower(strings.Trim(candidate, "`")), strings.ToLower(word)) {
			completions = append(completions, candidate)
		}
	}
	slices.Sort(completions)
	return word, slices.Compact(completions)
}

// childNames returns the names that can follow the given ones and a period.
func (s *Session) childNames(ctx context.Context, parents []string) []string {
	names := func(namespaces []metastore.Namespace, _ error) []string {
		return slice.Map(namespaces, func(n metastore.Namespace) string { return n.Name })
	}
	tables := func(catalog, schema string) []string {
		tables, _ := s.principal.Catalog.Tables(ctx, access.NamespaceName{Catalog: catalog, Schema: schema})
		return slice.Map(tables, func(t metastore.Table) string { return t.Name })
	}
	switch {
	case slices.Contains(parents, "") || len(parents) > 2:
		return nil
	case len(parents) == 2:
		return tables(parents[0], parents[1])
	case len(parents) == 1:
		return slices.Concat(names(s.principal.Catalog.Schemas(ctx, parents[0])), tables(s.namespace.Catalog, parents[0]))
	}
	return slices.Concat(names(s.principal.Catalog.Catalogs(ctx)), names(s.principal.Catalog.Schemas(ctx, s.namespace.Catalog)),
		tables(s.namespace.Catalog, s.namespace.Schema), slices.Collect(maps.Keys(s.temporary)))
}

// columnNames returns the columns of the tables that a statement seems to name.
func (s *Session) columnNames(ctx context.Context, statement string, qualifiers int) (names []string) {
	if qualifiers > 1 {
		return nil
	}
	x := &execution{Session: s, caller: s.principal}
	for _, match := range regexp.MustCompile(`(?i)\b(?:FROM|JOIN|INTO|UPDATE|TABLE)\s+([\pL\d_.]+)`).FindAllStringSubmatch(statement, -1) {
		table, _ := x.inspect(ctx, syntax.Name{Parts: strings.Split(match[1], ".")})
		names = append(names, types.Names(table.columns)...)
	}
	return names
}

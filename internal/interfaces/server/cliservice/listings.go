package cliservice

import (
	"cmp"
	"regexp"
	"strings"

	"tarn/internal/ground/slice"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/sql/syntax"
)

// The calls for metadata are queries of SHOW statements, with the columns that JDBC specifies.

// listingRequest starts each such call.
type listingRequest struct {
	inSession
	asksDirect
}

func (r listingRequest) execution() executeRequest {
	return executeRequest{inSession: r.inSession, asksDirect: r.asksDirect}
}

func listing[Request interface{ execution() executeRequest }](s *Service, query func(Request) string) method {
	return methodOf(func(c rest.Call, r Request) (executeReply, error) {
		execution := r.execution()
		execution.Statement = query(r)
		return s.executeStatement(c, execution)
	})
}

// search has names, or patterns in which % is any text and _ any character.
type search struct {
	listingRequest
	Catalog string `thrift:"2"`
	Schema  string `thrift:"3"`
	Name    string `thrift:"4"`
}

type tableSearch struct {
	search
	Types []string `thrift:"5"`
}

type columnSearch struct {
	search
	Column string `thrift:"5"`
}

type crossReference struct {
	search
	ForeignCatalog string `thrift:"5"`
	ForeignSchema  string `thrift:"6"`
	ForeignTable   string `thrift:"7"`
}

var patternParts = regexp.MustCompile(`(?s)\\.|.`)

// like returns a clause of SHOW, whose patterns are regular expressions with * for any text.
func like(keywords, pattern string) string {
	if pattern == "" {
		return ""
	}
	translated := patternParts.ReplaceAllStringFunc(pattern, func(part string) string {
		switch part {
		case "%", "*":
			return "*"
		case "_":
			return "."
		}
		return syntax.ExactPattern(cmp.Or(strings.TrimPrefix(part, `\`), part))
	})
	return " " + keywords + " " + syntax.QuoteString(translated)
}

// show returns the FROM and WHERE of a listing of what is in some catalogs.
func show(what, catalog, clauses, catalogColumn string) string {
	if catalog == "" || strings.Contains(catalog, "%") {
		return " FROM (SHOW " + what + " IN ALL CATALOGS" + clauses + ") WHERE " + catalogColumn + " ILIKE " + syntax.QuoteString(cmp.Or(catalog, "%"))
	}
	return " FROM (SHOW " + what + " IN CATALOG " + syntax.QuoteName(strings.ReplaceAll(catalog, `\_`, "_")) + clauses + ") WHERE true"
}

// inTable returns the clauses that name a schema and a table, either of which may be left open.
func inTable(schema, table string) (clauses string) {
	if schema != "" {
		clauses = " IN SCHEMA " + syntax.QuoteName(schema)
	}
	if table != "" {
		clauses += " IN TABLE " + syntax.QuoteName(table)
	}
	return clauses
}

// nulls lists columns of a type that are always NULL.
func nulls(t string, names ...string) string {
	return strings.Join(slice.Map(names, func(name string) string { return "NULL::" + t + " AS " + name }), ", ")
}

func catalogsQuery(listingRequest) string {
	return "SELECT catalog AS TABLE_CAT FROM (SHOW CATALOGS) ORDER BY 1"
}

func schemasQuery(r search) string {
	return "SELECT databaseName AS TABLE_SCHEM, catalog AS TABLE_CATALOG" + show("SCHEMAS", r.Catalog, like("LIKE", r.Schema), "catalog") + " ORDER BY 2, 1"
}

func tablesQuery(r tableSearch) string {
	from := show("TABLES", r.Catalog, like("SCHEMA LIKE", r.Schema)+like("LIKE", r.Name), "catalogName")
	if len(r.Types) > 0 {
		from += " AND tableType IN (" + strings.ToUpper(strings.Join(slice.Map(r.Types, syntax.QuoteString), ", ")) + ")"
	}
	return "SELECT catalogName AS TABLE_CAT, namespace AS TABLE_SCHEM, tableName AS TABLE_NAME, tableType AS TABLE_TYPE, remarks AS REMARKS, " +
		nulls("STRING", "TYPE_CAT", "TYPE_SCHEM", "TYPE_NAME", "SELF_REFERENCING_COL_NAME", "REF_GENERATION") + from + " ORDER BY 4, 1, 2, 3"
}

func columnsQuery(r columnSearch) string {
	return "SELECT catalogName AS TABLE_CAT, namespace AS TABLE_SCHEM, tableName AS TABLE_NAME, col_name AS COLUMN_NAME, dataType AS DATA_TYPE, " +
		"columnType AS TYPE_NAME, columnSize AS COLUMN_SIZE, NULL::TINYINT AS BUFFER_LENGTH, decimalDigits AS DECIMAL_DIGITS, radix AS NUM_PREC_RADIX, " +
		"if(isNullable = 'true', 1, 0) AS NULLABLE, remarks AS REMARKS, columnDefault AS COLUMN_DEF, " + nulls("INT", "SQL_DATA_TYPE", "SQL_DATETIME_SUB", "CHAR_OCTET_LENGTH") +
		", ordinalPosition AS ORDINAL_POSITION, if(isNullable = 'true', 'YES', 'NO') AS IS_NULLABLE, " + nulls("STRING", "SCOPE_CATALOG", "SCOPE_SCHEMA", "SCOPE_TABLE") +
		", NULL::SMALLINT AS SOURCE_DATA_TYPE, isAutoIncrement AS IS_AUTO_INCREMENT, isGenerated AS IS_GENERATEDCOLUMN" +
		show("COLUMNS", r.Catalog, like("SCHEMA LIKE", r.Schema)+like("TABLE LIKE", r.Name)+like("LIKE", r.Column), "catalogName") + " ORDER BY 1, 2, 3, ORDINAL_POSITION"
}

func functionsQuery(r search) string {
	return "SELECT catalogName AS FUNCTION_CAT, namespace AS FUNCTION_SCHEM, functionName AS FUNCTION_NAME, remarks AS REMARKS, functionType AS FUNCTION_TYPE, " +
		"specificName AS SPECIFIC_NAME" + show("FUNCTIONS", r.Catalog, like("SCHEMA LIKE", r.Schema)+like("LIKE", r.Name), "catalogName") + " ORDER BY 1, 2, 3"
}

func primaryKeysQuery(r search) string {
	return "SELECT catalogName AS TABLE_CAT, namespace AS TABLE_SCHEM, tableName AS TABLE_NAME, col_name AS COLUMN_NAME, keySeq AS KEY_SEQ, constraintName AS PK_NAME" +
		show("KEYS", r.Catalog, inTable(r.Schema, r.Name), "catalogName") + " ORDER BY 1, 2, 3, 4"
}

func crossReferenceQuery(r crossReference) string {
	from := show("FOREIGN KEYS", r.ForeignCatalog, inTable(r.ForeignSchema, r.ForeignTable), "catalogName")
	for _, parent := range [][2]string{{"parentCatalogName", r.Catalog}, {"parentNamespace", r.Schema}, {"parentTableName", r.Name}} {
		if parent[1] != "" {
			from += " AND " + parent[0] + " = " + syntax.QuoteString(strings.ToLower(parent[1]))
		}
	}
	return "SELECT parentCatalogName AS PKTABLE_CAT, parentNamespace AS PKTABLE_SCHEM, parentTableName AS PKTABLE_NAME, parentColName AS PKCOLUMN_NAME, " +
		"catalogName AS FKTABLE_CAT, namespace AS FKTABLE_SCHEM, tableName AS FKTABLE_NAME, col_name AS FKCOLUMN_NAME, keySeq AS KEY_SEQ, " +
		"updateRule AS UPDATE_RULE, deleteRule AS DELETE_RULE, constraintName AS FK_NAME, parentConstraintName AS PK_NAME, deferrability AS DEFERRABILITY" +
		from + " ORDER BY 5, 6, 7, FK_NAME, KEY_SEQ"
}

func tableTypesQuery(listingRequest) string { return "VALUES ('TABLE'), ('VIEW') AS t(TABLE_TYPE)" }

func typeInfoQuery(listingRequest) string {
	return "SELECT typeName AS TYPE_NAME, dataType AS DATA_TYPE, columnSize AS PRECISION, " + nulls("STRING", "LITERAL_PREFIX", "LITERAL_SUFFIX", "CREATE_PARAMS") +
		", 1S AS NULLABLE, typeName = 'STRING' AS CASE_SENSITIVE, 3S AS SEARCHABLE, radix IS NULL AS UNSIGNED_ATTRIBUTE, false AS FIXED_PREC_SCALE, " +
		"false AS AUTO_INCREMENT, NULL::STRING AS LOCAL_TYPE_NAME, 0S AS MINIMUM_SCALE, CAST(coalesce(decimalDigits, 0) AS SMALLINT) AS MAXIMUM_SCALE, " +
		nulls("INT", "SQL_DATA_TYPE", "SQL_DATETIME_SUB") + ", radix AS NUM_PREC_RADIX FROM (SHOW TYPES) ORDER BY 2"
}

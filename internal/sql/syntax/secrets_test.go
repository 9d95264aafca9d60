package syntax_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/sql/syntax"
)

func TestAnOutlineHasNoValues(t *testing.T) {
	for statement, want := range map[string]string{
		"select a,`b c` /* x */ from t where n = -1.5e3 and s in ('x', \"y\", r'z') -- x": "select a,`b c` from t where n = -? and s in (?, ?, ?)",
		"SELECT * FROM delta.`s3://key:secret@bucket/t`":                                  "SELECT * FROM delta.?",
		"INSERT INTO t VALUES ('" + strings.Repeat("é", 5000) + "')":                      "INSERT INTO t VALUES (? ...",
		"SET fs.azure.sas.c.account = bare":                                               "SET ?",
		"INSERT INTO t VALUES ('O'Brien', 'a diagnosis')":                                 "?",
		"SELECT * FROM t WHERE name = ‘Alice’":                                            "?",
		"CREATE FUNCTION f() RETURNS INT LANGUAGE PYTHON AS $$ return key $$":             "?",
	} {
		parsed, _ := syntax.Parse(statement)
		require.Equal(t, want, syntax.Outline(statement, parsed))
	}
}

func TestSecretsAreNeitherKeptNorQuoted(t *testing.T) {
	for _, statement := range []string{
		`CREATE STORAGE CREDENTIAL c OPTIONS (account_key = 'hunter2')`,
		`/* note */ alter storage credential c set options (account_key "hunter2")`,
		`CREATE STORAGE CREDENTIAL c OPTIONS (account_key = hunter2)`,
		`CREATE STORAGE CREDENTIAL c OPTIONS (access_key_id = 'a' 'hunter2' 'b' hunter2)`,
		`CREATE OR REPLACE STORAGE CREDENTIAL c OPTIONS (account_key 'hunter2')`,
		`CREATE STORGE CREDENTIAL c OPTIONS (account_key 'hunter2')`,
		`CRATE STORAGE CREDENTIAL c OPTIONS (account_key 'hunter2')`,
		`CREATE CREDENTIAL c OPTIONS (account_key 'hunter2')`,
		`CREATE STORAGE CREDENTIAL c 'hunter2'`,
		`CREATE STORAGE CREDENTIAL c OPTIONS (account_key = a;hunter2)`,
		`CREATE CONNECTION g TYPE GLUE OPTIONS (aws_secret_access_key 'hunter2')`,
		`CREATE OR REPLACE CONNECTION g TYPE GLUE OPTIONS (mistyped hunter2 hunter2)`,
		`alter connection g options (mistyped = hunter2)`,
		`CREATE CONNECTON g TYPE GLUE OPTIONS (aws_secret_access_key hunter2)`,
		"USE s\nCREATE CONNECTION g TYPE GLUE OPTIONS (aws_secret_access_key 'hunter2')",
		`CREATE FOREIGN CATALOG c USING CONNECTION g OPTIONS (aws_secret_access_key 'hunter2')`,
		`CREATE TABLE t USING CSV OPTIONS ('fs.s3a.secret.key' 'hunter2')`,
		`CREATE TABLE t (a INT) TBLPROPERTIES (fs.azure.sas.token = hunter2)`,
		`CREATE SCHEMA s WITH DBPROPERTIES ('fs.azure.account.key.lake' = 'hunter2')`,
		`ALTER TABLE t SET TBLPROPERTIES ('option.fs.unitycatalog.auth.oauth.clientId' 'hunter2')`,
		`COPY INTO t FROM 's3://b' WITH (CREDENTIAL (AWS_SECRET_KEY = 'hunter2'))`,
		`SET fs.s3a.secret.key = hunter2`,
		"SET /* note */ `fs.azure.account.key` = 'hunter2'",
	} {
		for _, script := range []string{statement, "BEGIN ATOMIC " + statement + "; END", "BEGIN ATOMIC SELECT 1; BEGIN ATOMIC " + statement + "; END; END"} {
			require.NotContains(t, syntax.Redact("SELECT 1; "+script), "hunter2")
			if _, err := syntax.Parse(script); err != nil {
				require.NotContains(t, err.Error(), "hunter2")
			}
		}
	}
	for _, plain := range []string{
		`SELECT account_key FROM credentials WHERE a = 'b';`,
		`CREATE TABLE credentials (account_key INT)`,
		`CREATE EXTERNAL LOCATION l URL 's3://b' WITH (STORAGE CREDENTIAL c)`,
		`SELECT connection FROM t WHERE a = 'b'`,
		`BEGIN ATOMIC UPDATE t SET token = 1, connection = 2; DELETE FROM credentials; END`,
		`CREATE TABLE t TBLPROPERTIES ('a' = 'b') AS SELECT password FROM u`,
	} {
		require.Equal(t, plain, syntax.Redact(plain))
	}
}

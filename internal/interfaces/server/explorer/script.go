package explorer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"tarn/internal/ground/metastore"
	"tarn/internal/sql"
)

// statements returns the SQL that converts the ticked tables.
func (v *visit) statements() (statements []string, err error) {
	m, err := v.migration(metastore.SetManaged)
	if err != nil {
		return nil, err
	}
	selected, err := v.caller.Migration.Select(v.Context(), m)
	for _, s := range selected {
		if s.Err != nil {
			return nil, s.Err
		}
		statement := "ALTER TABLE " + sql.QuoteFullName(s.Table.FullName()) + " SET MANAGED"
		if s.Table.Type == metastore.Foreign {
			statement += " " + foreignMode
		}
		statements = append(statements, statement)
	}
	return statements, err
}

func downloadScript(v *visit) (http.Handler, error) {
	statements, err := v.statements()
	script := "-- Converts tables to managed. Run it with: tarn sql -f convert.sql\n-- To roll one back, use UNSET MANAGED.\n" + strings.Join(statements, ";\n") + ";\n"
	return download("convert.sql", "application/sql", strings.NewReader(script)), err
}

// notebookCell is a cell of nbformat 4.4, in which only code has a count and outputs.
type notebookCell struct {
	Type     string          `json:"cell_type"`
	Metadata struct{}        `json:"metadata"`
	Source   string          `json:"source"`
	Count    json.RawMessage `json:"execution_count,omitempty"`
	Outputs  json.RawMessage `json:"outputs,omitempty"`
}

const (
	notebookIntro = "# Convert tables to managed\n\nEach cell converts one table with the `tarn` command. " +
		"Set `TARN_URL` and `TARN_TOKEN` before you start Jupyter. To roll a table back, change `SET MANAGED` to `UNSET MANAGED`."
	notebookRunner = `import subprocess


def sql(statement: str) -> None:
    done = subprocess.run(["tarn", "sql"], input=statement, capture_output=True, encoding="utf-8")
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    print(done.stdout)`
	notebookMetadata = `{"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}`
)

func downloadNotebook(v *visit) (http.Handler, error) {
	statements, err := v.statements()
	if err != nil {
		return nil, err
	}
	code := func(source string) notebookCell {
		return notebookCell{Type: "code", Source: source, Count: []byte("null"), Outputs: []byte("[]")}
	}
	cells := []notebookCell{{Type: "markdown", Source: notebookIntro}, code(notebookRunner)}
	for _, statement := range statements {
		// Python reads Go's escapes alike.
		cells = append(cells, code(fmt.Sprintf("sql(%s)", strconv.Quote(statement))))
	}
	content, err := json.MarshalIndent(struct {
		Cells    []notebookCell  `json:"cells"`
		Metadata json.RawMessage `json:"metadata"`
		Major    int             `json:"nbformat"`
		Minor    int             `json:"nbformat_minor"`
	}{cells, []byte(notebookMetadata), 4, 4}, "", " ")
	return download("convert.ipynb", "application/x-ipynb+json", bytes.NewReader(content)), err
}

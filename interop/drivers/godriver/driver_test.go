// Package godriver drives the server at $DSN with Databricks' driver for Go. It is a module of
// its own, so that Tarn's does not depend on the driver's older Arrow.
package godriver

import (
	"database/sql"
	"os"
	"testing"
	"time"

	_ "github.com/databricks/databricks-sql-go"
	"github.com/stretchr/testify/require"
)

func connect(t testing.TB) *sql.DB {
	db, err := sql.Open("databricks", os.Getenv("DSN"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func TestDriver(t *testing.T) {
	db := connect(t)
	require.NoError(t, db.PingContext(t.Context()))

	var name, amount, tags string
	var placed time.Time
	const query = "SELECT name, amount, placed, tags FROM orders JOIN customers c ON c.id = customer WHERE orders.id = :id"
	require.NoError(t, db.QueryRowContext(t.Context(), query, sql.Named("id", 10)).Scan(&name, &amount, &placed, &tags))
	require.Equal(t, []string{"Zoë", "12.50", `["a","b"]`}, []string{name, amount, tags})
	require.Equal(t, time.Date(2025, 1, 31, 12, 0, 0, 123456000, time.UTC), placed.UTC())

	inserted, err := db.ExecContext(t.Context(), "INSERT INTO customers VALUES (?, ?), (?, ?)", 3, "it's; --", 4, nil)
	require.NoError(t, err)
	count, err := inserted.RowsAffected()
	require.NoError(t, err)
	require.EqualValues(t, 2, count)

	rows, err := db.QueryContext(t.Context(), "SELECT id FROM range(1500000)")
	require.NoError(t, err)
	defer rows.Close()
	var sum, id int64
	for rows.Next() {
		require.NoError(t, rows.Scan(&id))
		sum += id
	}
	require.NoError(t, rows.Err())
	require.EqualValues(t, 1500000*1499999/2, sum)

	_, err = db.ExecContext(t.Context(), "SELECT * FROM nowhere")
	require.ErrorContains(t, err, "TABLE_OR_VIEW_NOT_FOUND")
}

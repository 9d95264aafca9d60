package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/lake"
	"tarn/internal/sql"
)

func (a *app) moveMetastoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "move-metastore",
		Short: "Move the home's metastore to PostgreSQL",
		Long: `Move the home's metastore to the empty PostgreSQL database at TARN_DATABASE_URL.

Every row is read back and compared. The metastore in the home is then closed for good,
so take a backup first. docs/cluster.md has the rest.`,
		Example: "  tarn move-metastore --database-url postgres://tarn@db.example.com/tarn",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.cluster.DatabaseURL == "" || a.url != "" {
				return usageError{errors.New("set TARN_DATABASE_URL to the database to move to, and run this without TARN_URL, on the machine that has the home")}
			}
			config, err := a.config()
			if err != nil {
				return err
			}
			moved, err := lake.MoveMetastore(cmd.Context(), config)
			if err != nil {
				return err
			}
			type row struct {
				Table string `column:"metastore_table"`
				Rows  int64  `column:"rows"`
			}
			rows := slice.Map(moved, func(table metastore.Moved) row { return row(table) })
			return a.print(sql.Tabulate(rows))
		},
	}
}

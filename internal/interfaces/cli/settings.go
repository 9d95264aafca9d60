package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"tarn/internal/core/audit"
	"tarn/internal/engine/query"
	"tarn/internal/engine/query/isolate"
	"tarn/internal/features/migration/convert"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/stores"
	"tarn/internal/lake"
)

// settings are the flags that every command has. Each has a variable too:
// TARN_HOME for --home, and so on.
type settings struct {
	home   string
	format format

	cluster           metastore.Cluster
	credentialKeyFile string
	// url is that of a server to run commands on.
	url       string
	allowHTTP bool

	rollbackWindow, rolledBackRetention, auditRetention time.Duration
	copyRate                                            byteSize
	// statementMemory is set in a server or worker, whose queries run in child processes.
	statementMemory byteSize
}

func (s *settings) declare(flags *pflag.FlagSet) {
	s.format = tableFormat
	flags.StringVar(&s.home, "home", "", "`directory` of the metastore and, by default, of managed tables (default: tarn in $XDG_DATA_HOME or ~/.local/share)")
	flags.StringVar(&s.cluster.DatabaseURL, "database-url", "", "keep the metastore in the PostgreSQL at this `URL`, so that machines can share it")
	flags.DurationVar(&s.cluster.LeaseTime, "lease-time", metastore.DefaultLeaseTime, "with PostgreSQL, how long a process may be silent before its work is taken over")
	flags.Var(&s.format, "format", "how to print results: table, json, csv, or for tarn sql parquet")
	flags.StringVar(&s.url, "url", "", "run commands on the server at this `URL`, with the token in $TARN_TOKEN")
	flags.BoolVar(&s.allowHTTP, "allow-http", false, "let tokens cross a network without TLS")
	flags.DurationVar(&s.rollbackWindow, "rollback-window", convert.DefaultRollbackWindow, "how long a new conversion can be rolled back")
	flags.DurationVar(&s.rolledBackRetention, "rolled-back-retention", convert.DefaultRolledBackRetention, "how long the managed copy stays after a rollback")
	flags.DurationVar(&s.auditRetention, "audit-retention", audit.DefaultRetention, "how long maintenance keeps audit and lineage")
	flags.StringVar(&s.credentialKeyFile, "credential-key-file", "", "`file` with the key that encrypts storage credentials (default: credentials.key in the home)")
	flags.Var(&s.copyRate, "copy-rate", "most bytes to copy per second, such as 50MB (default: no limit)")
	nameVariables(flags)
}

func nameVariables(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) { flag.Usage += " [$" + variable(flag) + "]" })
}

// byteSize is a number of bytes, or of bytes per second.
type byteSize int64

func (r *byteSize) Type() string { return "size" }

func (r *byteSize) String() string {
	if *r == 0 {
		return "0"
	}
	return humanize.IBytes(uint64(*r))
}

func (r *byteSize) Set(text string) error {
	size, err := humanize.ParseBytes(strings.TrimSuffix(text, "/s"))
	if *r = byteSize(size); err != nil || *r < 0 {
		return errors.New("give a size such as 50MB")
	}
	return nil
}

func variable(flag *pflag.Flag) string {
	return "TARN_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// readEnvironment sets the flags that were not given from their variables.
func readEnvironment(flags *pflag.FlagSet) (failure error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if value := os.Getenv(variable(flag)); value != "" && !flag.Changed {
			if err := flag.Value.Set(value); err != nil {
				failure = errors.Join(failure, fmt.Errorf("%s is not valid: %w", variable(flag), err))
			}
		}
	})
	return failure
}

func (s *settings) homeLocation() (storage.Location, error) {
	if s.home != "" {
		return storage.Parse(s.home)
	}
	user, err := os.UserHomeDir()
	data := os.Getenv("XDG_DATA_HOME")
	if data == "" && err != nil {
		return storage.Location{}, fault.ErrInvalid.New("there is no place for Tarn's home, as %v; set TARN_HOME to a directory", err)
	}
	return storage.Parse(filepath.Join(cmp.Or(data, filepath.Join(user, ".local", "share")), "tarn"))
}

func (s *settings) config() (lake.Config, error) {
	home, err := s.homeLocation()
	if err != nil {
		return lake.Config{}, err
	}
	config := lake.Config{
		Home: home, Store: stores.New(stores.Options{BytesPerSecond: int64(s.copyRate)}), Now: time.Now,
		RollbackWindow: s.rollbackWindow, RolledBackRetention: s.rolledBackRetention, AuditRetention: s.auditRetention,
		CredentialKeyFile: s.credentialKeyFile,
	}
	if s.cluster.DatabaseURL != "" {
		if s.cluster.LeaseTime < time.Second || s.cluster.LeaseTime > time.Hour {
			return config, usageError{errors.New("--lease-time must be from 1s to 1h")}
		}
		config.Cluster = s.cluster
	}
	config.Cluster.Recovering = s.cluster.Recovering
	return config, nil
}

// withLake opens the home.
func (s *settings) withLake(ctx context.Context, use func(*lake.Lake, *query.Engine) error) error {
	config, err := s.config()
	if err != nil {
		return err
	}
	options := query.Options{Dir: config.Home.Join("cache").Path(), MemoryBytes: int64(s.statementMemory)}
	if options.MemoryBytes > 0 {
		pool := isolate.NewPool(options.MemoryBytes)
		defer pool.Close()
		options.Open = pool.Open
	}
	config.Engine = query.NewEngine(options)
	l, err := lake.Open(ctx, config)
	if err != nil {
		return err
	}
	defer l.Close()
	return use(l, config.Engine)
}

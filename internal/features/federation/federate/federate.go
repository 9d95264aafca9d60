// Package federate reads the databases and tables of a Hive metastore or of AWS Glue,
// and says what Tarn makes of each table. It never writes to them.
package federate

import (
	"context"
	"net"
	"time"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage/credential"
)

// The types of connection.
const (
	Hive metastore.ConnectionType = "HIVE_METASTORE"
	Glue metastore.ConnectionType = "GLUE"
)

// Failures of another metastore.
var (
	ErrUnreachable = fault.Class{Name: "FOREIGN_METASTORE_UNREACHABLE", State: "08001"}
	ErrRefused     = fault.Class{Name: "FOREIGN_METASTORE_ERROR", State: "HV000"}
)

const (
	connectTimeout = 5 * time.Second
	// greetingTimeout bounds the listing of databases, which is the first call and a cheap one.
	greetingTimeout = 10 * time.Second
	callTimeout     = time.Minute
	// maxValueBytes bounds a string of Hive's and a page of Glue's.
	maxValueBytes = 32 << 20
)

// allowance is the memory that one listing may yet take. A small reply can name
// millions of empty things, and pages need never end.
type allowance int64

const (
	fullAllowance allowance = 1 << 30
	// itemBytes is about what a table, a partition or a parameter takes besides its text.
	itemBytes = 256
)

var errTooLarge = ErrRefused.Sub("TOO_LARGE")

func (a *allowance) spend(items, bytes int) error {
	if *a -= allowance(items)*itemBytes + allowance(bytes); *a < 0 {
		return errTooLarge.New("the metastore's answer is too large for Tarn to hold; split the database, or have the table use fewer partitions")
	}
	return nil
}

// Source is another metastore. It is for one goroutine.
type Source interface {
	Databases(ctx context.Context) ([]Database, error)
	// Tables lists the tables of a database: those named, or else all.
	Tables(ctx context.Context, database string, names ...string) ([]Table, error)
	Partitions(ctx context.Context, database, table string) ([]Partition, error)
	Close()
}

// Database is a database as Hive and Glue list it.
type Database struct {
	Name       string
	CreateTime Timestamp
}

// Table is a table as Hive and Glue record it. The fields have Glue's names.
type Table struct {
	Name              string `thrift:"1"`
	TableType         string `thrift:"12"`
	Description       string
	CreateTime        Timestamp         `thrift:"4"`
	Parameters        map[string]string `thrift:"9"`
	PartitionKeys     []Column          `thrift:"8"`
	StorageDescriptor Storage           `thrift:"7"`
}

// Storage says where some files are and how to read them.
type Storage struct {
	Columns     []Column `thrift:"1"`
	Location    string   `thrift:"2"`
	InputFormat string   `thrift:"3"`
	SerdeInfo   Serde    `thrift:"7"`
}

// Serde is the Java class that decodes rows, and its settings.
type Serde struct {
	SerializationLibrary string            `thrift:"2"`
	Parameters           map[string]string `thrift:"3"`
}

// Column has a type in Hive's spelling.
type Column struct {
	Name    string `thrift:"1"`
	Type    string `thrift:"2"`
	Comment string `thrift:"3"`
}

// Partition is the files that have one value for each partition key.
type Partition struct {
	Values            []string
	StorageDescriptor Storage
}

// Open returns the metastore that a connection leads to. It sends nothing yet. The zero
// secret is the server's own.
func Open(connection metastore.Connection, secret credential.Secret) (Source, error) {
	if connection.Type == Hive {
		return &hive{name: connection.Name, address: net.JoinHostPort(connection.Options["host"], connection.Options["port"])}, nil
	}
	return openGlue(connection, secret.AWS)
}

package federate

import (
	"context"

	"github.com/apache/thrift/lib/go/thrift"

	"tarn/internal/ground/thriftwire"
)

// message writes a call's arguments and reads its reply.
type message struct {
	arguments, reply any
	left             *allowance
}

func (m message) Write(ctx context.Context, p thrift.TProtocol) error {
	return thriftwire.Write(ctx, p, m.arguments)
}

func (m message) Read(ctx context.Context, p thrift.TProtocol) error {
	return thriftwire.Read(ctx, thriftwire.Metered{TProtocol: p, Spend: m.left.spend}, m.reply)
}

// reply is a call's result, or one of the exceptions that it declares.
type reply[Result any] struct {
	Result *Result   `thrift:"0"`
	First  exception `thrift:"1"`
	Second exception `thrift:"2"`
	Third  exception `thrift:"3"`
}

type exception struct {
	Message string `thrift:"1"`
}

type tablesArguments struct {
	Request tablesRequest `thrift:"1"`
}

type tablesRequest struct {
	Database     string       `thrift:"1"`
	Names        []string     `thrift:"2"`
	Capabilities capabilities `thrift:"3"`
}

type capabilities struct {
	Values []int32 `thrift:"1"`
}

type tablesResult struct {
	Tables []Table `thrift:"1"`
}

type databaseArguments struct {
	Database string `thrift:"1"`
}

type partitionsArguments struct {
	databaseArguments
	Table string `thrift:"2"`
	Limit int16  `thrift:"3"`
}

// hivePartition skips the columns, which each partition repeats.
type hivePartition struct {
	Values  []string `thrift:"1"`
	Storage struct {
		Location string `thrift:"2"`
		Serde    struct {
			Library string `thrift:"2"`
		} `thrift:"7"`
	} `thrift:"6"`
}

func (p hivePartition) partition() Partition {
	storage := Storage{Location: p.Storage.Location, SerdeInfo: Serde{SerializationLibrary: p.Storage.Serde.Library}}
	return Partition{Values: p.Values, StorageDescriptor: storage}
}

package federate

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"tarn/internal/ground/slice"
)

const (
	tablesPerCall = 200
	// insertOnlyTables is the capability without which Hive 3 fails a call that meets such a table.
	insertOnlyTables = 2
)

// hive makes four calls of hive_metastore.thrift, whose field ids tag the messages. A
// generated client would add some 300 more to the binary.
type hive struct {
	name, address string
	conn          net.Conn
	client        *thrift.TStandardClient
	left          allowance
}

func (h *hive) Databases(ctx context.Context) ([]Database, error) {
	h.left = fullAllowance
	names, err := call[[]string](ctx, h, greetingTimeout, "get_all_databases", struct{}{})
	return slice.Map(names, func(name string) Database { return Database{Name: name} }), err
}

func (h *hive) Tables(ctx context.Context, database string, names ...string) (tables []Table, err error) {
	h.left = fullAllowance
	if len(names) == 0 {
		if names, err = call[[]string](ctx, h, callTimeout, "get_all_tables", databaseArguments{database}); err != nil {
			return nil, err
		}
	}
	for batch := range slices.Chunk(names, tablesPerCall) {
		request := tablesRequest{Database: database, Names: batch, Capabilities: capabilities{[]int32{insertOnlyTables}}}
		found, err := call[tablesResult](ctx, h, callTimeout, "get_table_objects_by_name_req", tablesArguments{request})
		if err != nil {
			return nil, err
		}
		tables = append(tables, found.Tables...)
	}
	return tables, nil
}

func (h *hive) Partitions(ctx context.Context, database, table string) ([]Partition, error) {
	const all = -1
	h.left = fullAllowance
	found, err := call[[]hivePartition](ctx, h, callTimeout, "get_partitions", partitionsArguments{databaseArguments{database}, table, all})
	return slice.Map(found, hivePartition.partition), err
}

func call[Result any](ctx context.Context, h *hive, limit time.Duration, method string, arguments any) (none Result, _ error) {
	var r reply[Result]
	err := h.exchange(ctx, limit, method, message{arguments, &r, &h.left})
	if err != nil {
		return none, h.explain(ctx, method, err)
	}
	if r.Result == nil {
		why := cmp.Or(r.First.Message, r.Second.Message, r.Third.Message, "no reason given")
		return none, ErrRefused.New("the Hive metastore of the connection %s refused %s: %.300q; check its log", h.name, method, why)
	}
	return *r.Result, nil
}

func (h *hive) explain(ctx context.Context, method string, err error) error {
	failure, isReply := errors.AsType[thrift.TApplicationException](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errTooLarge):
		return err
	case isReply:
		return ErrRefused.New("the Hive metastore of the connection %s failed %s: %.300s; check its log, and that it is Hive 2.3 or later", h.name, method, failure)
	}
	return ErrUnreachable.New("the Hive metastore of the connection %s, at %s, gave no answer: %.300s; check that it runs there and speaks plain Thrift, without Kerberos or TLS", h.name, h.address, err)
}

func (h *hive) exchange(ctx context.Context, limit time.Duration, method string, m message) (err error) {
	if h.conn == nil {
		if h.conn, err = (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", h.address); err != nil {
			return err
		}
		protocol := thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportRW(h.conn), &thrift.TConfiguration{MaxMessageSize: maxValueBytes, TBinaryStrictRead: new(true)})
		h.client = thrift.NewTStandardClient(protocol, protocol)
	}
	conn := h.conn
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err = conn.SetDeadline(time.Now().Add(limit)); err == nil {
		// Given a deadline, Thrift would read on past the connection's.
		_, err = h.client.Call(context.WithoutCancel(ctx), method, m, m)
	}
	if err != nil {
		h.Close()
	}
	return err
}

func (h *hive) Close() {
	if h.conn != nil {
		_ = h.conn.Close() // Nothing was written that could be lost.
		h.conn = nil
	}
}

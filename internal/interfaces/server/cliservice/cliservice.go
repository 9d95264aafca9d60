// Package cliservice serves TCLIService, the Thrift protocol of Databricks' SQL drivers. Each call
// is one HTTP request. Its messages have only the fields that Tarn uses.
package cliservice

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/thrift/lib/go/thrift"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/thriftwire"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/interfaces/server/warehouse"
	"tarn/internal/sql"
)

// maxItems bounds the parameters, settings and other items in one request.
const maxItems = 1 << 18

// Service translates calls for a warehouse.
type Service struct {
	Warehouse *warehouse.Warehouse
	// Link returns the URL through which a driver moves a file.
	Link func(rest.Call, sql.Transfer) string
}

// Routes lists the paths of a warehouse and of a cluster. The one warehouse is the server, under any id.
func (s *Service) Routes() (routes []rest.Route) {
	methods := s.methods()
	for _, path := range []string{"/sql/1.0/warehouses/{id}", "/sql/1.0/endpoints/{id}", "/sql/protocolv1/o/{organization}/{id}"} {
		routes = append(routes, rest.Route{Pattern: "POST " + path, Handle: func(c rest.Call) (any, error) { return answer(c, methods) }})
	}
	return routes
}

func (s *Service) methods() map[string]method {
	return map[string]method{
		"OpenSession":          methodOf(s.openSession),
		"CloseSession":         methodOf(s.closeSession),
		"GetInfo":              methodOf(s.getInfo),
		"ExecuteStatement":     methodOf(s.executeStatement),
		"GetOperationStatus":   methodOf(s.getOperationStatus),
		"GetResultSetMetadata": methodOf(s.getResultSetMetadata),
		"FetchResults":         methodOf(s.fetchResults),
		"CancelOperation":      methodOf(s.cancelOperation),
		"CloseOperation":       methodOf(s.closeOperation),
		"GetCatalogs":          listing(s, catalogsQuery),
		"GetSchemas":           listing(s, schemasQuery),
		"GetTables":            listing(s, tablesQuery),
		"GetColumns":           listing(s, columnsQuery),
		"GetFunctions":         listing(s, functionsQuery),
		"GetPrimaryKeys":       listing(s, primaryKeysQuery),
		"GetCrossReference":    listing(s, crossReferenceQuery),
		"GetTableTypes":        listing(s, tableTypesQuery),
		"GetTypeInfo":          listing(s, typeInfoQuery),
	}
}

// method reads the arguments of a call, and returns its result.
type method func(rest.Call, thrift.TProtocol) (result any, err error)

// outcome starts every reply.
type outcome struct {
	Status status `thrift:"1"`
}

type status struct {
	Code     int32   `thrift:"1"`
	SQLState *string `thrift:"3"`
	Message  *string `thrift:"5"`
	Display  *string `thrift:"6"`
}

func (o *outcome) fail(err error) {
	const errorStatus = 3
	message := errorText(err)
	o.Status = status{Code: errorStatus, SQLState: new(fault.ClassOf(err).State), Message: &message, Display: &message}
}

// errorText is valid UTF-8, without which some drivers cannot read the reply.
func errorText(err error) string { return strings.ToValidUTF8(fault.Format(err), "\uFFFD") }

// failing is a pointer to a reply.
type failing[Reply any] interface {
	*Reply
	fail(error)
}

func methodOf[Request, Reply any, Pointer failing[Reply]](handle func(rest.Call, Request) (Reply, error)) method {
	return func(c rest.Call, in thrift.TProtocol) (any, error) {
		var arguments struct {
			Request Request `thrift:"1"`
		}
		if err := thriftwire.Read(c.Context(), in, &arguments); err != nil {
			return nil, malformed(err)
		}
		var result struct {
			Reply Reply `thrift:"0"`
		}
		var err error
		result.Reply, err = handle(c, arguments.Request)
		// Drivers try again after these, if HTTP reports them.
		if errors.Is(err, rest.ErrOverloaded) || errors.Is(err, rest.ErrUnavailable) {
			return nil, err
		}
		if err != nil {
			Pointer(&result.Reply).fail(err)
		}
		return result, nil
	}
}

func malformed(err error) error {
	return fault.ErrInvalid.New("the request is not a call of TCLIService in Thrift's binary protocol (%.200v); connect with a Databricks SQL driver", err)
}

func answer(c rest.Call, methods map[string]method) (any, error) {
	body, err := c.ReadBody(rest.MaxStatementBody)
	if err != nil {
		return nil, err
	}
	in := thriftwire.Metered{TProtocol: thriftwire.ProtocolOver(body), Spend: limitItems()}
	name, _, sequence, err := in.ReadMessageBegin(c.Context())
	if err != nil {
		return nil, malformed(err)
	}
	call, known := methods[name]
	if !known {
		return nil, rest.ErrNoRoute.New("Tarn has no Thrift call %.50q; docs/drivers.md lists what it serves", name)
	}
	result, err := call(c, in)
	if err != nil {
		return nil, err
	}
	buffer := thrift.NewTMemoryBuffer()
	out := thrift.NewTBinaryProtocolConf(buffer, nil)
	err = errors.Join(out.WriteMessageBegin(c.Context(), name, thrift.REPLY, sequence), thriftwire.Write(c.Context(), out, result))
	return rest.Bytes{Type: "application/x-thrift", Content: buffer.Bytes()}, err
}

func limitItems() func(items, bytes int) error {
	left := maxItems
	return func(items, _ int) error {
		if left -= items; left < 0 {
			return fmt.Errorf("it has over %d parameters or other items", maxItems)
		}
		return nil
	}
}

package server

import (
	"net/http"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/require"

	"tarn/internal/ground/thriftwire"
)

// thriftID is the handle of a session or of an operation.
type thriftID struct {
	ID struct {
		GUID []byte `thrift:"1"`
	} `thrift:"1"`
}

// thriftRequest has the fields of all the calls that are tried here.
type thriftRequest struct {
	Handle    *thriftID `thrift:"1"`
	Statement *string   `thrift:"2"`
}

type thriftStatus struct {
	Status struct {
		Message string `thrift:"5"`
	} `thrift:"1"`
}

func callThrift[Reply any](f *fixture, token, path, method string, request thriftRequest) Reply {
	f.Helper()
	buffer := thrift.NewTMemoryBuffer()
	out := thrift.NewTBinaryProtocolConf(buffer, nil)
	require.NoError(f, out.WriteMessageBegin(f.Context(), method, thrift.CALL, 1))
	require.NoError(f, thriftwire.Write(f.Context(), out, struct {
		Request thriftRequest `thrift:"1"`
	}{request}))
	answer := f.call(token, "POST "+path, buffer.String())
	require.Equal(f, http.StatusOK, answer.status, answer.body)

	in := thriftwire.ProtocolOver([]byte(answer.body))
	_, _, _, err := in.ReadMessageBegin(f.Context())
	require.NoError(f, err)
	var result struct {
		Reply Reply `thrift:"0"`
	}
	require.NoError(f, thriftwire.Read(f.Context(), in, &result))
	return result.Reply
}

func TestThriftKeepsAPrincipalToItsOwnSessionsAndOperations(t *testing.T) {
	type opened struct {
		Session thriftID `thrift:"3"`
	}
	type started struct {
		Operation thriftID `thrift:"2"`
	}
	f := start(t)
	f.local("CREATE TABLE t AS SELECT 1 AS i")
	for _, path := range []string{"/sql/1.0/warehouses/a", "/sql/1.0/endpoints/a", "/sql/protocolv1/o/1/a"} {
		require.Equal(t, http.StatusUnauthorized, f.call("", "POST "+path, "").status)
		require.Equal(t, http.StatusBadRequest, f.call(f.admin, "POST "+path, "not Thrift").status)
		execute := func(token string) (session, operation thriftRequest) {
			open := callThrift[opened](f, token, path, "OpenSession", thriftRequest{})
			run := callThrift[started](f, token, path, "ExecuteStatement", thriftRequest{&open.Session, new("SELECT * FROM t")})
			return thriftRequest{Handle: &open.Session}, thriftRequest{Handle: &run.Operation}
		}
		failure := func(token, method string, request thriftRequest) string {
			return callThrift[thriftStatus](f, token, path, method, request).Status.Message
		}
		session, operation := execute(f.admin)
		for _, method := range []string{"ExecuteStatement", "GetTables", "GetInfo", "CloseSession"} {
			require.Contains(t, failure(f.guest, method, session), "SESSION_NOT_FOUND", method)
		}
		for _, method := range []string{"GetOperationStatus", "GetResultSetMetadata", "FetchResults"} {
			require.Contains(t, failure(f.guest, method, operation), "STATEMENT_NOT_FOUND", method)
		}
		require.Empty(t, failure(f.guest, "CancelOperation", operation)+failure(f.guest, "CloseOperation", operation))
		require.Empty(t, failure(f.admin, "FetchResults", operation))

		_, own := execute(f.guest)
		require.Contains(t, failure(f.guest, "FetchResults", own), "PERMISSION_DENIED")
	}
}

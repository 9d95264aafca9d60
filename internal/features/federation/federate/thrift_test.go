package federate

import (
	"bytes"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/require"
)

func readReply(t *testing.T, reply []byte, tables *[]Table) error {
	var result tablesResult
	m := message{reply: &result, left: new(fullAllowance)}
	// The list is the result's first field.
	err := m.Read(t.Context(), thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportR(bytes.NewReader(append([]byte("\x0f\x00\x01"), reply...))), nil))
	*tables = result.Tables
	return err
}

func TestAReplyOfMillionsOfEmptyTablesIsRefusedUnread(t *testing.T) {
	var tables []Table
	require.ErrorIs(t, readReply(t, append([]byte("\x0c\x00\x50\x00\x00"), make([]byte, 0x500000)...), &tables), errTooLarge)
	require.Empty(t, tables)
}

func FuzzHiveReply(f *testing.F) {
	f.Add([]byte("\x0c\x00\x00\x00\x01\x0b\x00\x01\x00\x00\x00\x01t\x0d\x00\x09\x0b\x0b\x00\x00\x00\x01\x00\x00\x00\x01k\x00\x00\x00\x00\x00"))
	f.Add([]byte("\x0c\x00\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, reply []byte) {
		var tables []Table
		_ = readReply(t, reply, &tables)
		require.LessOrEqual(t, len(tables), len(reply))
		for _, table := range tables {
			require.True(t, table.Entry().Location.IsZero() == (table.Entry().Definition.Origin.Refusal != ""))
		}
	})
}

package export

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"tarn/internal/ground/types"
)

// sqlNameKey is where Databricks' drivers look for a column's type in SQL.
const sqlNameKey = "Spark:DataType:SqlName"

// sessionZone is the zone in which a driver shows an instant, as Databricks spells UTC.
const sessionZone = "Etc/UTC"

// Stream makes the messages of an Arrow IPC stream, which is a schema and then record batches.
type Stream struct{ rows *batch }

// NewStream returns one whose rows have values of the types in sent. Each column also names the
// type that it has in SQL.
func NewStream(columns []types.Field, sent []types.Type) *Stream {
	fields := make([]arrow.Field, len(columns))
	for i, column := range columns {
		fields[i] = arrow.Field{Name: column.Name, Type: arrowType(sent[i]), Nullable: true}
		fields[i].Metadata = arrow.NewMetadata([]string{sqlNameKey}, []string{column.Type.Upper()})
		if sent[i].Kind == types.Timestamp {
			fields[i].Type = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: sessionZone}
		}
	}
	return &Stream{rows: newBatch(arrow.NewSchema(fields, nil))}
}

// AppendSchema appends the stream's first message.
func (s *Stream) AppendSchema(to []byte) ([]byte, error) {
	return appendMessage(to, ipc.GetSchemaPayload(s.rows.Schema(), memory.DefaultAllocator))
}

// Add adds a row to the next batch.
func (s *Stream) Add(values []any) { s.rows.addRow(values) }

// Size returns about how many bytes the next batch has.
func (s *Stream) Size() int { return s.rows.bytes }

// AppendBatch appends a message with the rows that have been added since the last.
func (s *Stream) AppendBatch(to []byte) ([]byte, error) {
	to = slices.Grow(to, s.rows.bytes)
	err := s.rows.flush(func(rows arrow.RecordBatch) error {
		message, err := ipc.GetRecordBatchPayload(rows)
		if err == nil {
			to, err = appendMessage(to, message)
		}
		return err
	})
	return to, err
}

// EndOfStream follows the last message.
const EndOfStream = "\xff\xff\xff\xff\x00\x00\x00\x00"

func appendMessage(to []byte, message ipc.Payload) ([]byte, error) {
	defer message.Release()
	buffer := bytes.NewBuffer(to)
	_, err := message.WritePayload(buffer)
	return buffer.Bytes(), err
}

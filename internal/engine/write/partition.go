package write

import (
	"fmt"
	"math/big"
	"net/url"
	"strings"
	"time"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/result"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/types"
)

// partition is a partition column.
type partition struct {
	position int
	field    types.Field
	name     string // physical
}

// partitionKey returns what rows are grouped by. The log cannot tell an empty
// value from null.
func partitionKey(value string, t types.Type) string {
	switch t.Kind {
	case types.String:
		return "nullif(" + value + ", '')"
	case types.Binary:
		return "nullif(decode(" + value + "), '')"
	}
	return ducksql.Cast(value, t)
}

// DuckDB names a directory after each key, at up to 12 bytes a character. A text
// that is too long for that is split into several keys.
const (
	pieceLength = 19
	maxPieces   = 16
)

func (p partition) keyName(piece int) string { return fmt.Sprintf("tarn_key_%d_%d", p.position, piece) }

// keys returns the names of the columns for PARTITION_BY, and their select list.
func (p partition) keys(split bool) (names, columns []string) {
	key := partitionKey(ducksql.Column(p.position), p.field.Type)
	values := []string{key}
	if kind := p.field.Type.Kind; split && (kind == types.String || kind == types.Binary) {
		values = nil
		for piece := range maxPieces - 1 {
			values = append(values, fmt.Sprintf("substr(%s, %d, %d)", key, piece*pieceLength+1, pieceLength))
		}
		values = append(values, fmt.Sprintf("substr(%s, %d)", key, len(values)*pieceLength+1))
	}
	for piece, value := range values {
		names, columns = append(names, p.keyName(piece)), append(columns, value+" AS "+p.keyName(piece))
	}
	return names, columns
}

// value returns a file's partition value as the log spells it.
func (p partition) value(keys map[string]string) (*string, error) {
	var text string
	for piece := range maxPieces {
		text += keys[p.keyName(piece)]
	}
	if text == "" {
		return nil, nil
	}
	kind := p.field.Type.Kind
	value, ok := table.ParseValue(text, kind)
	if !ok {
		return nil, table.ErrPartitionValue.New("%s cannot be a value of the partition column %s; keep years from 1 to 9999", text, p.field.Name)
	}
	switch kind {
	case types.Timestamp:
		text = value.(time.Time).Format("2006-01-02T15:04:05.000000Z")
	case types.TimestampNTZ:
		text = value.(time.Time).Format("2006-01-02 15:04:05.000000")
	case types.Decimal:
		text = value.(*big.Rat).FloatString(p.field.Type.Scale)
	case types.Float:
		text = string(result.AppendText(nil, float32(value.(float64)), p.field.Type))
	case types.Double:
		text = string(result.AppendText(nil, value, p.field.Type))
	}
	return &text, nil
}

func (l layout) partitionValues(keys map[string]string) (values delta.PartitionValues, err error) {
	values = delta.PartitionValues{}
	for _, p := range l.partitions {
		if values[p.name], err = p.value(keys); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// directory returns that of a partition, with a final slash.
func (l layout) directory(values delta.PartitionValues) (dir string) {
	const maxName = 255
	for _, p := range l.partitions {
		name := escapeName(p.name) + "=__HIVE_DEFAULT_PARTITION__"
		if text := values[p.name]; text != nil {
			name = escapeName(p.name) + "=" + escapeName(*text)
		}
		// Readers take values from the log, so a name may be cut short.
		dir += name[:min(len(name), maxName)] + "/"
	}
	return dir
}

// escapeName escapes more than Hive does, as Polars cannot find an object whose key
// has a space or is not ASCII.
func escapeName(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

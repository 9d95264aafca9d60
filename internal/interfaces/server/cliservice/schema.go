package cliservice

import (
	"tarn/internal/ground/types"
	"tarn/internal/interfaces/server/warehouse"
)

// The formats of a result.
const arrowFormat, columnsFormat = 0, 1

type metadataReply struct {
	outcome
	Schema      *schema `thrift:"2"`
	Format      int32   `thrift:"0x501"`
	Compressed  bool    `thrift:"0x502"`
	ArrowSchema []byte  `thrift:"0x503"`
	Transfers   bool    `thrift:"0x507"`
}

type schema struct {
	Columns []columnDescription `thrift:"1"`
}

type columnDescription struct {
	Name string `thrift:"1"`
	Type struct {
		Entries []typeEntry `thrift:"1"`
	} `thrift:"2"`
	Position int32  `thrift:"3"`
	Comment  string `thrift:"4"`
}

// typeEntry is a primitive even for a nested type, as drivers take nothing else.
type typeEntry struct {
	Primitive primitive `thrift:"1"`
}

type primitive struct {
	ID         int32       `thrift:"1"`
	Qualifiers *qualifiers `thrift:"2"`
}

type qualifiers struct {
	ByName map[string]qualifier `thrift:"1"`
}

type qualifier struct {
	Number int32 `thrift:"1"`
}

func metadataOf(header warehouse.Header) metadataReply {
	columns := make([]columnDescription, len(header.Columns))
	for i, f := range header.Columns {
		columns[i] = columnDescription{Name: f.Name, Position: int32(i + 1)}
		columns[i].Type.Entries = []typeEntry{{primitiveOf(f.Type)}}
	}
	return metadataReply{Schema: &schema{columns}, Format: arrowFormat, Transfers: header.Transfers}
}

const stringTypeID = 7

// typeIDs lacks the kinds that are sent as strings.
var typeIDs = map[types.Kind]int32{
	types.Boolean: 0, types.Byte: 1, types.Short: 2, types.Integer: 3, types.Long: 4, types.Float: 5, types.Double: 6,
	types.Timestamp: 8, types.TimestampNTZ: 8, types.Binary: 9, types.Array: 10, types.Map: 11, types.Struct: 12,
	types.Decimal: 15, types.Date: 17,
}

func primitiveOf(t types.Type) primitive {
	id, known := typeIDs[t.Kind]
	switch {
	case !known:
		return primitive{ID: stringTypeID}
	case t.Kind == types.Decimal:
		return primitive{ID: id, Qualifiers: &qualifiers{map[string]qualifier{"precision": {int32(t.Precision)}, "scale": {int32(t.Scale)}}}}
	}
	return primitive{ID: id}
}

package delta

import (
	"context"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"tarn/internal/ground/storage"
)

const checkpointRowGroup = 50_000

// WriteCheckpoint writes a checkpoint of s and points the hint at it.
func (s *Snapshot) WriteCheckpoint(ctx context.Context) error {
	// Only a published version may have a checkpoint.
	if err := s.Log.Publish(ctx, s.Version); err != nil {
		return err
	}
	return s.WriteCheckpointTo(ctx, s.Log, func(action Action) (Action, error) { return action, nil })
}

// WriteCheckpointTo writes a checkpoint of s in another log, with each action
// translated, or left out if that gives the zero Action. It is of the classic
// kind, which every protocol allows.
func (s *Snapshot) WriteCheckpointTo(ctx context.Context, target *Log, translate func(Action) (Action, error)) error {
	retention, err := s.Metadata.FileRetention()
	if err != nil {
		return err
	}
	expired := s.Log.now().Add(-retention).UnixMilli()
	txnsExpired := s.txnsExpired()
	var written Tally
	totals := newChecksum(s.State)
	at := target.dir().Join(classicCheckpointName(s.Version))
	err = storage.PutFrom(ctx, target.store, at, func(w io.Writer) error {
		writer, err := s.newCheckpointWriter(w)
		if err != nil {
			return err
		}
		write := func(action Action) error {
			if action.Remove != nil && action.Remove.DeletionTimestamp < expired || action.Txn != nil && txnsExpired(*action.Txn) {
				return nil
			}
			action, err := translate(action)
			if err != nil || action == (Action{}) {
				return err
			}
			written.Count(action)
			if action.Add != nil {
				totals.count(*action.Add)
			}
			return writer.write(action)
		}
		for _, action := range []Action{{Protocol: &s.Protocol}, {Metadata: &s.Metadata}} {
			if err := write(action); err != nil {
				return err
			}
		}
		if err := s.Replay(ctx, Everything, write); err != nil {
			return err
		}
		return writer.close()
	})
	if err != nil {
		return err
	}
	if err := target.writeHint(ctx, hint{Version: s.Version, Actions: written.Actions, Files: written.Files}); err != nil {
		return err
	}
	if target != s.Log {
		return nil // Checksums are not carried into a copy.
	}
	if s.hasInCommitTimestamps() && s.InCommitTimestamp == 0 {
		return nil // The commit is gone, and a checksum must have its time.
	}
	return target.writeChecksum(ctx, s.Version, totals)
}

// txnsExpired returns a test of whether the table lets a transaction identifier be forgotten.
func (s *Snapshot) txnsExpired() func(Txn) bool {
	retention, err := ParseInterval(s.Metadata.Configuration[TxnRetentionProperty])
	expire := err == nil
	return func(txn Txn) bool {
		return expire && txn.LastUpdated != nil && *txn.LastUpdated <= s.Log.now().Add(-retention).UnixMilli()
	}
}

var (
	stringType = arrow.BinaryTypes.String
	intType    = arrow.PrimitiveTypes.Int32
	longType   = arrow.PrimitiveTypes.Int64
	boolType   = arrow.FixedWidthTypes.Boolean
)

func optional(name string, kind arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: kind, Nullable: true}
}

// structOf leaves out the fields that have no type, and is nil if none remains.
func structOf(fields ...arrow.Field) arrow.DataType {
	var typed []arrow.Field
	for _, field := range fields {
		if field.Type != nil {
			typed = append(typed, field)
		}
	}
	if typed == nil {
		return nil
	}
	return arrow.StructOf(typed...)
}

// checkpointSchema lists fields in the order in which checkpointWriter fills them.
func checkpointSchema(statsFields ...arrow.Field) *arrow.Schema {
	textMap, textList := arrow.MapOf(stringType, stringType), arrow.ListOf(stringType)
	file := func(own ...arrow.Field) arrow.DataType {
		return structOf(append([]arrow.Field{
			optional("path", stringType), optional("partitionValues", textMap), optional("size", longType), optional("dataChange", boolType),
			optional("deletionVector", structOf(
				optional("storageType", stringType), optional("pathOrInlineDv", stringType),
				optional("offset", intType), optional("sizeInBytes", intType), optional("cardinality", longType))),
			optional("baseRowId", longType), optional("defaultRowCommitVersion", longType),
		}, own...)...)
	}
	return arrow.NewSchema([]arrow.Field{
		optional("protocol", structOf(
			optional("minReaderVersion", intType), optional("minWriterVersion", intType),
			optional("readerFeatures", textList), optional("writerFeatures", textList))),
		optional("metaData", structOf(
			optional("id", stringType), optional("name", stringType), optional("description", stringType),
			optional("format", structOf(optional("provider", stringType), optional("options", textMap))),
			optional("schemaString", stringType), optional("partitionColumns", textList),
			optional("configuration", textMap), optional("createdTime", longType))),
		optional("txn", structOf(optional("appId", stringType), optional("version", longType), optional("lastUpdated", longType))),
		optional("domainMetadata", structOf(optional("domain", stringType), optional("configuration", stringType), optional("removed", boolType))),
		optional("add", file(append([]arrow.Field{
			optional("modificationTime", longType), optional("tags", textMap), optional("clusteringProvider", stringType),
		}, statsFields...)...)),
		optional("remove", file(optional("deletionTimestamp", longType), optional("extendedFileMetadata", boolType))),
	}, nil)
}

type checkpointWriter struct {
	file                                    *pqarrow.FileWriter
	rows                                    *array.RecordBuilder
	jsonStats, structStats, structPartition bool
}

func (s *Snapshot) newCheckpointWriter(out io.Writer) (*checkpointWriter, error) {
	w := &checkpointWriter{
		jsonStats:   !strings.EqualFold(s.Metadata.Configuration[JSONStatsProperty], "false"),
		structStats: s.Metadata.Enabled(StructStatsProperty),
	}
	var statsFields []arrow.Field
	if w.jsonStats {
		statsFields = append(statsFields, optional("stats", stringType))
	}
	if w.structStats {
		stats, partitions := s.parsedFields()
		statsFields, w.structPartition = append(statsFields, stats, partitions), partitions.Type != nil
	}
	w.rows = array.NewRecordBuilder(memory.DefaultAllocator, checkpointSchema(statsFields...))
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryDefault(false))
	var err error
	// The Parquet writer closes what it can, and the end of the stream is not its to say.
	w.file, err = pqarrow.NewFileWriter(w.rows.Schema(), struct{ io.Writer }{out}, properties, pqarrow.DefaultWriterProps())
	return w, err
}

func (w *checkpointWriter) write(action Action) error {
	next := 0
	begin := func(present bool) *row {
		next++
		return beginRow(w.rows.Field(next-1), present)
	}
	if p, r := action.Protocol, begin(action.Protocol != nil); r != nil {
		r.int32(new(int32(p.MinReaderVersion))).int32(new(int32(p.MinWriterVersion)))
		appendList(r, p.ReaderFeatures)
		appendList(r, p.WriterFeatures)
	}
	if m, r := action.Metadata, begin(action.Metadata != nil); r != nil {
		r.text(m.ID).optionalText(m.Name).optionalText(m.Description)
		beginRow(r.next(), true).text("parquet").textMap(m.Format.Options)
		appendList(r.text(m.SchemaString), append([]string{}, m.PartitionColumns...))
		r.textMap(m.Configuration).int64(m.CreatedTime)
	}
	if t, r := action.Txn, begin(action.Txn != nil); r != nil {
		r.text(t.AppID).int64(&t.Version).int64(t.LastUpdated)
	}
	if d, r := action.Domain, begin(action.Domain != nil); r != nil {
		r.text(d.Domain).text(d.Configuration).bool(d.Removed)
	}
	if r := begin(action.Add != nil); r != nil {
		w.appendAdd(r, action.Add)
	}
	if f, r := action.Remove, begin(action.Remove != nil); r != nil {
		r.text(f.Path).nullableMap(f.PartitionValues).int64(f.Size).bool(false).deletionVector(f.DeletionVector)
		r.int64(f.BaseRowID).int64(f.DefaultRowCommitVersion).int64(&f.DeletionTimestamp).bool(f.ExtendedFileMetadata)
	}
	if w.rows.Field(0).Len() < checkpointRowGroup {
		return nil
	}
	return w.flush()
}

func (w *checkpointWriter) appendAdd(r *row, f *Add) {
	r.text(f.Path).nullableMap(f.PartitionValues).int64(&f.Size).bool(false).deletionVector(f.DeletionVector)
	r.int64(f.BaseRowID).int64(f.DefaultRowCommitVersion).int64(&f.ModificationTime)
	if len(f.Tags) == 0 {
		r.next().AppendNull()
	} else {
		r.textMap(f.Tags)
	}
	r.optionalText(f.ClusteringProvider)
	if w.jsonStats {
		r.optionalText(f.Stats)
	}
	if w.structStats {
		appendParsedJSON(r.next(), []byte(f.Stats))
	}
	if w.structPartition {
		appendParsedPartitions(r.next().(*array.StructBuilder), f.PartitionValues)
	}
}

func (w *checkpointWriter) flush() error {
	batch := w.rows.NewRecordBatch()
	defer batch.Release()
	if batch.NumRows() == 0 {
		return nil
	}
	return w.file.Write(batch)
}

func (w *checkpointWriter) close() error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.file.Close()
}

package delta

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"tarn/internal/formats/datafile"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
)

// A batch of a checkpoint has so many rows or, by its footer, about so many bytes.
const checkpointBatch, checkpointBatchBytes = 4096, 16 << 20

// decodeParquet streams the actions of a checkpoint or sidecar. Content that is far away
// is fetched in few requests.
func decodeParquet(ctx context.Context, at fmt.Stringer, content *io.SectionReader, far bool, want Projection, visit func(Action) error) error {
	checkpoint := parquetActions{content: content, want: want}
	if far {
		checkpoint.far = &prefetched{file: content}
		checkpoint.content = io.NewSectionReader(checkpoint.far, 0, content.Size())
	}
	// The next batch is decoded on another core while this one is visited.
	type decoded struct {
		batch column
		err   error
	}
	ahead := make(chan decoded, 1)
	decode := func() {
		var d decoded
		d.err = datafile.CatchPanic(func() error {
			batch, err := checkpoint.next(ctx)
			if err == nil {
				d.batch = column{array.RecordToStructArray(batch)}
			}
			return err
		})
		ahead <- d
	}
	var decoding sync.WaitGroup
	defer decoding.Wait()
	var actions []Action
	for decode(); ; {
		d := <-ahead
		err := d.err
		if err == nil {
			decoding.Go(decode)
			err = datafile.CatchPanic(func() error {
				actions = appendActions(actions[:0], d.batch)
				return nil
			})
		}
		switch {
		case errors.Is(err, errStop):
			return nil
		case errors.Is(err, datafile.ErrOverRation):
			return ErrLogTooLarge.New("a few rows of the checkpoint %s expand to over 512 MiB; delete it if the commits before it remain, and keep statistics for fewer columns", at)
		case err != nil && fault.ClassOf(err) == fault.ErrInternal:
			return ErrDamagedLog.New("the checkpoint %s is damaged (%v); restore it from a backup, or delete it if the commits before it remain", at, err)
		case err != nil:
			return err
		}
		for _, action := range actions {
			if err := visit(action); err != nil {
				return err
			}
		}
	}
}

// parquetActions reads a checkpoint one row group at a time.
type parquetActions struct {
	content *io.SectionReader
	far     *prefetched // what content reads from, unless it is at hand
	want    Projection
	memory  datafile.Ration

	file      *pqarrow.FileReader
	nextGroup int
	records   pqarrow.RecordReader
}

func (p *parquetActions) open() error {
	if size := p.content.Size(); p.far != nil {
		if err := p.far.fetch([]storage.Span{{Start: max(0, size-footerBytes), End: size}}); err != nil {
			return err
		}
	}
	reader, err := file.NewParquetReader(p.content, file.WithReadProps(parquet.NewReaderProperties(&p.memory)))
	if err != nil {
		return err
	}
	if p.file, err = pqarrow.NewFileReader(reader, pqarrow.ArrowReadProperties{BatchSize: batchRows(reader.MetaData())}, &p.memory); err != nil {
		return err
	}
	// The library reads every map of an action that it knows of, whichever columns it is asked for.
	for i := range p.file.Manifest.Fields {
		action := &p.file.Manifest.Fields[i]
		action.Children = slices.DeleteFunc(slices.Clone(action.Children), func(child pqarrow.SchemaField) bool {
			return !p.want.needs(action.Field.Name + "." + child.Field.Name)
		})
	}
	return nil
}

func batchRows(footer *metadata.FileMetaData) int64 {
	rows := min(checkpointBatch, footer.NumRows+1)
	for _, group := range footer.RowGroups {
		rowBytes := group.TotalByteSize / max(group.NumRows, 1)
		rows = min(rows, checkpointBatchBytes/max(rowBytes, 1)+1)
	}
	return rows
}

// next returns errStop at the end.
func (p *parquetActions) next(ctx context.Context) (arrow.RecordBatch, error) {
	if p.file == nil {
		if err := p.open(); err != nil {
			return nil, err
		}
	}
	for ; ; p.nextGroup++ {
		if p.records != nil {
			var batch arrow.RecordBatch
			var err error
			p.memory.Within(func() { batch, err = p.records.Read() })
			if err != io.EOF { //nolint:errorlint // A wrapped EOF is a file cut short.
				return batch, err
			}
			p.records = nil
		}
		if p.nextGroup == p.file.ParquetReader().NumRowGroups() {
			return nil, errStop
		}
		group := p.file.ParquetReader().MetaData().RowGroup(p.nextGroup)
		columns, err := p.columns(group)
		if err == nil && p.far != nil {
			err = p.prefetch(columns)
		}
		if err == nil && len(columns) > 0 {
			p.records, err = p.file.GetRecordReader(ctx, columns, []int{p.nextGroup})
		}
		if err != nil {
			return nil, err
		}
	}
}

// columns returns the wanted columns of a row group, less the actions and the file
// fields that are null throughout. That is most of them.
func (p *parquetActions) columns(group *metadata.RowGroupMetaData) ([]int, error) {
	var columns []int
	used := map[string]bool{}
	statistics := map[string]metadata.TypedStatistics{}
	part := func(i int) string {
		column := group.Schema.Column(i)
		path := column.ColumnPath()
		if len(path) > 1 && (path[0] == "add" || path[0] == "remove") && column.MaxRepetitionLevel() == 0 {
			return path[:2].String()
		}
		return path[0]
	}
	for i := range group.NumColumns() {
		column := group.Schema.Column(i)
		if !p.want.needs(column.Path()) {
			continue
		}
		chunk, err := group.ColumnChunk(i)
		if err != nil {
			return nil, err
		}
		stats, _ := chunk.Statistics()
		if stats != nil && stats.HasNullCount() {
			statistics[column.Path()] = stats
		}
		if statistics[column.Path()] == nil || stats.NullCount() != chunk.NumValues() {
			used[part(i)], used[column.ColumnPath()[0]] = true, true
		}
		columns = append(columns, i)
	}
	// Statistics as structs only stand in for those that are missing as text.
	if paths, texts := statistics["add.path"], statistics["add.stats"]; paths != nil && texts != nil &&
		texts.NullCount() == paths.NullCount() && texts.HasMinMax() && len(texts.EncodeMin()) > 0 {
		used["add.stats_parsed"] = false
	}
	return slices.DeleteFunc(columns, func(i int) bool { return !used[part(i)] }), nil
}

func (p *parquetActions) prefetch(columns []int) error {
	chunks := p.file.ParquetReader().MetaData().RowGroups[p.nextGroup].Columns
	return p.far.fetch(slice.Map(columns, func(i int) storage.Span { return datafile.ChunkSpan(chunks[i].MetaData) }))
}

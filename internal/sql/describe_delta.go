package sql

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/redact"
	"tarn/internal/ground/slice"
	"tarn/internal/sql/syntax"
)

type detailRow struct {
	Format           string            `column:"format"`
	ID               string            `column:"id"`
	Name             *string           `column:"name"`
	Description      *string           `column:"description"`
	Location         string            `column:"location"`
	CreatedAt        *time.Time        `column:"createdAt"`
	LastModified     *time.Time        `column:"lastModified"`
	Partitions       []string          `column:"partitionColumns"`
	Clustering       []string          `column:"clusteringColumns"`
	Files            int64             `column:"numFiles"`
	Bytes            int64             `column:"sizeInBytes"`
	Properties       map[string]string `column:"properties"`
	MinReaderVersion int32             `column:"minReaderVersion"`
	MinWriterVersion int32             `column:"minWriterVersion"`
	Features         []delta.Feature   `column:"tableFeatures"`
	AutoClustering   bool              `column:"clusterByAuto"`
}

func (x *execution) describeDetail(ctx context.Context, s *syntax.DescribeDetail) (Result, error) {
	table, err := x.readAsOf(ctx, x.caller.Tables.ReadLog, s.Table, nil)
	if err != nil {
		return Result{}, err
	}
	// Listing the whole log takes a round trip for each thousand commits.
	var timeline *delta.Timeline
	var listing errgroup.Group
	defer listing.Wait() //nolint:errcheck // It is checked below, unless something else has failed.
	listing.Go(func() (err error) {
		timeline, err = table.Snapshot.Timeline(ctx)
		return err
	})
	var live evolve.FileCount
	for add, err := range table.Snapshot.Files(ctx, delta.Paths) {
		if err != nil {
			return Result{}, err
		}
		live.Count(add)
	}
	clustering, err := evolve.Clustering(ctx, table.Snapshot)
	if err != nil {
		return Result{}, err
	}
	chosen, err := x.caller.Optimize.ChosenKeys(ctx, table)
	if err := cmp.Or(err, listing.Wait()); err != nil {
		return Result{}, err
	}
	// A log may hold a checkpoint of its last version and no commit.
	modified, err := timeline.Time(ctx, table.Snapshot.Version)
	state := table.Snapshot.Unfenced()
	row := detailRow{
		Format: "delta", ID: state.Metadata.ID, Name: OrNull(state.Metadata.Name),
		Description: OrNull(cmp.Or(table.Entry.Comment, state.Metadata.Description)),
		Location:    table.Snapshot.Log.Root().String(), LastModified: OrNull(modified),
		Partitions: state.Metadata.PartitionColumns, Clustering: slice.Map(append(clustering, chosen...), evolve.Path.String),
		Files: live.Files, Bytes: live.Bytes, Properties: redact.Map(state.Metadata.Configuration),
		MinReaderVersion: int32(state.Protocol.MinReaderVersion), MinWriterVersion: int32(state.Protocol.MinWriterVersion),
		Features: state.Protocol.Features(), AutoClustering: len(chosen) > 0 || state.Metadata.Enabled(evolve.AutoClusteringProperty),
	}
	if table.Entry.ID != "" {
		row.Name = new(table.Entry.FullName().String())
	}
	if created := state.Metadata.CreatedTime; created != nil {
		row.CreatedAt = new(metastore.Millis(*created).Time())
	}
	return Tabulate([]detailRow{row}), ignoring(true, err, delta.ErrVersionNotFound)
}

type historyRow struct {
	Version        int64                  `column:"version"`
	Timestamp      time.Time              `column:"timestamp"`
	UserID         *string                `column:"userId"`
	UserName       *string                `column:"userName"`
	Operation      *string                `column:"operation"`
	Parameters     map[string]delta.Text  `column:"operationParameters"`
	Job            *map[string]delta.Text `column:"job"`
	Notebook       *map[string]delta.Text `column:"notebook"`
	ClusterID      *string                `column:"clusterId"`
	ReadVersion    *int64                 `column:"readVersion"`
	IsolationLevel *string                `column:"isolationLevel"`
	IsBlindAppend  *bool                  `column:"isBlindAppend"`
	Metrics        map[string]delta.Text  `column:"operationMetrics"`
	UserMetadata   *delta.Text            `column:"userMetadata"`
	EngineInfo     *string                `column:"engineInfo"`
}

func (x *execution) describeHistory(ctx context.Context, s *syntax.DescribeHistory) (Result, error) {
	table, err := x.readAsOf(ctx, x.caller.Tables.ReadLog, s.Table, nil)
	if err != nil {
		return Result{}, err
	}
	timeline, err := table.Snapshot.Timeline(ctx)
	if err != nil {
		return Result{}, err
	}
	entries, err := timeline.History(ctx, int(*cmp.Or(s.Limit, new(int64(-1)))))
	present := func(values map[string]delta.Text) *map[string]delta.Text {
		if values == nil {
			return nil
		}
		return &values
	}
	return Tabulate(slice.Map(entries, func(e delta.HistoryEntry) historyRow {
		return historyRow{
			e.Version, e.Time, OrNull(e.UserID), OrNull(e.UserName), OrNull(e.Operation), e.OperationParameters,
			present(e.Job), present(e.Notebook), OrNull(e.ClusterID), e.ReadVersion, OrNull(e.IsolationLevel),
			e.IsBlindAppend, e.OperationMetrics, OrNull(e.UserMetadata), OrNull(e.EngineInfo),
		}
	})), err
}

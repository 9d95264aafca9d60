package explorer

import (
	"context"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/features/sizes"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/redact"
	"tarn/internal/ground/types"
	"tarn/internal/sql"
	"tarn/internal/sql/syntax"
)

func tableTabs(table metastore.Table) []tab {
	tabs := []tab{{"overview", about}, queued("sample", sample), {"permissions", permissions}, {"lineage", lineage}}
	if table.Format != metastore.Delta {
		return tabs
	}
	return append(slices.Insert(tabs, 2, queued("history", history)), queued("files", fileSizes), queued("maintenance", maintenance))
}

type aboutTab struct {
	Columns    []types.Field
	Partitions []string
	Properties map[string]string
	// Snapshot is nil unless the table is Delta. Unread is why its log could not be read.
	Snapshot *delta.Snapshot
	Unread   error
}

// Partitioned reports whether a column is a partition column.
func (a aboutTab) Partitioned(name string) bool { return slices.Contains(a.Partitions, name) }

func about(ctx context.Context, v *visit, p *objectPage) (any, error) {
	d := p.Table.Definition
	a := aboutTab{Columns: d.Columns, Partitions: d.PartitionColumns, Properties: d.Properties}
	if p.Table.Format != metastore.Delta {
		return a, nil
	}
	var table tables.Table
	if table, a.Unread = v.caller.Tables.Inspect(ctx, access.Ref{Name: p.Table.FullName()}); a.Unread == nil {
		s := table.Snapshot
		a = aboutTab{Columns: s.Schema.Fields, Partitions: s.Metadata.PartitionColumns, Properties: redact.Map(s.Metadata.Configuration), Snapshot: s}
	}
	return a, nil
}

func sample(ctx context.Context, v *visit, p *objectPage) (any, error) {
	return v.tabulate(ctx, syntax.Split(p.Select()))
}

func history(ctx context.Context, v *visit, p *objectPage) (any, error) {
	return v.tabulate(ctx, syntax.Split(`SELECT version, timestamp, operation, userName AS `+"`user`"+`, engineInfo AS engine, operationMetrics AS metrics,
		operationParameters AS parameters FROM (DESCRIBE HISTORY `+sql.QuoteFullName(p.Table.FullName())+` LIMIT 100) ORDER BY version DESC`))
}

func maintenance(ctx context.Context, v *visit, p *objectPage) (any, error) {
	return v.caller.Optimize.TableStatus(ctx, access.Ref{Name: p.Table.FullName()})
}

type histogram struct {
	Files, Bytes, Mean, Tallest int64
	Bins                        []bin
}

type bin struct {
	Label string
	Files int64
}

func fileSizes(ctx context.Context, v *visit, p *objectPage) (any, error) {
	measured, err := v.caller.Sizes.FileSizes(ctx, access.Ref{Name: p.Table.FullName()})
	h := histogram{Files: measured.Files, Bytes: measured.Bytes, Mean: measured.Bytes / max(measured.Files, 1), Tallest: slices.Max(measured.Classes[:])}
	limit := func(class int) string {
		return strings.Replace(humanize.IBytes(uint64(sizes.FileClassLimit(class))), ".0", "", 1)
	}
	for class, files := range measured.Classes {
		label := "under " + limit(0)
		if class == len(measured.Classes)-1 {
			label = limit(class-1) + " or more"
		} else if class > 0 {
			label = limit(class-1) + " to " + limit(class)
		}
		h.Bins = append(h.Bins, bin{label, files})
	}
	return h, err
}

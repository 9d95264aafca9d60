package maintain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"encoding/json"

	"github.com/google/uuid"

	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// Refusals of the columns to order rows by.
var (
	ErrKeyIsPartition   = fault.Class{Name: "DELTA_ZORDERING_ON_PARTITION_COLUMN", State: "42P10"}
	ErrKeyWithoutStats  = fault.Class{Name: "DELTA_ZORDERING_ON_COLUMN_WITHOUT_STATS", State: "KD00D"}
	ErrZOrderOnClusters = fault.Class{Name: "DELTA_CLUSTERING_WITH_ZORDER_BY", State: "42613"}
)

// Files that were ordered together form a run. Their tags say by what, so that
// clustering needs no table feature.
const (
	keysTag  = "tarn.clusteredBy"
	runTag   = "tarn.run"
	provider = "tarn"
)

const (
	// maxMergeBytes bounds the spill and staging space, and the work that a conflict wastes.
	maxMergeBytes = 8 << 30
	// A run of sealedRunBytes is never merged with others.
	sealedRunBytes = 1 << 30
	// A run or file of up to cheapBytes is rewritten for the sake of any other.
	cheapBytes = 8 << 20
	// A selective query reads about one of a run's files.
	filesPerRun, minClusteredBytes = 64, 1 << 20
	purgeablePercent               = 10
)

// CheckKeys refuses columns by which ordering would not let queries skip files.
func CheckKeys(table *delta.Snapshot, keys []evolve.Path) error {
	_, err := physicalKeys(table, keys)
	return err
}

func physicalKeys(table *delta.Snapshot, keys []evolve.Path) ([][]string, error) {
	physical := make([][]string, len(keys))
	for i, key := range keys {
		field := types.Field{Type: table.Schema}
		for _, name := range key {
			at := field.Type.Index(name)
			if at < 0 {
				return nil, evolve.ErrColumnNotFound.New("the table has no column %s; DESCRIBE TABLE lists its columns", key)
			}
			field = field.Type.Fields[at]
			physical[i] = append(physical[i], table.Mapping().PhysicalName(field))
		}
		switch {
		case len(key) == 1 && table.Metadata.IsPartition(field):
			return nil, ErrKeyIsPartition.New("%s is a partition column, so each file has one value of it already; order by other columns", key)
		case !write.HasBounds(table, key):
			return nil, ErrKeyWithoutStats.New("the table keeps no minimum and maximum of %s, so ordering by it would skip no file; choose a column of a simple type other than BINARY, and list it in delta.dataSkippingStatsColumns if it is not among the first 32", key)
		}
	}
	return physical, nil
}

// FileBytes returns the size of the files in which so many bytes are clustered.
func FileBytes(table *delta.Snapshot, bytes int64) int64 {
	target, set := write.TargetSize(table.Metadata)
	if set {
		return target
	}
	return min(max(bytes/filesPerRun, minClusteredBytes), target)
}

// policy decides which files of a table are worth rewriting.
type policy struct {
	table  *delta.Snapshot
	target int64
	keys   []evolve.Path
	// tag is what keysTag holds in a file that is ordered by the keys.
	tag  string
	full bool
	// purge, if set, picks the only files to rewrite.
	purge func(delta.ScanFile) bool
}

func newPolicy(ctx context.Context, table *delta.Snapshot, zOrderBy []evolve.Path) (p policy, err error) {
	p.table = table
	p.target, _ = write.TargetSize(table.Metadata)
	if p.keys, err = evolve.Clustering(ctx, table); err != nil {
		return p, err
	}
	if len(zOrderBy) > 0 {
		if len(p.keys) > 0 {
			return p, ErrZOrderOnClusters.New("the table has clustering columns; leave out ZORDER BY, or change them with ALTER TABLE ... CLUSTER BY")
		}
		p.keys = zOrderBy
	}
	physical, err := physicalKeys(table, p.keys)
	p.tag = jsonText(physical)
	return p, err
}

// jsonText encodes names, which cannot fail.
func jsonText(names any) string {
	text, _ := json.Marshal(names)
	return string(text)
}

// slim keeps of a file's statistics only its number of rows.
func slim(add delta.Add, number int) delta.ScanFile {
	rows, counted := add.NumRecords()
	add.Stats = ""
	if counted {
		add.Stats = fmt.Sprintf(`{"numRecords":%d}`, rows)
	}
	return delta.ScanFile{Add: add, Number: number}
}

func isPurgeable(file delta.ScanFile) bool {
	if file.DeletionVector == nil {
		return false
	}
	rows, _ := file.NumRecords()
	return 100*file.DeletionVector.Cardinality >= purgeablePercent*rows
}

// isUnclustered leaves alone what another engine has clustered, as the protocol asks.
func (p policy) isUnclustered(file delta.ScanFile) bool {
	return len(p.keys) > 0 && file.Tags[keysTag] != p.tag && !isOthers(file)
}

func isOthers(file delta.ScanFile) bool {
	return file.ClusteringProvider != "" && file.ClusteringProvider != provider
}

// isSmall does not count ordered files, which are small by design.
func (p policy) isSmall(file delta.ScanFile) bool {
	return len(p.keys) == 0 && file.Size < p.target/2 && file.Tags[keysTag] == "" && file.Tags["ZCUBE_ID"] == "" && !isOthers(file)
}

func (p policy) isDue(file delta.ScanFile) bool {
	if p.purge != nil {
		return p.purge(file)
	}
	return p.full || isPurgeable(file) || p.isUnclustered(file)
}

// byPartition groups files by the exact text of their partition values, oldest first.
func byPartition(files []delta.ScanFile) [][]delta.ScanFile {
	groups := map[string][]delta.ScanFile{}
	for _, file := range files {
		var key string
		if len(file.PartitionValues) > 0 {
			key = jsonText(file.PartitionValues)
		}
		groups[key] = append(groups[key], file)
	}
	var partitions [][]delta.ScanFile
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		slices.SortFunc(groups[key], func(a, b delta.ScanFile) int {
			return cmp.Or(cmp.Compare(a.ModificationTime, b.ModificationTime), cmp.Compare(a.Path, b.Path))
		})
		partitions = append(partitions, groups[key])
	}
	return partitions
}

// unit is files that are rewritten all or not at all: a run, or one small file.
type unit struct {
	files []delta.ScanFile
	bytes int64
}

// sort parts a partition's files into those that are due, and units that gain
// from being merged with others. The smallest of those come first.
func (p policy) sort(partition []delta.ScanFile) (due []delta.ScanFile, optional []unit) {
	runs := map[string]int{}
	for _, file := range partition {
		switch run := file.Tags[runTag]; {
		case p.isDue(file):
			due = append(due, file)
		case p.purge != nil:
		case p.isSmall(file):
			optional = append(optional, unit{[]delta.ScanFile{file}, file.Size})
		case len(p.keys) > 0 && !isOthers(file):
			if _, seen := runs[run]; !seen {
				runs[run], optional = len(optional), append(optional, unit{})
			}
			u := &optional[runs[run]]
			u.files, u.bytes = append(u.files, file), u.bytes+file.Size
		}
	}
	slices.SortStableFunc(optional, func(a, b unit) int { return cmp.Compare(a.bytes, b.bytes) })
	return due, slices.DeleteFunc(optional, func(u unit) bool { return u.bytes >= sealedRunBytes })
}

// choose returns the files of a partition to rewrite, in the partition's order. A
// unit joins only a merge that makes it half as large again, so a row is rewritten a
// logarithmic number of times and a query meets as many runs.
func (p policy) choose(partition []delta.ScanFile, budget int64) []delta.ScanFile {
	due, optional := p.sort(partition)
	chosen := map[int]bool{}
	var bytes int64
	for _, file := range due {
		if bytes+file.Size <= budget {
			chosen[file.Number], bytes = true, bytes+file.Size
		}
	}
	n := 0
	for ; n < len(optional) && bytes+optional[n].bytes <= budget; n++ {
		bytes += optional[n].bytes
	}
	for ; n > 0 && optional[n-1].bytes > max(min(cheapBytes, p.target/2), 2*(bytes-optional[n-1].bytes)); n-- {
		bytes -= optional[n-1].bytes
	}
	if len(chosen) == 0 && n < 2 {
		return nil
	}
	for _, u := range optional[:n] {
		for _, file := range u.files {
			chosen[file.Number] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(partition), func(file delta.ScanFile) bool { return !chosen[file.Number] })
}

// plan returns the files to rewrite in each partition, and counts those that the
// budget leaves out. Partitions with the most files go first.
func (p policy) plan(files []delta.ScanFile, budget int64) (chosen [][]delta.ScanFile, left Tally) {
	budget = cmp.Or(budget, math.MaxInt64)
	partitions := byPartition(files)
	slices.SortStableFunc(partitions, func(a, b []delta.ScanFile) int { return len(b) - len(a) })
	for _, partition := range partitions {
		own := p.choose(partition, math.MaxInt64)
		if wanted := tally(own); wanted.Bytes > budget {
			own = p.choose(partition, budget)
			left = left.plus(wanted.minus(tally(own)))
		}
		if len(own) > 0 {
			chosen, budget = append(chosen, own), budget-tally(own).Bytes
		}
	}
	return chosen, left
}

// shares groups the merges of some partitions. Each share ends on reaching a number of files or bytes.
func (p policy) shares(chosen [][]delta.ScanFile, mergeBytes int64, enough Tally) (shares []Share) {
	filled := enough
	for _, partition := range chosen {
		for _, merge := range p.merges(partition, mergeBytes) {
			if filled.Files >= enough.Files || filled.Bytes >= enough.Bytes {
				shares, filled = append(shares, nil), Tally{}
			}
			last := len(shares) - 1
			shares[last], filled = append(shares[last], merge), filled.plus(tally(merge.Files))
		}
	}
	return shares
}

// merges divides the chosen files of a partition evenly, into parts of at most about some bytes.
func (p policy) merges(files []delta.ScanFile, most int64) (merges []write.Merge) {
	// Smaller parts would make small files, or more runs for each query to look in.
	most = max(most, 2*p.target)
	if most > maxMergeBytes || len(p.keys) > 0 {
		most = maxMergeBytes
	}
	bytes := tally(files).Bytes
	for _, part := range chunks(files, bytes/(bytes/most+1)+1, math.MaxInt) {
		merge := write.Merge{Files: part, FileBytes: p.target, Decode: p.full || p.purge != nil}
		if len(p.keys) > 0 {
			for _, key := range p.keys {
				merge.Keys = append(merge.Keys, key)
			}
			merge.FileBytes, merge.Tags = FileBytes(p.table, tally(part).Bytes), map[string]string{keysTag: p.tag, runTag: uuid.NewString()}
			if p.table.Protocol.Has(delta.Clustering) {
				merge.Provider = provider
			}
		}
		merges = append(merges, merge)
	}
	return merges
}

// chunks cuts files into parts, each of which ends on reaching a size or a number.
func chunks(files []delta.ScanFile, bytes int64, count int) (parts [][]delta.ScanFile) {
	for len(files) > 0 {
		n := 0
		for size := int64(0); n < min(len(files), count) && size < bytes; n++ {
			size += files[n].Size
		}
		parts, files = append(parts, files[:n:n]), files[n:]
	}
	return parts
}

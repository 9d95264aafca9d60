package excerpt

import (
	"tarn/internal/engine/query/duck"
)

// vectorBytes is the most that one of DuckDB's vectors should hold. Each of its threads reads
// a vector of rows at a time, however wide they are, and cannot spill it.
const vectorBytes = 128 << 20

// rowsPerSlice returns how many rows of a group make up vectorBytes in the columns that can be trimmed.
func (p *planner) rowsPerSlice(g group) int64 {
	var bytes int64
	for _, c := range p.columns {
		if chunk := p.RowGroups[g.number].Columns[c.leaves[0]]; c.isFlat() && chunk.IsSetOffsetIndexOffset() {
			bytes += chunk.MetaData.TotalUncompressedSize
		}
	}
	return max(vectorBytes/max(bytes/g.rows.len(), 1), 1)
}

func (p *planner) isWide(g group) bool {
	return p.rowsPerSlice(g) < min(g.wanted.len(), duck.PartRows)
}

// sliceWide repeats each wide group, with some of its rows wanted each time. The others are
// then nulls, which take no room.
func (p *planner) sliceWide(groups []group) (sliced []group) {
	// A footer's word must not make for endless copies of the columns that stay whole.
	const mostSlices = 256
	for _, g := range groups {
		step := g.wanted.len()
		if p.isWide(g) {
			step = max(p.rowsPerSlice(g), g.wanted.len()/mostSlices+1)
		}
		for start := g.wanted.start; start < g.wanted.end; start += step {
			slice := g
			slice.wanted = rowRange{start, min(start+step, g.wanted.end)}
			sliced = append(sliced, slice)
		}
	}
	return sliced
}

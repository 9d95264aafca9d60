package excerpt

import (
	"tarn/internal/engine/query/duck"
)

const (
	// vectorBytes is the most that one of DuckDB's vectors should hold. Each of its threads reads
	// a vector of rows at a time, however wide they are, and cannot spill it.
	vectorBytes = 128 << 20
	// Each slice has a footer, and a copy of the columns that stay whole. A sound file is within
	// these limits, and another is left to DuckDB, which has a limit on its memory.
	maxSlices, maxSlicedRows = 256, 1 << 20
)

// widestLeaf returns the largest of a group's chunks that can be trimmed, and how many rows
// make up vectorBytes in all of those.
func (p *planner) widestLeaf(g group) (widest int, rows int64) {
	var total, most float64
	for _, c := range p.columns {
		chunk := p.RowGroups[g.number].Columns[c.Leaves.Start]
		if !isFlat(c) || !chunk.IsSetOffsetIndexOffset() {
			continue
		}
		bytes := float64(chunk.MetaData.TotalUncompressedSize)
		if bytes > most {
			widest, most = c.Leaves.Start, bytes
		}
		total += bytes
	}
	return widest, int64(vectorBytes / max(total/float64(g.rows.len()), 1))
}

func (p *planner) isWide(g group) bool {
	_, rows := p.widestLeaf(g)
	return rows < min(g.wanted.len(), duck.PartRows) && g.rows.len() <= maxSlicedRows
}

// sliceWide repeats each wide group, with some of its rows wanted each time. The others are
// then nulls, which take no room.
func (p *planner) sliceWide(groups []group) (sliced []group) {
	for _, g := range groups {
		sliced = append(sliced, p.slices(g)...)
		if len(sliced) > len(groups)+maxSlices {
			return groups
		}
	}
	return sliced
}

// slices cuts a group's wanted rows where pages of its widest column start.
func (p *planner) slices(g group) (cut []group) {
	if !p.isWide(g) {
		return []group{g}
	}
	leaf, rows := p.widestLeaf(g)
	rest := g
	for _, page := range g.index(leaf).pages {
		if at := page.rows.start; at > rest.wanted.start && at < rest.wanted.end && page.rows.end-rest.wanted.start > rows {
			first := rest
			first.wanted.end, rest.wanted.start = at, at
			cut = append(cut, first)
		}
	}
	return append(cut, rest)
}

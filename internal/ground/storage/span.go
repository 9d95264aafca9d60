package storage

import (
	"cmp"
	"slices"
)

// Span is the bytes of an object from Start up to End.
type Span struct{ Start, End int64 }

// Len returns how many bytes that is.
func (s Span) Len() int64 { return s.End - s.Start }

// Covers reports whether another span is a real one, and lies within s.
func (s Span) Covers(inner Span) bool {
	return s.Start <= inner.Start && inner.Start <= inner.End && inner.End <= s.End
}

// Coalesce returns spans in order, with those joined that are at most gap bytes apart.
func Coalesce(spans []Span, gap int64) (joined []Span) {
	byStart := func(a, b Span) int { return cmp.Compare(a.Start, b.Start) }
	for _, s := range slices.SortedFunc(slices.Values(spans), byStart) {
		if last := len(joined) - 1; last >= 0 && s.Start-joined[last].End <= gap {
			joined[last].End = max(joined[last].End, s.End)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// Cut returns s in pieces of a length, of which the last may be shorter.
func (s Span) Cut(length int64) (pieces []Span) {
	for start := s.Start; start < s.End; start += length {
		pieces = append(pieces, Span{start, min(start+length, s.End)})
	}
	return pieces
}

package datafile

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
)

// flaw is what would keep DuckDB from reading a leaf right.
type flaw int

const (
	// inFooter is gone once the footer has been written as it was decoded.
	inFooter flaw = iota + 1
	// inPages takes arrow-go to read the pages, and write others.
	inPages
)

func (f *Footer) note(leaf int, found flaw) { f.Leaves[leaf].flaw = max(f.Leaves[leaf].flaw, found) }

// NeedsMending reports whether DuckDB can read a column right only after Mend.
func (f *Footer) NeedsMending(column Node) bool {
	return len(shreddedIn(column)) > 0 ||
		slices.ContainsFunc(f.Leaves[column.Leaves.Start:column.Leaves.End], func(leaf Leaf) bool { return leaf.flaw != 0 })
}

// Mend makes a copy of a file, of which f is the footer, one that DuckDB reads right. New chunks
// and a new footer go at its end, and what they replace is left where it is. It also
// joins the parts of the variants at some routes, if they are shredded. It uses f up.
func (f *Footer) Mend(ctx context.Context, path string, variants []Route) (err error) {
	if !slices.ContainsFunc(f.Columns, f.NeedsMending) {
		return nil
	}
	m := mender{Footer: f}
	if m.end, err = OpenEnd(path); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.end.Close()) }()
	if err := CatchPanic(func() error { return m.replaceChunks(ctx, variants) }); err != nil {
		return explainMending(err)
	}
	ending, err := f.Encode(ctx)
	if err != nil {
		return err
	}
	_, err = m.end.Write(ending)
	return err
}

// explainMending blames the file for all but a failure of the disk, or of the caller.
func explainMending(err error) error {
	_, onDisk := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, ErrOverRation):
		return unsupported(err.Error())
	case onDisk, errors.Is(err, ErrDamaged), errors.Is(err, ErrUnsupported), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	}
	return damaged(err)
}

// mender reads chunks as the file had them, and points the footer at new ones.
type mender struct {
	*Footer
	original *file.Reader
	memory   Ration
	end      *End
}

func (m *mender) replaceChunks(ctx context.Context, variants []Route) (err error) {
	// A table's own struct may have fields that are named like the parts of a variant.
	shredded := slices.DeleteFunc(shreddedIn(Node{Children: m.Columns}), func(found reached) bool {
		return !slices.ContainsFunc(variants, func(route Route) bool { return slices.Equal(route, found.route) })
	})
	if len(shredded) == 0 && !slices.ContainsFunc(m.Leaves, func(leaf Leaf) bool { return leaf.flaw == inPages }) {
		return nil
	}
	content, err := contentOf(m.end.file)
	if err != nil {
		return err
	}
	if m.original, err = m.Reader(ctx, content, &m.memory); err != nil {
		return err
	}
	for leaf := range m.Leaves {
		for group := range m.RowGroups {
			if m.Leaves[leaf].flaw == inPages && m.RowGroups[group].NumRows > 0 {
				if err := errors.Join(ctx.Err(), m.decompress(group, leaf)); err != nil {
					return err
				}
			}
		}
	}
	// Each changes the positions of what follows it.
	for _, variant := range slices.Backward(shredded) {
		if err := m.unshred(ctx, variant); err != nil {
			return err
		}
	}
	return nil
}

func (m *mender) decompress(group, leaf int) (err error) {
	from, err := m.original.RowGroup(group).GetColumnPageReader(leaf)
	if err != nil {
		return err
	}
	defer from.Close()
	to, chunk, err := m.end.newChunk(m.original.MetaData().Schema.Column(leaf), compress.Codecs.Uncompressed)
	hasDictionary := false
	next := func() (more bool) {
		m.memory.Within(func() { more = from.Next() })
		return more
	}
	for err == nil && next() {
		switch page := from.Page().(type) {
		case *file.DictionaryPage:
			_, err = to.WriteDictionaryPage(page)
			hasDictionary = true
		case file.DataPage:
			_, err = to.WriteDataPage(page)
		}
	}
	if err := errors.Join(err, from.Err()); err != nil {
		return err
	}
	err = to.Close(hasDictionary, false)
	m.RowGroups[group].Columns[leaf] = chunk.Contents()
	return err
}

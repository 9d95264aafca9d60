package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// A first chunk of up to maxHeld bytes is not worth a file.
const maxHeld = 2 << 10

// Chunk is a part of a result.
type Chunk struct {
	Index               int
	Offset, Rows, Bytes int64
	checksum            uint64
}

// Fetched is a chunk with its content.
type Fetched struct {
	Chunk
	Content []byte
	Last    bool
}

// chunks are the files of one result, which its statement adds while its client reads.
type chunks struct {
	prefix string

	mu sync.Mutex
	// changed is closed, and replaced, whenever the rest changes.
	changed chan struct{}
	all     []Chunk
	held    []byte
	// released is how many have been deleted, and stored the size of the others.
	released int
	stored   int64
	// heldBack is true once the next chunk is the last. It shows only when the statement has succeeded.
	heldBack bool
	shown    int
	ended    bool
	err      error
}

func newChunks(prefix string) *chunks { return &chunks{prefix: prefix, changed: make(chan struct{})} }

func (c *chunks) path(index int) string { return fmt.Sprint(c.prefix, ".", index) }

// update changes the chunks, and wakes whoever waits for that.
func (c *chunks) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *chunks) await(ctx context.Context, holds func(*chunks) bool) error {
	for {
		c.mu.Lock()
		satisfied, changed := holds(c), c.changed
		c.mu.Unlock()
		if satisfied {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// has reports whether a fetch need not wait.
func (c *chunks) has(index int) bool { return c.ended || index < c.shown }

// following returns the place of the chunk after the last.
func (c *chunks) following() Chunk {
	if len(c.all) == 0 {
		return Chunk{}
	}
	last := c.all[len(c.all)-1]
	return Chunk{Index: last.Index + 1, Offset: last.Offset + last.Rows}
}

func (c *chunks) holdBack() { c.update(func() { c.heldBack = true }) }

func (c *chunks) add(content []byte, rows int64) (err error) {
	c.update(func() {
		if c.ended {
			err = notFound()
			return
		}
		chunk := c.following()
		chunk.Rows, chunk.Bytes, chunk.checksum = rows, int64(len(content)), xxh3.Hash(content)
		if chunk.Index == 0 && len(content) <= maxHeld {
			c.held = slices.Clone(content)
		} else if failure := os.WriteFile(c.path(chunk.Index), content, 0o600); failure != nil {
			err = storage.ErrFailed.New("cannot store the result: %w; free some space in Tarn's home", failure)
		}
		c.all, c.stored = append(c.all, chunk), c.stored+chunk.Bytes
		if !c.heldBack && err == nil {
			c.shown++
		}
	})
	return err
}

// end comes when no more will be added. After a failure, none can be fetched.
func (c *chunks) end(err error) {
	c.update(func() { c.ended, c.err = true, cmp.Or(c.err, err) })
	if err != nil {
		c.release(math.MaxInt)
	}
}

func (c *chunks) discardAll() { c.end(notFound()) }

// release leaves what it cannot delete to go with the directory.
func (c *chunks) release(before int) {
	c.update(func() {
		for ; c.released < min(before, len(c.all)); c.released++ {
			_ = os.Remove(c.path(c.released))
			c.stored -= c.all[c.released].Bytes
		}
	})
}

func (c *chunks) list() []Chunk {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.all)
}

func (c *chunks) storedBytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stored
}

func (c *chunks) fetch(ctx context.Context, index int) (Fetched, error) {
	if err := c.await(ctx, func(c *chunks) bool { return c.has(index) }); err != nil {
		return Fetched{}, err
	}
	found, err := c.find(index)
	if err != nil || found.Rows == 0 || found.Content != nil {
		return found, err
	}
	found.Content, err = os.ReadFile(c.path(index))
	if errors.Is(err, os.ErrNotExist) {
		return found, notFound()
	}
	if err == nil && xxh3.Hash(found.Content) != found.checksum {
		return found, storage.ErrFailed.New("the stored result has been damaged; check the disk of Tarn's home, and run the query again")
	}
	return found, err
}

func (c *chunks) find(index int) (Fetched, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.err != nil:
		return Fetched{}, c.err
	case index >= len(c.all):
		return Fetched{Chunk: c.following(), Last: true}, nil
	case index < c.released:
		return Fetched{}, fault.ErrInvalid.New("those rows have been fetched and deleted, as a result is read forwards; run the query again")
	}
	found := Fetched{Chunk: c.all[index], Last: c.ended && index == len(c.all)-1}
	if index == 0 {
		found.Content = c.held
	}
	return found, nil
}

package cloud

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/ground/storage"
)

type store struct {
	service Service
	dialect Dialect
	// buckets are those seen to exist.
	buckets sync.Map
}

// NewStore makes a Store of a cloud's API.
func NewStore(service Service, dialect Dialect) storage.Store {
	return &store{service: service, dialect: dialect}
}

func (s *store) Stat(ctx context.Context, at storage.Location) (storage.Object, error) {
	if at.Key == "" {
		return storage.Object{}, storage.NotFound(at)
	}
	entry, err := s.service.Head(ctx, at)
	if err != nil {
		return storage.Object{}, s.readError(ctx, at, err)
	}
	if entry.IsDir {
		return storage.Object{}, storage.NotFound(at)
	}
	return entry.Object, nil
}

func (s *store) Open(ctx context.Context, at storage.Location, offset, length int64) (io.ReadCloser, error) {
	if length == 0 || at.Key == "" {
		_, err := s.Stat(ctx, at)
		return http.NoBody, err
	}
	if length > math.MaxInt64-offset {
		length = storage.ToEnd
	}
	body, err := s.download(ctx, at, Range{offset, length})
	if Is(err, OutOfRange) {
		return http.NoBody, nil
	}
	if err != nil {
		return nil, s.readError(ctx, at, err)
	}
	return body, nil
}

func (s *store) download(ctx context.Context, at storage.Location, span Range) (*checkedBody, error) {
	download, err := s.service.Get(ctx, at, span)
	return &checkedBody{Download: download, ctx: ctx, service: s.service, at: at, rest: span}, err
}

func (s *store) entries(ctx context.Context, dir storage.Location, opts storage.ListOptions) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for token := ""; ; {
			page, err := s.service.List(ctx, dir, opts, token)
			if err != nil {
				yield(Entry{}, s.describe("list", dir, err))
				return
			}
			s.buckets.Store(dir.Bucket, true)
			for _, entry := range page.Entries {
				entry.IsDir = entry.IsDir || strings.HasSuffix(entry.Location.Key, "/")
				if !yield(entry, nil) {
					return
				}
			}
			if token = page.Next; token == "" {
				return
			}
		}
	}
}

func (s *store) List(ctx context.Context, dir storage.Location, opts storage.ListOptions) iter.Seq2[storage.Object, error] {
	return func(yield func(storage.Object, error) bool) {
		// A store may name a directory on more than one page.
		seen := map[string]bool{}
		for entry, err := range s.entries(ctx, dir, opts) {
			wanted := !entry.IsDir
			if opts.Directories {
				if entry.Location.Key, wanted = strings.CutSuffix(entry.Location.Key, "/"); wanted {
					wanted, seen[entry.Location.Key] = !seen[entry.Location.Key], true
				}
			}
			key, under := dir.Rel(entry.Location)
			if (wanted && under && key > opts.After || err != nil) && !yield(entry.Object, err) {
				return
			}
		}
	}
}

func (s *store) Create(ctx context.Context, at storage.Location, content []byte) error {
	err := s.service.Put(ctx, at, content, true)
	if Is(err, Exists) {
		return storage.Exists(at)
	}
	described := s.describe("write", at, err)
	if IsInDoubt(err) && errors.Is(described, storage.ErrDenied) {
		// The denial is not wrapped, as callers take it for proof that nothing was written.
		return storage.ErrOutcomeUnknown.New("an attempt that may have been applied failed, and so did the next: %s", described.Error())
	}
	return described
}

func (s *store) Put(ctx context.Context, at storage.Location, content io.Reader, size int64) error {
	parts, err := Split(content, size)
	switch {
	case err != nil:
	case parts.More:
		err = s.service.PutParts(ctx, at, parts)
	default:
		err = s.service.Put(ctx, at, parts.First, false)
	}
	return s.describe("write", at, err)
}

func (s *store) Replace(ctx context.Context, at storage.Location, old, content []byte) error {
	matcher, matches := s.service.(Matcher)
	if !matches {
		return storage.CheckThenWrite(ctx, s, at, old, content)
	}
	body, err := s.download(ctx, at, Range{Length: storage.ToEnd})
	if err != nil {
		return s.readError(ctx, at, err)
	}
	defer body.Close()
	held, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	if !bytes.Equal(held, old) {
		return storage.Changed(at)
	}
	err = matcher.PutIfMatch(ctx, at, content, body.ETag)
	if Is(err, Exists) {
		return storage.Changed(at)
	}
	return s.describe("write", at, err)
}

func (s *store) Copy(ctx context.Context, from storage.Object, to storage.Location) error {
	err := s.service.Copy(ctx, from, to)
	if Is(err, Absent) || Is(err, Missing) || Is(err, NoBucket) || Is(err, Forbidden) {
		// The reply does not say which end is at fault.
		if _, err := s.Stat(ctx, from.Location); err != nil {
			return err
		}
	}
	if err == nil {
		return nil
	}
	return s.describe("copy "+from.Location.String()+" to", to, err)
}

func (*store) Sync(context.Context, []storage.Location) error { return nil }

func (s *store) Delete(ctx context.Context, objects ...storage.Location) error {
	buckets := map[string][]storage.Location{}
	for _, at := range objects {
		if at.Key != "" { // a request without a key would be about the bucket
			buckets[at.Bucket] = append(buckets[at.Bucket], at)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	// S3 counts each key of a batch against its request rate.
	group.SetLimit(max(2, 64/s.dialect.DeleteBatch))
	for _, own := range buckets {
		for batch := range slices.Chunk(own, s.dialect.DeleteBatch) {
			group.Go(func() error {
				err := s.service.Delete(ctx, batch)
				if err = s.resolve(ctx, batch[0], err); Is(err, Absent) {
					return nil
				}
				return s.describe("delete", batch[0], err)
			})
		}
	}
	return group.Wait()
}

// Prune removes directory markers, and the real directories of a hierarchical
// namespace.
func (s *store) Prune(ctx context.Context, dir storage.Location) error {
	var markers []storage.Location
	occupied := map[string]bool{}
	for entry, err := range s.entries(ctx, dir, storage.ListOptions{}) {
		if err != nil {
			return err
		}
		if entry.IsDir && entry.Size == 0 {
			markers = append(markers, entry.Location)
			continue
		}
		for at := entry.Location.Dir(); !occupied[at.Key]; at = at.Dir() {
			occupied[at.Key] = true
		}
	}
	if dir.Key != "" {
		if own, err := s.service.Head(ctx, dir); err == nil && own.IsDir {
			markers = append(markers, dir)
		}
	}
	byDepth := map[int][]storage.Location{}
	for _, at := range markers {
		if !occupied[strings.TrimSuffix(at.Key, "/")] {
			depth := strings.Count(at.Key, "/")
			byDepth[depth] = append(byDepth[depth], at)
		}
	}
	for _, depth := range slices.Backward(slices.Sorted(maps.Keys(byDepth))) {
		if err := s.Delete(ctx, byDepth[depth]...); err != nil {
			return err
		}
	}
	return nil
}

func (*store) SetTime(context.Context, storage.Location, time.Time) error { return nil }

// Region implements storage.Regional.
func (s *store) Region(ctx context.Context, at storage.Location) string {
	if regional, ok := s.service.(storage.Regional); ok {
		return regional.Region(ctx, at)
	}
	return ""
}

// Signer implements storage.Signing.
func (s *store) Signer(ctx context.Context, dir storage.Location, lifetime time.Duration) (*storage.Signer, error) {
	signer, err := s.service.Signer(ctx, dir, lifetime)
	if err != nil {
		return nil, s.readError(ctx, dir, err)
	}
	return signer, nil
}

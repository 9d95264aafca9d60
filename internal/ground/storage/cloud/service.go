package cloud

import (
	"cmp"
	"context"
	"fmt"
	"hash"
	"io"
	"time"

	"tarn/internal/ground/storage"
)

// Service is one cloud's API. Its requests go through Retry, and so fail with a
// *Failure.
type Service interface {
	storage.Signing
	Head(ctx context.Context, at storage.Location) (Entry, error)
	// Get is never asked for zero bytes.
	Get(ctx context.Context, at storage.Location, span Range) (Download, error)
	// List may leave opts to the caller, and yield more than they ask for.
	List(ctx context.Context, dir storage.Location, opts storage.ListOptions, token string) (Page, error)
	Put(ctx context.Context, at storage.Location, content []byte, ifAbsent bool) error
	PutParts(ctx context.Context, at storage.Location, parts *Parts) error
	Copy(ctx context.Context, from storage.Object, to storage.Location) error
	// Delete takes up to Dialect.DeleteBatch objects of one bucket.
	Delete(ctx context.Context, objects []storage.Location) error
}

// Dialect holds what else differs between clouds.
type Dialect struct {
	// Bucket is the cloud's word for one.
	Bucket string
	// Endpoint and Credentials name the settings that a user should check.
	Endpoint, Credentials string
	DeleteBatch           int
}

// ForCredential points a user to a storage credential, if that is what is in use,
// and not to the environment.
func (d Dialect) ForCredential(inUse bool) Dialect {
	if inUse {
		d.Endpoint, d.Credentials = "the storage credential's endpoint", "the storage credential of its external location"
	}
	return d
}

// Sizes are lowered by tests, to reach paging, copying in parts and a timeout with
// little data and time. Zero is the default.
type Sizes struct {
	Page     int32
	CopyPart int64
	Silence  time.Duration
}

// PageOr returns the size of a listing's page, given the cloud's largest.
func (s Sizes) PageOr(largest int32) int32 { return cmp.Or(s.Page, largest) }

// Entry is an object, or what stands for a directory.
type Entry struct {
	storage.Object
	IsDir bool
}

// Directory returns the entry for a prefix that a shallow listing of dir has rolled up.
func Directory(dir storage.Location, prefix string) Entry {
	dir.Key = prefix
	return Entry{Object: storage.Object{Location: dir}, IsDir: true}
}

// Page is part of a listing. Next is empty on the last.
type Page struct {
	Entries []Entry
	Next    string
}

// Range is part of an object. Length may be storage.ToEnd.
type Range struct{ Offset, Length int64 }

// IsWhole reports whether r is all of any object.
func (r Range) IsWhole() bool { return r == Range{0, storage.ToEnd} }

// after returns r without its first n bytes.
func (r Range) after(n int64) Range {
	if r.Length != storage.ToEnd {
		r.Length -= n
	}
	r.Offset += n
	return r
}

// Header returns r as the value of a Range header.
func (r Range) Header() string {
	if r.Length == storage.ToEnd {
		return fmt.Sprintf("bytes=%d-", r.Offset)
	}
	return fmt.Sprintf("bytes=%d-%d", r.Offset, r.Offset+r.Length-1)
}

// Download is the content of a Range. If Hash is set, the content must hash to Sum.
type Download struct {
	Body io.ReadCloser
	Hash hash.Hash
	Sum  []byte
	// ETag differs if the object has been replaced.
	ETag string
}

// Matcher is a Service that can overwrite an object only if it has an ETag. If it has
// another, the failure is Exists.
type Matcher interface {
	PutIfMatch(ctx context.Context, at storage.Location, content []byte, etag string) error
}

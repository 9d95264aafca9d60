package storage

import (
	"context"
	"time"
)

// Wrapper is a Store that stands before others.
type Wrapper interface {
	// Unwrap returns the next store on the way to a location.
	Unwrap(ctx context.Context, at Location) (Store, error)
}

// Find returns the first store on the way to a location that is a T, or the zero value.
// So a wrapper need not know what the stores behind it can do.
func Find[T any](ctx context.Context, store Store, at Location) (found T, err error) {
	for err == nil {
		found, ok := store.(T)
		wrapper, wraps := store.(Wrapper)
		if ok || !wraps {
			return found, nil
		}
		store, err = wrapper.Unwrap(ctx, at)
	}
	return found, err
}

// Regional is a store, or a cloud's API, that can say where a bucket is.
type Regional interface {
	// Region returns "" if it cannot tell.
	Region(ctx context.Context, at Location) string
}

// Region returns the region of a location's bucket, or "" if the store cannot tell.
func Region(ctx context.Context, store Store, at Location) string {
	if regional, _ := Find[Regional](ctx, store, at); regional != nil {
		return regional.Region(ctx, at)
	}
	return ""
}

// Signer makes URLs from which anyone can read one object each, for a while.
type Signer struct {
	// Sign returns "" for an object that no URL can name.
	Sign    func(ctx context.Context, at Location) (string, error)
	Expires time.Time
}

// Signing is a store, or a cloud's API, that may be able to sign URLs.
type Signing interface {
	// Signer returns one for the objects under dir, or nil if the store's
	// credentials cannot sign URLs that last so long.
	Signer(ctx context.Context, dir Location, lifetime time.Duration) (*Signer, error)
}

// SignerOf returns nil for a store that cannot sign URLs, such as a disk.
func SignerOf(ctx context.Context, store Store, dir Location, lifetime time.Duration) (*Signer, error) {
	signing, err := Find[Signing](ctx, store, dir)
	if signing == nil {
		return nil, err
	}
	return signing.Signer(ctx, dir, lifetime)
}

// Guard is a Store that refuses some locations. Code that reaches a store's files
// by other means, such as a path on disk or a cached copy, asks it first.
type Guard interface {
	Store
	MayRead(ctx context.Context, at Location) error
	MayWrite(at Location) error
}

// MayRead returns the refusal that reading through a store would meet, if any.
func MayRead(ctx context.Context, store Store, at Location) error {
	if guard, ok := store.(Guard); ok {
		return guard.MayRead(ctx, at)
	}
	return nil
}

// MayWrite returns the refusal that writing through a store would meet, if any.
func MayWrite(store Store, at Location) error {
	if guard, ok := store.(Guard); ok {
		return guard.MayWrite(at)
	}
	return nil
}

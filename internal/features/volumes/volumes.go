// Package volumes reads and writes the files in volumes by their paths, and purges dropped volumes.
package volumes

import (
	"context"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Failures to use a file or directory in a volume.
var (
	ErrNoFile   = fault.Class{Name: "FILE_NOT_FOUND", State: "42K03"}
	ErrNotEmpty = fault.Class{Name: "DIRECTORY_NOT_EMPTY", State: "55000"}
)

// Service is the volumes as one caller has them.
type Service struct {
	Caller *access.Caller
	Home   *access.Home
}

// Path is /Volumes/catalog/schema/volume, or something in that.
type Path struct {
	Volume metastore.TableName
	Key    string
}

const root = "/Volumes/"

// IsPath reports whether a text is meant as a path in a volume.
func IsPath(text string) bool { return strings.HasPrefix(strings.TrimPrefix(text, "dbfs:"), root) }

// ParsePath takes the text as it is, with no escapes.
func ParsePath(text string) (Path, error) {
	parts := strings.SplitN(strings.TrimPrefix(strings.TrimPrefix(text, "dbfs:"), root)+"/", "/", 4)
	if !IsPath(text) || len(parts) < 4 || slices.Contains(parts[:3], "") {
		return Path{}, fault.ErrInvalid.New("%.300q is not a path in a volume; give /Volumes/catalog/schema/volume/...", text)
	}
	p := Path{metastore.TableName{Catalog: parts[0], Schema: parts[1], Table: parts[2]}, strings.TrimRight(parts[3], "/")}
	if p.Key != "" && (!storage.IsPlainKey(p.Key) || !utf8.ValidString(p.Key) || strings.ContainsFunc(p.Key, unicode.IsControl)) {
		return Path{}, fault.ErrInvalid.New("the path %.300q has an empty, . or .. segment, or a character that is not text; write it out plainly", text)
	}
	return p, nil
}

func (p Path) String() string {
	return root + path.Join(p.Volume.Catalog, p.Volume.Schema, p.Volume.Table, p.Key)
}

// place is a path that the caller has been authorized for.
type place struct {
	Path
	store storage.Store
	at    storage.Location
}

// Locate returns where a path is stored, if the caller may read it.
func (s *Service) Locate(ctx context.Context, p Path) (storage.Location, error) {
	found, err := s.open(ctx, "readVolume", p, metastore.ReadVolume)
	return found.at, err
}

// Authorize checks ahead that the caller may read a path, or change it.
func (s *Service) Authorize(ctx context.Context, p Path, writes bool) error {
	privileges := []metastore.Privilege{metastore.ReadVolume}
	if writes {
		privileges = append(privileges, metastore.WriteVolume)
	}
	_, err := s.open(ctx, "createFileLink", p, privileges...)
	return err
}

func (s *Service) open(ctx context.Context, operation string, p Path, privileges ...metastore.Privilege) (place, error) {
	volume, err := access.ReadAudited(ctx, s.Caller, audit.On(operation, "path", p.String()), func(tx *access.Tx) (metastore.Volume, error) {
		return tx.Volume(p.Volume, privileges...)
	})
	if err != nil {
		return place{}, err
	}
	found := place{Path: p, store: s.Caller.StoreAt(volume.Location.Location), at: volume.Location.Location}
	if p.Key != "" {
		found.at = found.at.Join(p.Key)
	}
	return found, nil
}

func (s *Service) openToWrite(ctx context.Context, operation string, p Path) (place, error) {
	return s.open(ctx, operation, p, metastore.ReadVolume, metastore.WriteVolume)
}

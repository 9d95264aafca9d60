package delta

import (
	"context"
	"errors"
	"slices"

	"github.com/goccy/go-json"

	"tarn/internal/ground/storage"
)

const hintName = "_last_checkpoint"

// hint names a recent checkpoint, to spare readers a full listing.
type hint struct {
	Version int64 `json:"version"`
	Actions int64 `json:"size"`
	Files   int64 `json:"numOfAddFiles,omitempty"`
	Parts   int   `json:"parts,omitempty"`
	// V2 is the only way that some engines find a checkpoint named by a UUID.
	V2 *hintedFile `json:"v2Checkpoint,omitempty"`
}

type hintedFile struct {
	Path     string `json:"path"`
	Size     int64  `json:"sizeInBytes"`
	Modified int64  `json:"modificationTime"`
}

// CopyHint points readers at the checkpoints of one version, which were copied from
// another log and hold so many actions. That log's own hint is kept if it names one.
func (l *Log) CopyHint(ctx context.Context, from *Log, checkpoints []Checkpoint, actions int64) error {
	content, original, err := from.readHint(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(checkpoints, original.names) {
		return storage.Write(ctx, l.store, l.dir().Join(hintName), content)
	}
	file := checkpoints[0][0]
	h := hint{Version: file.Version, Actions: actions}
	if name := file.Location.Name(); file.parts > 1 {
		h.Parts = file.parts
	} else if name != classicCheckpointName(h.Version) {
		h.V2 = &hintedFile{Path: name, Size: file.Size, Modified: file.Modified.UnixMilli()}
	}
	return l.writeHint(ctx, h)
}

func (h hint) names(c Checkpoint) bool {
	switch name := c[0].Location.Name(); {
	case h.Version != c.Version():
		return false
	case h.V2 != nil:
		return h.V2.Path == name
	default:
		return len(c) > 1 && h.Parts == len(c) || h.Parts <= 1 && name == classicCheckpointName(h.Version)
	}
}

// readHint gives version -1 if there is no hint that can be read.
func (l *Log) readHint(ctx context.Context) ([]byte, hint, error) {
	content, err := storage.Read(ctx, l.store, l.dir().Join(hintName))
	if err != nil && !errors.Is(err, storage.ErrNotFound) {
		return nil, hint{}, err
	}
	h := hint{Version: -1}
	if json.Unmarshal(content, &h) != nil {
		h.Version = -1
	}
	return content, h, nil
}

func (l *Log) writeHint(ctx context.Context, h hint) error {
	content, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return storage.Write(ctx, l.store, l.dir().Join(hintName), content)
}

// listRecent lists from the hinted checkpoint on. The hint is only a shortcut: if
// it is absent, unreadable or dangling, the whole log is listed.
func (l *Log) listRecent(ctx context.Context) (Listing, error) {
	_, h, err := l.readHint(ctx)
	if err != nil {
		return Listing{}, err
	}
	listing, err := l.listAndCheck(ctx, max(h.Version, 0))
	if err == nil && h.Version > 0 && len(listing.Checkpoints) == 0 {
		listing, err = l.listAndCheck(ctx, 0)
	}
	listing.hint = &h
	return listing, err
}

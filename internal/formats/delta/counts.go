package delta

import (
	"context"
	"slices"

	"github.com/goccy/go-json"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// A checkpoint has no checksum. Once the commits before it are gone, only the counts in
// the hint and in checksum files can show that it has lost a row.

// Tally counts what a checkpoint holds.
type Tally struct{ Actions, Files int64 }

// Count includes an action.
func (t *Tally) Count(action Action) {
	t.Actions++
	if action.Add != nil {
		t.Files++
	}
}

// Hint is what _last_checkpoint says of a checkpoint.
type Hint struct {
	Location storage.Location
	content  hint
}

// Hint reads the log's hint. One that is absent or unreadable counts no checkpoint.
func (l *Log) Hint(ctx context.Context) (Hint, error) {
	_, content, err := l.readHint(ctx)
	return Hint{Location: l.dir().Join(hintName), content: content}, err
}

// hintOf spares a request if a listing began with the hint.
func (l *Log) hintOf(ctx context.Context, listing Listing) (Hint, error) {
	if listing.hint == nil {
		return l.Hint(ctx)
	}
	return Hint{Location: l.dir().Join(hintName), content: *listing.hint}, nil
}

// Counts reports whether the hint says how much a checkpoint holds.
func (h Hint) Counts(checkpoint Checkpoint) bool {
	if len(checkpoint) == 0 || !h.content.names(checkpoint) {
		return false
	}
	// Early versions of deltalake gave the size in bytes, and engines count a V2 checkpoint's actions differently.
	countsActions := h.content.Actions > 0 && h.content.Actions != checkpoint[0].Size && h.content.V2 == nil
	return h.content.Files > 0 || countsActions
}

// Exceeds reports whether the hint counts more than was found in its checkpoint.
func (h Hint) Exceeds(found Tally) bool {
	if h.content.Files > 0 {
		return h.content.Files > found.Files
	}
	return h.content.Actions > found.Actions
}

// FilesInChecksum returns the number of live files that a checksum file records, or 0.
func (l *Log) FilesInChecksum(ctx context.Context, checksum LogFile) (int64, error) {
	content, err := storage.Read(ctx, l.store, checksum.Location)
	if err != nil {
		return 0, err
	}
	var recorded struct {
		Files int64 `json:"numFiles"`
	}
	// Readers ignore a checksum file that they cannot decode.
	_ = json.Unmarshal(content, &recorded)
	return recorded.Files, nil
}

// exceeding returns the file that counts more than was found in a checkpoint, if any does.
func (l *Log) exceeding(ctx context.Context, listing Listing, checkpoint Checkpoint, found Tally, read Projection) (none storage.Location, err error) {
	hint, err := l.hintOf(ctx, listing)
	if err != nil {
		return none, err
	}
	// Only a read of everything meets each action.
	if hint.Counts(checkpoint) && (hint.content.Files > 0 || read == Everything) {
		if hint.Exceeds(found) {
			return hint.Location, nil
		}
		return none, nil
	}
	i := slices.IndexFunc(listing.Checksums, func(file LogFile) bool { return file.Version == checkpoint.Version() })
	if i < 0 {
		return none, nil
	}
	files, err := l.FilesInChecksum(ctx, listing.Checksums[i])
	if files > found.Files {
		return listing.Checksums[i].Location, nil
	}
	return none, fault.Ignore(err, storage.ErrNotFound)
}

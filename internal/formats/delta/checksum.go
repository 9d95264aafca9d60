package delta

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/goccy/go-json"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// checksum is what a version's .crc file says. Spark loads a table from it, and it shows a log
// that has lost a file.
type checksum struct {
	Bytes             int64    `json:"tableSizeBytes"`
	Files             int64    `json:"numFiles"`
	MetadataActions   int      `json:"numMetadata"`
	ProtocolActions   int      `json:"numProtocol"`
	InCommitTimestamp int64    `json:"inCommitTimestampOpt,omitempty"`
	Metadata          Metadata `json:"metadata"`
	Protocol          Protocol `json:"protocol"`
}

func newChecksum(s State) checksum {
	c := checksum{MetadataActions: 1, ProtocolActions: 1, Metadata: s.Metadata, Protocol: s.Protocol}
	if s.hasInCommitTimestamps() {
		c.InCommitTimestamp = s.InCommitTimestamp
	}
	return c
}

func (c *checksum) count(add Add) {
	c.Files++
	c.Bytes += add.Size
}

// writeChecksum leaves alone one that is there already.
func (l *Log) writeChecksum(ctx context.Context, version int64, c checksum) error {
	content, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return fault.Ignore(l.store.Create(ctx, l.dir().Join(versionPrefix(version)+".crc"), content), storage.ErrExists)
}

// checksumIfCheap writes that of a commit, and only logs a failure. The other versions get
// one with their checkpoints.
func (p *proposal) checksumIfCheap(ctx context.Context, committed State) {
	s := p.snapshot
	// On S3, Spark may yet overwrite the commit, and would then trust a checksum that is not its own.
	mayBeOverwritten := s.Log.root.Scheme == storage.S3 && !committed.Protocol.Has(CatalogManaged)
	if mayBeOverwritten || s.Log.trail != nil || p.base.Version != s.Version || !s.isSmall() || !s.isCounted() {
		return
	}
	c, err := p.checksumAfter(ctx, committed)
	if err == nil {
		err = s.Log.writeChecksum(ctx, committed.Version, c)
	}
	if err != nil {
		slog.WarnContext(ctx, "committed, but could not write a checksum file", "table", s.Log.root.String(), "version", committed.Version, "error", err)
	}
}

// isSmall reports whether the files that make up s are few enough to replay for each commit.
func (s *Snapshot) isSmall() bool {
	var bytes int64
	for _, file := range slices.Concat(s.commits, s.checkpoint) {
		bytes += file.Size
	}
	// A checkpoint's sidecars may be of any size.
	return bytes <= smallFile/8 && (len(s.checkpoint) == 0 || !s.Protocol.Has(V2Checkpoint))
}

// isCounted is false if s could have lost a file unnoticed. A checksum would then vouch for the loss.
func (s *Snapshot) isCounted() bool {
	hint := s.listing.hint
	return len(s.checkpoint) == 0 || hint != nil && hint.Files > 0 && hint.names(s.checkpoint)
}

func (p *proposal) checksumAfter(ctx context.Context, committed State) (checksum, error) {
	c, replaced := newChecksum(committed), maps.Clone(p.conflicts.removes)
	for _, add := range p.tx.Adds {
		replaced[p.conflicts.key(add.Path)] = true
		c.count(add)
	}
	for add, err := range p.snapshot.Files(ctx, Paths) {
		if err != nil {
			return c, err
		}
		if !replaced[p.conflicts.key(add.Path)] {
			c.count(add)
		}
	}
	return c, nil
}

package ingest

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
)

// A commit holds the idempotency keys of its rows, so the two are durable together.
// Searching the log for a key would be slow, so keys are copied to a ledger, under one
// rule: no commit with keys is made until those of the one before are in the ledger.
// A key is therefore in the ledger, or in the last such commit.
//
// All those commits carry a txn action of one application. It leads to the last of
// them, makes rivals conflict, and is all that a checkpoint keeps of them.

// keyLifetime is how long a retry is known for one.
const keyLifetime = 24 * time.Hour

// Ledger keeps the receipts of keys, for all servers.
type Ledger interface {
	Receipts(ctx context.Context, keyHashes []string) ([]metastore.Receipt, error)
	KeepReceipts(ctx context.Context, receipts []metastore.Receipt, since metastore.Millis) error
}

func digest(content []byte, size int) string {
	sum := sha256.Sum256(content)
	return base64.RawURLEncoding.EncodeToString(sum[:size])
}

func keysText(receipts []metastore.Receipt) delta.Text {
	pairs := slice.Map(receipts, func(r metastore.Receipt) string { return r.KeyHash + ":" + r.BodyHash })
	return delta.Text(strings.Join(pairs, " "))
}

func oldestKept(log *delta.Log) metastore.Millis {
	return metastore.MillisOf(log.Now()).Add(-keyLifetime)
}

// receiptsAt returns by key the receipts of some keys, as of a snapshot or later. It also
// sees to the rule above, so that a commit with keys may follow that snapshot.
func receiptsAt(ctx context.Context, snapshot *delta.Snapshot, ledger Ledger, keys []string) (map[string]metastore.Receipt, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	last, err := lastReceipts(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	since := oldestKept(snapshot.Log)
	last = slices.DeleteFunc(last, func(r metastore.Receipt) bool { return r.CommittedAt < since })
	if len(last) > 0 {
		keys = append(slices.Clip(keys), last[0].KeyHash)
	}
	kept, err := ledger.Receipts(ctx, keys)
	if err != nil {
		return nil, err
	}
	if len(last) > 0 && !slices.ContainsFunc(kept, func(r metastore.Receipt) bool {
		return r.KeyHash == last[0].KeyHash && r.Version == last[0].Version
	}) {
		kept, err = append(kept, last...), ledger.KeepReceipts(ctx, last, since)
	}
	receipts := map[string]metastore.Receipt{}
	for _, r := range kept {
		if r.CommittedAt >= since {
			receipts[r.KeyHash] = r
		}
	}
	return receipts, err
}

var errFound = errors.New("found")

// lastReceipts returns those of the last commit with keys, if the log still has it.
func lastReceipts(ctx context.Context, snapshot *delta.Snapshot) ([]metastore.Receipt, error) {
	isOurs := func(action delta.Action) bool {
		return action.Txn != nil && action.Txn.AppID == delta.IngestApplication
	}
	// On a busy table it is the newest.
	if actions, err := snapshot.Log.ReadCommit(ctx, snapshot.Version); err == nil && slices.ContainsFunc(actions, isOurs) {
		return receiptsIn(actions, snapshot.Version), nil
	}
	var base int64
	err := snapshot.Replay(ctx, delta.TableState, func(action delta.Action) error {
		if !isOurs(action) {
			return nil
		}
		base = action.Txn.Version
		return errFound
	})
	if !errors.Is(err, errFound) {
		return nil, err
	}
	// Appends by others may have come between that commit and the version that it was based on.
	for version := base + 1; version <= snapshot.Version; version++ {
		actions, err := snapshot.Log.ReadCommit(ctx, version)
		switch {
		case errors.Is(err, storage.ErrNotFound):
			return nil, nil
		case err != nil:
			return nil, err
		case slices.ContainsFunc(actions, isOurs):
			return receiptsIn(actions, version), nil
		}
	}
	return nil, nil
}

func receiptsIn(commit []delta.Action, version int64) (receipts []metastore.Receipt) {
	for _, action := range commit {
		if info := action.CommitInfo; info != nil {
			for _, pair := range info.IdempotencyKeys() {
				key, body, _ := strings.Cut(pair, ":")
				receipts = append(receipts, metastore.Receipt{KeyHash: key, BodyHash: body, Version: version, CommittedAt: metastore.Millis(info.Timestamp)})
			}
		}
	}
	return receipts
}

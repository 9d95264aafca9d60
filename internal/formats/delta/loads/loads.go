// Package loads remembers which files COPY INTO has loaded into a table.
//
// The record is in the table's log, and in the very commit that adds the rows. So no crash can
// part the two, and it goes wherever the table does. It is kept in txn actions, which every writer
// carries into its checkpoints and which need no table feature. The id of each such action holds
// the digests of some files' paths.
package loads

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/storage"
)

const (
	// application is the id of a txn action that every load has, so that two at once conflict.
	application = "tarn-copy-into"
	prefix      = application + ":"
	// digestsPerID keeps an id under 100 KB.
	digestsPerID = 4096
)

// The versions of an action that has digests.
const loaded, forgotten = 1, 0

// neverExpires, as the time of an action, exempts it from delta.setTransactionRetentionDuration.
var neverExpires = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

const digestSize = 16

type digest [digestSize]byte

// digestOf goes by a managed volume's id, so that its files stay the same if their home is moved.
func digestOf(file storage.Location) digest {
	name := file.String()
	if _, inVolume, isManaged := strings.Cut(name, "/__unitystorage/"); isManaged {
		name = inVolume
	}
	sum := sha256.Sum256([]byte(name))
	return digest(sum[:digestSize])
}

// IsRecord reports whether the id of a txn action is one of this package's, and so not a stream's.
func IsRecord(id string) bool { return strings.HasPrefix(id, application) }

// Files are those that a table has loaded.
type Files map[digest]bool

// Has reports whether a file has been loaded, whatever it held then.
func (f Files) Has(file storage.Location) bool { return f[digestOf(file)] }

// Read returns the files that a version of a table has loaded.
func Read(ctx context.Context, table *delta.Snapshot) (Files, error) {
	ids, err := idsOf(ctx, table)
	files := Files{}
	for id := range ids {
		packed, damage := base64.RawStdEncoding.DecodeString(id[len(prefix):])
		if damage != nil || len(packed)%digestSize != 0 {
			return nil, delta.ErrDamagedLog.New("the record of loaded files in the log of %s is damaged; load with the copy option force, and name the files", table.Log.Root())
		}
		for one := range slices.Chunk(packed, digestSize) {
			files[digest(one)] = true
		}
	}
	return files, err
}

// idsOf finds none in a table that is nil, or has no version yet.
func idsOf(ctx context.Context, table *delta.Snapshot) (map[string]bool, error) {
	ids := map[string]bool{}
	if table == nil || table.Version < 0 {
		return ids, nil
	}
	return ids, table.Replay(ctx, delta.TableState, func(action delta.Action) error {
		if txn := action.Txn; txn != nil && txn.Version == loaded && strings.HasPrefix(txn.AppID, prefix) {
			ids[txn.AppID] = true
		}
		return nil
	})
}

// Record makes a commit say that it loads some files.
func Record(tx *delta.Transaction, files []storage.Location, now time.Time) {
	tx.Txns = append(tx.Txns, lock(now))
	for some := range slices.Chunk(files, digestsPerID) {
		var packed []byte
		for _, file := range some {
			d := digestOf(file)
			packed = append(packed, d[:]...)
		}
		tx.Txns = append(tx.Txns, remember(prefix+base64.RawStdEncoding.EncodeToString(packed)))
	}
}

// lock has a version of its own, as two commits with the same would pass for one batch sent twice.
func lock(now time.Time) delta.Txn {
	return delta.Txn{AppID: application, Version: now.UnixMicro(), LastUpdated: new(now.UnixMilli())}
}

func remember(id string) delta.Txn {
	return delta.Txn{AppID: id, Version: loaded, LastUpdated: &neverExpires}
}

// Adopt makes a commit, which gives a table the rows of a model, give it the model's record too.
// With a nil model, the table forgets every file.
func Adopt(ctx context.Context, tx *delta.Transaction, table, model *delta.Snapshot) error {
	had, err := idsOf(ctx, table)
	if err != nil {
		return err
	}
	wanted, err := idsOf(ctx, model)
	if err != nil || maps.Equal(had, wanted) {
		return err
	}
	now := table.Log.Now()
	tx.Txns = append(tx.Txns, lock(now))
	for _, id := range slices.Sorted(maps.Keys(had)) {
		if !wanted[id] {
			tx.Txns = append(tx.Txns, delta.Txn{AppID: id, Version: forgotten, LastUpdated: new(now.UnixMilli())})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(wanted)) {
		if !had[id] {
			tx.Txns = append(tx.Txns, remember(id))
		}
	}
	return nil
}

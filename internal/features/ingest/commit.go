package ingest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"math"
	"reflect"
	"runtime/debug"
	"slices"
	"sort"
	"strings"

	"tarn/internal/core/tables"
	"tarn/internal/engine/query"
	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/types"
)

const (
	// maxScans is how many feeds an engine serves before it is replaced, as it frees none.
	maxScans = 200
	// partSize is how many requests one thread decodes in a row.
	partSize = 16
	// maxRebases is how often a commit follows a rival server's with the same files.
	maxRebases = 50
)

// committer turns groups of requests into commits.
type committer struct {
	trail delta.Trail
	work  *query.Statement
	scans int
	// answering is called just before the requests of a commit are answered.
	answering func()
}

// settleSafely is settle that leaves no request waiting, and the server running, after a panic.
func (c *committer) settleSafely(ctx context.Context, group []*request, answering func()) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("ingest failed", "panic", cause, "stack", string(debug.Stack()))
			fail(group, fault.ErrInternal.New("the rows may or may not be committed; report this with the server's log"))
		}
	}()
	c.answering = answering
	c.settle(ctx, group)
}

func unanswered(group []*request) []*request {
	return slices.DeleteFunc(slices.Clone(group), (*request).isAnswered)
}

func fail(group []*request, err error) {
	for _, r := range unanswered(group) {
		r.answer(Result{}, err)
	}
}

// settle answers every request of a group.
func (c *committer) settle(ctx context.Context, group []*request) {
	if group = unanswered(group); len(group) == 0 {
		return
	}
	first := group[0]
	var a *attempt
	err := first.Open(ctx, &c.trail, func(table tables.Table) error {
		a = &attempt{committer: c, Target: first.Target, table: table.Snapshot, commitRows: table.CommitRows, version: table.Snapshot.Version}
		return a.run(ctx, group)
	})
	left := unanswered(group)
	switch {
	case len(left) == 0:
	case err == nil:
		c.answering()
		for _, r := range left {
			r.answer(Result{Rows: r.rows, Version: a.version}, nil)
		}
		a.keep(ctx, left)
	case strings.HasPrefix(fault.ClassOf(err).State, "28"): // The token that was lost is the first's alone.
		fail(group[:1], err)
		c.settle(ctx, group[1:])
	case a == nil || !a.blamesRows:
		fail(left, err)
	case a.foundCulprit:
		c.settle(ctx, left)
	case len(left) > 1:
		c.settle(ctx, left[:len(left)/2])
		c.settle(ctx, left[len(left)/2:])
	default:
		fail(left, err)
	}
}

// attempt is one try to commit a group on one version.
type attempt struct {
	*committer
	Target
	table      *delta.Snapshot
	commitRows write.Committer
	shape      Shape
	// version is the one that holds the rows, once they are committed.
	version                  int64
	blamesRows, foundCulprit bool
}

func keysOf(group []*request) (keys []string) {
	for _, r := range group {
		if r.keyHash != "" {
			keys = append(keys, r.keyHash)
		}
	}
	return keys
}

// receipts returns what the requests that have keys, and rows, will get.
func (a *attempt) receipts(group []*request) (receipts []metastore.Receipt) {
	for _, r := range group {
		if r.keyHash != "" && r.rows > 0 {
			receipts = append(receipts, metastore.Receipt{KeyHash: r.keyHash, BodyHash: r.bodyHash, Version: a.version, CommittedAt: metastore.MillisOf(a.table.Log.Now())})
		}
	}
	return receipts
}

// keep copies keys to the ledger at once, so that they outlast even a short log.
func (a *attempt) keep(ctx context.Context, group []*request) {
	if receipts := a.receipts(group); receipts != nil {
		if err := a.Ledger.KeepReceipts(ctx, receipts, oldestKept(a.table.Log)); err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "idempotency keys are only in the table's log until its next ingest", "error", err)
		}
	}
}

// run answers the requests that are duplicates or bad, and commits the others unless one was bad.
func (a *attempt) run(ctx context.Context, group []*request) error {
	group = unanswered(group)
	known, err := receiptsAt(ctx, a.table, a.Ledger, keysOf(group))
	if err != nil {
		return err
	}
	for _, r := range group {
		switch receipt, seen := known[r.keyHash]; {
		case seen && receipt.BodyHash == r.bodyHash:
			r.answer(Result{Version: receipt.Version, Duplicate: true}, nil)
		case seen:
			r.answer(Result{}, ErrKeyReused.New("version %d has other rows that came with this Idempotency-Key; give each batch its own key, and a retry the same bytes", receipt.Version))
		}
	}
	if group = unanswered(group); len(group) == 0 {
		return nil
	}
	if a.shape, err = shapeOf(a.table.Schema); err != nil {
		return err
	}
	counts := make([]int64, len(group))
	w, rows, err := a.prepare(ctx, group, counts, math.MaxInt64)
	if err != nil {
		return err
	}
	defer w.Close(ctx)
	if err := w.Append(ctx, rows); err != nil {
		if a.blamesRows = mayComeOfRows(err); a.blamesRows {
			a.answerCulprits(ctx, group)
		}
		return err
	}
	for i, r := range group {
		r.rows = counts[i]
	}
	if w.Rows.Inserted == 0 {
		return nil
	}
	return a.commit(ctx, w, a.receipts(group))
}

// mayComeOfRows is false for trouble with a store, with rights or with the table itself.
func mayComeOfRows(err error) bool {
	return !slices.Contains([]string{"08", "0A", "42", "56", "58", "HY"}, fault.ClassOf(err).State[:2])
}

// prepare returns a writer, and the rows to append for up to so many of each request.
// Reading those fills in their counts.
func (a *attempt) prepare(ctx context.Context, group []*request, counts []int64, limit int64) (*write.Writer, string, error) {
	feed := query.Feed{Schema: types.StructOf(a.shape.Fields...)}
	for i := range a.shape.Fields {
		feed.Columns = append(feed.Columns, i)
	}
	for start := 0; start < len(group); start += partSize {
		part := a.decode(group[start:min(start+partSize, len(group))], counts[start:], limit)
		feed.Parts = append(feed.Parts, func(context.Context) iter.Seq2[[]any, error] { return part })
	}
	a.scans++
	if a.scans > maxScans {
		a.work.Close()
		a.scans = 1
	}
	a.work.Allow(a.table.Log.Root())
	return a.Prepare(ctx, a.work, a.table, a.shape, a.work.Stream(ctx, feed))
}

// decode yields up to so many rows of each request, and counts them.
func (a *attempt) decode(requests []*request, counts []int64, limit int64) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		for i, r := range requests {
			counts[i] = 0
			for row, err := range a.shape.rows(r.body) {
				if !yield(row, err) {
					return
				}
				counts[i]++
				if counts[i] == limit {
					break
				}
			}
		}
	}
}

// answerCulprits tells each request that has a bad row which one that is. JSON that does
// not fit is likelier than a broken rule, and far cheaper to find.
func (a *attempt) answerCulprits(ctx context.Context, group []*request) {
	for _, flawOf := range []func(context.Context, *request) error{a.misfitIn, a.breachIn} {
		for _, r := range group {
			if err := flawOf(ctx, r); err != nil {
				r.answer(Result{}, err)
				a.foundCulprit = true
			}
		}
		if a.foundCulprit {
			return
		}
	}
}

// misfitIn counts the rows of a request, unless one does not fit the columns.
func (a *attempt) misfitIn(_ context.Context, r *request) error {
	r.rows = 0
	for _, err := range a.shape.rows(r.body) {
		if err != nil {
			return err
		}
		r.rows++
	}
	return nil
}

// breachIn finds a request's first row that breaks one of the table's rules.
func (a *attempt) breachIn(ctx context.Context, r *request) error {
	try := func(limit int64) error {
		w, rows, err := a.prepare(ctx, []*request{r}, []int64{0}, limit)
		if err != nil {
			return err
		}
		return w.Try(ctx, rows)
	}
	breach := try(math.MaxInt64)
	if breach == nil || !mayComeOfRows(breach) {
		return breach
	}
	row := sort.Search(int(r.rows), func(i int) bool {
		err := try(int64(i + 1))
		if err != nil {
			breach = err
		}
		return err != nil
	})
	return fmt.Errorf("row %d: %w", row+1, breach)
}

// commit does not write its files again for a rival that only had other keys. Each try
// is then short, so no server is starved by another.
func (a *attempt) commit(ctx context.Context, w *write.Writer, receipts []metastore.Receipt) (err error) {
	w.Tx.Operation, w.Tx.Parameters = "WRITE", map[string]delta.Text{"mode": "Append"}
	w.Tx.Metrics = map[string]delta.Text{
		"numFiles": delta.Number(w.Files.Added), "numOutputRows": delta.Number(w.Rows.Inserted), "numOutputBytes": delta.Number(w.Files.AddedBytes),
	}
	var keys []string
	for _, r := range receipts {
		keys = append(keys, r.KeyHash)
	}
	for base, rebases := a.table, 0; ; rebases++ {
		if keys != nil {
			w.Tx.Parameters[delta.KeysParameter] = keysText(receipts)
			w.Tx.Txns = []delta.Txn{{AppID: delta.IngestApplication, Version: base.Version}}
		}
		a.version, err = a.commitRows(ctx, base, w)
		if rebases == maxRebases || !errors.Is(err, fault.ErrConflict.Sub("TRANSACTION")) {
			return err
		}
		conflict := err
		if base, err = base.Log.Latest(ctx); err != nil || !reflect.DeepEqual(base.Metadata, a.table.Metadata) || !reflect.DeepEqual(base.Protocol, a.table.Protocol) {
			return conflict
		}
		known, err := receiptsAt(ctx, base, a.Ledger, keys)
		if err != nil || slices.ContainsFunc(keys, func(key string) bool { return known[key].KeyHash != "" }) {
			return conflict
		}
	}
}

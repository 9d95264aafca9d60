package convert

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"tarn/internal/core/late"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/wait"
)

// CarryLate gives a table the commits that have landed on or behind its fences, and mends
// those of Tarn's own that were overwritten. A fence that cannot go back yet is left to a later call.
func (c *Converter) CarryLate(ctx context.Context, table metastore.Table) error {
	return c.unlessConverting(ctx, table, func(ctx context.Context) error {
		_, err := c.carryLate(ctx, table, savedToo)
		return err
	})
}

// CarryLateAndMend is CarryLate, but waits until the fences are back.
func (c *Converter) CarryLateAndMend(ctx context.Context, table metastore.Table) error {
	return c.unlessConverting(ctx, table, func(ctx context.Context) error {
		_, err := c.carryAndMend(ctx, table, savedToo)
		return err
	})
}

// unlessConverting works under a table's lease. A conversion that is under way carries late
// commits itself, and one whose process has died is brought to rest first.
func (c *Converter) unlessConverting(ctx context.Context, table metastore.Table, work func(context.Context) error) error {
	last, err := c.last(ctx, table.ID)
	if err == nil && last.State.Underway() {
		if err = c.Settle(ctx, table, false); err == nil {
			last, err = c.last(ctx, table.ID)
		}
	}
	if err != nil || last.State.Underway() {
		return err
	}
	if table.ID == "" { // A path that is not registered.
		table.ID = uuid.NewSHA1(uuid.NameSpaceURL, []byte(table.Location.String())).String()
	}
	ctx, release, err := c.lease(ctx, table, rivalWait)
	if err != nil {
		return fault.Ignore(err, metastore.ErrConversionInProgress)
	}
	defer release()
	return work(ctx)
}

// carryScope says which late commits to look for.
type carryScope int

const (
	// newOnly opens the table only if a fence or a commit of Tarn's has been overwritten.
	newOnly carryScope = iota
	// savedToo also tries those that an earlier look saved in the table's log, which takes a request.
	savedToo
)

// carryBeforeMove leaves a table's logs as a handover needs them, and reports whether there
// was anything to do. Only a conflict fails it: the handover's own checks find what else
// matters, and an earlier location may be out of reach for good.
func (c *Converter) carryBeforeMove(ctx context.Context, table metastore.Table, scope carryScope) (bool, error) {
	found, err := c.carryAndMend(ctx, table, scope)
	if errors.Is(err, late.ErrNotCarried) {
		return found, err
	}
	return found, nil
}

// carryAndMend repeats carryLate until the fences are back.
func (c *Converter) carryAndMend(ctx context.Context, table metastore.Table, scope carryScope) (found bool, err error) {
	for attempt := 1; ; attempt++ {
		outcome, err := c.carryLate(ctx, table, scope)
		found = found || outcome.found
		if outcome.unmendedFor <= 0 || attempt == maxAttempts {
			return found, err
		}
		if err := wait.For(ctx, outcome.unmendedFor); err != nil {
			return found, err
		}
	}
}

// carryOutcome is what a look for late commits came to.
type carryOutcome struct {
	found bool
	// unmendedFor is how much longer a breach has to stay as it is.
	unmendedFor time.Duration
}

// carryLate runs under the table's lease. Each step can be repeated after a crash: a commit
// is saved before the fence replaces it, and stays saved until the table has it.
func (c *Converter) carryLate(ctx context.Context, table metastore.Table, scope carryScope) (outcome carryOutcome, err error) {
	past := history{table: table}
	if table.ID != "" {
		past, err = c.history(ctx, table.ID)
		if err != nil || past.table.State != metastore.Active || len(past.handovers) > 0 && past.handovers[0].State.Underway() {
			return outcome, err
		}
	}
	breaches, err := c.saveFromFences(ctx, past)
	settled, overwritten, ownErr := c.Own.Save(ctx, past.table, c.TableLog(past.table))
	failures := []error{err, ownErr}
	outcome.found = len(breaches) > 0 || overwritten || scope == savedToo
	if outcome.found {
		failures = append(failures, c.carrySaved(ctx, past.table))
	}
	failures = append(failures, c.Own.Meta.ForgetOwnCommits(ctx, settled))
	for _, b := range breaches {
		left, err := c.mendBreach(ctx, b)
		failures = append(failures, err)
		outcome.unmendedFor = max(outcome.unmendedFor, left)
	}
	return outcome, errors.Join(failures...)
}

// saveFromFences returns the breaches of a table's fences, once it has saved their commits.
func (c *Converter) saveFromFences(ctx context.Context, past history) ([]breach, error) {
	breaches, err := c.findBreaches(ctx, past, 0)
	if err != nil || len(breaches) == 0 {
		return nil, err
	}
	if err := c.confirmCurrent(ctx, past.table); err != nil {
		return nil, err
	}
	for i := range breaches {
		if err := c.saveFrom(ctx, &breaches[i], past.table); err != nil {
			return nil, err
		}
	}
	return breaches, nil
}

func (c *Converter) saveFrom(ctx context.Context, b *breach, table metastore.Table) error {
	if err := c.closeBreach(ctx, b); err != nil {
		return err
	}
	source, current := c.log(b.h.Source), c.TableLog(table)
	for _, commit := range b.late() {
		// If the table had come back to the source, it has this commit, wherever it is by now.
		if !b.stands {
			own, err := late.Read(ctx, current, commit.Version)
			if err != nil {
				return err
			}
			commit.MakesWay = bytes.Equal(own.Content, commit.Content)
		}
		if commit.MakesWay && current.Root() != source.Root() {
			b.copiedTo = current
		}
		if err := late.Save(ctx, commit, source, current); err != nil {
			return err
		}
	}
	if b.hidden.IsZero() {
		return nil
	}
	hidden, err := late.ReadAt(ctx, c.Store, b.hidden, b.h.Version-1)
	if !hidden.Exists() {
		return err
	}
	hidden.MakesWay = current.Root() == source.Root()
	return late.SaveHidden(ctx, hidden, b.hidden, source, current)
}

// confirmCurrent makes sure that a table is where the metastore has it. To an older
// metastore, the commits after a rollback would look like late ones.
func (c *Converter) confirmCurrent(ctx context.Context, table metastore.Table) error {
	if err := c.Recorder.ConfirmTable(ctx, table.ID); err != nil {
		return err
	}
	current, err := c.TableLog(table).Latest(ctx)
	if err != nil {
		return err
	}
	return current.CheckWritable()
}

func (c *Converter) carrySaved(ctx context.Context, table metastore.Table) error {
	versions, err := late.Carry(ctx, c.TableLog(table))
	for _, version := range versions {
		c.Carried(table, version)
	}
	return err
}

// HasLateCommits reports whether a commit has landed on a fence that a table has had since a
// time. It takes no lease and changes nothing, so it may be wrong during a handover.
func (c *Converter) HasLateCommits(ctx context.Context, tableID string, since metastore.Millis) (bool, error) {
	past, err := c.history(ctx, tableID)
	if err != nil {
		return false, err
	}
	breaches, err := c.findBreaches(ctx, past, since)
	return len(breaches) > 0, err
}

// keepFence has a fence that is about to be lifted watched like any other commit of Tarn's,
// as no record of the handover will say which version it took.
func (c *Converter) keepFence(ctx context.Context, h metastore.Handover, fenced delta.State) error {
	fence, err := late.Read(ctx, c.log(h.Source), fenced.Version)
	if fence.Exists() {
		c.keepStep(ctx, h, fenced, fence.Content)
	}
	return err
}

// keepStep keeps a commit of a handover, which led to some state, among Tarn's own.
func (c *Converter) keepStep(ctx context.Context, h metastore.Handover, after delta.State, content []byte) {
	before := after // A step changes nothing else that a witness looks at.
	before.Version--
	c.Own.Watched(h.TableID, c.log(h.Source)).Witness(ctx, before, content)
}

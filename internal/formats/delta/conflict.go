package delta

import (
	"context"
	"slices"
	"strings"

	"tarn/internal/ground/fault"
)

const serializable = "Serializable"

func (m Metadata) isolationLevel() string {
	if strings.EqualFold(m.Configuration["delta.isolationLevel"], serializable) {
		return serializable
	}
	return "WriteSerializable"
}

// conflictCheck applies Delta's isolation rules: a transaction may come after a
// rival commit if the result is as though they had run one at a time.
type conflictCheck struct {
	snapshot *Snapshot
	tx       Transaction
	// removes and reads hold the data files that the transaction removes and
	// depends on. reads is found when a rival first removes a file.
	removes, reads map[string]bool
}

func newConflictCheck(s *Snapshot, tx Transaction) *conflictCheck {
	c := &conflictCheck{snapshot: s, tx: tx, removes: map[string]bool{}}
	for _, remove := range tx.Removes {
		c.removes[c.key(remove.Path)] = true
	}
	return c
}

func (c *conflictCheck) key(path string) string { return c.snapshot.Log.FileID(path, nil).path }

// against checks the winning commit that led to a state.
func (c *conflictCheck) against(ctx context.Context, after State, winner []Action) error {
	if redirect, fenced := after.Redirect(); fenced {
		return redirect.Err()
	}
	conflict := func(class, what string) error {
		return fault.ErrConflict.Sub(class).New("version %d of %s %s while this statement ran; run it again", after.Version, c.snapshot.Log.root, what)
	}
	if c.tx.Yields != nil && c.tx.Yields(winner) {
		return conflict("WRITE", "changed the table")
	}
	// A blind append can be ordered after a change to rows, but not after one to
	// the rules that rows must meet.
	appendsMatter := c.tx.Reads != nil && (c.tx.Metadata != nil || c.tx.id != "" || c.snapshot.Metadata.isolationLevel() == serializable || !IsBlindAppend(winner))
	for _, action := range winner {
		switch {
		case action.CommitInfo != nil && c.tx.id != "" && action.CommitInfo.TxnID == c.tx.id:
			return ErrCommitStateUnknown.New("this transaction is version %d of %s already; do not run it again", after.Version, c.snapshot.Log.root)
		case action.Protocol != nil || c.snapshot.Version < 0:
			return conflict("PROTOCOL_CHANGED", "changed the protocol")
		case action.Metadata != nil && (c.tx.Metadata != nil || !c.snapshot.Metadata.differsOnlyInMarks(*action.Metadata)):
			return conflict("METADATA_CHANGED", "changed the schema or properties")
		case action.Add != nil && action.Add.DataChange && appendsMatter && c.tx.Reads(*action.Add):
			return conflict("APPEND", "added rows that this statement had to read")
		case action.Remove != nil && c.removes[c.key(action.Remove.Path)]:
			return conflict("DELETE_DELETE", "removed a file that this statement removes")
		case action.Remove != nil && c.tx.Reads != nil && c.tx.id != "":
			// It read the whole table, whichever files hold those rows by now.
			if action.Remove.DataChange {
				return conflict("DELETE_READ", "removed rows that this transaction read")
			}
		case action.Remove != nil && c.tx.Reads != nil:
			if err := c.findReads(ctx); err != nil {
				return err
			}
			if c.reads[c.key(action.Remove.Path)] {
				return conflict("DELETE_READ", "removed a file that this statement read")
			}
		case action.Txn != nil && slices.ContainsFunc(c.tx.Txns, func(t Txn) bool { return t.AppID == action.Txn.AppID }):
			return conflict("TRANSACTION", "came from the same application")
		case action.Domain != nil && slices.ContainsFunc(c.tx.Domains, func(d DomainMetadata) bool { return d.Domain == action.Domain.Domain }):
			return conflict("DOMAIN_CHANGED", "changed the domain "+action.Domain.Domain)
		}
	}
	return nil
}

func (c *conflictCheck) findReads(ctx context.Context) error {
	if c.reads != nil {
		return nil
	}
	c.reads = map[string]bool{}
	for add, err := range c.snapshot.Files(ctx, Partitions|Statistics) {
		if err != nil {
			return err
		}
		if c.tx.Reads(add) {
			c.reads[c.key(add.Path)] = true
		}
	}
	return nil
}

// IsBlindAppend reports whether a commit only adds rows, and read none of the table to do so.
func IsBlindAppend(commit []Action) bool {
	blind := false
	for _, action := range commit {
		switch info := action.CommitInfo; {
		case action.Remove != nil:
			return false
		case info != nil && info.IsBlindAppend != nil:
			blind = *info.IsBlindAppend
		case info != nil:
			// delta-rs does not set the flag.
			blind = info.Operation == "WRITE" && strings.EqualFold(string(info.OperationParameters["mode"]), "Append")
		}
	}
	return blind
}

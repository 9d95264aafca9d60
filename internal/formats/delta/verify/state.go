package verify

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/types"
)

// state is what some log files say of a table, in a form that does not depend on
// which engine wrote them.
type state struct {
	log *delta.Log
	// files is keyed by path alone, as a path is live with one deletion vector at a time.
	files map[delta.FileID]liveFile
	// facts has the protocol, the metadata, and each transaction identifier and domain.
	facts map[string]string
	// complete is false if the files that were read do not reach back to the table's start.
	complete   bool
	txnsExpire bool
}

type liveFile struct {
	id         delta.FileID
	size       int64
	partitions string
	// addedIn is a version.
	addedIn int64
}

func newState(log *delta.Log, complete bool) *state {
	return &state{log: log, files: map[delta.FileID]liveFile{}, facts: map[string]string{}, complete: complete}
}

const txnFact = "the transaction identifier "

// apply folds in an action. Log files must come oldest first.
func (s *state) apply(file *delta.LogFile, action delta.Action) error {
	switch {
	case action.Add != nil:
		path := strings.Clone(action.Add.Path)
		s.files[s.log.FileID(path, nil)] = liveFile{
			id: s.log.FileID(path, action.Add.DeletionVector), size: action.Add.Size,
			partitions: describePartitions(action.Add.PartitionValues), addedIn: file.Version,
		}
	case action.Remove != nil:
		// Order within a commit means nothing, and there an add outweighs a remove.
		path := s.log.FileID(action.Remove.Path, nil)
		live := s.files[path]
		if live.id == s.log.FileID(action.Remove.Path, action.Remove.DeletionVector) && live.addedIn < file.Version {
			delete(s.files, path)
		}
	case action.Protocol != nil:
		s.facts["the protocol"] = fmt.Sprint(slices.Sorted(slices.Values(action.Protocol.Features())))
	case action.Metadata != nil:
		s.facts["the metadata"] = describeMetadata(*action.Metadata)
		_, s.txnsExpire = action.Metadata.Configuration[delta.TxnRetentionProperty]
	case action.Txn != nil:
		s.facts[txnFact+action.Txn.AppID] = fmt.Sprint(action.Txn.Version)
	case action.Domain != nil && action.Domain.Removed:
		delete(s.facts, "the domain "+action.Domain.Domain)
	case action.Domain != nil:
		s.facts["the domain "+action.Domain.Domain] = action.Domain.Configuration
	}
	return nil
}

// describePartitions leaves out nulls, which engines spell in three ways.
func describePartitions(values delta.PartitionValues) string {
	var text strings.Builder
	for _, column := range slices.Sorted(maps.Keys(values)) {
		if value := values[column]; value != nil && *value != "" {
			fmt.Fprintf(&text, "%q=%q", column, *value)
		}
	}
	return text.String()
}

// describeMetadata parses the schema, as some engines write its JSON anew in a checkpoint.
func describeMetadata(metadata delta.Metadata) string {
	columns, err := types.Parse(metadata.SchemaString)
	if err != nil {
		return metadata.SchemaString
	}
	return fmt.Sprint(metadata.ID, columns, metadata.PartitionColumns, metadata.Configuration)
}

// contradictions says how a summary of the log, such as a checkpoint, departs from s.
func (s *state) contradictions(summary *state) []string {
	var found []string
	for path, want := range s.files {
		got, listed := summary.files[path]
		if !listed {
			found = append(found, "lacks the file "+path.Path())
		} else if got.id != want.id || got.size != want.size || got.partitions != want.partitions {
			found = append(found, "misdescribes the file "+path.Path())
		}
	}
	for path := range summary.files {
		if _, live := s.files[path]; !live && s.complete {
			found = append(found, "wrongly names the file "+path.Path())
		}
	}
	for name, want := range s.facts {
		got, stated := summary.facts[name]
		mayExpire := strings.HasPrefix(name, txnFact) && summary.txnsExpire
		if stated && got != want {
			found = append(found, "misstates "+name)
		} else if !stated && !mayExpire {
			found = append(found, "lacks "+name)
		}
	}
	slices.Sort(found)
	return found
}

package delta

import (
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"tarn/internal/formats/table"
)

// EngineInfo names Tarn in the commits that it writes.
const EngineInfo = "Tarn"

// State is all that a writer must know of a version to commit the next, when
// that commit touches no file.
type State struct {
	Version  int64
	Protocol Protocol
	Metadata Metadata
	// InCommitTimestamp is that of this version, or 0.
	InCommitTimestamp int64
}

// Apply folds an action of the newest commit into s.
func (s *State) Apply(action Action) {
	switch {
	case action.Protocol != nil:
		s.Protocol = *action.Protocol
	case action.Metadata != nil:
		s.Metadata = *action.Metadata
	case action.CommitInfo != nil:
		s.InCommitTimestamp = action.CommitInfo.InCommitTimestamp
	}
}

// After returns the state that follows from committing actions on s.
func (s State) After(actions []Action) State {
	s.Version++
	for _, action := range actions {
		s.Apply(action)
	}
	return s
}

// Mapping returns the column mapping mode in force.
func (s State) Mapping() table.MappingMode {
	mode := table.MappingMode(strings.ToLower(s.Metadata.Configuration[ColumnMappingProperty]))
	if (mode == table.MapByName || mode == table.MapByID) && (s.Protocol.MinReaderVersion == 2 || s.Protocol.Has(ColumnMapping)) {
		return mode
	}
	return table.NoMapping
}

func (s State) hasInCommitTimestamps() bool {
	return s.Metadata.Enabled(CommitTimesProperty) && s.Protocol.Has(InCommitTimestamps)
}

// NextCommitInfo returns the commitInfo for a commit on s. Its id is unique, so
// that a writer can recognise its own commit.
func (s State) NextCommitInfo(now time.Time, user, operation string, parameters map[string]Text) *CommitInfo {
	if parameters == nil {
		parameters = map[string]Text{}
	}
	info := &CommitInfo{
		Timestamp:           now.UnixMilli(),
		UserName:            user,
		Operation:           operation,
		OperationParameters: parameters,
		EngineInfo:          EngineInfo,
		TxnID:               uuid.NewString(),
	}
	if s.Version >= 0 {
		info.ReadVersion = &s.Version
	}
	if s.hasInCommitTimestamps() {
		info.InCommitTimestamp = max(info.Timestamp, s.InCommitTimestamp+1)
	}
	return info
}

// TracksRows reports whether rows keep their ids when they move.
func (s State) TracksRows() bool {
	return s.Metadata.Enabled(RowTrackingProperty) && s.Protocol.Has(RowTracking)
}

// EnablingProperty returns the one that puts the rules of a feature for Iceberg in force.
func (f Feature) EnablingProperty() string {
	return "delta.enable" + strings.ToUpper(string(f[:1])) + string(f[1:])
}

// Enforces reports whether the rules of a feature for Iceberg are in force.
func (s State) Enforces(feature Feature) bool {
	return s.Protocol.Has(feature) && s.Metadata.Enabled(feature.EnablingProperty())
}

// IcebergCompat returns which version of those rules is in force, or 0.
func (s State) IcebergCompat() int {
	return slices.IndexFunc([]Feature{IcebergCompatV1, IcebergCompatV2, IcebergCompatV3}, s.Enforces) + 1
}

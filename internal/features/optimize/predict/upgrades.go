package predict

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
)

// Window is how long a table's clients are watched before it is upgraded.
const Window = 100 * day

// FeatureMetric is the metric of an upgrade that names its feature.
const FeatureMetric = "feature"

// Unnamed stands for a client that does not say what it is.
const Unnamed = "a client with no name"

// ClientName bounds what a client calls itself.
func ClientName(text string) string {
	const maxBytes = 120
	return cmp.Or(strings.ToValidUTF8(text[:min(len(text), maxBytes)], ""), Unnamed)
}

// UpgradeProperties returns the features that can be turned on, and the property for each.
// None asks anything of readers: one that comes by path is never seen, and would be shut out.
func UpgradeProperties() map[delta.Feature]string {
	return map[delta.Feature]string{
		delta.RowTracking:        delta.RowTrackingProperty,
		delta.InCommitTimestamps: delta.CommitTimesProperty,
	}
}

// NoteDefinition lists the upgrades that a table could get. A feature that it has or
// whose property is set, to whatever, is the user's business from then on.
func (m *Memory) NoteDefinition(state delta.State) {
	m.Survey.Upgrades = nil
	m.Survey.HasUniForm = state.Metadata.Configuration[delta.FormatsProperty] != ""
	forbids := func(feature delta.Feature) bool {
		return feature == delta.RowTracking && state.Enforces(delta.IcebergWriterCompat)
	}
	for feature, property := range UpgradeProperties() {
		if _, set := state.Metadata.Configuration[property]; set || state.Protocol.Has(feature) || forbids(feature) {
			m.decline(feature)
		} else {
			m.Survey.Upgrades = append(m.Survey.Upgrades, feature)
		}
	}
	slices.Sort(m.Survey.Upgrades)
	slices.Sort(m.Declined)
}

func (m *Memory) decline(feature delta.Feature) {
	if _, offered := UpgradeProperties()[feature]; offered && !slices.Contains(m.Declined, feature) {
		m.Declined = append(m.Declined, feature)
	}
}

// NoteCommit learns from a commit. It is dated by when it was seen, as a writer's own
// clock could put it outside the window.
func (m *Memory) NoteCommit(info delta.CommitInfo, seen metastore.Millis) {
	m.Writers = m.Writers.With(ClientName(info.EngineInfo), seen)
	switch info.Operation {
	case "OPTIMIZE":
		m.noteOptimize(info, seen)
	case "DROP FEATURE":
		feature, _ := delta.LookupFeature(string(info.OperationParameters["featureName"]))
		m.decline(feature)
	}
}

// atLeast reports whether a name matches a pattern, whose two groups are a version
// that is no older than the given one.
func atLeast(name, pattern string, major, minor int) bool {
	match := regexp.MustCompile(pattern).FindStringSubmatch(name)
	if match == nil {
		return false
	}
	hasMajor, _ := strconv.Atoi(match[1])
	hasMinor, _ := strconv.Atoi(match[2])
	return cmp.Or(hasMajor-major, hasMinor-minor) >= 0
}

// writesAll reports whether the engine of a commit is known to read and write tables
// with every feature on offer. deltalake, Polars and Trino do not.
func writesAll(engine string) bool {
	return engine == delta.EngineInfo || atLeast(engine, `^Apache-Spark/\S+ Delta-Lake/(\d+)\.(\d+)\.\d+$`, 4, 0)
}

// readsAll is writesAll for a client that was given the table's location. If it
// writes too, its commits say with what. Polars 1.44 calls itself 0.55.
func readsAll(userAgent string) bool { return atLeast(userAgent, `^polars/(\d+)\.(\d+)\.\d+$`, 0, 55) }

// blocker returns a client of the window that is not known to support the features.
func (t Table) blocker() (string, bool) {
	find := func(clients metastore.Clients, supports func(string) bool) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(clients)), func(name string) bool {
			return t.since(clients[name]) > Window || supports(name)
		})
	}
	blockers := slices.Concat(find(t.Writers, writesAll), find(t.Workload.Clients, readsAll))
	if len(blockers) == 0 {
		return "", false
	}
	return blockers[0], true
}

func (t Table) upgrades() Plan {
	wanted := slices.DeleteFunc(slices.Clone(t.Survey.Upgrades), func(feature delta.Feature) bool {
		// A stored survey may list a feature that is not on offer.
		return slices.Contains(t.Declined, feature) || UpgradeProperties()[feature] == ""
	})
	if len(wanted) == 0 {
		return Plan{skip(Upgrade, "no feature is left to turn on")}
	}
	if t.RollbackUntil > t.Now {
		return Plan{skip(Upgrade, "the conversion can be rolled back until %s", when(t.RollbackUntil))}
	}
	if t.SharedOrCopied || t.Survey.HasUniForm {
		return Plan{skip(Upgrade, "the table is shared, copied or read as Iceberg, by clients that are not known")}
	}
	if t.since(t.WatchedSince) < Window {
		return Plan{skip(Upgrade, "the table's clients are watched until %s", when(t.WatchedSince.Add(Window)))}
	}
	if client, blocked := t.blocker(); blocked {
		return Plan{skip(Upgrade, "%q has used the table, and is not known to support %v", client, wanted)}
	}
	var p Plan
	for _, feature := range wanted {
		v := plan(Upgrade, "every client of the last %d days supports %s", Window/day, feature)
		v.Feature = feature
		p = append(p, v)
	}
	return p
}

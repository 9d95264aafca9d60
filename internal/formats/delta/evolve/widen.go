package evolve

import (
	"encoding/json"
	"slices"
	"strings"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/types"
)

type typeChange struct {
	From types.Type `json:"fromType"`
	To   types.Type `json:"toType"`
	// Within leads through arrays and maps to what has changed, as in "element.key".
	Within string `json:"fieldPath,omitempty"`
}

// WidenColumn gives a field a type that holds all the values of its present one. Of an array
// or a map, that widens the elements, keys or values.
func (d *Draft) WidenColumn(path Path, to types.Type) error {
	field, err := d.Field(path)
	if err != nil || field.Type.String() == to.String() {
		return err
	}
	widened, changes, ok := widen(field.Type, to, nil)
	switch {
	case field.Type.Kind == types.Void:
		field.Type = to // No file holds it.
		return nil
	case !ok || d.isPartition(path) || field.Metadata[delta.IdentityStartKey] != nil:
		return ErrTypeChange.New("%s cannot change from %s to %s in place; rewrite the table with CREATE OR REPLACE TABLE ... AS SELECT", path, field.Type, to)
	case !d.enabled(typeWideningProperty):
		return ErrTypeChange.New("widening %s from %s to %s needs the property %s; set it to true, after checking that the table's other engines support it", path, field.Type, to, typeWideningProperty)
	}
	// Earlier changes stay as their writers spelled them.
	var recorded []json.RawMessage
	if earlier, ok := field.Metadata[typeChangesKey]; ok && json.Unmarshal(earlier, &recorded) != nil {
		return delta.ErrDamagedLog.New("the %s of %s are not a list; restore the log from a backup", typeChangesKey, path)
	}
	for _, change := range changes {
		encoded, err := json.Marshal(change)
		if err != nil {
			return err
		}
		recorded = append(recorded, encoded)
	}
	field.Type = widened
	Annotate(field, typeChangesKey, recorded)
	return nil
}

// Enclosing turns a new type for an element, a key or a value, as at a.element, into one for
// the field that holds it. It leaves any other path as it is.
func (d *Draft) Enclosing(path Path, to types.Type) (Path, types.Type) {
	for end := len(path); end > 0; end-- {
		if field, err := d.Field(path[:end]); err == nil {
			if whole, ok := withMember(field.Type, path[end:], to); ok {
				return path[:end], whole
			}
			break
		}
	}
	return path, to
}

func withMember(t types.Type, steps Path, member types.Type) (_ types.Type, ok bool) {
	if len(steps) == 0 {
		return member, true
	}
	switch step := strings.ToLower(steps[0]); {
	case t.Kind == types.Array && step == "element", t.Kind == types.Map && step == "value":
		member, ok = withMember(*t.Element, steps[1:], member)
		t.Element = &member
	case t.Kind == types.Map && step == "key":
		member, ok = withMember(*t.Key, steps[1:], member)
		t.Key = &member
	}
	return t, ok
}

// widen returns from with the primitive types of to, and what that changes.
func widen(from, to types.Type, within []string) (widened types.Type, changes []typeChange, ok bool) {
	switch {
	case from.String() == to.String():
		return from, nil, true
	case from.UserDefined != "":
		return from, nil, false
	case from.Element == nil || from.Kind != to.Kind:
		return to, []typeChange{{From: from, To: to, Within: strings.Join(within, ".")}}, Widens(from, to)
	}
	ok = true
	member := func(step string, from, to *types.Type) *types.Type {
		t, own, fits := widen(*from, *to, append(slices.Clip(within), step))
		changes, ok = append(changes, own...), ok && fits
		return &t
	}
	if from.Kind == types.Array {
		from.Element = member("element", from.Element, to.Element)
	} else {
		from.Key, from.Element = member("key", from.Key, to.Key), member("value", from.Element, to.Element)
	}
	return from, changes, ok
}

// Widens reports whether one type holds every value of another, by Delta's rules.
func Widens(from, to types.Type) bool {
	integers := []types.Kind{types.Byte, types.Short, types.Integer, types.Long}
	rank := slices.Index(integers, from.Kind)
	switch to.Kind {
	case types.Double:
		return from.Kind == types.Float || rank >= 0 && from.Kind != types.Long
	case types.TimestampNTZ:
		return from.Kind == types.Date
	case types.Decimal:
		if from.Kind == types.Long {
			from = types.DecimalOf(20, 0)
		} else if rank >= 0 {
			from = types.DecimalOf(10, 0)
		}
		return from.Kind == types.Decimal && to.Scale >= from.Scale && to.Precision-to.Scale >= from.Precision-from.Scale
	default:
		return rank >= 0 && slices.Index(integers, to.Kind) > rank
	}
}

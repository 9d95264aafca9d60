package evolve

import (
	"slices"
	"strings"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

// Path names a column, or a field within one. The steps into an array or map are
// element, key and value.
type Path []string

func (p Path) String() string { return strings.Join(p, ".") }

// JoinPaths spells some paths, such as clustering keys, as a list.
func JoinPaths(paths []Path) string {
	names := slice.Map(paths, Path.String)
	return strings.Join(names, ", ")
}

// startsWith reports whether p is prefix or lies within it, in any letter case.
func (p Path) startsWith(prefix Path) bool {
	return len(p) >= len(prefix) && slices.EqualFunc(p[:len(prefix)], prefix, strings.EqualFold)
}

// PhysicalPath spells a path through structs by the names that a rename leaves alone.
// It is nil if there is no such field.
func PhysicalPath(s *delta.Snapshot, logical Path) Path {
	return firstPath(translate(s.Schema, []Path{logical}, logicalName, s.Mapping().PhysicalName))
}

// LogicalPath is the inverse of PhysicalPath.
func LogicalPath(s *delta.Snapshot, physical Path) Path {
	return firstPath(translate(s.Schema, []Path{physical}, s.Mapping().PhysicalName, logicalName))
}

func firstPath(paths []Path) Path {
	if len(paths) == 0 {
		return nil
	}
	return paths[0]
}

func logicalName(f types.Field) string { return f.Name }

// translate spells paths through structs by other names, and leaves out those that
// lead nowhere.
func translate(table types.Type, paths []Path, from, to func(types.Field) string) []Path {
	translated := []Path{}
	for _, path := range paths {
		var names Path
		for t := table; len(names) < len(path); {
			i := slices.IndexFunc(t.Fields, func(f types.Field) bool { return Path{from(f)}.startsWith(path[len(names):][:1]) })
			if i < 0 {
				break
			}
			names, t = append(names, to(t.Fields[i])), t.Fields[i].Type
		}
		if len(names) == len(path) && len(path) > 0 {
			translated = append(translated, names)
		}
	}
	return translated
}

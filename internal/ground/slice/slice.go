// Package slice makes slices in the ways that the standard library lacks.
package slice

import "iter"

// Map returns what convert makes of each item. It never returns nil.
func Map[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// TryMap is Map for a conversion that can fail. It stops at the first failure.
func TryMap[From, To any](items []From, convert func(From) (To, error)) (converted []To, err error) {
	converted = make([]To, len(items))
	for i, item := range items {
		if converted[i], err = convert(item); err != nil {
			return nil, err
		}
	}
	return converted, nil
}

// Collect returns the items of a sequence that can fail.
func Collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	return CollectIf(items, func(T) bool { return true })
}

// CollectIf is Collect for the items that keep accepts.
func CollectIf[T any](items iter.Seq2[T, error], keep func(T) bool) (kept []T, _ error) {
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept, nil
}

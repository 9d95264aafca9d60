// Package slice makes one slice of another, which the standard library cannot.
package slice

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

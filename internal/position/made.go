package position

import "cmp"

// MadeBefore reports whether the source made this change before another. It ignores where they were read.
func (p Position) MadeBefore(other Position) bool {
	return cmp.Or(
		cmp.Compare(p.Micros, other.Micros), cmp.Compare(p.Log.high, other.Log.high), cmp.Compare(p.Log.low, other.Log.low),
	) < 0
}

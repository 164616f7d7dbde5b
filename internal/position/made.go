package position

// Before reports whether a place comes earlier in the log than another.
func (l Log) Before(other Log) bool {
	return l.high < other.high || (l.high == other.high && l.low < other.low)
}

// MadeBefore reports whether the source made this change before another. It ignores where they were read.
func (p Position) MadeBefore(other Position) bool {
	return p.Micros < other.Micros || (p.Micros == other.Micros && p.Log.Before(other.Log))
}

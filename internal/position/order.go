package position

import "strconv"

// Text is a position as text. The empty one stands for NULL. A stored one of another length than Length or MaxLength,
// which only a person can have written, is treated alike.
type Text interface{ ~string | ~[]byte }

func known[T Text](stored T) bool { return len(stored) == Length || len(stored) == MaxLength }

// StreamOf returns a position's stream field.
func StreamOf[T Text](p T) T { return p[StreamAt:OffsetAt] }

// OffsetOf returns a position's Kafka offset.
func OffsetOf(p string) int64 { return number(p[OffsetAt:Length]) }

// MicrosOf returns a position's source time.
func MicrosOf(p string) int64 { return number(p[:timeWidth]) }

// Made returns the Micros and the Log of a position, or of its first two fields alone.
func Made(p string) Position {
	const lowAt = StreamAt - 16
	low, _ := strconv.ParseUint(p[lowAt:StreamAt], 16, 64) // What is not a number counts as 0.
	return Position{Micros: MicrosOf(p), Log: Log{high: uint64(number(p[timeWidth:lowAt])), low: low}}
}

func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 16, 64) // What is not a number counts as 0.
	return n
}

// Wins reports whether a change takes the place of a stored row, or of a remembered delete or truncate. Changes of one
// stream come in order, so there the one that comes later wins, whatever the source says.
func Wins[T Text](change, stored T) bool {
	return !known(stored) || string(change) >= string(stored) || string(StreamOf(change)) == string(StreamOf(stored))
}

// Won returns the position of a stored row after a change has replaced it.
func Won(change, stored string) string {
	switch {
	case !known(stored):
		return change
	case StreamOf(change) == StreamOf(stored):
		return change + stored[Length:]
	}
	return change + stored[StreamAt:Length]
}

// Lost returns the position of a stored row after a change has lost against it.
func Lost(change, stored string) string {
	if !known(stored) {
		return change
	}
	return stored[:Length] + change[StreamAt:]
}

// Touched reports whether a stored row has an origin at or after its stream's offset in from.
func Touched(stored string, from map[string]int64) bool {
	if !known(stored) {
		return false
	}
	for origins := stored[StreamAt:]; origins != ""; origins = origins[OriginWidth:] {
		if first, ok := from[origins[:StreamWidth]]; ok && number(origins[StreamWidth:OriginWidth]) >= first {
			return true
		}
	}
	return false
}

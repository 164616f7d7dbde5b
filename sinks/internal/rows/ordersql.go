package rows

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/sinks"
)

// OrderSQL renders the rules of package position. Its methods take expressions, of which only stored may be NULL. A
// sink whose column has a linguistic collation adds a binary one to them.
type OrderSQL struct {
	// Substring is the function that takes a text, a start counted from 1, and a length.
	Substring string
	// Cut, if set, is a format for the same three that takes the place of that function.
	Cut string
	// Concat is the format that joins two texts, such as "%s || %s".
	Concat string
}

func (o OrderSQL) field(text string, at, width int) string {
	if o.Cut != "" {
		return fmt.Sprintf(o.Cut, text, at+1, width)
	}
	return fmt.Sprintf("%s(%s, %d, %d)", o.Substring, text, at+1, width)
}

func (o OrderSQL) stream(p string) string { return o.field(p, position.StreamAt, position.StreamWidth) }

func (o OrderSQL) origin(p string) string { return o.field(p, position.StreamAt, position.OriginWidth) }

// Wins is the condition position.Wins. It is never NULL.
func (o OrderSQL) Wins(change, stored string) string {
	return fmt.Sprintf("(%s IS NULL OR %s >= %[1]s OR %[3]s = %[4]s)", stored, change, o.stream(change), o.stream(stored))
}

// Won is the value position.Won.
func (o OrderSQL) Won(change, stored string) string {
	return fmt.Sprintf(o.Concat, change, fmt.Sprintf("CASE WHEN %s IS NULL THEN '' WHEN %s = %s THEN %s ELSE %s END", stored,
		o.stream(change), o.stream(stored), o.field(stored, position.Length, position.OriginWidth), o.origin(stored)))
}

// Lost is the value position.Lost.
func (o OrderSQL) Lost(change, stored string) string {
	return fmt.Sprintf("CASE WHEN %s IS NULL THEN %s ELSE %s END", stored, change,
		fmt.Sprintf(o.Concat, o.field(stored, 0, position.Length), o.origin(change)))
}

// Touched is the condition position.Touched. It is never NULL.
func (o OrderSQL) Touched(stored string, from map[string]int64) string {
	const aboveAll = "g"
	return fmt.Sprintf("(%s IS NOT NULL AND (%s OR %s))", stored,
		o.compareOffset(stored, position.StreamAt, ">=", from, aboveAll),
		o.compareOffset(stored, position.Length, ">=", from, aboveAll))
}

// Forgotten is the condition that a note with that position is dropped.
func (o OrderSQL) Forgotten(note string, f sinks.Forget) string {
	if f.All {
		return "1 = 1"
	}
	return o.compareOffset(note, position.StreamAt, "<", f.Before, position.Offset(0))
}

// compareOffset compares the offset of the origin that starts at a place with its stream's bound.
func (o OrderSQL) compareOffset(p string, at int, operator string, bounds map[string]int64, otherwise string) string {
	var cases strings.Builder
	for _, stream := range slices.Sorted(maps.Keys(bounds)) {
		if strings.Trim(stream, "0123456789abcdef") == "" && stream != "" { // Nothing else is a stream, or is safe here.
			fmt.Fprintf(&cases, " WHEN '%s' THEN '%s'", stream, position.Offset(bounds[stream]))
		}
	}
	bound := "'" + otherwise + "'"
	if cases.Len() > 0 {
		bound = "CASE " + o.field(p, at, position.StreamWidth) + cases.String() + " ELSE " + bound + " END"
	}
	return o.field(p, at+position.StreamWidth, position.OffsetWidth) + " " + operator + " " + bound
}

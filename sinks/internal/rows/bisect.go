package rows

import (
	"time"

	"github.com/driftgate/driftgate/sinks"
)

const (
	// minRefused is how many refused rows a search finds before it may stop short of the part's end.
	minRefused = 1000
	// A flood is more than floodRows refused rows among floodSpan. The gate holds the table for one.
	floodRows, floodSpan = 500, 1000
	// searchTime is well within the default target_timeout, so that a slow search still makes progress.
	searchTime = 10 * time.Second
)

// FoundEnough reports whether the search for refused rows should stop. It goes on to the part's end, so that the next
// attempt can commit, unless it has met a flood or has taken too long.
func (s *Sieve) FoundEnough() bool {
	found := s.refused[s.screened:]
	n := len(found)
	if n < minRefused {
		return false
	}
	// A part that comes back with many rows left out is a flood that a person has let pass. Finding twice as many each
	// time keeps the work of all attempts linear.
	flooded := found[n-1].Row-found[n-1-floodRows].Row < floodSpan && n >= 2*len(s.Skip)
	return flooded || time.Since(s.began) > searchTime
}

// Bisect finds the rows that a target refuses. try must write all of its rows, or else write none and return the fault.
// Bisect halves each group that fails until the bad rows stand alone, and refuses those. The other rows are written
// once, in order.
func (s *Sieve) Bisect(rows []int, try func(rows []int) (fault *sinks.RefusedRow, err error)) error {
	if len(rows) == 0 || s.FoundEnough() {
		return nil
	}
	if !s.likelyToFail(rows) {
		fault, err := try(rows)
		switch {
		case err != nil || fault == nil:
			return err
		case len(rows) == 1:
			fault.Row = rows[0]
			s.Refuse(*fault)
			return nil
		}
	}
	if err := s.Bisect(rows[:len(rows)/2], try); err != nil {
		return err
	}
	return s.Bisect(rows[len(rows)/2:], try)
}

// likelyToFail reports whether a group is longer than the mean distance between the latest refused rows. Halving it
// untried keeps the search linear where many rows are bad.
func (s *Sieve) likelyToFail(rows []int) bool {
	const latest = 8
	found := s.refused[s.screened:]
	if len(found) < latest || len(rows) == 1 {
		return false
	}
	span := rows[0] - found[len(found)-latest].Row
	return span > 0 && len(rows)*latest > span
}

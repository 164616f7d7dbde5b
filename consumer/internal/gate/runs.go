package gate

import (
	"slices"

	"github.com/driftgate/driftgate/sinks/state"
)

// mostRuns is how many of a lane's runs are remembered, so that a part sent again is known.
const mostRuns = 100

// mostRanges bounds what is remembered of a run whose parts are not numbered one after another.
const mostRanges = 1000

// runID is empty for an event that is a whole run of its own.
func runID(e *Event) string {
	if !e.readable() || e.Run.ID == "" {
		return ""
	}
	return e.Source.String() + "/" + e.Run.ID
}

// loaded reports whether the event is a part that must not load, because it has or because its run is over.
func loaded(runs []state.Run, e *Event) bool {
	id := runID(e)
	return id != "" && slices.ContainsFunc(runs, func(r state.Run) bool {
		covers := func(parts [2]int) bool { return parts[0] <= e.Run.Part && e.Run.Part <= parts[1] }
		again := r.TimedOut && e.Run.Part == 0 && e.Offset > r.Last
		return r.ID == id && !again && (r.Closed || slices.ContainsFunc(r.Parts, covers))
	})
}

// withRun changes the event's run and makes it the latest. It may write to runs, but to none of their Parts.
func withRun(runs []state.Run, e *Event, change func(*state.Run)) []state.Run {
	run := state.Run{ID: runID(e)}
	if run.ID == "" {
		return runs
	}
	if i := slices.IndexFunc(runs, func(r state.Run) bool { return r.ID == run.ID }); i >= 0 {
		run = runs[i]
		runs = slices.Delete(runs, i, i+1)
	}
	change(&run)
	// A run whose parts the lane has yet to pass again is never forgotten.
	if oldest := slices.IndexFunc(runs, func(r state.Run) bool { return r.Last < e.Offset }); len(runs) >= mostRuns && oldest >= 0 {
		runs = slices.Delete(runs, oldest, oldest+1)
	}
	return append(runs, run)
}

func withPart(runs []state.Run, e *Event) []state.Run {
	return withRun(runs, e, func(r *state.Run) {
		all := append(slices.Clone(r.Parts), [2]int{e.Run.Part, e.Run.Part})
		slices.SortFunc(all, func(a, b [2]int) int { return a[0] - b[0] })
		r.Parts = all[:1]
		for _, parts := range all[1:] {
			if last := &r.Parts[len(r.Parts)-1]; parts[0]-1 <= last[1] {
				last[1] = max(last[1], parts[1])
			} else {
				r.Parts = append(r.Parts, parts)
			}
		}
		r.Parts = r.Parts[max(len(r.Parts)-mostRanges, 0):]
	})
}

// closed ends the event's run, which has parts up to the offset last.
func closed(runs []state.Run, e *Event, last int64) []state.Run {
	return withRun(runs, e, func(r *state.Run) { *r = state.Run{ID: r.ID, Closed: true, Last: last} })
}

// withPassed counts the event as loaded, and a replacing run as over.
func withPassed(runs []state.Run, e *Event) []state.Run {
	switch {
	case loaded(runs, e):
		return runs
	case e.replaces():
		return closed(runs, e, e.Offset)
	}
	return withPart(runs, e)
}

// run is what has been seen of a replacing run. Its rows stay in Kafka until it is whole.
type run struct {
	heads []*Event      // the first event of each of its schemas
	parts map[int]int64 // the offset of each part
	final int           // the number of its last part, or -1
	rows  int
	last  *Event // the latest to arrive
	state *Event // the highest part with the producer's state
	// interleaved says that other events of the lane lie among its parts.
	interleaved bool
	// before is the lane's runs if this one supersedes all before it. A part of those that is sent again must not load over it.
	before []state.Run
	// only is the event of a run that has one, while that is still in memory.
	only *Event
}

func (r *run) first() *Event { return r.heads[0] }

// add reports whether the event makes the run whole.
func (r *run) add(e *Event) bool {
	if _, repeat := r.parts[e.Run.Part]; repeat {
		return false
	}
	r.last = e.header()
	if !slices.ContainsFunc(r.heads, func(h *Event) bool { return sameRoute(h, e) }) {
		r.heads = append(r.heads, r.last)
	}
	if e.State != nil && (r.state == nil || e.Run.Part > r.state.Run.Part) {
		r.state = r.last
	}
	if e.Run.Last {
		r.final = e.Run.Part
	}
	r.parts[e.Run.Part], r.rows = e.Offset, r.rows+e.Rows
	if r.final < 0 || len(r.parts) <= r.final || r.missing() <= r.final {
		return false
	}
	if len(r.parts) == 1 {
		r.only = e
	}
	return true
}

// missing is the lowest part that has not arrived.
func (r *run) missing() (part int) {
	for _, ok := r.parts[part]; ok; _, ok = r.parts[part] {
		part++
	}
	return part
}

func (r *run) has(e *Event) bool {
	offset, ok := r.parts[e.Run.Part]
	return ok && offset == e.Offset
}

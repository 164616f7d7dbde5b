package repeats

import (
	"iter"
	"maps"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate/batch"
	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/sinks/state"
)

// AddSnapshots sums up a batch in its lane, and reports whether it shows that a snapshot has been added to rows which
// the table had from the same source. The rows of one snapshot may load after later changes from other partitions, so
// the order of loading tells nothing.
func AddSnapshots(lane *state.Keyless, others []state.Keyless, changes iter.Seq[batch.Change]) (doubled bool) {
	sources := map[decode.SourceID]*source{}
	for c := range changes {
		id := c.Event.SourceID()
		if sources[id] == nil {
			sources[id] = newSource(id.String(), *lane, others)
		}
		doubled = sources[id].add(c) || doubled
	}
	all := map[string]state.LoadedSource{}
	maps.Copy(all, lane.Sources)
	for id, s := range sources {
		all[id.String()] = s.own
	}
	lane.Sources = all
	return doubled
}

// source is what one lane has loaded of a source table, and what the other lanes have.
type source struct {
	own    state.LoadedSource
	others []state.LoadedSource
}

func newSource(name string, lane state.Keyless, others []state.Keyless) *source {
	s := &source{own: lane.Sources[name]}
	for _, other := range others {
		if loaded, known := other.Sources[name]; known && other.Emptied == lane.Emptied {
			s.others = append(s.others, loaded)
		}
	}
	return s
}

func (s *source) add(c batch.Change) (doubled bool) {
	at := state.Moment{Made: c.Micros, Sent: c.Millis}
	if c.Event.Snapshot != decode.NoSnapshot {
		return s.addRead(c, at)
	}
	if s.own.Change.Made == 0 {
		s.own.Change = at
	}
	for _, other := range s.others {
		doubled = doubled || precedes(at, other.Read)
	}
	return doubled
}

func (s *source) addRead(c batch.Change, at state.Moment) (doubled bool) {
	own, place := &s.own, sumOf(position.Position{Log: c.Log})
	isOther := func(loaded state.LoadedSource) bool { return loaded.Snapshot != 0 && loaded.Snapshot != place }
	// Without a key, nothing keeps an incremental snapshot from reading the rows that changes bring too.
	doubled = own.Change.Made != 0 || isOther(*own) || c.Event.Snapshot == decode.SnapshotIncremental
	own.Read, own.Snapshot = at, place
	isFirst, isLast := c.Event.Snapshot == decode.SnapshotFirst, c.Event.Snapshot == decode.SnapshotLast
	// Two snapshots of an idle database may have the same place.
	marksAgain := func(loaded state.LoadedSource) bool { return (isFirst && loaded.First) || (isLast && loaded.Last) }
	doubled = doubled || marksAgain(*own)
	own.First, own.Last = own.First || isFirst, own.Last || isLast
	for _, other := range s.others {
		doubled = doubled || precedes(other.Change, at) || isOther(other) || marksAgain(other)
	}
	return doubled
}

// precedes reports whether a change came before a snapshot's row. The source's time alone would not do: a snapshot's
// is the time of reading, so a change that is made meanwhile, and sent afterwards, has an earlier one.
func precedes(change, read state.Moment) bool {
	return change.Made != 0 && change.Made < read.Made && change.Sent < read.Sent
}

// Package repeats notices rows that load a second time into a table without a key: changes that a connector sends
// again after a crash, and a second snapshot. It does no I/O.
//
// A place that falls proves nothing: concurrent transactions lower both PostgreSQL's lsn and its commit time. So a
// repeat is a change that equals an earlier one in its time, its place and its row. Records without a key go to any
// partition, so the two may be in different lanes, and load in either order.
//
// Not every change is remembered, and none need be but those next to a pause. A restart makes a pause in every
// partition. The last change before it is sent again, and the first after it has been sent before.
package repeats

import (
	"hash/crc64"
	"iter"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate/batch"
	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/sinks/state"
)

const (
	// pause is less than a connector takes to restart, and more than lies between the rows of a COPY that share a place.
	pause = time.Second
	// These are how many changes a lane remembers in memory, and in the target.
	maxInMemory = 4096
	maxStored   = 48
)

// Checksums are stored, so their form can never change.
var sums = crc64.MakeTable(crc64.ECMA)

func sumOf(at position.Position) uint64 {
	var buffer [position.Length]byte
	return crc64.Checksum(at.Append(buffer[:0]), sums)
}

// candidate is the first row of a batch that has some checksum.
type candidate struct {
	offset, sent int64
	ownPlace     bool
	// placeFrom is the first offset of the changes that share its place, and lastSent the time of the last equal row.
	placeFrom, lastSent int64
}

// repeats reports whether the candidate and an equal row of another record are one change, and not two rows of a COPY.
func (c candidate) repeats(other state.LoadedChange) bool {
	return c.ownPlace || max(c.lastSent-other.Sent, other.Sent-c.sent) >= pause.Milliseconds()
}

// follows is repeats for an earlier row of the same lane. The rows of a COPY have no other place between them.
func (c candidate) follows(earlier state.LoadedChange) bool {
	return earlier.Offset < c.offset && (earlier.Offset < c.placeFrom || c.repeats(earlier))
}

// AddChanges remembers a batch's changes in its lane, and reports whether any has been met twice, in that lane or in
// it and another.
func AddChanges(lane *state.Keyless, others []state.Keyless, changes iter.Seq[batch.Change]) (repeated bool) {
	var added []state.LoadedChange
	var source decode.SourceID
	var name []byte
	candidates := map[uint64]candidate{}
	for c := range changes {
		if c.Event.Snapshot != decode.NoSnapshot {
			continue
		}
		if id := c.Event.SourceID(); id != source {
			source, name = id, []byte(id.String())
		}
		place := crc64.Update(sumOf(position.Position{Micros: c.Micros, Log: c.Log}), sums, name)
		if place != lane.Place {
			lane.Place, lane.PlaceFrom = place, c.Offset
		}
		sum := crc64.Update(place, sums, c.Row)
		added = append(added, state.LoadedChange{Sum: sum, Offset: c.Offset, Sent: c.Millis})
		next := candidate{offset: c.Offset, sent: c.Millis, ownPlace: c.OwnPlace, placeFrom: lane.PlaceFrom, lastSent: c.Millis}
		if first, met := candidates[sum]; met {
			repeated = repeated || next.follows(state.LoadedChange{Offset: first.offset, Sent: first.sent})
			next = first
			next.lastSent = c.Millis
		}
		candidates[sum] = next
	}
	isIn := func(recent []state.LoadedChange, same func(candidate, state.LoadedChange) bool) bool {
		return slices.ContainsFunc(recent, func(loaded state.LoadedChange) bool {
			c, met := candidates[loaded.Sum]
			return met && same(c, loaded)
		})
	}
	repeated = repeated || isIn(lane.Recent, candidate.follows) ||
		slices.ContainsFunc(others, func(other state.Keyless) bool { return isIn(other.Recent, candidate.repeats) })
	markEdges(added)
	lane.Recent = trim(slices.Concat(lane.Recent, added), maxInMemory)
	return repeated
}

func markEdges(changes []state.LoadedChange) {
	pausesAfter := func(i int) bool {
		return i < 0 || i == len(changes)-1 || changes[i+1].Sent-changes[i].Sent >= pause.Milliseconds()
	}
	for i := range changes {
		changes[i].Edge = pausesAfter(i-1) || pausesAfter(i)
	}
}

// trim keeps at most limit changes: the very latest, and before them the latest edges.
func trim(changes []state.LoadedChange, limit int) []state.LoadedChange {
	if len(changes) <= limit {
		return changes
	}
	latest := changes[len(changes)-limit/4:]
	edges := slices.DeleteFunc(slices.Clone(changes[:len(changes)-len(latest)]), func(c state.LoadedChange) bool { return !c.Edge })
	return slices.Concat(edges[max(len(edges)+len(latest)-limit, 0):], latest)
}

// ToStore returns the part of a lane's memory that is written with each commit.
func ToStore(lane state.Keyless) *state.Keyless {
	lane.Recent = trim(lane.Recent, maxStored)
	return &lane
}

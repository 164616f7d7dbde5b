package gate

import (
	"context"
	"slices"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate/batch"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/sinks/state"
)

// noteForResync stores with the lane what a resync must know of a batch: whether its rows have positions, their
// schemas, and which of them are a snapshot's. Only a batch with a snapshot's rows costs a read.
func (c *commit) noteForResync(ctx context.Context, b *batch.Batch) error {
	lane := &c.lane.Value
	if b.Mappings[0].Load.Position != "" {
		lane.Positioned += int64(b.Rows())
		noteSchemas(&lane.LastSchema, b.Events)
	}
	if !slices.ContainsFunc(b.Events, func(e *routing.Event) bool { return e.Snapshot != decode.NoSnapshot }) {
		return nil
	}
	repair, err := state.Get[state.Repair](ctx, c.g.Sink, state.RepairKey(c.g.name))
	if err != nil {
		return err
	}
	lane.Snapshots = slices.Clone(lane.Snapshots)
	for _, e := range b.Events {
		if e.Snapshot != decode.NoSnapshot {
			c.noteSnapshotRows(e, repair.Value.Resync)
		}
	}
	return nil
}

func noteSchemas(span *state.SchemaSpan, events []*routing.Event) {
	for _, e := range events {
		if !e.Readable() || e.Op == decode.Tombstone {
			continue
		}
		fingerprint := e.Schema.Fingerprint
		if e.Schema.Inferred {
			fingerprint = ""
		}
		if fingerprint != span.Fingerprint {
			span.Fingerprint, span.From = fingerprint, span.Until
		}
		span.Until = e.End()
	}
}

// noteSnapshotRows adds an event to the lane's Snapshots. resync may be nil.
func (c *commit) noteSnapshotRows(e *routing.Event, resync *state.Resync) {
	lane, source := &c.lane.Value, state.SourceTable{Database: e.Database, Name: e.Source}
	i := slices.IndexFunc(lane.Snapshots, func(s state.Snapshots) bool { return s.Source == source })
	if i < 0 {
		i, lane.Snapshots = len(lane.Snapshots), append(lane.Snapshots, state.Snapshots{Source: source})
	}
	seen := &lane.Snapshots[i]
	if resync == nil {
		seen.Before = seen.Before.Plus(snapshotRows(e, 0, e.Rows))
		return
	}
	*seen = seen.For(resync.ID)
	begin, _ := resync.Begin.Of(c.g.partition) // All of a partition that was added since is during the resync.
	earlier := 0
	if e.Offset < begin {
		earlier = e.Rows
		if e.End() > begin {
			earlier -= e.From(begin).Rows
		}
	}
	seen.Before = seen.Before.Plus(snapshotRows(e, 0, earlier))
	seen.During = seen.During.Plus(snapshotRows(e, earlier, e.Rows))
}

// snapshotRows sums up the records of an event, which may be a pack, from one index up to another.
func snapshotRows(e *routing.Event, from, to int) state.SnapshotRows {
	rows := state.SnapshotRows{Count: int64(to - from), Incremental: to > from && e.Snapshot == decode.SnapshotIncremental}
	for row := from; row < to && !rows.Incremental; row++ {
		rows.Latest = max(rows.Latest, e.Position(row, "").Micros)
	}
	if e.Snapshot == decode.SnapshotFirst {
		rows.First = rows.Latest
	}
	if e.Snapshot == decode.SnapshotLast {
		rows.Last = rows.Latest
	}
	return rows
}

package gate

import (
	"context"
	"slices"
	"sync"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate/batch"
	"github.com/driftgate/driftgate/consumer/internal/gate/repeats"
	"github.com/driftgate/driftgate/sinks/state"
)

// This file gives package repeats what the lanes of a table without a key remember.

const (
	repeatedReason = "the table has no key, and changes that the connector sent again have been applied twice"
	doubledReason  = "the table has no key, and a snapshot has been added to rows that it already had"
)

// keylessMemory has what each of an instance's lanes remembers, with the batch that it is about to commit. That is
// more than is stored, and lets lanes that share a commit see one another's changes.
type keylessMemory struct {
	mu    sync.Mutex
	lanes map[string]keylessLane // by the lane's key
}

// keylessLane is a lane's memory at a version of the lane, and after the commit that makes the next version.
type keylessLane struct {
	version, mark int64
	before, after state.Keyless
}

// of returns what a lane remembers. pending includes a batch whose commit may be under way. It needs the caller to
// hold mu.
func (m *keylessMemory) of(lane state.Record[state.Lane], pending bool) state.Keyless {
	stored, kept := lane.Value.Keyless, m.lanes[lane.Key]
	switch {
	case kept.mark == 0 || kept.after.Resets != lane.Value.Resets:
	case kept.mark == lane.Value.Mark || (pending && kept.version >= lane.Version):
		return kept.after
	case kept.version == lane.Version:
		return kept.before
	}
	if stored == nil || stored.Resets != lane.Value.Resets {
		return state.Keyless{Resets: lane.Value.Resets}
	}
	return *stored
}

// noteRepeats remembers a batch of a table without a key in its lane, and adds to doubts if rows load a second time.
func (c *commit) noteRepeats(ctx context.Context, b *batch.Batch, doubts map[string]string) error {
	g, mapping := c.g, b.Mappings[0]
	if !mapping.Shape.MatchRows && mapping.CannotMatch == "" {
		return nil
	}
	var placed, hasSnapshot bool
	for _, e := range b.Events {
		if _, ok := e.Occurrence(0); ok {
			placed, hasSnapshot = true, hasSnapshot || e.Snapshot != decode.NoSnapshot
		}
	}
	if !placed {
		return nil
	}
	lanes, empty, err := g.lanesAndEmptiness(ctx, hasSnapshot)
	if err != nil {
		return err
	}
	emptied := timesEmptied(lanes, empty)
	if hasSnapshot && !empty && emptied == 0 && g.hasUnknownRows(lanes, b.Events[0].Options.Shared) {
		doubts["keyless_snapshot"] = doubledReason
	}

	memory := &g.writer.keyless
	memory.mu.Lock()
	defer memory.mu.Unlock()
	before, others := memory.of(g.lane, false), memory.others(lanes, g.lane.Key)
	after := before
	if after.Emptied < emptied {
		after.Emptied, after.Sources = emptied, nil
	}
	if repeats.AddChanges(&after, others, b.Changes) {
		doubts["keyless_repeat"] = repeatedReason
	}
	if repeats.AddSnapshots(&after, others, b.Changes) {
		doubts["keyless_snapshot"] = doubledReason
	}
	if memory.lanes == nil {
		memory.lanes = map[string]keylessLane{}
	}
	memory.lanes[g.lane.Key] = keylessLane{version: g.lane.Version, mark: c.lane.Value.Mark, before: before, after: after}
	c.lane.Value.Keyless = repeats.ToStore(after)
	return nil
}

// others returns what all lanes but one remember, including those that have yet to be stored. It needs the caller to
// hold mu.
func (m *keylessMemory) others(stored []state.Record[state.Lane], except string) (all []state.Keyless) {
	listed := map[string]bool{except: true}
	for _, lane := range stored {
		if !listed[lane.Key] {
			listed[lane.Key], all = true, append(all, m.of(lane, true))
		}
	}
	for key, kept := range m.lanes {
		if !listed[key] {
			all = append(all, kept.after)
		}
	}
	return all
}

// lanesAndEmptiness reads the table's lanes and, if asked to, whether it is empty. If it is, the lanes are from before
// that was seen, so none of their rows is left. If not, they are from after, so they account for all that have loaded.
func (g *Gate) lanesAndEmptiness(ctx context.Context, ask bool) (lanes []state.Record[state.Lane], empty bool, err error) {
	lanes, err = g.tableLanes(ctx)
	if err != nil || !ask {
		return lanes, false, err
	}
	hasRows, err := g.Sink.HasRows(ctx, g.mappings.table().Name)
	if err != nil || !hasRows {
		return lanes, true, err
	}
	lanes, err = g.tableLanes(ctx)
	return lanes, false, err
}

func hasLoadedRows(lane state.Record[state.Lane]) bool { return lane.Value.Rows > 0 }

func timesEmptied(lanes []state.Record[state.Lane], emptyNow bool) (times int) {
	for _, lane := range lanes {
		if k := lane.Value.Keyless; k != nil {
			times = max(times, k.Emptied)
		}
	}
	if emptyNow && slices.ContainsFunc(lanes, hasLoadedRows) {
		times++
	}
	return times
}

// hasUnknownRows reports whether a table that is not empty has rows which no lane remembers: those that an earlier
// release has loaded from the gate's topic, or those that it had before any lane.
func (g *Gate) hasUnknownRows(lanes []state.Record[state.Lane], shared bool) bool {
	return (!shared && !slices.ContainsFunc(lanes, hasLoadedRows)) || slices.ContainsFunc(lanes, func(lane state.Record[state.Lane]) bool {
		return hasLoadedRows(lane) && lane.Value.Keyless == nil && lane.Value.Topic == g.partition.Topic
	})
}

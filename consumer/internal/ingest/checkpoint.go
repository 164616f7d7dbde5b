package ingest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// A partition's checkpoint, its floor, stores one offset and the offset of each table that lags behind that. It stays
// true whoever writes it and however late: an old one causes records to be read again, and never to be lost.
//
// That holds only while the target keeps what it has committed. A target goes back in time when it is restored, or
// fails over to a replica that was behind, and a floor stored after that would step over the rows that it has lost.
// Versions of stored entries only ever rise, so each save first checks that none of them has fallen.

// checkpointer stores a pipeline's floors.
type checkpointer struct {
	pipeline *pipeline
	// busy is a lock that can be waited for under a context. It guards partition.saved and lane.checkpointedVersion.
	busy *semaphore.Weighted
}

func newCheckpointer(p *pipeline) *checkpointer { return &checkpointer{p, semaphore.NewWeighted(1)} }

// savedFloor is a partition's floor as it was last read or written.
type savedFloor struct {
	version int64
	encoded []byte       // nil until this instance has written it
	at      time.Time    // when it did
	offset  atomic.Int64 // for the offsetCommitter, which does not hold the lock
}

// floor returns where the partition stands. Lanes that keep up hold its offset back to their first unfinished event.
// The others may be behind for long, and are listed in it instead.
func (p *partition) floor() state.Floor {
	p.mu.Lock()
	defer p.mu.Unlock()
	floor := state.Floor{
		Partition: p.id, Offset: p.position, Tables: map[string]state.Trail{}, Landmarks: p.landmarks, Cuts: p.cuts,
		Added: p.added,
	}
	for _, l := range p.lanes {
		if offset, unfinished := l.firstUnfinished(); unfinished && l.feed == live && !l.gateIsStopped {
			floor.Offset = min(floor.Offset, offset)
		}
	}
	for id, l := range p.lanes {
		offset, unfinished := l.firstUnfinished()
		if !unfinished || offset > floor.Offset {
			offset = floor.Offset
		}
		if offset < floor.Offset || l.resets > 0 {
			floor.Tables[id] = state.Trail{Table: l.table, Offset: offset, Resets: l.resets}
		}
	}
	if p.gap != nil && floor.Offset < p.gap.Until {
		floor.Gap = p.gap
	}
	return floor
}

// checkpoint is a floor to save, with the versions of the lanes that have committed since the last save.
// A lower version in the target means that it has gone back in time.
type checkpoint struct {
	partition    *partition
	entry        state.Entry
	offset       int64
	laneVersions map[*lane]int64
}

// checkpoint returns false for a partition that has none to store. The caller holds checkpointer.busy.
func (p *partition) checkpoint() (checkpoint, bool) {
	floor := p.floor() // It is read before the versions, so that those are no older than it.
	c := checkpoint{p, storedFloor{Key: state.FloorKey(p.id), Value: floor}.Put(), floor.Offset, map[*lane]int64{}}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.lanes {
		if version := l.gate.Version(); c.moved() && version > l.checkpointedVersion {
			c.laneVersions[l] = version
		}
	}
	return c, p.state != failedToStart
}

func (c checkpoint) moved() bool { return !bytes.Equal(c.entry.Value, c.partition.saved.encoded) }

// targetWentBack reports whether the target, whose entries have these versions, has lost something that the
// checkpoint rests on.
func (c checkpoint) targetWentBack(versions map[string]int64) bool {
	for l, version := range c.laneVersions {
		if versions[state.LaneKey(l.table, c.partition.id)] < version {
			return true
		}
	}
	return versions[c.entry.Key] < c.partition.saved.version
}

// moved returns the partitions that have a floor to store, beginning with those that were stored longest ago.
func (c *checkpointer) moved(ctx context.Context) ([]*partition, error) {
	if err := c.busy.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.busy.Release(1)
	moved := slices.DeleteFunc(c.pipeline.current(), func(p *partition) bool {
		checkpoint, ok := p.checkpoint()
		return !ok || !checkpoint.moved()
	})
	slices.SortFunc(moved, func(a, b *partition) int { return a.saved.at.Compare(b.saved.at) })
	return moved, nil
}

// save stores the floors that have moved, in one write. It rewinds each partition of which the target has lost something.
func (c *checkpointer) save(ctx context.Context, partitions []*partition) error {
	if err := c.busy.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.busy.Release(1)
	var checkpoints []checkpoint
	for _, p := range partitions {
		if checkpoint, ok := p.checkpoint(); ok && !p.rewound.Load() {
			checkpoints = append(checkpoints, checkpoint)
		}
	}
	if len(checkpoints) == 0 {
		return nil
	}
	err := c.write(ctx, checkpoints)
	for errors.Is(err, sinks.ErrFenced) { // Another instance has written one of the floors since its version was read.
		err = c.write(ctx, checkpoints)
	}
	if err != nil {
		return fmt.Errorf("storing how far the topics have been read: %w", err)
	}
	return nil
}

// saveUntilDone tries to store a partition's floor until that succeeds, or the partition stops.
func (c *checkpointer) saveUntilDone(p *partition) {
	failures := session.NewRetryLog(c.pipeline.log, savingIsWaiting)
	for !p.cancelled() {
		err := c.save(p.ctx, []*partition{p})
		failures.RecordAndPause(p.ctx, err)
		if err == nil {
			return
		}
	}
}

func (c *checkpointer) write(ctx context.Context, checkpoints []checkpoint) error {
	versions, err := c.readVersions(ctx, checkpoints)
	if err != nil {
		return err
	}
	var update state.Update
	var moved []checkpoint
	for _, each := range checkpoints {
		p, wentBack := each.partition, each.targetWentBack(versions)
		each.entry.Version, p.saved.version = versions[each.entry.Key], versions[each.entry.Key]
		if wentBack || p.rewound.Load() {
			p.rewind()
		} else if each.moved() {
			update, moved = append(update, each.entry), append(moved, each)
		}
	}
	if len(update) == 0 {
		return nil
	}
	if err := c.pipeline.sink.Record(ctx, update); err != nil {
		return err
	}
	for _, each := range moved {
		saved := &each.partition.saved
		saved.encoded, saved.version, saved.at = each.entry.Value, each.entry.Version+1, time.Now()
		saved.offset.Store(each.offset)
		for l, version := range each.laneVersions {
			l.checkpointedVersion = version
		}
	}
	return nil
}

// readVersions returns, by key, the stored versions of the floors and of the lanes that the checkpoints rest on.
func (c *checkpointer) readVersions(ctx context.Context, checkpoints []checkpoint) (map[string]int64, error) {
	const maxSingleReads = 16
	byTable := map[string]string{} // the key of a table's only such lane, or the prefix of all its lanes
	for _, each := range checkpoints {
		for l := range each.laneVersions {
			prefix := state.LaneKey(l.table, each.partition.id)
			if byTable[l.tableID] != "" {
				prefix = state.LanesOf(l.table)
			}
			byTable[l.tableID] = prefix
		}
	}
	prefixes := slices.Collect(maps.Values(byTable))
	if len(prefixes) > maxSingleReads {
		prefixes = []string{state.Lanes}
	}
	versions := map[string]int64{}
	for _, prefix := range append([]string{state.FloorsOf(c.pipeline.name)}, prefixes...) {
		entries, err := c.pipeline.sink.List(ctx, prefix)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			versions[e.Key] = e.Version
		}
	}
	return versions, nil
}

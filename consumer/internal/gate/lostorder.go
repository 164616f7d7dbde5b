package gate

import (
	"context"
	"hash/maphash"
	"sync"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate/batch"
	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/sinks/state"
)

// This file looks for signs that the order of changes between partitions may have been lost. A table without positions
// relies on each key staying in one partition. A table with them relies on the source's clock.

// orderDoubts returns, by cause, the reasons to think so that a batch shows. It notes the key's types in the lane.
func (c *commit) orderDoubts(ctx context.Context, b *batch.Batch) (map[string]string, error) {
	g, load, doubts := c.g, b.Mappings[0].Load, map[string]string{}
	var id, reason string
	var err error
	switch {
	case load.Position != "":
		if g.clock.wasSetBack(b.Events) {
			id, reason = "clock", "the source's clock was set back, so changes may have lost against earlier ones "+
				"from another partition"
		}
	case len(load.Key) > 0 && isChange(b.Events[0]) && plan.CanOrder(g.Sink.Dialect()):
		reason, err = c.whyKeysMoved(ctx, b)
		if reason != "" {
			id, reason = "unordered", reason+", and the table's rows have no positions, so an earlier change may have "+
				"replaced a later one"
		}
	}
	if id == "" || err != nil {
		return doubts, err
	}
	second := g.partition
	second.Number = 1
	floor, err := state.Get[state.Floor](ctx, g.Sink, state.FloorKey(second))
	if floor.Version > 0 { // A topic of one partition keeps its order whatever happens.
		doubts[id] = reason
	}
	return doubts, err
}

// isChange reports whether an event is a row of a change stream, in Debezium's envelope or flattened.
func isChange(e *routing.Event) bool { return e.Readable() && (e.Change || e.Schema.FromDebezium()) }

// whyKeysMoved returns how a batch shows that keys have moved between partitions, or "".
func (c *commit) whyKeysMoved(ctx context.Context, b *batch.Batch) (reason string, _ error) {
	g, lane := c.g, &c.lane.Value
	if g.writer.keys.haveMoved(g.partition, b.Events) {
		reason = "a key has changes in more than one partition of " + g.partition.Topic
	}
	for _, e := range b.Events {
		if !isChange(e) || e.Schema.KeyTypes == "" {
			continue
		}
		if lane.KeyTypes != "" && lane.KeyTypes != e.Schema.KeyTypes {
			reason = "the key has changed its type, which moves rows to other partitions"
		}
		lane.KeyTypes = e.Schema.KeyTypes
	}
	if g.lane.Value.Feed != nil { // Only a lane's first rows ask whether its partition is a new one.
		return reason, nil
	}
	floor, err := state.Get[state.Floor](ctx, g.Sink, state.FloorKey(g.partition))
	if floor.Value.Added {
		reason = "partitions were added to " + g.partition.Topic
	}
	return reason, err
}

// keySample remembers in which partition some of a table's keys were first met. Each slot keeps the key with the least
// hash, so the sample settles, and takes the same memory for any table. It is safe for concurrent use.
type keySample struct {
	mu    sync.Mutex
	slots []sampledKey
}

type sampledKey struct {
	hash      uint64
	partition int32
}

const sampledKeys = 512

var keySeed = maphash.MakeSeed()

// haveMoved adds the keys of a partition's events, and reports whether any was met in another partition before.
func (s *keySample) haveMoved(p state.Partition, events []*routing.Event) (moved bool) {
	topic := maphash.String(keySeed, p.Pipeline+"/"+p.Topic+"/"+p.TopicID)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.slots == nil {
		s.slots = make([]sampledKey, sampledKeys)
	}
	for _, e := range events {
		for key := range e.Keys {
			hash := maphash.Bytes(keySeed, key) ^ topic
			switch slot := &s.slots[hash%sampledKeys]; {
			case len(key) == 0:
			case slot.hash == 0 || hash < slot.hash:
				*slot = sampledKey{hash: hash, partition: p.Number}
			case hash == slot.hash && slot.partition != p.Number:
				moved = true
			}
		}
	}
	return moved
}

// maxClockLag is how far a change's time may lie before that of the change before it. A binlog gives the time at which
// a statement began, so a long statement lags behind the others.
const maxClockLag = 30 * time.Minute

// sourceClock follows the source's time in one lane.
type sourceClock struct {
	source decode.SourceID
	// latest is the change that is furthest on in the log.
	latest position.Position
	// setBackAt is one more than the offset of the last change that showed the clock to have been set back. A batch
	// is looked at again if its commit fails.
	setBackAt int64
}

// wasSetBack reports whether time falls among the events while the log goes on. Both fall in a connector's repeat.
func (c *sourceClock) wasSetBack(events []*routing.Event) (setBack bool) {
	for _, e := range events {
		if !e.Change || e.Op == decode.Tombstone || e.Snapshot != decode.NoSnapshot {
			continue
		}
		if e.SourceID() != c.source {
			c.source, c.latest = e.SourceID(), position.Position{}
		}
		for row := range max(e.Rows, 1) {
			at := e.Position(row, "")
			if c.latest.Log.Before(at.Log) {
				if at.Micros < c.latest.Micros-maxClockLag.Microseconds() {
					c.setBackAt = at.Offset + 1
				}
				c.latest = at
			}
			setBack = setBack || c.setBackAt == at.Offset+1
		}
	}
	return setBack
}

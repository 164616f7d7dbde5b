package consumer

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate"
)

// supply is the memory for the events of one kind of reader: a pipeline's main one, or those of lanes that are behind.
type supply struct {
	*account
	// crowding is set while a reader waits for memory. A lane that has queued so many bytes must not wait for more.
	crowding atomic.Int64
	waiting  atomic.Int32
	since    atomic.Pointer[time.Time] // of the wait
}

// cost is an event's share of the budget.
func cost(e *gate.Event) int64 {
	const routing = 80
	return e.Memory() + routing
}

// reserve waits for memory. Meanwhile some lane has more than an even share of it, and loads at once. The others are spared a small load.
func (p *pipeline) reserve(ctx context.Context, from *supply, bytes int64) error {
	return from.take(ctx, bytes, func() func() {
		partitions, lanes := p.current(), int64(0)
		for _, part := range partitions {
			part.mu.Lock()
			lanes += int64(len(part.lanes))
			part.mu.Unlock()
		}
		from.stretch(lanes)
		from.crowding.Store(max((from.own-bytes)/max(lanes, 1), 1))
		from.since.Store(new(time.Now()))
		from.waiting.Add(1)
		for _, part := range partitions {
			part.mu.Lock()
			for _, l := range part.lanes {
				if l.crowds() {
					l.signal()
				}
			}
			part.mu.Unlock()
		}
		return func() { from.waiting.Add(-1) }
	})
}

func (s *supply) crowdedBy(bytes int64) bool {
	return s.waiting.Load() > 0 && bytes >= s.crowding.Load()
}

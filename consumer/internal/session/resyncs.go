package session

import (
	"sync/atomic"
	"time"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// Resyncs remembers which tables had a resync under way when the targets were last asked. It is safe for concurrent use.
type Resyncs struct{ latest atomic.Pointer[resyncPoll] }

type resyncPoll struct {
	at     time.Time
	tables map[string]bool // by state.TableID
}

// Store keeps the answer to a question that was put at that time.
func (r *Resyncs) Store(at time.Time, tables map[string]bool) {
	r.latest.Store(&resyncPoll{at, tables})
}

// KnownAbsent reports whether a table had no resync a moment ago.
func (r *Resyncs) KnownAbsent(table schema.Name) bool {
	const freshFor = 3 * time.Second
	poll := r.latest.Load()
	return poll != nil && time.Since(poll.at) < freshFor && !poll.tables[state.TableID(table)]
}

package ingest

import (
	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/sinks"
)

// A lane whose gate wants events offers its queue to its table. The table later calls it to a round, and the gate
// then takes its batch.

// offerBatch tells the table what the lane has queued, if the gate could take that now.
func (l *lane) offerBatch() {
	if !l.wantsEvents || l.calledTo != nil || l.queue.empty() {
		return
	}
	p := l.partition.pipeline
	o := offer{options: l.queue.events[0].Options, size: l.queue.size, dueAt: l.queue.since}
	nothingToWaitFor := l.catchUpError != nil || (l.feed == live && p.hasReadAll.Load())
	justCaughtUp := l.feed == live && l.catchUpBytes > 0
	if !nothingToWaitFor && !justCaughtUp {
		o.dueAt = o.dueAt.Add(max(o.options.MaxWait, sinks.PaceOf(p.sink).Gather))
	}
	l.scheduler.takeOffer(l, o)
}

// call lets the gate take a batch in a round. The lane's offer may be out of date, and it then stays out.
func (l *lane) call(r *round) {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	l.scheduler.withdraw(l) // It may have offered the same events again since it was chosen.
	switch {
	case l.calledTo != nil:
	case l.wantsEvents && !l.queue.empty():
		r.join()
		l.calledTo = r
		l.wake()
	default:
		l.leaveRound()
	}
}

// takeBatch returns the next batch of a lane that has been called.
func (l *lane) takeBatch() (events []*routing.Event) {
	l.loadingIn, l.calledTo = l.calledTo, nil
	events, l.inFlightBytes = l.queue.popBatch()
	l.next = max(l.next, events[len(events)-1].End())
	if l.uncommitted == gate.NoOffset {
		l.uncommitted = events[0].Offset
	}
	return events
}

// leaveRound gives up a call that the gate has not followed, and lets the table's next commit go ahead without it.
func (l *lane) leaveRound() {
	if l.calledTo != nil {
		l.calledTo.leave()
	}
	l.calledTo = nil
	l.scheduler.writer.Dismiss(l.gate)
}

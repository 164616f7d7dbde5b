package consumer

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// lane is the gate.Log of one table in one partition. While it is live, the main reader
// queues its events. Otherwise it reads them itself, until it is level with the main reader again.
type lane struct {
	partition *partition
	table     schema.Name
	id        string
	wake      chan struct{}
	gate      *gate.Gate

	// Under partition.mu.
	live    bool
	next    int64 // the gate has been given all events below it
	queue   []*gate.Event
	queued  batchSize
	since   time.Time // of the first in the queue
	owed    int64     // the gate is done with all below it; gate.Nothing if with all
	stopped bool      // the gate has passed over events
	resets  int
	poked   bool
	lost    *gate.Lost
	// inherited is where the records end that an earlier owner left to the lane. The configuration may route them elsewhere now.
	inherited int64
	// surely is the first offset known to be a new table's. A gap below it is for the lane that inherited it to report.
	surely int64

	vouched int64 // the lane's version that the stored floor came after; under pipeline.saving

	// The gate's goroutine alone uses these.
	lent   int64 // of the pipeline's budget, for the events last given
	reader *reader
}

type batchSize struct {
	rows  int
	bytes int64
}

func (l *lane) name() string { return state.Lane{Table: l.table, Partition: l.partition.id}.Name() }

func (l *lane) signal() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// trail is the first offset that the lane is not done with, if there is one. It needs partition.mu.
func (l *lane) trail() (offset int64, ok bool) {
	switch {
	case l.owed != gate.Nothing:
		return l.owed, true
	case !l.live:
		return l.next, true
	case len(l.queue) > 0:
		return l.queue[0].Offset, true
	}
	return 0, false
}

// enqueue reports whether the lane took the event, and with it cost from the budget. It needs partition.mu.
func (l *lane) enqueue(e *gate.Event, cost int64) bool {
	if !l.live || e.Offset < l.next {
		return false
	}
	if len(l.queue) == 0 {
		l.since = time.Now()
	}
	l.queue = append(l.queue, e)
	l.queued = batchSize{l.queued.rows + e.Rows + e.Deletes, l.queued.bytes + cost}
	if len(l.queue) == 1 || l.full() {
		l.signal()
	}
	return true
}

func (l *lane) full() bool {
	options := l.queue[0].Options
	return l.queued.rows >= options.MaxRows || l.queued.bytes >= int64(options.MaxBytes)
}

func (l *lane) crowds() bool {
	share := l.partition.pipeline.crowding.Load()
	return share > 0 && l.queued.bytes >= share
}

// dequeue takes events off the front while keep says so, and returns them with their cost. It needs partition.mu.
func (l *lane) dequeue(keep func(e *gate.Event, taken batchSize) bool) ([]*gate.Event, int64) {
	var taken batchSize
	n := 0
	for ; n < len(l.queue) && keep(l.queue[n], taken); n++ {
		e := l.queue[n]
		taken = batchSize{taken.rows + e.Rows + e.Deletes, taken.bytes + l.partition.pipeline.cost(e)}
	}
	events := slices.Clone(l.queue[:n])
	l.queue = slices.Delete(l.queue, 0, n)
	l.queued = batchSize{l.queued.rows - taken.rows, l.queued.bytes - taken.bytes}
	return events, taken.bytes
}

// drop empties the queue below an offset. It needs partition.mu.
func (l *lane) drop(below int64) {
	_, cost := l.dequeue(func(e *gate.Event, _ batchSize) bool { return e.Offset < below })
	l.partition.pipeline.budget.Release(cost)
}

// detach stops the main reader's feed without losing the lane's place. It needs partition.mu.
func (l *lane) detach() {
	if l.live && len(l.queue) > 0 {
		l.next = l.queue[0].Offset
	} else if l.live {
		l.next = max(l.next, l.partition.position)
	}
	l.live = false
	l.drop(l.partition.position)
}

func (l *lane) repay() {
	l.partition.pipeline.budget.Release(l.lent)
	l.lent = 0
}

func (l *lane) closeReader() {
	if l.reader != nil {
		l.reader.close()
		l.reader = nil
	}
}

func (l *lane) Detach() {
	l.repay()
	l.closeReader()
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	l.detach()
}

func (l *lane) MoveTo(offset int64, resets int) {
	l.closeReader()
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	if offset < l.next {
		l.detach()
	}
	l.drop(offset)
	if l.next, l.resets = offset, resets; l.owed == gate.Nothing || offset < l.owed {
		l.owed = offset
	}
}

func (l *lane) AtEnd() bool {
	p := l.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	return l.live && len(l.queue) == 0 && p.position >= p.end
}

func (l *lane) Next(ctx context.Context, owed int64, patience time.Duration) ([]*gate.Event, error) {
	l.repay()
	p := l.partition
	p.mu.Lock()
	l.owed, l.stopped = owed, owed != gate.Nothing
	p.mu.Unlock()
	var impatient <-chan time.Time
	if patience > 0 {
		impatient = time.After(patience)
	}
	for {
		events, ripe, err := l.take()
		if ripe == behind {
			return l.catchUp(ctx)
		}
		if ripe == now {
			return events, err
		}
		l.closeReader()
		var ripened <-chan time.Time
		if ripe != never {
			ripened = time.After(ripe)
		}
		select {
		case <-l.wake:
		case <-ripened:
		case <-impatient:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// When take will have something, besides after a while.
const (
	now    time.Duration = 0
	never  time.Duration = -1 // not before the lane is woken
	behind time.Duration = -2 // the lane must read for itself
)

func (l *lane) take() (events []*gate.Event, ripe time.Duration, err error) {
	p := l.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	l.live = l.live || (l.next >= p.position && l.lost == nil)
	switch lost := l.lost; {
	case l.poked:
		l.poked = false
		return nil, now, nil
	case lost != nil:
		l.lost = nil
		return nil, now, lost
	case !l.live:
		return nil, behind, nil
	case len(l.queue) == 0 && p.finished:
		return nil, now, io.EOF
	case len(l.queue) == 0:
		return nil, never, nil
	}
	options := l.queue[0].Options
	wait := max(options.MaxWait, sinks.PaceOf(p.pipeline.Sink).Gather)
	if left := wait - time.Since(l.since); left > 0 && !l.full() && !p.finished && !l.crowds() {
		return nil, left, nil
	}
	events, l.lent = l.dequeue(func(e *gate.Event, taken batchSize) bool {
		return taken.bytes == 0 || (taken.rows+e.Rows+e.Deletes <= options.MaxRows && taken.bytes < int64(options.MaxBytes))
	})
	l.give(events, events[len(events)-1].Offset+1)
	return events, now, nil
}

// give notes that the gate gets these events, which are all the lane's below next. It needs partition.mu.
func (l *lane) give(events []*gate.Event, next int64) {
	if l.next = next; len(events) > 0 && l.owed == gate.Nothing {
		l.owed = events[0].Offset
	}
}

// run is the lane's goroutine. Afterwards the lane holds no memory, but still knows its place.
func (l *lane) run(ctx context.Context) {
	if rewound := l.gate.Run(ctx); rewound {
		l.partition.rewind()
	}
	l.repay()
	l.closeReader()
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	if offset, unfinished := l.trail(); unfinished {
		l.owed = offset
	}
	l.drop(l.partition.position)
}

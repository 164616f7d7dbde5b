package ingest

import (
	"time"

	"github.com/driftgate/driftgate/consumer/internal/routing"
)

// memoryOf returns what an event takes of the memory budget.
func memoryOf(e *routing.Event) int64 {
	const routingOverhead = 80
	return e.Memory() + routingOverhead
}

// queueSize measures queued events. Its bytes are those of memoryOf.
type queueSize struct {
	rows  int
	bytes int64
}

func (s queueSize) plus(e *routing.Event, bytes int64) queueSize {
	return s.add(queueSize{e.Rows + e.Deletes, bytes})
}

func (s queueSize) add(other queueSize) queueSize {
	return queueSize{s.rows + other.rows, s.bytes + other.bytes}
}

func (s queueSize) minus(other queueSize) queueSize {
	return queueSize{s.rows - other.rows, s.bytes - other.bytes}
}

// fills reports whether it has reached max_rows or max_bytes, and fits whether it is within both.
func (s queueSize) fills(o *routing.Options) bool {
	return s.rows >= o.MaxRows || s.bytes >= int64(o.MaxBytes)
}
func (s queueSize) fits(o *routing.Options) bool {
	return s.rows <= o.MaxRows && s.bytes <= int64(o.MaxBytes)
}

// eventQueue is a lane's events that its gate has not been given yet, in order of offset. The zero value is empty.
type eventQueue struct {
	events []*routing.Event
	size   queueSize
	// since is when the queue last stopped being empty.
	since time.Time
	// batchLen and batchSize cache nextBatch for a queue that is full. batchLen is 0 if they are not known.
	batchLen  int
	batchSize queueSize
}

func (q *eventQueue) empty() bool { return len(q.events) == 0 }

// full reports whether the queue has reached max_rows or max_bytes.
func (q *eventQueue) full() bool { return !q.empty() && q.size.fills(q.events[0].Options) }

// push adds an event that takes so many bytes, and reports whether the queue has just stopped being empty or become full.
func (q *eventQueue) push(e *routing.Event, bytes int64) (changed bool) {
	wasEmpty, wasFull := q.empty(), q.full()
	if wasEmpty {
		q.since = time.Now()
	}
	q.events, q.size = append(q.events, e), q.size.plus(e, bytes)
	return wasEmpty || (!wasFull && q.full())
}

// nextBatch measures the events that popBatch would return: as many as fit in max_rows and max_bytes, and at least one.
func (q *eventQueue) nextBatch() (n int, size queueSize) {
	if !q.full() {
		return len(q.events), q.size
	}
	if q.batchLen == 0 {
		options := q.events[0].Options
		q.batchLen, q.batchSize = q.measureWhile(func(e *routing.Event, before queueSize) bool {
			fits := before.rows+e.Rows+e.Deletes <= options.MaxRows && before.bytes < int64(options.MaxBytes)
			return fits || before.bytes == 0
		})
	}
	return q.batchLen, q.batchSize
}

// popBatch removes the next batch, and returns it with its memory.
func (q *eventQueue) popBatch() (events []*routing.Event, bytes int64) {
	n, size := q.nextBatch()
	return q.pop(n, size), size.bytes
}

// dropBelow removes the records below an offset, and returns the memory that this frees.
func (q *eventQueue) dropBelow(offset int64) (bytes int64) {
	n, size := q.measureWhile(func(e *routing.Event, _ queueSize) bool { return e.End() <= offset })
	if n > 0 {
		q.pop(n, size)
	}
	if !q.empty() { // A pack that loses some of its records takes the same memory as before.
		rest := q.events[0].From(offset)
		q.size.rows += rest.Rows - q.events[0].Rows
		q.events[0], q.batchLen = rest, 0
	}
	return size.bytes
}

func (q *eventQueue) measureWhile(include func(e *routing.Event, before queueSize) bool) (n int, size queueSize) {
	for ; n < len(q.events) && include(q.events[n], size); n++ {
		size = size.plus(q.events[n], memoryOf(q.events[n]))
	}
	return n, size
}

func (q *eventQueue) pop(n int, size queueSize) []*routing.Event {
	popped := q.events[:n:n]
	q.events = append([]*routing.Event(nil), q.events[n:]...) // A copy, so as not to keep the popped events in memory.
	q.size, q.batchLen = q.size.minus(size), 0
	return popped
}

package ingest

import (
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/consumer/internal/source/landmark"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// lane is one table's share of one partition. It queues the table's events, and is the gate.Log of the gate that loads
// them. Its unexported methods need the caller to hold partition.mu, unless they take it themselves.
type lane struct {
	partition *partition
	table     schema.Name
	tableID   string
	gate      *gate.Gate
	// scheduler is the table that calls the lane when it is to load, and offered is what that knows of the queue.
	scheduler *table
	offered   offer
	// woken tells the gate's goroutine that something below has changed.
	woken chan struct{}

	// The rest is under partition.mu, except where it says otherwise.
	feed feedState
	// goroutine says whether the gate is running. See lane_run.go.
	goroutine goroutineState
	// wantsEvents says that the gate is waiting in Next, or is idle.
	wantsEvents bool
	// waitingSince is when the catch-up reader was last asked to read for the lane, or last did.
	waitingSince time.Time
	// next is where the lane's feed goes on: no event below it is wanted from a reader any more. While the lane is
	// live it may lag, because the main reader's position then says where the feed is.
	next  int64
	queue eventQueue
	// uncommitted is the first offset that the gate was given and has not finished with, or gate.NoOffset.
	uncommitted int64
	// gateIsStopped says that the gate is held or awaits parts, and so discards the events that it is given.
	gateIsStopped bool
	// resets is the stored lane's count of resets that these offsets reflect.
	resets int

	// Next passes these on to the gate before any more events.
	mustReview bool // A person may have reset the stored lane.
	lost       *landmark.Lost
	// catchUpError is passed on once the queue is empty.
	catchUpError error
	// toldExpired is the uncommitted offset of which the gate has been told that it is gone, or gate.NoOffset.
	toldExpired int64

	// inheritedUntil is where the backlog ends that an earlier owner of the partition left to this lane. Nobody else
	// will read those records, and the configuration may route some of them to other tables now.
	inheritedUntil int64
	// firstKnownOffset is that of a new table's first record, if its lane starts earlier to look through such a backlog.
	// Records that are lost below it are for the lane with the backlog to report.
	firstKnownOffset int64

	// inFlightBytes is the memory of the batch that the gate has, and catchUpBytes the part of all the lane's memory
	// that is from the catch-up pool.
	inFlightBytes, catchUpBytes int64
	// calledTo is the round that the lane may take its next batch in, and loadingIn that of the batch which it has.
	calledTo, loadingIn *round

	// checkpointedVersion is the version of the stored lane that the stored floor rests on; under checkpointer.busy.
	checkpointedVersion int64
}

// addLane makes a table's lane at an offset, without a goroutine. The caller holds mu.
func (p *partition) addLane(record storedLane, from int64) *lane {
	l := &lane{
		partition: p, table: record.Value.Table, tableID: state.TableID(record.Value.Table), woken: make(chan struct{}, 1),
		feed: initialFeed(from, p.position), next: from, resets: record.Value.Resets,
		uncommitted: gate.NoOffset, toldExpired: gate.NoOffset,
	}
	l.scheduler = p.pipeline.tables.get(l.tableID)
	l.gate = gate.New(l.scheduler.writer, record, l)
	p.lanes[l.tableID] = l
	delete(p.dormant, l.tableID)
	return l
}

func (l *lane) name() string { return state.Lane{Table: l.table, Partition: l.partition.id}.Name() }

// notify leaves a signal in a channel with room for one, unless one is there.
func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// firstUnfinished returns the first offset that the lane has not finished with, or false if it has kept up with the
// main reader.
func (l *lane) firstUnfinished() (offset int64, ok bool) {
	switch {
	case l.uncommitted != gate.NoOffset:
		return l.uncommitted, true
	case !l.queue.empty():
		return l.queue.events[0].Offset, true
	case l.feed != live:
		return l.next, true
	}
	return 0, false
}

// enqueue takes an event, and with it the memory that was reserved for it.
func (l *lane) enqueue(e *routing.Event, bytes int64) {
	if changed := l.queue.push(e, bytes); changed {
		notify(l.woken) // for Peek
	}
	l.offerBatch()
}

func (l *lane) dropBelow(offset int64) {
	l.releaseMemory(l.queue.dropBelow(offset))
	if l.queue.empty() {
		l.scheduler.withdraw(l)
	}
}

// releaseMemory gives memory back. The oldest events are those of the catch-up reader, so its pool comes first.
func (l *lane) releaseMemory(bytes int64) {
	fromCatchUp := min(bytes, l.catchUpBytes)
	l.catchUpBytes -= fromCatchUp
	l.partition.pipeline.catchUpMemory.Release(fromCatchUp)
	l.partition.pipeline.liveMemory.Release(bytes - fromCatchUp)
}

// releaseBatch gives back the memory and the load slot of the batch that the gate was given last.
func (l *lane) releaseBatch() {
	l.releaseMemory(l.inFlightBytes)
	if l.loadingIn != nil {
		l.loadingIn.leave()
	}
	l.inFlightBytes, l.loadingIn = 0, nil
}

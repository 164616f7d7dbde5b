package ingest

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/driftgate/driftgate/consumer/internal/gate"
)

// goroutineState says whether a lane's gate is running. A lane that keeps up has a goroutine only while it loads, so
// that thousands of them cost little. Only this file changes the state.
type goroutineState int

const (
	idle goroutineState = iota
	running
	// ended means that the gate will never run again.
	ended
)

// startLane is like addLane, and also starts the lane's goroutine if it has work to do before any new record comes.
func (p *partition) startLane(record storedLane, from int64) *lane {
	l, stored := p.addLane(record, from), record.Value
	if l.feed == live && stored.Hold == nil && stored.Open == nil && stored.Resets == 0 {
		l.wantsEvents = true
		return l
	}
	// A new lane that starts below the stored floor must be listed in that before it commits. Otherwise, after a crash,
	// it would count as a lane that had kept up, and go on from the floor.
	l.startGoroutine(record.Version == 0 && l.feed != live)
	return l
}

func (l *lane) startGoroutine(saveFloorFirst bool) {
	p := l.partition
	l.goroutine = running
	p.pipeline.startWorker(&p.goroutines, func() {
		if saveFloorFirst {
			p.pipeline.checkpointer.saveUntilDone(p)
		}
		l.run(p.ctx)
	})
}

// wake has the gate look at the lane again.
func (l *lane) wake() {
	switch {
	case l.goroutine == running:
		notify(l.woken)
	case l.goroutine == ended || !l.hasWork():
	case l.partition.cancelled():
		l.end() // A reader may be waiting for the lane's memory.
	default:
		l.startGoroutine(false)
	}
}

// hasWork reports whether a gate that has found nothing to do would find something now.
func (l *lane) hasWork() bool {
	return l.calledTo != nil || l.feed != live || l.mustReview || l.lost != nil || l.catchUpError != nil
}

// run is the lane's goroutine. A gate that ends before its partition or its drain does has the partition start again,
// so that no table stops unnoticed.
func (l *lane) run(ctx context.Context) {
	p := l.partition
	err := l.gate.Run(ctx)
	for ; errors.Is(err, gate.ErrIdle); err = l.gate.Run(ctx) {
		if l.goIdle() {
			return
		}
	}
	p.mu.Lock()
	drained := p.state == finished && l.feed == live && l.queue.empty()
	p.mu.Unlock()
	switch {
	case errors.Is(err, gate.ErrRewound):
		p.rewind()
	case ctx.Err() != nil:
	case errors.Is(err, gate.ErrGivenUp): // The drain will fail with the cause.
	case errors.Is(err, gate.ErrEndOfLog) && drained:
	default:
		p.restart(fmt.Errorf("%s has stopped: %w", l.name(), err))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	l.end()
}

// goIdle lets the lane's goroutine end, unless work has come since the gate last looked.
func (l *lane) goIdle() bool {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	if l.hasWork() {
		return false
	}
	l.goroutine = idle
	return true
}

// end gives back all that the lane has. It still knows its offset, for the last floor.
func (l *lane) end() {
	if offset, unfinished := l.firstUnfinished(); unfinished {
		l.uncommitted = offset
	}
	l.goroutine, l.wantsEvents = ended, false
	l.releaseBatch()
	l.leaveRound()
	l.leaveCatchUp()
	l.dropBelow(math.MaxInt64)
}

package ingest

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/consumer/internal/source/landmark"
)

// This file implements gate.Log, which documents the exported methods.

func (l *lane) Next(ctx context.Context, uncommitted int64, timeout time.Duration) ([]*routing.Event, error) {
	p := l.partition
	p.mu.Lock()
	l.releaseBatch()
	l.uncommitted, l.gateIsStopped = uncommitted, uncommitted != gate.NoOffset
	p.mu.Unlock()
	var timedOut <-chan time.Time
	if timeout > 0 {
		timedOut = time.After(timeout)
	}
	for {
		p.mu.Lock()
		events, done, err := l.poll(timeout == 0)
		p.mu.Unlock()
		if done {
			return events, err
		}
		select {
		case <-l.woken:
			continue
		case <-timedOut:
		case <-ctx.Done():
		}
		p.mu.Lock()
		l.wantsEvents = false
		l.leaveRound()
		p.mu.Unlock()
		return nil, ctx.Err()
	}
}

// poll returns what Next does, or false if Next must wait. mayIdle says that the gate need not run until there is work.
func (l *lane) poll(mayIdle bool) (events []*routing.Event, done bool, err error) {
	l.reattach()
	l.wantsEvents = false
	interrupted, err := l.takeInterruption()
	if !interrupted && l.calledTo != nil && !l.queue.empty() {
		return l.takeBatch(), true, nil
	}
	l.leaveRound()
	switch {
	case interrupted:
		return nil, true, err
	case !mayIdle && l.feed == live && l.queue.empty() && l.partition.state == finished:
		return nil, true, gate.ErrEndOfLog
	}
	l.wantsEvents = true
	l.offerBatch()
	if mayIdle && !l.hasWork() {
		return nil, true, gate.ErrIdle
	}
	return nil, false, nil
}

// takeInterruption reports whether Next must return without events, and with which error. It clears the cause.
func (l *lane) takeInterruption() (interrupted bool, err error) {
	switch {
	case l.mustReview:
		l.mustReview = false
	case l.lost != nil:
		err, l.lost = l.lost, nil
	case !l.queue.empty():
		return false, nil
	case l.catchUpError != nil:
		err, l.catchUpError = l.catchUpError, nil
	default:
		return false, nil
	}
	return true, err
}

func (l *lane) Peek(ctx context.Context, seen int) []*routing.Event {
	p := l.partition
	for p.pipeline.slots.HasSpare() {
		var more []*routing.Event
		p.mu.Lock()
		n, _ := l.queue.nextBatch()
		batchIsFull := n < len(l.queue.events)
		if n > seen {
			more = slices.Clone(l.queue.events[seen:n])
		}
		p.mu.Unlock()
		if more != nil || batchIsFull {
			return more
		}
		select {
		case <-l.woken: // Next looks at the queue before it waits, so it does not need this signal.
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func (l *lane) MoveTo(offset int64, resets int) {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	if offset < l.next || l.feed != live {
		l.detach()
	}
	l.dropBelow(offset)
	l.next, l.resets = offset, resets
	if l.uncommitted == gate.NoOffset || offset < l.uncommitted {
		l.uncommitted = offset
	}
}

func (l *lane) Detach() {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	l.releaseBatch()
	l.leaveRound()
	l.detach()
}

func (l *lane) Reread(ctx context.Context, from, to int64, use func(iter.Seq2[*routing.Event, error]) error) error {
	p := l.partition
	return p.withCatchUpReader(ctx, func(r *catchUpReader) error {
		r.seek(from)
		r.expectsRecord = true
		return use(func(yield func(*routing.Event, error) bool) {
			for r.position < to {
				events, err := r.read(ctx, to)
				if err != nil {
					yield(nil, err)
					return
				}
				for _, e := range events {
					if e.to.TableID != l.tableID {
						p.mu.Lock()
						p.startReroutedLane(l, e)
						p.mu.Unlock()
					} else if !yield(e.Event, nil) {
						return
					}
				}
			}
		})
	})
}

func (l *lane) AtEnd() bool {
	p := l.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	return l.feed == live && l.queue.empty() && p.position >= p.end
}

func (l *lane) FollowsOtherTopic() bool { return l.partition.followsOtherTopic }

func (l *lane) Landmarks() landmark.List { return l.partition.currentLandmarks() }

func (l *lane) Generation(offset int64) int { return landmark.Generation(l.partition.cuts, offset) }

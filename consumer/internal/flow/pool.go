package flow

import (
	"context"
	"sync/atomic"
	"time"
)

// Pool is the part of a Budget for one kind of reader: a pipeline's main reader, or its catch-up readers.
type Pool struct {
	budget *Budget
	own    int64
	used   int64 // under budget.mu

	// While readers wait for memory, a table that has queued flushAt bytes must load them at once.
	waiting      atomic.Int32
	flushAt      atomic.Int64
	waitingSince atomic.Pointer[time.Time]
}

// NewPool returns a pool with its share of the budget, or with atLeast bytes if that is more.
func (b *Budget) NewPool(atLeast int64) *Pool { return &Pool{budget: b, own: max(b.share, atLeast)} }

// Queues are the tables' queues, which hold a pool's memory.
type Queues interface {
	Count() int
	// WakeFull wakes each table for which MustFlush now holds.
	WakeFull()
}

// Reserve waits until the pool has room for so many bytes, and takes them. If it has to wait, some table has more than
// an even share of the memory, and is made to load. The other tables are spared a small load.
func (p *Pool) Reserve(ctx context.Context, bytes int64, queues Queues) error {
	freed := p.tryReserve(bytes)
	if freed == nil {
		return nil
	}
	count := int64(queues.Count())
	p.budget.growFor(count)
	p.flushAt.Store(max((p.own-bytes)/max(count, 1), 1))
	p.waitingSince.Store(new(time.Now())) // This comes first, so that WaitingSince never finds a wait without its time.
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	queues.WakeFull()
	for ; freed != nil; freed = p.tryReserve(bytes) {
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// tryReserve takes the bytes and returns nil, or else returns a channel to wait on. An empty pool gets any amount, so
// that no record is too large.
func (p *Pool) tryReserve(bytes int64) (freed <-chan struct{}) {
	b := p.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	toBorrow := max(p.used+bytes-p.own, 0) - p.borrowed()
	if toBorrow == 0 || toBorrow <= b.common || p.used == 0 {
		p.used, b.common = p.used+bytes, b.common-toBorrow
		return nil
	}
	if b.freed == nil {
		b.freed = make(chan struct{})
	}
	return b.freed
}

func (p *Pool) borrowed() int64 { return max(p.used-p.own, 0) }

// Release gives back bytes that were reserved.
func (p *Pool) Release(bytes int64) {
	if bytes == 0 {
		return
	}
	b := p.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	before := p.borrowed()
	p.used -= bytes
	b.common += before - p.borrowed()
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}

// MustFlush reports whether a table that has queued so many bytes must load them now, because a reader waits for memory.
func (p *Pool) MustFlush(queued int64) bool {
	return p.waiting.Load() > 0 && queued >= p.flushAt.Load()
}

// WaitingSince returns since when a reader has waited for memory, or false if none does.
func (p *Pool) WaitingSince() (time.Time, bool) {
	if p.waiting.Load() == 0 {
		return time.Time{}, false
	}
	return *p.waitingSince.Load(), true
}

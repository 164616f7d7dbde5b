package consumer

import (
	"context"
	"sync"
)

const (
	// budgetBytes bounds the messages that the process has read and not yet loaded.
	budgetBytes = 64 << 20
	// Many lanes need more, for batches that are worth a load. With few, more would only be work for the collector.
	laneBytes, mostStretch = 80 << 10, 24 << 20
)

// budget is the process's. Half of it is shared out among the accounts, so that
// one whose target has stalled cannot stop the others. Any may borrow from the other half.
type budget struct {
	mu        sync.Mutex
	common    int64
	share     int64
	stretched int64
	freed     chan struct{} // closed at the next release; nil if nobody waits
}

func newBudget(bytes int64, accounts int) *budget {
	return &budget{common: bytes / 2, share: bytes / 2 / int64(max(accounts, 1))}
}

// stretch adds to the common half, for a pipeline of so many lanes.
func (b *budget) stretch(lanes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	more := max(min(lanes*laneBytes, mostStretch)-b.stretched, 0)
	b.stretched, b.common = b.stretched+more, b.common+more
}

// account is one reader's part of the budget.
type account struct {
	*budget
	own, used int64
}

// open gives an account its share, or more if its target needs that.
func (b *budget) open(atLeast int64) *account { return &account{budget: b, own: max(b.share, atLeast)} }

func (a *account) borrowed() int64 { return max(a.used-a.own, 0) }

// try takes the bytes, or else returns what to wait for. An empty account gets any amount, so that no message is too large.
func (a *account) try(bytes int64) (freed <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if more := max(a.used+bytes-a.own, 0) - a.borrowed(); more == 0 || more <= a.common || a.used == 0 {
		a.used, a.common = a.used+bytes, a.common-more
		return nil
	}
	if a.freed == nil {
		a.freed = make(chan struct{})
	}
	return a.freed
}

// take waits for the bytes. It calls crowded first if there is a wait.
func (a *account) take(ctx context.Context, bytes int64, crowded func() (over func())) error {
	freed := a.try(bytes)
	if freed != nil {
		defer crowded()()
	}
	for ; freed != nil; freed = a.try(bytes) {
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (a *account) release(bytes int64) {
	if bytes == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.common += a.borrowed()
	a.used -= bytes
	if a.common -= a.borrowed(); a.freed != nil {
		close(a.freed)
		a.freed = nil
	}
}

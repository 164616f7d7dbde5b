package flow

import (
	"context"
	"sync"
	"time"
)

// slotLease is how long a table keeps its slot, so that tables which wait for a lock or a slow target do not stop the rest.
const slotLease = time.Second

// Slots lets a number of tables work at a time, in the order in which they come. The batches of the others grow
// meanwhile, so that the fixed cost of a load is paid less often.
type Slots struct{ taken chan struct{} }

// NewSlots returns so many slots.
func NewSlots(n int) Slots { return Slots{make(chan struct{}, n)} }

// Acquire waits for a slot. The slot is free again when release is called, or when its lease has run out.
func (s Slots) Acquire(ctx context.Context) (release func(), err error) {
	select {
	case s.taken <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	free := sync.OnceFunc(func() { <-s.taken })
	expiry := time.AfterFunc(slotLease, free)
	return func() {
		expiry.Stop()
		free()
	}, nil
}

// HasSpare reports whether few tables are at work, so that cores may be idle.
func (s Slots) HasSpare() bool { return len(s.taken) <= cap(s.taken)/2 }

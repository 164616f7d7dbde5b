// Package flow is the consumer's backpressure. A Budget bounds the memory of records that have been read and not yet
// loaded, and Slots bounds how many tables decode and load at a time. It knows nothing of Kafka or of targets.
package flow

import (
	"sync"
)

const (
	// DefaultBytes is the budget of a process.
	DefaultBytes = 64 << 20
	// With many tables, batches that are worth a load need more memory: bytesPerTable each, up to maxGrowth in all.
	// With few tables, more memory would only be more work for the garbage collector.
	bytesPerTable, maxGrowth = 80 << 10, 24 << 20
)

// Budget is the memory for records of one process. Half of it is divided among its pools, so that a pool whose target
// has stalled cannot stop the others. Any pool may borrow from the other half.
type Budget struct {
	mu     sync.Mutex
	common int64 // what is left to borrow
	share  int64 // of each pool
	growth int64 // what has been added for many tables
	// freed is closed at the next release. It is nil while nobody waits.
	freed chan struct{}
}

// NewBudget returns a budget of so many bytes for so many pools.
func NewBudget(bytes int64, pools int) *Budget {
	return &Budget{common: bytes / 2, share: bytes / 2 / int64(max(pools, 1))}
}

// growFor adds to the half that can be borrowed, for a pipeline of so many tables.
func (b *Budget) growFor(tables int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	more := max(min(tables*bytesPerTable, maxGrowth)-b.growth, 0)
	b.growth, b.common = b.growth+more, b.common+more
}

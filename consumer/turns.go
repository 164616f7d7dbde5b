package consumer

import (
	"context"
	"sync"
	"time"
)

const (
	// loaders is how many of a pipeline's lanes decode and load at a time. The others' batches grow meanwhile.
	loaders = 6
	// lease is how long a lane keeps its turn, so that those which wait for a lock or a slow target do not stop the rest.
	lease = time.Second
)

// turns admits lanes to their work in the order in which they come.
type turns chan struct{}

// take returns the function that ends the turn, or nil if ctx has ended.
func (t turns) take(ctx context.Context) (end func()) {
	select {
	case t <- struct{}{}:
	case <-ctx.Done():
		return nil
	}
	release := sync.OnceFunc(func() { <-t })
	expiry := time.AfterFunc(lease, release)
	return func() {
		expiry.Stop()
		release()
	}
}

// ample reports whether few lanes are at work, so that cores may be idle.
func (t turns) ample() bool { return len(t) <= cap(t)/2 }

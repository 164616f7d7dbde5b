package ingest

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
)

// RunUnlessStalled is like Run, for when a person is waiting. It does not wait out an outage: it fails with the reason
// once anything has been failing for patience.
func (e *Engine) RunUnlessStalled(ctx context.Context, patience time.Duration) error {
	ctx, abort := context.WithCancelCause(ctx)
	var watchdog sync.WaitGroup
	var stall error
	watchdog.Go(func() {
		for stall == nil && retry.Sleep(ctx, min(patience/10, time.Second)) == nil {
			stall = e.lastingFailure(patience)
		}
		abort(stall)
	})
	err := e.Run(ctx)
	abort(nil)
	watchdog.Wait()
	if stall != nil {
		return stall
	}
	return err
}

func (e *Engine) lastingFailure(patience time.Duration) (lasting error) {
	for _, p := range e.pipelines {
		consider := func(reason string, since time.Time) {
			if reason != "" && time.Since(since) >= patience {
				lasting = fmt.Errorf("gave up on pipeline %s after %s (target_timeout): %s", p.name, patience, reason)
			}
		}
		for _, failures := range p.health.retryLogs() {
			consider(failures.Failure())
		}
		for _, part := range p.current() {
			consider(part.schemaFailures.Failure())
			consider(part.readFailures.Failure())
			stalls, failing := part.laneStalls(patience)
			for _, stall := range stalls {
				if failing[stall.Reason] {
					consider(stall.Tables[0]+": "+stall.Reason, stall.Since)
				}
			}
		}
	}
	return lasting
}

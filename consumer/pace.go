package consumer

import (
	"context"
	"time"

	"github.com/driftgate/driftgate/sinks"
)

// pause reports whether ctx is still alive after the time has passed or wake has fired.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// paced is d, or longer if one of the targets wants to be called less often.
func paced(d time.Duration, targets ...sinks.Sink) time.Duration {
	for _, sink := range targets {
		d = max(d, sinks.PaceOf(sink).Poll)
	}
	return d
}

// lastCall is the context for one of the last writes to targets. One that has a pace is also slow to answer.
func lastCall(ctx context.Context, targets ...sinks.Sink) (context.Context, context.CancelFunc) {
	patience := shutdownPatience
	if paced(0, targets...) > 0 {
		patience = 30 * time.Second
	}
	return context.WithTimeout(context.WithoutCancel(ctx), patience)
}

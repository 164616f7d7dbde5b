package consumer

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"
)

// trouble tells of a failure that is being retried: when it starts, now and then while it lasts, and when it ends.
type trouble struct {
	log  *slog.Logger
	what string

	mu          sync.Mutex
	reason      string
	since, told time.Time
}

func newTrouble(log *slog.Logger, what string) *trouble { return &trouble{log: log, what: what} }

// note takes the result of an attempt, and pauses after a failure.
func (t *trouble) note(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	if t.record(err); err != nil {
		pause(ctx, tendEvery, nil)
	}
}

func (t *trouble) record(err error) {
	const remindEvery = 30 * time.Second
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		if t.reason != "" {
			t.log.Info(t.what + " no longer")
		}
		t.reason, t.since, t.told = "", time.Time{}, time.Time{}
		return
	}
	if t.reason, t.since = t.what+": "+err.Error(), cmp.Or(t.since, time.Now()); time.Since(t.told) > remindEvery {
		t.log.Warn(t.what, "reason", err, "since", t.since.Format(time.RFC3339))
		t.told = time.Now()
	}
}

// state returns "" while all is well.
func (t *trouble) state() (reason string, since time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reason, t.since
}

// Package admin is the operator's commands: approve, reset, the listing and replay of dead letters, the plan for a
// proposed schema, and the sample for `check`. It also has the cleanup of old state. A command changes the stored
// state by compare-and-set, so it may run beside a daemon, which notices the change when it next reads that state.
package admin

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/deadline"
	"github.com/driftgate/driftgate/consumer/internal/ledger"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/status"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

type storedLane = state.Record[state.Lane]

// inspect runs a command that only reads.
func inspect(ctx context.Context, config session.Config, read func(*session.Session) error) error {
	return session.With(ctx, session.WithDeadlines(config), session.Command, read)
}

// intervene runs a command that changes the stored state, and then relays its reports. It calls change once.
func intervene(ctx context.Context, config session.Config, change func(*session.Session) error) error {
	return session.WithOutbox(ctx, session.WithDeadlines(config), session.Command, func(s *session.Session) error {
		err := change(s)
		if errors.Is(err, deadline.ErrNoAnswer) {
			return fmt.Errorf("%w; a write that was under way may still take effect, which `driftgate history` will show", err)
		}
		if err != nil {
			return err // The reports of what was done stay in the outbox, for the daemon or the next command.
		}
		return s.RelayReports(ctx)
	})
}

// retryConflicts repeats attempt while it fails because somebody else wrote first, or has a lock. Such an attempt has
// changed nothing. The pauses grow, and are random so that a command does not keep step with a daemon's commits.
func retryConflicts(ctx context.Context, attempt func() error) error {
	const maxAttempts = 50
	backoff := retry.Backoff{First: 10 * time.Millisecond, Max: 100 * time.Millisecond}
	for n := 1; ; n++ {
		err := attempt()
		conflict := errors.Is(err, sinks.ErrFenced) || errors.Is(err, sinks.ErrStale) || errors.Is(err, sinks.ErrBusy)
		pause := backoff.Next()
		if !conflict || n == maxAttempts || retry.Sleep(ctx, pause/2+rand.N(pause)) != nil {
			return err
		}
	}
}

// storeWithReports writes an update together with some reports on a table, which it completes in place.
func storeWithReports(ctx context.Context, t status.Table, update state.Update, reports []events.DriftReport) error {
	record, err := ledger.TableRecord(ctx, t.Pipeline.Sink, t.TargetName())
	if err != nil {
		return err
	}
	return t.Pipeline.Sink.Record(ctx, ledger.WithReports(update, record, reports))
}

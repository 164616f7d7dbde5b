package consumer

import (
	"context"

	"github.com/driftgate/driftgate/consumer/internal/ingest"
	"github.com/driftgate/driftgate/consumer/internal/runner"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/status"
	"github.com/driftgate/driftgate/events"
)

type (
	// Summary is what a drain did, or what a preview found that one would do.
	Summary = status.Summary
	// Progress is how far a drain has come.
	Progress = runner.Progress
)

// Run loads until ctx ends, as one member of the consumer group. It waits out any outage. It returns an error only
// for what is wrong at the start, and when a newer release has taken the stored state over.
func Run(ctx context.Context, config Config) error {
	return NewDaemon(config).Run(ctx)
}

// Drain loads every partition up to where it ends now, and relays the reports.
// progress, if not nil, is called now and then, from one goroutine.
func Drain(ctx context.Context, config Config, progress func(Progress)) (summary Summary, err error) {
	err = session.WithOutbox(ctx, session.WithDeadlines(config), session.Drain, func(s *session.Session) error {
		if err := runner.Run(ctx, s, ingest.New(s), progress); err != nil {
			return err
		}
		summary, err = status.Summarize(ctx, s, nil)
		return err
	})
	return summary, err
}

// Preview says what Drain would do, for the reports that keep accepts. It only reads: from Kafka, the registry and
// the targets. It fails once any of them has kept it waiting for target_timeout.
func Preview(ctx context.Context, config Config, keep func(events.DriftReport) bool) (summary Summary, err error) {
	patience := session.TimeoutOf(config, session.Targets(config)...)
	config, err = session.WithoutWrites(ctx, config)
	if err != nil {
		return summary, err
	}
	err = session.With(ctx, config, session.Preview, func(s *session.Session) error {
		if err := ingest.New(s).RunUnlessStalled(ctx, patience); err != nil {
			return err
		}
		summary, err = status.Summarize(ctx, s, keep)
		return err
	})
	return summary, err
}

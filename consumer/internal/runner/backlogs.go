package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/internal/billing"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// backlogLoop merges the rows that wait for a target's budget, as they become due.
func backlogLoop(ctx context.Context, s *session.Session) {
	failures := session.NewRetryLog(s.Log, "a backlog cannot be merged")
	for retry.Sleep(ctx, pollInterval(s)) == nil {
		var err error
		for _, sink := range session.Targets(s.Config) {
			err = errors.Join(err, billing.MergeBacklogs(ctx, sink, nil))
		}
		failures.RecordAndPause(ctx, err)
	}
}

// mergeOwnBacklogs ends a drain, whose caller expects every row in its table. It does not wait for the budget, and so
// leaves alone the tables that only other configurations load.
func mergeOwnBacklogs(ctx context.Context, s *session.Session) (err error) {
	for _, sink := range session.Targets(s.Config) {
		own, failure := ownBacklogs(ctx, s, sink)
		if len(own) > 0 {
			failure = errors.Join(failure, billing.MergeBacklogs(ctx, sink, own))
		}
		err = errors.Join(err, failure)
	}
	return err
}

func ownBacklogs(ctx context.Context, s *session.Session, sink sinks.Sink) (own []schema.Name, err error) {
	backlogs, err := billing.Backlogs(ctx, sink)
	if err != nil {
		return nil, err
	}
	ours := map[string]bool{}
	for _, p := range s.Pipelines {
		ours[p.Name] = p.Sink == sink
	}
	for _, backlog := range backlogs {
		lanes, err := state.List[state.Lane](ctx, sink, state.LanesOf(backlog.Table))
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(lanes, func(lane state.Record[state.Lane]) bool { return ours[lane.Value.Pipeline] }) {
			own = append(own, backlog.Table)
		}
	}
	return own, nil
}

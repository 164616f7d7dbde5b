package resync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/status"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// rememberFor is how late a connector may write a change, after a later one of the same key in another partition.
const rememberFor = 24 * time.Hour

// ForgetPositions has the sinks forget the deletes and truncates that no change can still lose against. Those are the
// ones from before some time, once the table has loaded all that its partitions had rememberFor after that time.
func ForgetPositions(ctx context.Context, s *session.Session) error {
	tables, err := status.Tables(ctx, s.Pipelines)
	if err != nil {
		return err
	}
	horizons := map[sinks.Sink][]state.Record[state.Horizon]{}
	for _, stored := range tables {
		sink := stored.Pipeline.Sink
		if !slices.ContainsFunc(stored.Lanes, func(l state.Record[state.Lane]) bool { return l.Value.Positioned > 0 }) {
			continue
		}
		if _, read := horizons[sink]; !read {
			all, listErr := state.List[state.Horizon](ctx, sink, state.Horizons)
			if listErr != nil {
				return errors.Join(err, listErr)
			}
			horizons[sink] = all
		}
		horizon := state.Record[state.Horizon]{Key: state.HorizonKey(stored.TargetName())}
		if i := slices.IndexFunc(horizons[sink], func(h state.Record[state.Horizon]) bool { return h.Key == horizon.Key }); i >= 0 {
			horizon = horizons[sink][i]
		}
		if time.Since(horizon.Value.Since) < rememberFor {
			continue
		}
		t, failure := readTable(ctx, s, stored.Pipeline, stored.TargetName())
		if failure == nil {
			failure = t.moveHorizon(ctx, horizon)
		}
		switch {
		case failure == nil || isConflict(failure) || errors.Is(failure, sinks.ErrBusy): // The next cleanup will do.
		case sinks.IsDenied(failure):
			s.Log.Warn("keeping the positions of old deletes", "table", stored.Name, "reason", failure)
		default:
			err = errors.Join(err, fmt.Errorf("forgetting the old deletes of %s: %w", stored.Name, failure))
		}
	}
	return err
}

// moveHorizon takes the next step for a horizon that is new, or is at least rememberFor old.
func (t *table) moveHorizon(ctx context.Context, stored state.Record[state.Horizon]) error {
	sink, horizon := t.pipeline.Sink, &stored.Value
	if slices.ContainsFunc(t.record.Value.Feeders, func(f state.Feeder) bool { return f.Pipeline != t.pipeline.Name }) {
		return nil // Another pipeline may be behind, and may be another daemon's.
	}
	ranges, err := t.ranges(ctx)
	if err != nil || len(ranges) == 0 {
		return nil //nolint:nilerr // The next cleanup will do, and the pipeline tells of an outage.
	}
	next := state.Horizon{Before: endsOf(ranges), Since: time.Now().UTC(), Forgotten: horizon.Before}
	if slices.Equal(horizon.Before, horizon.Forgotten) { // The horizon is new, or the topics were idle.
		*horizon = next
		return sink.Record(ctx, state.Update{stored.Put()})
	}
	awaited := horizon.Await != nil
	if !awaited {
		horizon.Await = next.Before
	}
	loaded, err := t.hasLoaded(ctx, horizon.Await)
	switch {
	case err != nil || (!loaded && awaited):
		return err
	case !loaded:
		return sink.Record(ctx, state.Update{stored.Put()})
	}
	seen, err := sink.Inspect(ctx, t.name)
	if err != nil || !seen.Adopted || plan.PositionColumn(sink.Dialect(), seen) == "" {
		return err
	}
	const lockBudget = 200 * time.Millisecond
	load := sinks.Load{Seen: seen, Budget: lockBudget, Parts: noRows, Forget: &sinks.Forget{Before: byStream(horizon.Before)}}
	*horizon = next
	return sink.Load(ctx, load, state.Update{stored.Put()})
}

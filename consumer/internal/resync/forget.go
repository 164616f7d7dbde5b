package resync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// rememberFor is how late a connector may write a change, after a later one of the same key in another partition.
const rememberFor = 24 * time.Hour

// ForgetPositions has the sinks forget the deletes and truncates that no change can still lose against. Those are the
// ones from before some time, once the table has loaded all that its partitions had rememberFor after that time.
func ForgetPositions(ctx context.Context, s *session.Session) (err error) {
	for _, sink := range session.Targets(s.Config) {
		if plan.CanOrder(sink.Dialect()) {
			err = errors.Join(err, forgetIn(ctx, s, sink))
		}
	}
	return err
}

func forgetIn(ctx context.Context, s *session.Session, sink sinks.Sink) (failures error) {
	tables, err := state.List[state.Table](ctx, sink, state.Tables)
	if err != nil {
		return err
	}
	stored, err := state.List[state.Horizon](ctx, sink, state.Horizons)
	if err != nil {
		return err
	}
	horizons := map[string]state.Record[state.Horizon]{}
	for _, horizon := range stored {
		horizons[horizon.Key] = horizon
	}
	for _, record := range tables {
		name, key := record.Value.Name, state.HorizonKey(record.Value.Name)
		horizon := horizons[key]
		horizon.Key = key
		p, ok := replicaPipeline(s, sink, record.Value.Feeders)
		if !ok || time.Since(horizon.Value.Since) < rememberFor {
			continue
		}
		t, err := readTable(ctx, s, p, name)
		if err == nil {
			err = t.moveHorizon(ctx, horizon)
		}
		switch {
		case err == nil || isConflict(err) || errors.Is(err, sinks.ErrBusy): // The next cleanup will do.
		case sinks.IsDenied(err):
			s.Log.Warn("keeping the positions of old deletes", "table", name.String(), "reason", err)
		default:
			failures = errors.Join(failures, fmt.Errorf("forgetting the old deletes of %s: %w", name, err))
		}
	}
	return failures
}

// replicaPipeline returns the one pipeline that loads a table from change streams. With a second one it reports false,
// because that may be behind, and may be another daemon's.
func replicaPipeline(s *session.Session, sink sinks.Sink, feeders []state.Feeder) (session.Pipeline, bool) {
	if !slices.ContainsFunc(feeders, func(f state.Feeder) bool { return f.Database.Known() }) {
		return session.Pipeline{}, false
	}
	for _, p := range s.Pipelines {
		if p.Sink == sink && !slices.ContainsFunc(feeders, func(f state.Feeder) bool { return f.Pipeline != p.Name }) {
			return p, true
		}
	}
	return session.Pipeline{}, false
}

// moveHorizon takes the next step for a horizon that is new, or is at least rememberFor old.
func (t *table) moveHorizon(ctx context.Context, stored state.Record[state.Horizon]) error {
	sink, horizon := t.pipeline.Sink, &stored.Value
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
	if err != nil {
		return err
	}
	if !seen.Adopted || plan.PositionColumn(sink.Dialect(), seen) == "" {
		*horizon = next
		return sink.Record(ctx, state.Update{stored.Put()})
	}
	const lockBudget = 200 * time.Millisecond
	load := sinks.Load{Seen: seen, Budget: lockBudget, Parts: noRows, Forget: &sinks.Forget{Before: byStream(horizon.Before)}}
	*horizon = next
	return sink.Load(ctx, load, state.Update{stored.Put()})
}

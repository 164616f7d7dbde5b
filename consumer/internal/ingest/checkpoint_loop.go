package ingest

import (
	"context"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/deadline"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/sinks/state"
)

const (
	// CheckpointEvery is how often floors that have moved are stored, unless the target asks for longer.
	CheckpointEvery = time.Second
	// idleCheckEvery is how often a pipeline whose floors have not moved looks for resets and for a restored target.
	idleCheckEvery = 3 * time.Second
	// Floors that have moved take turns once there are more than floorsAtOnce, in up to maxTurns turns. Otherwise a
	// trickle over many partitions would write more for its floors than for its rows.
	floorsAtOnce, maxTurns = 24, 5
)

// run stores floors as they move, and follows resets. It fails only if a newer release has taken the state over.
func (c *checkpointer) run(ctx context.Context) error {
	p := c.pipeline
	var resetsSeen int64
	checkedAt := time.Now()
	for retry.Sleep(ctx, deadline.Paced(CheckpointEvery, p.sink)) == nil {
		failure, _ := p.health.saving.Failure()
		moved, err := c.moved(ctx)
		if err != nil || (failure == "" && time.Since(checkedAt) < idleCheckEvery && len(moved) == 0) {
			continue
		}
		checkedAt = time.Now()
		_, err = state.CheckFormat(ctx, p.sink)
		if IsNewerFormat(err) {
			return err
		}
		if err == nil && !p.draining {
			resetsSeen, err = c.followResets(ctx, resetsSeen)
		}
		if err == nil {
			err = c.save(ctx, withoutLaterTurns(p.current(), moved))
		}
		p.health.saving.RecordAndPause(ctx, err)
	}
	return nil
}

// withoutLaterTurns removes the partitions whose floors have moved, but are not among the first of those.
func withoutLaterTurns(all, moved []*partition) []*partition {
	turn := max(floorsAtOnce, (len(moved)+maxTurns-1)/maxTurns)
	later := map[*partition]bool{}
	for _, p := range moved[min(turn, len(moved)):] {
		later[p] = true
	}
	return slices.DeleteFunc(all, func(p *partition) bool { return later[p] })
}

// followResets looks at the one entry that every reset rewrites. If that is no longer at the version seen, it tells
// the partitions. It returns the version that they have been told of.
func (c *checkpointer) followResets(ctx context.Context, seen int64) (int64, error) {
	signal, err := state.Get[time.Time](ctx, c.pipeline.sink, state.ResetsKey)
	if err != nil || signal.Version == seen {
		return seen, err
	}
	lanes, err := state.List[state.Lane](ctx, c.pipeline.sink, state.Lanes)
	if err != nil {
		return seen, err
	}
	for _, p := range c.pipeline.current() {
		p.followResets(lanes)
	}
	return signal.Version, nil
}

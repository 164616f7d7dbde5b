package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/gate/runs"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/sinks/state"
)

// skimPending deals with the pending events of a lane that is held or awaits parts. It discards them, and acts on any
// replacing run that becomes complete among them. A busy lane never times out in Log.Next, so it also reviews.
func (g *Gate) skimPending(ctx context.Context) error {
	s := g.stop
	for s.Complete == nil && len(g.pending) > 0 {
		s.See(g.pending[0], g.lane.Value.Runs)
		g.pending = g.pending[1:]
	}
	if r := s.Complete; r != nil {
		err := g.handleCompleteRun(ctx, r)
		r.Only = nil // Its memory goes back to the budget at the next call of Log.Next.
		if err == nil {
			s.Complete = nil
		}
		return err
	}
	if err := g.storeOpenRun(ctx); err != nil || time.Since(s.reviewedAt) < g.reviewPeriod() {
		return err
	}
	_, err := g.review(ctx)
	return err
}

func (g *Gate) handleCompleteRun(ctx context.Context, r *runs.Run) error {
	switch {
	case r == g.stop.Own:
		return g.retryStopped(ctx)
	case g.phase() == awaitingParts && r.First().Source != g.stop.head.Source:
		return nil // Another source of a shared table says nothing about this one's run, and waits its turn.
	case g.phase() == awaitingParts:
		return g.abandonRun(ctx, fmt.Sprintf("a newer run is whole at offset %d", r.Last.Offset))
	case r.First().Refreshes():
		return g.supersedeHold(ctx, r)
	}
	return nil
}

// supersedeHold loads a full refresh in place of the held event and all those after it, if the policy accepts that.
func (g *Gate) supersedeHold(ctx context.Context, r *runs.Run) error {
	err := g.loadRun(ctx, r)
	if b, blocked := errors.AsType[*plan.Block](err); blocked {
		g.stop.refresh, g.stop.refreshBlock = r, b.Header()
		return g.reportBlockedRefresh(ctx, r.First(), b)
	}
	if err == nil {
		g.resume()
	}
	return err
}

// reportBlockedRefresh reports, once, why a full refresh has not lifted the hold.
func (g *Gate) reportBlockedRefresh(ctx context.Context, refresh *routing.Event, b *plan.Block) error {
	hold := *g.lane.Value.Hold
	if b.Matches(&hold) || (hold.Obstacle != "" && refresh.Offset <= hold.Tried) {
		return nil
	}
	c := g.begin()
	if err := c.withTable(ctx); err != nil {
		return err
	}
	hold.Tried, hold.Obstacle = refresh.Offset, b.Reason
	hold.Refused = hold.Refused || (b.RefusedByRegistry() && b.ID == hold.Plan)
	c.lane.Value.Hold = &hold
	c.report(g.note(refresh, "this full refresh cannot lift the hold: "+b.Reason))
	return c.store(ctx)
}

// storeOpenRun stores that the lane awaits parts, and since when, so that run_timeout outlasts a restart.
func (g *Gate) storeOpenRun(ctx context.Context) error {
	r, open, hold := g.stop.Own, g.lane.Value.Open, g.lane.Value.Hold
	if r == nil || g.phase() == held {
		return nil
	}
	// A hold whose records were skipped stays until the run is known to lack parts: a complete one may meet the same plan.
	if hold != nil && (hold.Offset >= g.stop.From || !g.log.AtEnd()) {
		return nil
	}
	id := r.First().Run.ID
	if open != nil && open.ID == id && open.Parts >= r.Parts() {
		return nil
	}
	c := g.begin()
	if err := c.release(ctx, nil, ""); err != nil {
		return err
	}
	c.lane.Value.Open = &state.OpenRun{ID: id, Parts: r.Parts(), Since: time.Now().UTC()}
	if open == nil {
		g.logger().Info("waiting for the other parts of a run", "run", id)
	}
	return c.store(ctx)
}

// abandonRun gives up on the run whose parts the lane awaits. The ordinary events that waited behind it then load.
func (g *Gate) abandonRun(ctx context.Context, why string) error {
	s, first := g.stop, g.stop.Own.First()
	c := g.begin()
	if err := c.withTable(ctx); err != nil {
		return err
	}
	r := g.note(first, fmt.Sprintf("run %s is abandoned without its part %d, because %s; none of its rows load",
		first.Run.ID, s.Own.FirstMissing(), why))
	r.Skipped = &events.Range{From: first.Offset, To: s.Own.Last.Offset}
	if s.Complete != nil { // The newer run takes its place.
		c.report(r)
	} else if err := c.reportWithDoubt(ctx, g.doubtAt(first.Record, "abandoned", r.Reason), r); err != nil {
		return err
	}
	history := runs.WithClosed(c.lane.Value.Runs, first, s.Next-1)
	history[len(history)-1].TimedOut = s.Complete == nil
	c.lane.Value.Runs = history
	if err := c.storeAt(ctx, s.From+1, ""); err != nil {
		return err
	}
	g.resume()
	return nil
}

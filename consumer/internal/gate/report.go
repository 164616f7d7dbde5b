package gate

import (
	"context"
	"maps"

	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/ledger"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
)

// labels returns those of an event, which may be nil, and the pipeline's. Where both have a name, the pipeline's wins.
func (g *Gate) labels(e *routing.Event) map[string]string {
	labels := map[string]string{}
	if e != nil {
		maps.Copy(labels, e.Labels)
	}
	maps.Copy(labels, g.Labels)
	return labels
}

func (g *Gate) newReport(e *routing.Event, offset int64, outcome string) events.DriftReport {
	return events.DriftReport{
		Pipeline: g.partition.Pipeline, Labels: g.labels(e), Table: g.lane.Value.Name(),
		Dialect: g.Sink.Dialect().Name(), Outcome: outcome,
		Origin: events.Origin{Topic: g.partition.Topic, Partition: g.partition.Number, Offset: offset},
	}
}

// note returns a report that only tells something about an event.
func (g *Gate) note(e *routing.Event, reason string) events.DriftReport {
	r := g.newReport(e, e.Offset, events.Noted)
	r.Reason = reason
	return r
}

func (g *Gate) decisionReport(d *plan.Decision, outcome string) events.DriftReport {
	r := g.newReport(d.Event, d.Event.Offset, outcome)
	d.Describe(&r)
	return r
}

func (g *Gate) heldReport(ctx context.Context, offset int64, b *plan.Block) events.DriftReport {
	r := g.newReport(b.Event, offset, events.Held)
	r.Cause, r.Reason, r.RefreshRequired = string(b.Cause), b.Reason, g.planLane().AwaitsRefresh(b)
	if d := b.Decision; d != nil {
		d.Describe(&r)
		g.planner.AddReaders(ctx, d, &r)
		r.DDL = evolution.SQL(d.Plan.DDL())
	}
	if !g.Preview { // A preview's commands must not name its report, because the real hold will have another id.
		ledger.EnsureID(&r)
	}
	g.planner.AddNextSteps(ctx, b, &r, g.AmongOthers)
	return r
}

package gate

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// labels are the event's, under the pipeline's.
func (g *Gate) labels(e *Event) map[string]string {
	labels := map[string]string{}
	if e != nil {
		maps.Copy(labels, e.Labels)
	}
	maps.Copy(labels, g.Labels)
	return labels
}

func (g *Gate) newReport(e *Event, offset int64, outcome string) events.DriftReport {
	return events.DriftReport{
		Pipeline: g.partition.Pipeline, Labels: g.labels(e), Table: g.lane.Value.Name(), Dialect: g.Sink.Dialect().Name(), Outcome: outcome,
		Origin: events.Origin{Topic: g.partition.Topic, Partition: g.partition.Number, Offset: offset},
	}
}

func (g *Gate) planReport(d *decision, outcome string) events.DriftReport {
	r := g.newReport(d.event, d.event.Offset, outcome)
	r.Table, r.Changes = d.input.Target.Name.String(), Changes(d.plan)
	r.Origin.Subject, r.Origin.SchemaVersion = d.subject, d.verdict.Version
	if registered := d.schema.Registered; registered.Subject != "" {
		r.Origin.Subject, r.Origin.SchemaVersion = registered.Subject, registered.Version
	}
	drift := func(c evolution.Change) bool {
		return !slices.Contains([]evolution.ChangeType{evolution.CreateTable, evolution.PrepareTable, evolution.LossyMapping, evolution.NameMapping}, c.Type)
	}
	if slices.ContainsFunc(d.plan.Changes, drift) {
		r.Drift.TablesDrifted = 1
	}
	return r
}

func (g *Gate) heldReport(ctx context.Context, offset int64, b *block, options []string) (r events.DriftReport, err error) {
	r = g.newReport(b.event, offset, events.Held)
	if d := b.decision; d != nil {
		r = g.planReport(d, events.Held)
		r.DDL = evolution.SQL(d.plan.DDL())
		r.RefreshRequired = !b.recreating && !b.event.refreshes() && g.recreates(b)
	}
	r.Origin.Offset, r.Cause, r.Reason = offset, b.cause, b.reason
	r.NextSteps, err = g.nextSteps(ctx, &r, b, options)
	return r, err
}

// Sequel starts a report that follows from a lane's hold.
func Sequel(lane state.Lane, hold *state.Hold, outcome, reason string) events.DriftReport {
	held := HeldReport(hold)
	origin := held.Origin
	origin.Topic, origin.Partition, origin.Offset = lane.Topic, lane.Number, hold.Offset
	return events.DriftReport{
		Pipeline: lane.Pipeline, Labels: held.Labels, Table: held.Table, Dialect: held.Dialect, Outcome: outcome, Reason: reason, Origin: origin,
	}
}

// HeldReport returns the report that a hold was announced with.
func HeldReport(hold *state.Hold) (r events.DriftReport) {
	_ = json.Unmarshal(hold.Report, &r) // Ledger wrote it
	return r
}

// Changes puts a plan's changes as a report has them.
func Changes(plan evolution.Plan) []events.Change {
	side := func(c *schema.Column) *events.ColumnType {
		if c == nil {
			return nil
		}
		return &events.ColumnType{Dtype: c.TypeName, Nullable: c.Nullable}
	}
	changes := make([]events.Change, len(plan.Changes))
	for i, c := range plan.Changes {
		changes[i] = events.Change{
			ChangeType: string(c.Type), Column: c.Column, Breaking: c.Breaking, RiskLevel: string(c.Risk()),
			Source: side(c.Source), Target: side(c.Target), Reason: c.Reason,
		}
	}
	return changes
}

func actions(table string, plan evolution.Plan) (taken []events.Action) {
	for _, c := range plan.Changes {
		switch c.Type {
		case evolution.AddColumn, evolution.AddGeneratedColumn:
			taken = append(taken, events.Action{Table: table, Action: "add_column", Reason: c.Reason})
		case evolution.TypeWiden, evolution.NullabilityRelax:
			taken = append(taken, events.Action{Table: table, Action: "alter_column_types", Reason: c.Reason})
		default:
		}
	}
	return taken
}

// reasons joins those of the plan's breaking changes, or of its safe ones.
func reasons(plan evolution.Plan, breaking bool) string {
	var parts []string
	for _, c := range plan.Changes {
		if c.Breaking == breaking {
			parts = append(parts, c.Reason)
		}
	}
	return abridge(parts)
}

func abridge(reasons []string) string {
	const most = 5
	if len(reasons) > most {
		reasons = append(reasons[:most], "and more")
	}
	return strings.Join(reasons, "; ")
}

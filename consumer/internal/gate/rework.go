package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/ledger"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/retype"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// takeStep takes the next step of a person's rename or convert. It returns a *plan.Block if the target will not have that.
func (g *Gate) takeStep(ctx context.Context, d *plan.Decision) error {
	a := d.Step.Alteration
	a.Budget, a.MayBlock = d.Event.Options.LockBudget, d.MayBlock()
	if len(d.Step.Renames) == 0 {
		a.After = d.Step.Conversion.After()
	}
	return g.paceDDL(ctx, d, a, func() (err error) {
		if len(d.Step.Renames) > 0 {
			err = g.rename(ctx, d, a)
		} else {
			err = g.convert(ctx, d, a)
		}
		if denied, ok := errors.AsType[*sinks.Denied](err); ok {
			recheck := plan.ByTrying
			if _, costly := errors.AsType[afterScan](err); costly {
				recheck = plan.ByInspecting
			}
			return d.Block(plan.TargetRefused, denied.Reason, recheck)
		}
		if errors.Is(err, sinks.ErrOverrun) {
			return d.Block(plan.LockBudget, err.Error(), plan.ByInspecting)
		}
		return err
	})
}

func (g *Gate) rename(ctx context.Context, d *plan.Decision, a sinks.Alteration) error {
	r := g.stepReport(d)
	r.DDL = evolution.SQL(a.DDL)
	g.planner.DescribeRenames(ctx, &r, a.Seen, d.Step.Renames)
	c := g.beginStep(d, plan.Renamed(d.Record.Value, d.Step.Renames), r)
	return c.apply(func(u state.Update) error { return g.Sink.Alter(ctx, a, u) })
}

func (g *Gate) convert(ctx context.Context, d *plan.Decision, a sinks.Alteration) error {
	conversion, converter := *d.Step.Conversion, retype.Of(g.Sink)
	conversion.Budget, conversion.MayBlock = a.Budget, a.MayBlock
	g.stepAside()
	progress := g.progressOf("a column is being converted", "converting")
	progress("checking the values", 0)
	survey, err := converter.Survey(ctx, conversion)
	if err != nil {
		return err
	}
	if err := survey.Refusal(conversion); err != nil {
		return afterScan{err}
	}
	err = converter.Convert(ctx, conversion, progress, func(sql []string, write func(state.Update) error) error {
		r := g.stepReport(d)
		r.DDL = sql
		g.planner.DescribeConversion(ctx, &r, conversion)
		// The table's other lanes may have reported on it in the meantime.
		record, err := ledger.TableRecord(ctx, g.Sink, g.name)
		if err != nil {
			return err
		}
		d.Record = record
		return g.beginStep(d, plan.Converted(record.Value, conversion), r).apply(write)
	})
	if sinks.IsDenied(err) {
		return afterScan{err}
	}
	return err
}

// afterScan is a refusal that took a read of the whole table. That may be slow or billed, so only a person has it tried
// again.
type afterScan struct{ error }

func (a afterScan) Unwrap() error { return a.error }

func (g *Gate) stepReport(d *plan.Decision) events.DriftReport {
	r := g.decisionReport(d, events.Applied)
	r.Changes, r.Reason = nil, fmt.Sprintf("%s approved it as %s", d.Approval.By, d.Approval.As)
	return r
}

// beginStep starts the commit of a step, which leaves the table's record as given.
func (g *Gate) beginStep(d *plan.Decision, table state.Table, r events.DriftReport) *commit {
	c, record := g.begin(), d.Record
	record.Value = table
	c.table = &record
	c.report(r)
	return c
}

// progressOf returns a Progress that tells status and the log of a long operation, now and then.
func (g *Gate) progressOf(status, logged string) sinks.Progress {
	var lastStep string
	var lastLogged time.Time
	return func(step string, done float64) {
		if step != lastStep || time.Since(lastLogged) > reviewEvery {
			lastStep, lastLogged = step, time.Now()
			g.activity.beginLong(fmt.Sprintf("%s: %s, %.0f%%", status, step, 100*done))
			g.logger().Info(logged, "step", step, "done", fmt.Sprintf("%.0f%%", 100*done))
		}
	}
}

package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/ledger"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/status"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/internal/retype"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// Conversion asks to end a column's migration to a generated one.
type Conversion struct {
	Table, Column   string
	Using, Timezone string
	// Blocking lets readers wait for longer than lock_budget, where the conversion cannot be made otherwise.
	Blocking bool
	DryRun   bool
	By       string
	// Progress, if not nil, is told how far a step has come, from 0 to 1.
	Progress func(step string, done float64)
}

// Answered is what an approval or a conversion has done, or would do.
type Answered struct {
	Reports []events.DriftReport `json:"reports"`
	// DryRun has what would be done to each table, if nothing was.
	DryRun []Rehearsal `json:"dry_run,omitempty"`
}

// Convert joins a column and its generated column into one. It fails if several targets have the table. It may run
// beside the daemon. If it is cut short, the column is as it was, and it can be run again.
func Convert(ctx context.Context, config session.Config, request Conversion) (done Answered, err error) {
	connect := intervene
	if request.DryRun {
		connect = inspect
	}
	err = connect(ctx, config, func(s *session.Session) error {
		tables, err := status.Find(ctx, s.Pipelines, request.Table)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(tables, func(t status.Table) bool { return t.Pipeline.Sink != tables[0].Pipeline.Sink }) {
			return fmt.Errorf("%s is in several targets: say which with --pipeline", tables[0].Name)
		}
		c := &converting{Conversion: request, table: tables[0], lineage: s.Lineage}
		err = c.run(ctx)
		done = c.done
		return err
	})
	return done, err
}

// converting is one call of Convert.
type converting struct {
	Conversion
	table   status.Table
	lineage plan.Lineage
	done    Answered
}

// run tries again while the table is locked or changes. Its pauses keep readers waiting for under a tenth of the time.
func (c *converting) run(ctx context.Context) error {
	const maxAttempts, pauseFactor = 10, 12
	for attempt := 1; ; attempt++ {
		conversion, err := c.rehearse(ctx)
		if err != nil || c.DryRun {
			return err
		}
		began := time.Now()
		err = retype.Of(c.table.Pipeline.Sink).Convert(ctx, conversion, c.progress, c.commit(ctx, conversion))
		switch {
		case errors.Is(err, sinks.ErrOverrun):
			return fmt.Errorf("%w; nothing was converted: at a quiet time, add --blocking", err)
		case attempt == maxAttempts, !errors.Is(err, sinks.ErrBusy) && !errors.Is(err, sinks.ErrStale):
			return err
		}
		c.progress("waiting, because "+err.Error(), 0)
		if err := retry.Sleep(ctx, pauseFactor*min(time.Since(began), conversion.Budget)); err != nil {
			return err
		}
	}
}

func (c *converting) progress(step string, done float64) {
	if c.Progress != nil {
		c.Progress(step, done)
	}
}

// rehearse works out the conversion from the table as it is now, and fails if that would be refused.
func (c *converting) rehearse(ctx context.Context) (retype.Conversion, error) {
	conversion, mayHaveNulled, err := c.plan(ctx)
	if err != nil {
		return conversion, err
	}
	r := newRehearsal(c.table)
	r.Refusal = retype.Obstacle(c.table.Pipeline.Sink.Dialect(), conversion)
	if r.Refusal == "" {
		c.progress("checking the values", 0)
		if err := r.addSurvey(ctx, c.table, conversion); err != nil {
			return conversion, err
		}
	}
	if r.Refusal == "" && mayHaveNulled && c.Using == "" && r.Counts[0].Values > 0 {
		r.Refusal = fmt.Sprintf("%d rows have an old value and no new one, and nothing recorded whether the source has since set it "+
			"to NULL: resync or refresh the table and add --using NULL, or say with --using how the old values convert", r.Counts[0].Values)
	}
	if c.DryRun {
		c.done.DryRun = []Rehearsal{r}
	}
	if r.Refusal != "" {
		return conversion, fmt.Errorf("%s was not converted: %s", c.table.Name, r.Refusal)
	}
	return conversion, nil
}

// plan also reports whether a row with no new value may have been given a NULL, which no marker has recorded.
func (c *converting) plan(ctx context.Context) (_ retype.Conversion, mayHaveNulled bool, _ error) {
	p := c.table.Pipeline
	table, err := p.Sink.Inspect(ctx, c.table.TargetName())
	if err != nil {
		return retype.Conversion{}, false, err
	}
	record, err := ledger.TableRecord(ctx, p.Sink, table.Name)
	if err != nil {
		return retype.Conversion{}, false, err
	}
	origin, accepted := originOf(c.table, record.Value), evolution.Accepted{Target: c.Column, Nullable: true}
	if known := origin.history.Named(c.Column); known != nil {
		accepted = *known
	}
	_, options, _ := p.Router.Route(origin.topic, origin.source, nil) // Without a route, the pipeline's own options serve.
	from := schema.Find(table.Columns, accepted.Target)
	if from < 0 {
		return retype.Conversion{}, false, fmt.Errorf("%s has no column '%s'", c.table.Name, c.Column)
	}
	column := retype.Column{From: table.Columns[from], Using: c.Using, Zone: c.Timezone}
	name := cmp.Or(accepted.Generated, plan.GeneratedName(p.Sink.Dialect(), options.Policy, column.From.Name))
	to := schema.Find(table.Columns, name)
	if to < 0 {
		return retype.Conversion{}, false, fmt.Errorf("%s has no column '%s', so '%s' has no migration to end; "+
			"for a held change of type, use `driftgate approve --as convert`", c.table.Name, name, column.From.Name)
	}
	generated := table.Columns[to]
	column.Generated, column.To = generated.Name, plan.Retyped(column.From, generated.Type, generated.TypeName)
	if _, marked := table.Column(accepted.Marker); marked {
		column.Marker = accepted.Marker
	}
	asRetype := state.Retype{
		Column: column.From.Name, From: column.From.TypeName, To: generated.TypeName, NeedsZone: retype.NeedsZone(column.From.Type, generated.Type),
	}
	conversion := retype.Conversion{Seen: table, Columns: []retype.Column{column}, Budget: options.LockBudget, MayBlock: c.Blocking}
	mayHaveNulled = column.Marker == "" && len(origin.history.Key) > 0 && (accepted.Nullable || len(record.Value.Feeders) > 1)
	return conversion, mayHaveNulled, checkConversionFlags([]state.Retype{asRetype}, How{Using: c.Using, Timezone: c.Timezone})
}

func (c *converting) commit(ctx context.Context, conversion retype.Conversion) retype.Commit {
	p, lane := c.table.Pipeline, c.table.Lanes[0].Value
	return func(sql []string, write func(state.Update) error) error {
		reports := []events.DriftReport{{
			Pipeline: p.Name, Labels: p.Labels, Table: c.table.Name, Dialect: p.Sink.Dialect().Name(), Outcome: events.Applied, DDL: sql,
			Origin: events.Origin{Topic: lane.Topic, Partition: lane.Number, Offset: -1},
			Reason: fmt.Sprintf("%s ended the migration of column '%s'", c.By, conversion.Columns[0].From.Name),
		}}
		planner := plan.Planner{Target: p.Sink, Lineage: c.lineage}
		planner.DescribeConversion(ctx, &reports[0], conversion)
		for {
			record, err := ledger.TableRecord(ctx, p.Sink, conversion.Seen.Name)
			if err != nil {
				return err
			}
			record.Value = plan.Converted(record.Value, conversion)
			err = write(ledger.WithReports(nil, record, reports))
			if err == nil {
				c.done.Reports = reports
			}
			if !errors.Is(err, sinks.ErrFenced) {
				return err
			}
		}
	}
}

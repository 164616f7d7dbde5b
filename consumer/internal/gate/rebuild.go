package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// keepRetired is how long a table that was recreated stays under its other name.
const keepRetired = 7 * 24 * time.Hour

// rebuild is a full refresh that goes into a new table, in its own shape.
type rebuild struct {
	sinks.Rebuild
	held   *decision // the breaking one
	fresh  *decision // that of the run's newest schema, for the new table
	routes []*route
}

// afresh returns the decision for a table of that name that does not exist yet.
func (d *decision) afresh(name schema.Name) *decision {
	return d.under(func(d *decision) {
		d.input.Target, d.input.Expected, d.input.History, d.input.Older = schema.Table{Name: name}, false, nil, false
	})
}

// recreatable reports whether a new table would end the trouble.
func (d *decision) recreatable() bool {
	return d.plan.Breaking() && !d.plan.Has(evolution.RegistryIncompatible) && !d.input.Older && !d.input.Shared &&
		d.input.Target.Exists && !d.afresh(d.input.Target.Name).plan.Breaking()
}

// recreates reports whether the policy or a person answers the block with a new table.
func (g *Gate) recreates(b *block) bool {
	return b.decision != nil && (b.event.Options.Recreate || g.approved(b.id, AsRecreate)) && b.decision.recreatable()
}

func (g *Gate) planRebuild(ctx context.Context, r *run, b *block) (*rebuild, error) {
	held := *b.decision
	table := held.input.Target
	aside := func(role string) schema.Name { return evolution.Aside(g.Sink.Dialect(), table.Name, role) }
	x := &rebuild{held: &held}
	x.Retired = aside(fmt.Sprintf("old_%s_%d", time.Now().UTC().Format("20060102"), held.record.Value.Reports))
	x.Shadow.Name = aside("new")
	if g.approved(b.id, AsRecreate) {
		held.approval = g.approval(b.id)
	}
	var history *evolution.History
	for _, head := range r.heads {
		d, err := g.consider(ctx, head)
		if err != nil {
			return nil, err
		}
		d.id, d.approval = held.id, held.approval
		x.fresh = d.under(func(d *decision) {
			d.input.Target, d.input.Expected, d.input.History, d.input.Older = x.Shadow, false, history, false
			if d.approval != nil {
				d.input.Policy.Enabled, d.input.Policy.ApplySafe = true, true
			}
		})
		if x.fresh.plan.Breaking() || x.fresh.plan.Withheld {
			return nil, b
		}
		if err := g.checkRegistry(ctx, x.fresh); err != nil {
			return nil, err
		}
		if x.fresh.plan.Breaking() {
			held.plan.Changes = append(slices.Clip(held.plan.Changes), x.fresh.plan.Changes[len(x.fresh.plan.Changes)-1])
			return nil, tried(held.obstacle())
		}
		history, x.Shadow, x.DDL = &x.fresh.plan.History, x.fresh.plan.After, append(x.DDL, x.fresh.plan.DDL()...)
		x.routes = append(x.routes, x.fresh.route())
	}
	if len(table.Referrers) > 0 {
		return nil, tried(held.block(causeRefused, fmt.Sprintf("the table cannot be recreated, because %s would stay with the old one: %s",
			strings.Join(table.Referrers, ", "), reasons(held.plan, true))))
	}
	g.table, g.routes = table, nil
	return x, tried(held.untimely())
}

// tried marks a block that deciding alone would not find.
func tried(err error) error {
	if b, ok := err.(*block); ok { //nolint:errorlint // it is never wrapped here
		b.recheck, b.recreating = byTrying, true
	}
	return err
}

// addTo makes a commit and its load those of the rebuild.
func (x *rebuild) addTo(c *commit, load *sinks.Load) {
	g, table := c.g, x.held.input.Target.Name
	load.Rebuild, load.ReplaceAll = &x.Rebuild, false
	fresh := *x.fresh
	fresh.input.Target.Name = table
	c.remember(&fresh)

	r := g.planReport(x.held, events.Recreated)
	r.DDL = evolution.SQL(slices.Concat(x.DDL, g.Sink.Dialect().Swap(table, x.Shadow.Name, x.Retired)))
	r.Drift.ActionsTaken = []events.Action{{Table: r.Table, Action: "drop_and_recreate", Reason: reasons(x.held.plan, true)}}
	retired := state.Retired{Name: x.Retired, Of: table, Until: time.Now().UTC().Add(keepRetired)}
	r.Reason = fmt.Sprintf("the old table is kept as %s until %s", retired.Name, retired.Until.Format(time.DateOnly))
	c.report(r)
	c.entries = append(c.entries, state.Record[state.Retired]{Key: state.RetiredKey(retired.Name), Version: state.AnyVersion, Value: retired}.Put())
}

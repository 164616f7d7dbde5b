package gate

import (
	"context"

	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// truncate deals with the event which says that the source table was truncated.
func (g *Gate) truncate(ctx context.Context, e *routing.Event) error {
	c := g.begin()
	if err := c.withTable(ctx); err != nil {
		return err
	}
	table, err := g.Sink.Inspect(ctx, c.table.Value.Name)
	if err != nil {
		return err
	}
	empties, reason, block := g.planLane().DecideTruncate(e, c.table.Value.Feeders)
	if block != nil {
		return block
	}
	if err := c.advance(ctx, e.Offset+1, nil, ""); err != nil {
		return err
	}
	if !empties { // Even a table that does not exist yet may get earlier rows from another partition.
		if err := c.reportWithDoubt(ctx, g.doubtAt(e.Record, "truncate", reason), g.note(e, reason)); err != nil {
			return err
		}
		return c.store(ctx)
	}
	c.report(g.note(e, reason))
	if !table.Exists {
		return c.store(ctx)
	}
	g.mappings.reset(table)
	noRows := func(func(sinks.Part, error) bool) {}
	load := sinks.Load{Seen: table, Budget: e.Options.LockBudget, ReplaceAll: true, Parts: noRows}
	return g.blockIfDenied(e, c.apply(func(u state.Update) error { return g.Sink.Load(ctx, load, u) }))
}

package gate

import (
	"context"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// truncate empties the table, if the options or a person allow that.
func (g *Gate) truncate(ctx context.Context, e *Event) error {
	c := g.begin()
	if err := c.withTable(ctx); err != nil {
		return err
	}
	table, err := g.Sink.Inspect(ctx, c.table.Value.Name)
	if err != nil {
		return err
	}
	others := slices.ContainsFunc(c.table.Value.Feeders, func(f state.Feeder) bool { return f.Pipeline != g.partition.Pipeline || f.Source != e.Source })
	r := g.newReport(e, e.Offset, events.Noted)
	held := &block{cause: causeTruncate, id: g.rowsID(e), event: e, reason: fmt.Sprintf("%s was truncated at the source", e.Source)}
	switch setting := e.Options.OnTruncate; {
	case g.approved(held.id, AsApply), setting == TruncateApply && !others && !e.Options.Shared:
		r.Reason = held.reason + ", and so is the table"
	case setting == TruncateIgnore:
		r.Reason, table.Exists = held.reason+", and the table keeps its rows, since on_truncate is ignore", false
	case setting == TruncateApply:
		held.reason += ", and the table has the rows of other sources too"
		return held
	default:
		return held
	}
	if err := c.advance(ctx, e.Offset+1, nil, ""); err != nil {
		return err
	}
	if c.report(r); !table.Exists {
		return c.record(ctx)
	}
	load := sinks.Load{Seen: table, Budget: e.Options.LockBudget, ReplaceAll: true, Parts: func(func(sinks.Part, error) bool) {}}
	g.table, g.routes = table, nil
	return g.denial(e, c.apply(func(u state.Update) error { return g.Sink.Load(ctx, load, u) }))
}

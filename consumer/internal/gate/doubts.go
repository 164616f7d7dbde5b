package gate

import (
	"context"

	"github.com/driftgate/driftgate/consumer/internal/ledger"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/events"
)

// needsSnapshot adds a reason to the table's needs_snapshot, and reports it, unless the table has that cause already.
// id names the cause, such as "default:made", and e is the record that shows it. It must follow any withDecision.
func (c *commit) needsSnapshot(ctx context.Context, e *routing.Event, id, reason string) error {
	doubt := ledger.Doubt{ID: id, Reason: reason, At: c.g.planLane().Position(e.Record)}
	return c.addDoubt(ctx, doubt, c.g.newReport(e, e.Offset, events.Noted))
}

// addDoubt completes r, a noted report, and adds it if the doubt's cause is new.
func (c *commit) addDoubt(ctx context.Context, doubt ledger.Doubt, r events.DriftReport) error {
	if err := c.withTable(ctx); err != nil {
		return err
	}
	isNew, err := ledger.AddDoubt(ctx, c.g.Sink, &c.entries, &c.table.Value, doubt)
	if isNew {
		r.Cause, r.Reason, r.RefreshRequired = ledger.CauseNeedsSnapshot, doubt.Reason, true
		c.report(r)
	}
	return err
}

package gate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// The causes of a hold. Each has a runbook in docs/holds.md.
const (
	causeBreaking      = "breaking_change"
	causeWithheld      = "ddl_withheld"
	causeApproval      = "manual_approval"
	causeWindow        = "outside_window"
	causeLockBudget    = "lock_budget"
	causeRefused       = "target_refused"
	causeBadRecord     = "bad_record"
	causeFlood         = "bad_record_flood"
	causeEmptyRefresh  = "empty_refresh"
	causeSharedRefresh = "shared_refresh"
	causeVersion       = "unsupported_version"
	causeLost          = "records_lost"
	causeTopicReplaced = "topic_replaced"
	causeTruncate      = "truncate"
	causeColumns       = "too_many_columns"
	causeTables        = "too_many_tables"
	causeSources       = "too_many_sources"
	causeOneRow        = "one_row_records"
)

// The forms of approval.
const (
	AsApply     = "apply"
	AsNewColumn = "new_column"
	AsIgnore    = "ignore"
	AsRecreate  = "recreate"
	AsSkip      = "skip"
)

// recheck is how to learn that a block may have gone.
type recheck int

const (
	byPerson     recheck = iota // it stays until an approval, a reset, a reload or a restart
	byDeciding                  // plan again, which is cheap
	byInspecting                // try again once the table has changed
	byTrying                    // the same, and also now and then
)

// block is why an event cannot pass.
type block struct {
	cause, reason string
	id            string    // fingerprints what an approval would be for
	event         *Event    // nil if the records are lost
	decision      *decision // nil unless the plan is what is held
	seen          schema.Table
	recheck       recheck
	recreating    bool // what is held is the rebuild that answers the plan
	superseded    bool // the event is to be skipped, not held
	proposed      bool // there is no record to approve
}

func (b *block) Error() string { return b.reason }

func (b *block) byRegistry() bool {
	return b.decision != nil && b.decision.plan.Has(evolution.RegistryIncompatible)
}

func (b *block) is(hold *state.Hold) bool {
	return hold != nil && hold.Plan == b.id && hold.Cause == b.cause && hold.Reason == b.reason
}

// stop holds the lane at head, or skips head if a person has said so.
func (g *Gate) stop(ctx context.Context, head *Event, b *block) error {
	if b.superseded || (g.approved(b.id, AsSkip) && head.Offset < g.approval(b.id).End) {
		return g.skip(ctx, head, b)
	}
	if err := g.hold(ctx, head.Offset, g.position(head).Time, b); err != nil {
		return err
	}
	if g.wait == nil {
		g.wait = newWait(head.Offset, head)
	}
	g.wait.blockedBy(b, g.reviewPeriod())
	return nil
}

// skip leaves the hold in place, so that its approval covers the next event with the same plan.
func (g *Gate) skip(ctx context.Context, head *Event, b *block) error {
	c := g.begin()
	lane := &c.lane.Value
	lane.Mark = head.Offset + 1
	if head.replaces() {
		lane.Runs = closed(lane.Runs, head, head.Offset)
	} else if g.wait == nil && (head.Surplus || (b.decision != nil && !head.Schema.Inferred)) {
		for e := range records(g.pending...) {
			alike := e.Surplus || (head.readable() && e.readable() && !e.replaces() && sameRoute(head, e))
			if !alike || e.Offset >= lane.Hold.Approval.End {
				break
			}
			lane.Mark = e.Offset + 1
		}
	}
	if err := c.record(ctx); err != nil {
		return err
	}
	g.resume()
	return nil
}

// lose holds the lane at records that Kafka no longer has, and reads on after them for a full refresh.
func (g *Gate) lose(ctx context.Context, lost *Lost) error {
	from := max(lost.From, g.lane.Value.Mark)
	if owed := g.owed(); owed != Nothing {
		from = owed
	}
	if lost.From < lost.To && from >= lost.To {
		g.seek(from)
		return nil
	}
	b := &block{cause: causeLost, id: decode.Fingerprint(g.partition, causeLost, from), reason: fmt.Sprintf(
		"Kafka no longer has partition %d of %s at offset %d, so records for this table may have gone unread", g.partition.Number, g.partition.Topic, from)}
	g.seek(from) // a failure below must meet the same gap again
	if g.approved(b.id, AsSkip) {
		c := g.begin()
		c.lane.Value.Mark = lost.To
		if err := c.record(ctx); err != nil {
			return err
		}
		g.seek(lost.To)
		return nil
	}
	if err := g.hold(ctx, from, time.Time{}, b); err != nil {
		return err
	}
	g.seek(lost.To)
	g.wait = newWait(from, nil)
	g.wait.blockedBy(b, g.reviewPeriod())
	return nil
}

// hold records b, unless it is the hold that the lane has.
func (g *Gate) hold(ctx context.Context, offset int64, written time.Time, b *block) error {
	old := g.lane.Value.Hold
	spent := old != nil && old.Approval != nil && old.Approval.As == AsSkip && old.Cause != causeTopicReplaced // that one skips no record
	if b.is(old) && old.Offset == offset && !spent {
		return nil
	}
	if old != nil && old.Refused && old.Plan == b.id && old.Offset == offset && g.approval(b.id) == nil && b.cause == causeBreaking {
		return nil // the same plan, whose report has the registry's verdict besides
	}
	c := g.begin()
	if err := c.withTable(ctx); err != nil {
		return err
	}
	hold := &state.Hold{Cause: b.cause, Reason: b.reason, Offset: offset, Since: time.Now().UTC(), Written: written, Plan: b.id, Options: b.options(), Refused: b.byRegistry()}
	if old != nil && old.Offset == offset && !spent {
		hold.Since, hold.Earlier = old.Since, g.approvalsSoFar()
	} else if err := c.release(ctx, nil, ""); err != nil {
		return err
	}
	twin, err := g.heldSibling(ctx, b.is)
	if err != nil {
		return err
	}
	if twin != nil {
		hold.Report = twin.Report // one report a decision, however many partitions meet it
	} else {
		r, err := g.heldReport(ctx, offset, b, hold.Options)
		if err != nil {
			return err
		}
		hold.Report = c.report(r)
	}
	c.lane.Value.Mark, c.lane.Value.Hold, c.lane.Value.Open = offset, hold, nil
	return c.record(ctx)
}

func (g *Gate) heldSibling(ctx context.Context, match func(*state.Hold) bool) (*state.Hold, error) {
	lanes, err := g.siblings(ctx)
	for _, lane := range lanes {
		if hold := lane.Value.Hold; lane.Key != g.lane.Key && hold != nil && match(hold) {
			return hold, nil
		}
	}
	return nil, err
}

// release ends the lane's hold, if it has one.
func (c *commit) release(ctx context.Context, skipped *events.Range, reason string) error {
	g, hold := c.g, c.lane.Value.Hold
	if hold == nil {
		return nil
	}
	if err := c.withTable(ctx); err != nil {
		return err
	}
	c.lane.Value.Hold = nil
	if mark := g.lane.Value.Mark; mark > hold.Offset && skipped == nil {
		skipped = &events.Range{From: hold.Offset, To: mark - 1}
	} else if skipped != nil {
		skipped.From = min(skipped.From, hold.Offset)
	}
	switch a := g.approval(hold.Plan); {
	case reason != "":
	case a != nil:
		reason = fmt.Sprintf("%s approved it as %s", a.By, a.As)
	case skipped != nil:
		reason = "a full refresh in another partition supersedes the hold and the events before it"
	default:
		reason = "what held the table has gone"
	}
	twin, err := g.heldSibling(ctx, func(other *state.Hold) bool { return slices.Equal(other.Report, hold.Report) })
	if err == nil && (twin == nil || skipped != nil) {
		r := Sequel(c.lane.Value, hold, events.Released, reason)
		r.Skipped = skipped
		c.report(r)
	}
	return err
}

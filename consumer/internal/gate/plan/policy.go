package plan

import (
	"context"
	"fmt"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/ledger"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/evolution"
)

// checkPolicy applies limits, approvals, the registry's verdict and ddl_mode to a plan. It returns the decision as
// the approvals have changed it, or a *Block. It runs whenever a schema is planned, and not for each record.
func (p *Planner) checkPolicy(ctx context.Context, d *Decision) (*Decision, error) {
	if d.fault != "" || d.noOp {
		return d, nil
	}
	if b := d.limitBlock(); b != nil {
		return nil, b
	}
	d = p.withUnread(ctx, d)
	d.id = decode.Fingerprint(d.schema.Fingerprint, ledger.Changes(d.Plan), evolution.SQL(d.Plan.DDL()))
	if b := d.laneBlock(); b != nil {
		return nil, b
	}
	d = d.underRework()
	if d.Step != nil {
		return d, nil
	}
	for _, a := range d.lane.Approvals(d.id) {
		if a.As == AsApply || a.As == AsIgnore || a.As == AsNewColumn {
			d = d.approvedAs(a.As)
			d.Approval = &a
		}
	}
	if !d.Plan.Breaking() {
		if err := p.checkRegistry(ctx, d); err != nil {
			return nil, err
		}
	}
	if b := d.planBlock(); b != nil {
		return nil, b
	}
	if mode := d.Event.Options.Mode; d.schema.OneRow && (mode == routing.FullRefresh || mode == routing.Replace) {
		return nil, settingBlock(OneRowRecords, d.Event, fmt.Sprintf(
			"strategy.mode is %s and the record has one row, so that each record would replace those before it", mode))
	}
	return d, nil
}

// limitBlock returns the block for an event that would give the table too many sources or columns, or nil.
func (d *Decision) limitBlock() *Block {
	e, options := d.Event, d.Event.Options
	newSource := d.feeder == nil && d.feeds()
	if newSource && options.Shared && options.MaxSources > 0 && len(d.Record.Value.Feeders) >= options.MaxSources {
		return settingBlock(TooManySources, e, fmt.Sprintf(
			"%s would be one more source of the table than the %d that max_sources allows", e.Source, options.MaxSources))
	}
	if d.tooManyColumns {
		return settingBlock(TooManyColumns, e, fmt.Sprintf(
			"the record would give the table over %d inferred columns, as a producer would that uses data as keys",
			options.MaxInferred))
	}
	return nil
}

// laneBlock returns the block that the lane's past puts in the way of an event, whatever its plan is, or nil.
func (d *Decision) laneBlock() *Block {
	e, lane, refreshed := d.Event, d.lane, d.Record.Value.Refreshed
	if lane.Hold != nil && lane.Position(e.Record).Before(refreshed) && refreshed.Partition != e.Partition {
		return &Block{Reason: "a full refresh in another partition supersedes the event", Event: e, Superseded: true}
	}
	if lane.TopicReplaced && !e.Refreshes() && !lane.Approved(string(TopicReplaced), AsSkip) {
		return settingBlock(TopicReplaced, e, fmt.Sprintf("topic %s was deleted and made again, or has other records "+
			"than were read, so some that were never read may be gone", e.Topic))
	}
	return nil
}

// planBlock returns the block that keeps the plan from running now, or nil.
func (d *Decision) planBlock() *Block {
	if d.Plan.Breaking() {
		return d.Block(BreakingChange, "breaking schema evolution changes: "+d.BreakingReasons(), ByPlanning)
	}
	if d.Plan.Withheld {
		setting := "apply_safe"
		if !d.Event.Options.Policy.Enabled {
			setting = "enabled"
		}
		reason := fmt.Sprintf("the table needs DDL, and schema_evolution.%s is false: %s", setting, d.SafeReasons())
		return d.Block(DDLWithheld, reason, ByPlanning)
	}
	if obstacle := d.obstacle(); obstacle != "" {
		return d.Block(TargetRefused, obstacle, ByPlanning)
	}
	if len(d.Plan.DDL()) > 0 && d.Table().Exists {
		return d.ddlModeBlock()
	}
	return nil
}

// ddlModeBlock returns the block that ddl_mode puts in the way of changing a table that exists, or nil.
func (d *Decision) ddlModeBlock() *Block {
	options, changes := d.Event.Options, d.reasons(d.Plan.Breaking())
	switch {
	case d.Approval != nil:
		return nil
	case options.DDLMode == routing.ManualApproval:
		return d.Block(ManualApproval, "the table needs DDL, and ddl_mode is manual_approval: "+changes, ByPlanning)
	case options.DDLMode == routing.SafeWindow && !options.Window.Contains(time.Now()):
		reason := fmt.Sprintf("the table needs DDL, which waits for the window %s: %s", options.Window, changes)
		return d.Block(OutsideWindow, reason, ByPlanning)
	}
	return nil
}

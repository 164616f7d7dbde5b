package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
)

// Answers lists the forms of approval that would get the lane past the block. The last is always AsSkip.
func (b *Block) Answers() (answers []string) {
	d := b.Decision
	switch {
	case b.inRebuild:
		if b.Cause != TargetRefused {
			answers = append(answers, AsRecreate)
		}
	case b.RefusedByRegistry() && d.Approval != nil:
		answers = append(answers, d.Approval.As)
	case d != nil && b.Cause != TargetRefused:
		answers = b.answersToPlan()
	case b.hitsOtherShards:
	case remedies[b.Cause].approveAs != "":
		answers = append(answers, remedies[b.Cause].approveAs)
	}
	return append(answers, AsSkip)
}

// answersToPlan finds the approvals for a held plan by planning again under each.
func (b *Block) answersToPlan() (answers []string) {
	d := b.Decision
	if !d.approvedAs(AsApply).Plan.Breaking() {
		if b.Cause == BreakingChange && d.Plan.Has(evolution.DropColumn, evolution.TypeNarrow, evolution.NullabilityTighten) {
			answers = append(answers, AsIgnore)
		}
		answers = append(answers, AsApply)
	} else if !d.approvedAs(AsNewColumn).Plan.Breaking() {
		answers = append(answers, AsNewColumn)
	}
	if d.canBeRecreated() && len(d.Table().Referrers) == 0 {
		answers = append(answers, AsRecreate)
	}
	return answers
}

// NextSteps lists the ways out of a hold, from the gentlest to the one that loses records. r is the hold's report so
// far. If it has an id, the commands name that, so that they cannot approve another hold.
func (p *Planner) NextSteps(ctx context.Context, b *Block, r events.DriftReport) (steps []string, err error) {
	if r.RefreshRequired {
		steps = append(steps, "# Send a full refresh of the source table (run.full_refresh: true): it builds the table anew.")
	}
	if advice := b.advice(); advice != "" {
		steps = append(steps, "# "+advice)
	}
	for _, as := range b.Answers() {
		if as != AsSkip && (as != AsRecreate || !r.RefreshRequired) {
			steps = append(steps, approveCommand(r, as))
		}
	}
	if settings := remedies[b.Cause].settings; settings != nil {
		steps = append(steps, settings(b)...)
	}
	if d := b.Decision; d != nil {
		script, err := p.Target.Remedy(ctx, d.Table(), d.Plan)
		if err != nil {
			return nil, err
		}
		if script != "" {
			steps = append(steps, script)
		}
		if d.Plan.Has(evolution.TargetReplaced) {
			steps = append(steps, command("reset", r.Table, "--to earliest"))
		}
	}
	if b.Proposed {
		return slices.DeleteFunc(steps, func(step string) bool { return strings.HasPrefix(step, "driftgate ") }), nil
	}
	return append(steps, approveCommand(r, AsSkip)), nil
}

// StepsWithoutRecord returns the next steps of a hold whose record Kafka has deleted. No approval could load that now.
func StepsWithoutRecord(held events.DriftReport) []string {
	if Cause(held.Cause) == RecordsLost {
		return held.NextSteps
	}
	return []string{"# Kafka has deleted the held record. `driftgate run` turns this hold into one for " +
		string(RecordsLost) + ", which a full refresh ends, or `approve --as skip`."}
}

func approveCommand(r events.DriftReport, as string) string {
	flags := "--as " + as
	if r.ID != "" {
		flags += " --report " + r.ID
	}
	return command("approve", r.Table, flags)
}

// advice returns what to do that is no command, setting or SQL, or "".
func (b *Block) advice() string {
	if advice := remedies[b.Cause].advice; advice != nil {
		return advice(b)
	}
	d := b.Decision
	columnsCollide := func(c evolution.Change) bool { return c.Type == evolution.NameCollision && c.Column != "" }
	switch {
	case d == nil:
		return ""
	case b.RefusedByRegistry() && d.mustRegister:
		return "Register the schema under its subject: the hold then lifts by itself."
	case b.RefusedByRegistry():
		return "Lower the subject's compatibility level in the registry: the hold then lifts by itself."
	case slices.ContainsFunc(d.Plan.Changes, columnsCollide):
		return "If a column was renamed at the source, give the table's column its new name: " +
			"the hold then lifts by itself. Otherwise exclude one of the two."
	case d.Plan.Has(evolution.KeyChange) && len(d.Plan.Key) == 0:
		return "Set strategy.unique_key and version_column to columns that the source sends, " +
			"or strategy.mode to incremental_append."
	}
	return ""
}

package plan

import (
	"slices"

	"github.com/driftgate/driftgate/evolution"
)

// Answers lists the forms of approval that would get the lane past the block, from the least harm to the most. The last
// is always AsSkip.
func (b *Block) Answers() (answers []string) {
	d := b.Decision
	switch {
	case b.inRebuild:
		if b.Cause != TargetRefused {
			answers = append(answers, AsRecreate)
		}
	case b.RefusedByRegistry() && d.Approval != nil:
		answers = append(answers, d.Approval.As)
	case b.viewsAreInTheWay():
		answers = append(answers, AsApply)
	case d != nil && (b.Cause != TargetRefused || b.inRework):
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
	if as, _ := b.reworkAnswer(); as != "" {
		answers = append(answers, as)
	}
	if !d.approvedAs(AsApply).Plan.Breaking() {
		if d.Plan.Breaking() && d.Plan.Has(evolution.DropColumn, evolution.TypeNarrow, evolution.NullabilityTighten) {
			answers = append(answers, AsIgnore)
		}
		answers = append(answers, AsApply)
	} else if !d.approvedAs(AsNewColumn).Plan.Breaking() {
		answers = append(answers, AsNewColumn)
	}
	// Records of one row never make a full refresh.
	if d.canBeRecreated() && len(d.Table().Referrers) == 0 && !d.schema.OneRow {
		answers = append(answers, AsRecreate)
	}
	return answers
}

// viewsAreInTheWay reports whether the plan's DDL would run if its views were rebuilt, and only then.
func (b *Block) viewsAreInTheWay() bool {
	d := b.Decision
	return d != nil && b.Cause == TargetRefused && !d.Plan.Breaking() && d.obstacle() != "" && d.rebuildingViews().obstacle() == ""
}

func (d *Decision) rebuildingViews() *Decision {
	return d.whatIf(func(d *Decision) { d.input.Policy.RebuildViews = true })
}

// obstacle returns why the target will refuse the plan's DDL, if that is known beforehand.
func (d *Decision) obstacle() string {
	ddl := d.Plan.DDL()
	if i := slices.IndexFunc(ddl, func(s evolution.Statement) bool { return s.Obstacle != "" }); i >= 0 {
		return ddl[i].Obstacle
	}
	return ""
}

package gate

import (
	"maps"
	"slices"

	"github.com/driftgate/driftgate/sinks/state"
)

// approvals returns a person's answers to the holds of that id at the held record, the latest last.
func (g *Gate) approvals(id string) []state.Approval {
	hold := g.lane.Value.Hold
	switch {
	case hold == nil:
		return nil
	case hold.Plan != id || hold.Approval == nil:
		return hold.Earlier[id]
	case hold.Approval.As == AsSkip: // it takes back the others
		return []state.Approval{*hold.Approval}
	}
	repeated := func(a state.Approval) bool { return a.As == hold.Approval.As && a.Cause == hold.Approval.Cause }
	return append(slices.DeleteFunc(slices.Clone(hold.Earlier[id]), repeated), *hold.Approval)
}

// approval returns the latest of approvals, if there is one.
func (g *Gate) approval(id string) *state.Approval {
	if all := g.approvals(id); len(all) > 0 {
		return &all[len(all)-1]
	}
	return nil
}

func (g *Gate) approved(id, as string) bool {
	return slices.ContainsFunc(g.approvals(id), func(a state.Approval) bool { return a.As == as })
}

// approvalsSoFar is what the lane's hold leaves to the next one at its record. Without
// them, two holds that each need a person would take turns for ever.
func (g *Gate) approvalsSoFar() map[string][]state.Approval {
	hold := g.lane.Value.Hold
	all := map[string][]state.Approval{}
	if maps.Copy(all, hold.Earlier); hold.Approval != nil {
		all[hold.Plan] = g.approvals(hold.Plan)
	}
	return all
}

package evolution

import (
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/schema"
)

// planMissing plans the table's columns that this schema has no values for.
func (p *planner) planMissing() {
	if p.Partial {
		return
	}
	used := map[string]bool{}
	for _, name := range p.Mapping {
		used[name] = true
	}
	for _, a := range p.Plan.History.Columns {
		used[a.Target] = true
	}
	for i := range p.Target.Columns {
		c := &p.Target.Columns[i]
		if !used[c.Name] && (p.Excluded == nil || !p.Excluded(c.Name)) {
			p.planAbsent(c)
		}
	}
}

// planAbsent decides whether one such column counts as dropped, and makes it nullable if inserts need that.
func (p *planner) planAbsent(c *schema.Column) {
	wasLoaded := p.prior.intoTarget(c.Name) != nil
	if !wasLoaded && (c.Filled || p.Policy.isLoaderColumn(c.Name)) {
		return
	}
	mustRelax := !c.Nullable && !c.Filled
	// Once a source has a history, a nullable column that it never sent belongs to someone else.
	foreign := !wasLoaded && (p.Shared || (p.prior != nil && !mustRelax))
	if !p.Older && !foreign {
		change := Change{Type: DropColumn, Column: c.Name, Target: c, RenamedTo: p.likelyRename(c)}
		change.Reason = fmt.Sprintf("column '%s' is not in the source", c.Name)
		if change.RenamedTo != "" {
			change.Reason += fmt.Sprintf("; it may have been renamed to '%s'", change.RenamedTo)
		}
		unread := p.Policy.OnRemovedColumn == IfUnread && change.RenamedTo == "" && slices.Contains(p.Unread, c.Name)
		if unread {
			change.Reason += "; nothing reads it"
		} else if !p.Policy.ignoresRemoved() {
			p.addBreaking(change)
			return
		}
		change.Reason += "; the table keeps it"
		p.addSafe(change)
	}
	if mustRelax {
		p.relax(c.Name, nil, fmt.Sprintf("column '%s' gets no values from this schema, so it may be NULL", c.Name))
	}
}

// likelyRename returns the first new column whose type fits a dropped one, and that is not already suggested for
// another. It returns "" if there is none.
func (p *planner) likelyRename(dropped *schema.Column) string {
	for _, fits := range []func(schema.Type) bool{
		dropped.Type.Same,
		func(t schema.Type) bool { return t.Holds(dropped.Type) || dropped.Type.Holds(t) },
	} {
		for _, f := range p.fields {
			claimed := func(c Change) bool { return c.RenamedTo == f.source.Name }
			if f.target == nil && fits(f.stored.Type) && !slices.ContainsFunc(p.Changes, claimed) {
				return f.source.Name
			}
		}
	}
	return ""
}

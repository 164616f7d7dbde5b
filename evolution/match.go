package evolution

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schema"
)

// spelled is a source's name as the target would spell it.
func (p *planner) spelled(name string) string {
	if p.Policy.LowercaseNames {
		name = strings.ToLower(name)
	}
	return p.Dialect.Store(schema.Column{Name: name, Type: schema.Type{Kind: schema.Bool}}).Name
}

// twin is the name for a column whose own is taken by one that differs in letter case.
func (p *planner) twin(name string) string { return p.spelled(HashedName(name, name, math.MaxInt)) }

// formerName is the name that the policy's renames give for a source column.
func (p *planner) formerName(name string) (string, bool) {
	if old, ok := p.Policy.Renames[name]; ok {
		return old, true
	}
	for renamed, old := range p.Policy.Renames {
		if i := schema.Find(p.Columns, renamed); i >= 0 && p.Columns[i].Name == name {
			return old, true
		}
	}
	return "", false
}

// matchColumns pairs source columns with target columns. Each rule runs over all
// columns before the next, so that a weaker claim never takes a stronger one's column.
func (p *planner) matchColumns() {
	for _, source := range p.Columns {
		f := field{source: source, stored: source}
		if source.Type.Kind != schema.Unknown {
			f.stored = p.Dialect.Store(source)
		}
		f.stored.Name = p.spelled(source.Name)
		p.fields = append(p.fields, f)
	}
	taken := map[string]bool{}
	claim := func(f *field, name string, exact bool) {
		for i, c := range p.Target.Columns {
			if f.target == nil && !taken[c.Name] && (c.Name == name || (!exact && strings.EqualFold(c.Name, name))) {
				f.target, taken[c.Name] = &p.Target.Columns[i], true
			}
		}
	}
	rules := []func(f *field){
		func(f *field) {
			if old, ok := p.formerName(f.source.Name); ok && schema.Find(p.Columns, old) < 0 {
				claim(f, p.spelled(old), true)
				claim(f, p.spelled(old), false)
			}
		},
		func(f *field) {
			if before := p.prior.find(func(a Accepted) bool { return a.ID != "" && a.ID == f.source.ID }); before != nil {
				claim(f, before.Target, true)
			}
		},
		func(f *field) { // a column that was renamed keeps its values, even if its old name comes back
			if before := p.prior.fromSource(f.source.Name); before != nil && !strings.EqualFold(before.Target, f.source.Name) {
				claim(f, before.Target, true)
			}
		},
		func(f *field) { claim(f, f.stored.Name, true) },
		func(f *field) {
			if before := p.prior.fromSource(f.source.Name); before != nil {
				claim(f, before.Target, true)
			}
			claim(f, p.twin(f.source.Name), true)
		},
		func(f *field) { claim(f, f.stored.Name, false) },
		func(f *field) {
			for _, alias := range f.source.Aliases {
				claim(f, p.spelled(alias), false)
				if before := p.prior.fromSource(alias); before != nil {
					claim(f, before.Target, true)
				}
			}
		},
		func(f *field) { // the table may have been made from the schema that renamed it
			if after := p.prior.formerly(f.source.Name); after != nil && p.Older {
				claim(f, after.Target, true)
			}
		},
	}
	for _, rule := range rules {
		for i := range p.fields {
			if p.fields[i].target == nil {
				rule(&p.fields[i])
			}
		}
	}
}

// formerNames lists those of a column that the source, the policy or the history knows of.
func (p *planner) formerNames(source schema.Column, before *Accepted) []string {
	former := slices.Clone(source.Aliases)
	if old, renamed := p.formerName(source.Name); renamed {
		former = append(former, old)
	}
	if before != nil {
		former = append(append(former, before.Aliases...), before.Source)
	}
	slices.Sort(former)
	return slices.DeleteFunc(slices.Compact(former), func(name string) bool { return name == source.Name })
}

// newName is the name under which a field joins the table.
func (p *planner) newName(f *field) string {
	clash := func(c schema.Column) bool { return c.Name != f.stored.Name && strings.EqualFold(c.Name, f.stored.Name) }
	if p.Dialect.FoldsCase() && slices.ContainsFunc(p.After.Columns, clash) {
		return p.twin(f.source.Name)
	}
	return f.stored.Name
}

// noteName reports, the first time, that a field lands under another name.
func (p *planner) noteName(f *field, target string) {
	name := f.source.Name
	if before := p.prior.fromSource(name); strings.EqualFold(name, target) || p.Older || (before != nil && before.Target == target) {
		return
	}
	c := Change{Type: NameMapping, Column: name, Source: &f.source, Target: f.target}
	c.Reason = fmt.Sprintf("%s cannot take the name '%s', so it loads as '%s'", p.Dialect.Name(), name, target)
	if !strings.EqualFold(target, f.stored.Name) && target != p.twin(name) {
		c.Type, c.Reason = RenameColumn, fmt.Sprintf("column '%s' was called '%s', and loads into that column", name, target)
	}
	p.allows(c)
}

// checkMapping makes sure that no two columns land in one.
func (p *planner) checkMapping() {
	columns := slices.Concat(p.Columns, p.Managed)
	taken := map[string]bool{}
	for i, target := range p.Mapping {
		reported := func(c Change) bool { return c.Type == NameCollision && c.Column == columns[i].Name }
		if taken[target] && !slices.ContainsFunc(p.Changes, reported) {
			p.collides(&columns[i], target)
		}
		taken[target] = true
	}
}

func (p *planner) collides(source *schema.Column, target string) {
	reason := fmt.Sprintf("column '%s' would load into '%s', which belongs to another of the source's columns", source.Name, target)
	p.breaks(Change{Type: NameCollision, Column: source.Name, Source: source, Reason: reason})
}

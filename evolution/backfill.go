package evolution

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/driftgate/driftgate/schema"
)

// This file gives a replica's rows the default of a column that the source has added since they were written.

// planBackfills gives each column that the source has just added its default, so that the DDL fills the rows already
// there. A column that is new to the table for another reason has values at the source that no default describes.
func (p *planner) planBackfills() {
	if p.prior == nil || p.Older || p.Replica.SameSchema {
		return
	}
	for i := range p.fields {
		f := &p.fields[i]
		if f.target != nil || f.keyed || f.source.Type.Kind == schema.Unknown || p.prior.fromSource(f.source.Name) != nil {
			continue
		}
		declared := f.source
		declared.Default = p.Replica.Declared[f.source.Name].Value
		if declared.DefaultValue() == nil {
			continue
		}
		filled := p.Dialect.Store(declared)
		filled.Name = f.stored.Name
		if p.fillsRows(filled, f.stored) {
			f.stored, f.backfilled = filled, true
		}
	}
}

// fillsRows reports whether the target can add a column so that its default reaches the rows already there. One that
// cannot renders the same DDL as for the plain column.
func (p *planner) fillsRows(filled, plain schema.Column) bool {
	render := func(c schema.Column) []Statement {
		c.Nullable = true
		ddl, ok := p.Dialect.Render(p.After, Change{Type: AddColumn, Wanted: &c})
		if !ok || slices.ContainsFunc(ddl, func(s Statement) bool { return s.Obstacle != "" }) {
			return nil
		}
		return ddl
	}
	ddl := render(filled)
	return ddl != nil && !slices.Equal(ddl, render(plain))
}

// describeBackfill returns the end of the reason for adding a column with its default.
func (p *planner) describeBackfill(f *field) string {
	text := ", and the rows already there get its default"
	if p.Replica.Declared[f.source.Name].Assumed {
		text += ", which is assumed to be a literal: Debezium declares a function in the same way"
	}
	return text
}

// checkBackfill raises a doubt unless the rows already there have what the source gave them in a column that it has
// just added.
func (p *planner) checkBackfill(f *field, target string) {
	name := f.source.Name
	backfill := p.Replica.Declared[name].Backfill
	column, _ := p.After.Column(target)
	switch {
	case f.stale:
		p.doubt("returned", name, "column '%s' has come back at the source, and the rows from before may still have "+
			"the values of the one that was dropped", name)
	case backfill.Doubt != "":
		p.doubtBackfill(name, backfill.Doubt)
	case backfill.Value == nil:
	case f.target != nil && !column.Filled:
		p.doubtBackfill(name, "the table had the column already, without its default")
	case !column.Filled:
		p.doubtBackfill(name, p.Dialect.Name()+" cannot give them its default")
	}
}

// fillEarlierRows has the rows of an earlier record get a column's default, unless the table gives it to them.
func (p *planner) fillEarlierRows(accepted Accepted, lineage Lineage) {
	column, exists := p.After.Column(accepted.Target)
	if lineage.Value == nil || !exists || column.Filled || accepted.Generated != "" {
		return
	}
	fill := schema.Column{Name: column.Name, Type: lineage.Type, Default: lineage.Value}
	if fill.DefaultValue() != nil { // It is not if the type has changed since, which is a doubt of its own.
		p.Defaults = append(p.Defaults, fill)
	}
}

// sameValue reports whether two defaults are equal. Storing one may have escaped more of its characters.
func sameValue(a, b json.RawMessage) bool {
	x, _ := json.Marshal(a) // A default is valid JSON.
	y, _ := json.Marshal(b)
	return bytes.Equal(x, y)
}

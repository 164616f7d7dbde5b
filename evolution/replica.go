package evolution

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/schema"
)

// Replica is what a plan needs to know about a change stream. Its source changes the rows that it already has when a
// column is added or retyped, and sends none of them, so the plan must do the same or say that it cannot.
//
// A place is a point in the source's history, as text that sorts in order of time. The empty place is unknown.
type Replica struct {
	// At is the place of the record that is being planned.
	At string
	// Previous is the place of a record of the schema that History came from.
	Previous string
	// SameSchema says that History came from this very schema, and Known that the table has loaded it at some time.
	SameSchema, Known bool
	// Loaded is the latest place that any partition has loaded, if this is a newer schema than the one in History.
	Loaded string
	// Declared has what the source says of its columns, by name.
	Declared map[string]Declaration
}

// overtaken reports whether a partition has loaded a later change under the schema that History came from. The source
// has then gone back to that schema already.
func (r *Replica) overtaken() bool { return precedes(r.At, r.Loaded) }

// Declaration is what a change stream says of a column, besides its type.
type Declaration struct {
	Backfill
	// Labels are the values of an enum.
	Labels []string `json:"labels,omitempty"`
	// Misread says that the connector read this schema's values as another type than they had, and may have lost them.
	Misread bool `json:"-"`
}

// Backfill is what a source gives the rows that it already has when it adds a column. The zero Backfill is NULL.
type Backfill struct {
	// Value is in the form of schema.Column's Default.
	Value json.RawMessage `json:"value,omitempty"`
	// Assumed says that a function would have been declared in the same way as Value.
	Assumed bool `json:"assumed,omitempty"`
	// Doubt, if set, says why the rows may have something else. It is a clause such as "its default is a function".
	Doubt string `json:"doubt,omitempty"`
}

// Lineage is what a change stream has shown of one column so far.
type Lineage struct {
	// Declaration has the earliest Backfill that was seen, and the latest Labels.
	Declaration
	// Type is the source's own, which the target may store in the same way as another.
	Type schema.Type `json:"type"`
	// Since is the earliest place at which the source is known to have had the column.
	Since string `json:"since,omitempty"`
	// Added says that the source once lacked the column, and After is a place at which it did. A column of the same
	// name in a record from before that is another column, whose values are kept in Former.
	Added  bool   `json:"added,omitempty"`
	After  string `json:"after,omitempty"`
	Former string `json:"former,omitempty"`
	// Lacked is the latest place before Since at which the source is known to have lacked the column.
	Lacked string `json:"lacked,omitempty"`
}

// Doubt is a reason why a table may differ from its source once a plan has been applied.
type Doubt struct {
	// ID tells one cause from another, as in "default:made".
	ID     string
	Reason string
}

// Span is the places from From to Until, both included. An empty end is open.
type Span struct{ From, Until string }

// EndAt shortens the span so that it has nothing after a place.
func (s *Span) EndAt(place string) {
	if place != "" && (s.Until == "" || place < s.Until) {
		s.Until = place
	}
}

// precedes reports whether both places are known, and a is the earlier one.
func precedes(a, b string) bool { return a != "" && a < b }

// Predates reports whether a place is from before the source added any of its present columns.
func (h *History) Predates(place string) bool {
	return h.find(func(a Accepted) bool { return a.Lineage != nil && precedes(place, a.Lineage.After) }) != nil
}

func (p *planner) doubt(kind, column, format string, args ...any) {
	id := kind + ":" + column
	if !slices.ContainsFunc(p.Doubts, func(d Doubt) bool { return d.ID == id }) {
		p.Doubts = append(p.Doubts, Doubt{ID: id, Reason: fmt.Sprintf(format, args...)})
	}
}

func (p *planner) doubtBackfill(column, why string) {
	p.doubt("default", column, "column '%s' was added at the source, and its values in the rows from before are not known: %s",
		column, why)
}

func (p *planner) doubtRename(from, to string) {
	p.doubt("rename", to, "column '%s' may have been renamed to '%s', and the rows from before have their values "+
		"only under the old name", from, to)
}

// checkMisread raises a doubt for each column whose values the connector may have lost.
func (p *planner) checkMisread() {
	for _, f := range p.fields {
		if name := f.source.Name; p.Replica.Declared[name].Misread {
			p.doubt("misread", name, "the connector read changes to column '%s' only after its type had changed at the "+
				"source, and has sent NULL for their values", name)
		}
	}
}

// planNewestSchema gives each column its lineage, and finds what the source has done to its rows without sending them.
func (p *planner) planNewestSchema() {
	for i := range p.fields {
		f, accepted := &p.fields[i], &p.Plan.History.Columns[i]
		lineage := p.lineageOf(f, accepted)
		lineage.Since = cmp.Or(lineage.Since, p.Replica.At)
		p.extendBack(f.source.Name, &lineage)
		lineage.Type, lineage.Labels = f.source.Type, p.Replica.Declared[f.source.Name].Labels
		accepted.Lineage, p.Span.From = &lineage, max(p.Span.From, lineage.Since)
	}
	p.Plan.History.Dropped = p.droppedAfterPlan()
	for _, c := range p.Changes {
		if c.Type == DropColumn && c.RenamedTo != "" {
			p.doubtRename(c.Column, c.RenamedTo)
		}
		if p.Replica.overtaken() && (c.Type == DropColumn || c.Type == AddColumn) && !p.Policy.isLoaderColumn(c.Column) {
			p.doubtInterlude(c.Column)
		}
	}
}

// lineageOf returns the lineage that a field of the newest schema continues, or begins.
func (p *planner) lineageOf(f *field, accepted *Accepted) Lineage {
	before := p.prior.intoTarget(accepted.Target)
	if f.renamedFrom != nil {
		before, accepted.Aliases = f.renamedFrom, p.formerNames(f.source, f.renamedFrom)
	}
	fresh := Lineage{Declaration: p.Replica.Declared[f.source.Name]}
	switch name := f.source.Name; {
	case p.prior == nil:
	case before != nil && f.target == nil, before == nil && p.Replica.SameSchema:
		p.doubt("unloaded", name, "column '%s' is loaded from now on, and the rows from before lack their values in it", name)
	case before == nil:
		p.checkBackfill(f, accepted.Target)
		fresh.Added, fresh.Lacked = true, p.Replica.Loaded
		// A record from before After has its value kept apart, which is right only if this column began empty.
		if precedes(p.Replica.Previous, p.Replica.At) && !f.stale {
			fresh.After, fresh.Former = p.Replica.Previous, f.former
		}
	case before.Lineage != nil:
		if !p.Replica.SameSchema {
			p.checkRewrite(name, *before.Lineage, Lineage{Declaration: fresh.Declaration, Type: f.source.Type})
		}
		return *before.Lineage
	}
	return fresh
}

// checkRewrite raises a doubt if the source had to convert a column's values on the way from one declaration to the
// next. It may have rounded or cut them, or used a time zone or an expression that the topic does not show.
func (p *planner) checkRewrite(column string, from, to Lineage) {
	gone := func(label string) bool { return !slices.Contains(to.Labels, label) }
	switch {
	case !to.Type.Holds(from.Type):
		p.doubt("type", column, "column '%s' changed %s -> %s at the source, which converted the rows from before "+
			"without sending them", column, from.Type, to.Type)
	case len(to.Labels) > 0 && slices.ContainsFunc(from.Labels, gone):
		p.doubt("labels", column, "a value of the enum in column '%s' was renamed or removed at the source, "+
			"which did not send the rows that had it", column)
	}
}

// planEarlierRows plans a schema whose record is from before the table's newest. Its rows must end as the source's
// later changes of schema have left them.
func (p *planner) planEarlierRows() {
	history := History{Columns: slices.Clone(p.prior.Columns), Key: p.prior.Key, Dropped: slices.Clone(p.prior.Dropped)}
	var lacking []Accepted
	for i, accepted := range history.Columns {
		if accepted.Lineage == nil {
			continue
		}
		lineage := *accepted.Lineage
		if n := slices.IndexFunc(p.Plan.History.Columns, func(a Accepted) bool { return a.Target == accepted.Target }); n >= 0 {
			p.traceBack(&p.fields[n], &lineage)
		} else if p.Excluded == nil || !p.Excluded(accepted.Target) {
			if !lineage.Added {
				lacking = append(lacking, accepted)
			}
			p.planLacking(accepted, &lineage)
		}
		history.Columns[i].Lineage = &lineage
	}
	for i, f := range p.fields {
		target := p.Plan.History.Columns[i].Target
		if f.former != "" || f.target != nil {
			continue
		}
		if history.dropped(target) == nil && p.prior.intoTarget(target) == nil {
			history.Dropped = append(history.Dropped, Dropped{Source: f.source.Name, Target: target})
		}
		if n := slices.IndexFunc(lacking, func(a Accepted) bool { return relatedTypes(a.Type, f.stored.Type) }); n >= 0 {
			p.doubtRename(f.source.Name, lacking[n].Source)
		}
	}
	p.Plan.History = history
}

// relatedTypes reports whether one of two types holds the other.
func relatedTypes(a, b schema.Type) bool { return a.Holds(b) || b.Holds(a) }

// traceBack extends a column's lineage to an earlier record that has the column.
func (p *planner) traceBack(f *field, lineage *Lineage) {
	name, declared := f.source.Name, p.Replica.Declared[f.source.Name]
	if !p.Replica.Known {
		p.checkRewrite(name, Lineage{Declaration: declared, Type: f.source.Type}, *lineage)
	}
	if p.extendBack(name, lineage) && !sameValue(declared.Value, lineage.Value) {
		if lineage.Added {
			p.doubtBackfill(name, "its default has changed since, and they were given the later one")
		}
		lineage.Backfill = declared.Backfill
	}
	p.Span.From = max(p.Span.From, lineage.Since)
}

// extendBack moves a lineage's Since back to a record that has the column, and reports whether that was earlier.
func (p *planner) extendBack(column string, lineage *Lineage) bool {
	if !precedes(p.Replica.At, lineage.Since) {
		return false
	}
	if precedes(p.Replica.At, lineage.Lacked) {
		p.doubtInterlude(column)
		lineage.Lacked = ""
	}
	lineage.Since = p.Replica.At
	return true
}

// planLacking plans a column of the newest schema for an earlier record that has no value for it.
func (p *planner) planLacking(accepted Accepted, lineage *Lineage) {
	at := p.Replica.At
	if precedes(lineage.Since, at) {
		p.doubtInterlude(accepted.Source)
		lineage.Since = max(at, p.Replica.Previous)
	}
	if !lineage.Added {
		lineage.Added, lineage.After = true, at
		if lineage.Doubt != "" {
			p.doubtBackfill(accepted.Source, lineage.Doubt)
		}
	}
	lineage.Lacked = max(lineage.Lacked, at)
	p.Span.EndAt(lineage.Since)
	for _, f := range p.fields {
		if f.former != "" && f.source.Name == accepted.Source {
			lineage.Former = f.former
		}
	}
	p.fillEarlierRows(accepted, *lineage)
}

func (p *planner) doubtInterlude(column string) {
	p.doubt("returned", column, "column '%s' was dropped and added again at the source, and rows from before and after "+
		"that have loaded into one column", column)
}

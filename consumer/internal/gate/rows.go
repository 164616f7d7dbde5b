package gate

import (
	"context"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// older reports whether the table has taken a later schema from the source than the decision's.
func (g *Gate) older(d *decision) bool {
	f, s := d.feeder, d.schema
	switch {
	case d.event.Op == decode.Tombstone:
		return true // it says nothing of the table's columns
	case f == nil || f.Schema == s.Fingerprint:
		return false
	case s.Inferred:
		return !f.Guessed
	case s.OneRow && slices.Contains(f.Accepted, s.Fingerprint):
		return true
	case s.Registered.Version > 0 && s.Registered.Subject == f.Subject && s.Registered.Version != f.Version:
		return s.Registered.Version < f.Version
	}
	return g.position(d.event).Before(f.Since)
}

// tied reports whether nothing says which came first, a row's schema or the table's newest: they have no
// versions to compare, and their records are in different partitions and of the same millisecond.
func (g *Gate) tied(d *decision) bool {
	f, s, at := d.feeder, d.schema, g.position(d.event)
	if f == nil || !s.OneRow || s.Inferred || f.Schema == s.Fingerprint || (s.Registered.Version > 0 && s.Registered.Subject == f.Subject) {
		return false
	}
	return !at.Before(f.Since) && !f.Since.Before(at)
}

// rememberRows adds what only topics of one row a record need.
func (d *decision) rememberRows(f *state.Feeder) {
	const mostAccepted = 500
	s := d.schema
	if !d.input.Older {
		f.Subject, f.Version, f.Guessed = s.Registered.Subject, s.Registered.Version, s.Inferred
	}
	if s.Inferred {
		f.Inferred = make([]state.Inferred, len(s.Columns))
		for i, c := range s.Columns {
			f.Inferred[i] = state.Inferred{Name: c.Name, Type: c.Type, Required: !c.Nullable}
		}
	} else if s.OneRow && !slices.Contains(f.Accepted, s.Fingerprint) {
		f.Accepted = append(slices.Clone(f.Accepted[max(len(f.Accepted)-mostAccepted, 0):]), s.Fingerprint)
	}
}

// existing finds the column that takes a source's, with the type that the source gave it if that is known.
func (d *decision) existing(table schema.Table, name string) (schema.Column, bool) {
	target := name
	var declared *schema.Type
	if d.feeder != nil {
		if a := d.feeder.History.Named(name); a != nil {
			target, declared = a.Target, a.Declared
		}
	}
	i := schema.Find(table.Columns, target)
	if i < 0 || table.Columns[i].Type.Kind == schema.Unknown {
		return schema.Column{}, false
	}
	c := schema.Column{Name: name, Type: table.Columns[i].Type, Nullable: table.Columns[i].Nullable}
	if declared != nil {
		c.Type = *declared
	}
	c.TypeName = c.Type.String()
	return c, true
}

// infer gives plain JSON the columns that its source has had so far, and those that this record adds.
func (d *decision) infer(table schema.Table) {
	e := d.event
	inference := decode.Inference{Existing: func(name string) (schema.Column, bool) { return d.existing(table, name) }}
	inference.Shaping, inference.Key = d.shaping()
	if d.feeder != nil && table.Exists {
		for _, c := range d.feeder.Inferred {
			live, ok := d.existing(table, c.Name)
			inference.Known = append(inference.Known, schema.Column{Name: c.Name, Type: c.Type, Nullable: !c.Required || (ok && live.Nullable)})
		}
	}
	s, err := inference.Infer(e.Event)
	switch feeders := d.record.Value.Feeders; {
	case err != nil:
		d.fault = err.Error()
	case d.feeder == nil && len(feeders) > 0 && !e.Options.Shared && !e.Change && !slices.ContainsFunc(feeders, func(f state.Feeder) bool { return f.Guessed }):
		d.fault = fmt.Sprintf("the message is plain JSON, and %s is fed by %s, which has a schema", table.Name, feeders[0].Source)
	default:
		d.schema, d.outgrown = s, len(s.Columns) > max(len(inference.Known), e.Options.MaxInferred)
	}
}

// aimTombstone finds the columns by which a tombstone deletes. With no table, or none that is merged into, it does nothing.
func (d *decision) aimTombstone(table schema.Table) {
	e := d.event
	shaping, key := d.shaping()
	if d.feeder != nil && len(e.Options.UniqueKey) == 0 && e.Options.merges() {
		key = d.feeder.History.SourceKey()
	}
	if d.idle = !table.Exists || len(key) == 0 || shaping.Deletes == decode.IgnoreDeletes; d.idle {
		return
	}
	var columns []schema.Column
	for i, name := range append(slices.Clip(key), shaping.Version) {
		c, ok := d.existing(table, name)
		if !ok && i < len(key) {
			d.fault = fmt.Sprintf("the tombstone deletes by '%s', which is no column of %s", name, table.Name)
		} else if ok && schema.Find(columns, name) < 0 {
			c.Nullable = false
			columns = append(columns, c)
		}
	}
	d.schema = e.Schema.Deleting(columns, key)
}

// unfit returns the block for a record of one row that no plan would let through.
func (d *decision) unfit() error {
	switch e := d.event; {
	case d.outgrown:
		return &block{cause: causeColumns, id: causeColumns, event: e, reason: fmt.Sprintf(
			"the record would give the table over %d inferred columns, as a producer would that uses data as keys", e.Options.MaxInferred)}
	case d.schema.OneRow && (e.Options.Mode == FullRefresh || e.Options.Mode == Replace):
		return &block{cause: causeOneRow, id: causeOneRow, event: e, reason: fmt.Sprintf(
			"strategy.mode is %s and the record has one row, so that each record would replace those before it", e.Options.Mode)}
	}
	return nil
}

// passIdle gets past tombstones that have nothing to delete.
func (g *Gate) passIdle(ctx context.Context, events []*Event) error {
	n := 1
	for n < len(events) && events[n].readable() && sameRoute(events[0], events[n]) {
		n++
	}
	if g.lane.Version == 0 && g.wait == nil {
		g.pending = g.pending[n:] // a table that has had nothing else leaves no trace
		return nil
	}
	return g.begin().recordAt(ctx, events[n-1].Offset+1, "")
}

// Feed says what an event shows of its partition. It returns false if that is nothing.
func (e *Event) Feed() (state.Feed, bool) {
	switch {
	case !e.readable() || e.Op == decode.Tombstone:
		return state.Feed{}, false
	case e.Op == decode.Extract:
		return state.Feed{}, true
	}
	return state.Feed{Source: e.Source, Since: e.Offset, Changes: e.Change}, true
}

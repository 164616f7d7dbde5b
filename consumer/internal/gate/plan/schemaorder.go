package plan

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/ledger"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// A change stream has one producer, so its schemas are ordered by where the source made the changes that carry them:
// their places. A place is the first two fields of a position.

// place returns a position's place, in the buffer.
func place(p position.Position, buffer *[position.Length]byte) []byte {
	return p.Append(buffer[:0])[:position.StreamAt]
}

func placeText(p position.Position) string { return string(place(p, new([position.Length]byte))) }

// placeAfter returns a place that is later than any change which Kafka had by a time.
func placeAfter(t time.Time) string {
	return placeText(position.Position{Micros: t.Add(time.Millisecond).UnixMicro()})
}

// feedsReplica reports whether an event's table is to equal its source. One that is appended to is a log.
func feedsReplica(e *routing.Event) bool {
	return e.Readable() && e.Schema.FromDebezium() && e.Merges()
}

// placeOf returns the earliest place of a replica's event, or "" if it has none.
func placeOf(e *routing.Event) string {
	if !feedsReplica(e) {
		return ""
	}
	if first, _, ok := e.SourceSpan(); ok {
		return placeText(first)
	}
	return ""
}

// changeIsOlder is schemaIsOlder for a record with a place.
func (d *Decision) changeIsOlder(at string) bool {
	f := d.feeder
	switch {
	case f.Schema == d.schema.Fingerprint:
		return f.History.Predates(at)
	case f.Made != "" && at != f.Made:
		return at < f.Made
	case d.schemaIsKnown():
		return at <= d.newestPlace()
	}
	return d.lane.Position(d.Event.Record).Before(f.Since)
}

// newestPlace returns a place after which any other schema is newer than the table's newest. A release that stored no
// place has left the time at which Kafka got that schema.
func (d *Decision) newestPlace() string {
	if d.feeder.Made == "" {
		return placeAfter(d.feeder.Since.Time)
	}
	return d.feeder.Made
}

// addReplica tells package evolution what it must know of a change stream.
func (d *Decision) addReplica(input *evolution.Input) {
	if !feedsReplica(d.Event) {
		return
	}
	r := &evolution.Replica{At: placeOf(d.Event), Known: d.schemaIsKnown(), Declared: d.shape.Declarations(d.Event.Event)}
	input.Replica = r
	f := d.feeder
	if f == nil {
		return
	}
	r.Previous, r.SameSchema = f.Made, f.Schema == d.schema.Fingerprint
	for _, lane := range d.lane.ofTable {
		if last := lane.Value.LastChange; last.Offset < lane.Value.Mark { // After a reset, it is yet to load again.
			r.Loaded = max(r.Loaded, last.Place)
		}
	}
	// An earlier release took a rollback for an older schema, and has been loading it. An upgrade must not hold it.
	if r.At != "" && f.Made == "" && !r.SameSchema && !input.Older && slices.Contains(f.Noted, d.schema.Fingerprint) {
		input.Policy.Enabled = false
	}
}

// withTablesLanes adds all the table's lanes to a lane, if the event may bring a replica its next schema.
func (p *Planner) withTablesLanes(ctx context.Context, lane Lane, e *routing.Event, table state.Table) (Lane, error) {
	if placeOf(e) == "" || e.Options.Shared || len(table.Feeders) == 0 || table.Feeders[0].Schema == e.Schema.Fingerprint {
		return lane, nil
	}
	lanes, err := state.List[state.Lane](ctx, p.Target, state.LanesOf(p.Table))
	lane.ofTable = slices.DeleteFunc(lanes, func(other state.Record[state.Lane]) bool {
		return other.Value.Pipeline != lane.Partition.Pipeline
	})
	return lane, err
}

// Fence returns entries that must be stored with a decision that leaves a replica's column behind. No DDL tells the
// table's other lanes of that, and they would go on loading into the column if it came back. The entries rewrite those
// lanes as they are, so that each plans again before its next commit.
func (d *Decision) Fence() (entries state.Update) {
	if !d.Plan.Has(evolution.DropColumn) {
		return nil
	}
	for _, other := range d.lane.ofTable {
		if other.Value.Partition != d.lane.Partition {
			entries = append(entries, other.Put())
		}
	}
	return entries
}

// LastChange returns the last of the events that a replica's source made at a known place. A snapshot's rows do not
// count: their time is the connector's, which may be ahead of the changes that it has yet to send.
func LastChange(events []*routing.Event) (state.Change, bool) {
	for _, e := range slices.Backward(events) {
		if !feedsReplica(e) || e.Snapshot != decode.NoSnapshot {
			continue
		}
		if _, last, ok := e.SourceSpan(); ok {
			return state.Change{Place: placeText(last), Offset: e.End() - 1}, true
		}
	}
	return state.Change{}, false
}

// returnsUnplaced reports whether an earlier schema has come back in records that have no place, such as flattened
// ones. That may be a rollback as well as a connector's repeat.
func (d *Decision) returnsUnplaced() bool {
	r := d.input.Replica
	return r != nil && r.At == "" && d.input.Older && d.feeder.Since.Before(d.lane.Position(d.Event.Record))
}

// Doubts returns the reasons why the table may differ from its source once the decision has been applied.
func (d *Decision) Doubts() []evolution.Doubt {
	doubts := slices.Concat(d.Plan.Doubts, d.sourceDoubts(), d.shardDoubts(), d.keylessDoubts())
	if !d.returnsUnplaced() || d.feeder.Returned {
		return doubts
	}
	return append(doubts, evolution.Doubt{
		ID: "rollback", Reason: "an earlier schema has come back, and records without the source's time do not say " +
			"whether a migration was rolled back: it loads as an older one, so columns may have stale values",
	})
}

// keylessDoubts returns a doubt for rows without a key that load after changes with other columns. A delete that comes
// before its row is remembered by its own columns, and so misses such a row.
func (d *Decision) keylessDoubts() []evolution.Doubt {
	if d.input.Replica == nil || !d.input.Older || !d.shape.MatchRows {
		return nil
	}
	var newest []string
	for _, accepted := range d.Plan.History.Columns {
		newest = append(newest, cmp.Or(accepted.Generated, accepted.Target))
	}
	if schema.SameNames(newest, d.Plan.Mapping[:len(d.shape.Columns)]) {
		return nil
	}
	return []evolution.Doubt{{ID: "keyless_columns", Reason: "the table has no key, and rows from before its columns changed " +
		"have loaded after later changes, so a row that one of those updated or deleted may have stayed"}}
}

// limitToSpan says for which of a replica's records a mapping is right.
func (d *Decision) limitToSpan(m *Mapping) {
	r := d.input.Replica
	if r == nil {
		return
	}
	f := d.updatedFeeder()
	m.Defaults, m.span = d.Plan.Defaults, d.Plan.Span
	m.source, m.basis = d.Event.SourceID(), basisOf(f)
	switch {
	case !d.input.Older:
	case r.At != "":
		m.span.EndAt(d.newestPlace())
	case !f.Returned:
		m.span.EndAt(placeAfter(f.Since.Time))
	}
}

// Covers reports whether the mapping is right for all the records of an event that has its schema. The same schema
// may mean other columns before and after a change stream's rollback.
func (m *Mapping) Covers(e *routing.Event) bool {
	if m.span == (evolution.Span{}) {
		return true
	}
	first, last, ok := e.SourceSpan()
	if !ok {
		first, last = e.Position(0, ""), e.Position(max(e.Rows-1, 0), "")
	}
	var buffer [position.Length]byte
	return string(place(first, &buffer)) >= m.span.From && (m.span.Until == "" || string(place(last, &buffer)) <= m.span.Until)
}

// Outdates reports whether another mapping was made before the latest change to what is known of their source.
func (m *Mapping) Outdates(other *Mapping) bool {
	return other.basis != "" && other.source == m.source && other.basis != m.basis
}

// StillHold reports whether the stored histories of a replica's sources are those that the mappings were made from.
// For the mappings of any other table, it does no I/O.
func (p *Planner) StillHold(ctx context.Context, mappings []*Mapping) (bool, error) {
	if !slices.ContainsFunc(mappings, func(m *Mapping) bool { return m.basis != "" }) {
		return true, nil
	}
	record, err := ledger.TableRecord(ctx, p.Target, p.Table)
	stored := map[string]bool{"": true}
	for _, f := range record.Value.Feeders {
		stored[basisOf(f)] = true
	}
	return !slices.ContainsFunc(mappings, func(m *Mapping) bool { return !stored[m.basis] }), err
}

func basisOf(f state.Feeder) string { return decode.Fingerprint(f.Schema, f.History) }

package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// A source is its connector, database, schema and table. Earlier releases stored only the last two, and loaded the
// tables of several databases into one. Such a pipeline must not hold because of an upgrade.

func sourceOf(f state.Feeder) decode.SourceID {
	return decode.SourceID{Database: f.Database, Name: f.Source}
}

// isNamesake reports whether a feeder has the pipeline, schema and table of an event, in whatever database.
func (l Lane) isNamesake(f state.Feeder, e *routing.Event) bool {
	return f.Pipeline == l.Partition.Pipeline && f.Source == e.Source
}

// IsSourceOf reports whether an event comes from a feeder. A database that is not known may be any.
func (l Lane) IsSourceOf(f state.Feeder, e *routing.Event) bool {
	return l.isNamesake(f, e) && !f.Database.Differs(e.Database)
}

// findFeeder returns what the table knows of an event's source, or nil. A database that was loading before sources
// were told apart by it starts from what is known of its namesake.
func (l Lane) findFeeder(feeders []state.Feeder, e *routing.Event) *state.Feeder {
	for _, fits := range []func(state.Feeder) bool{
		func(f state.Feeder) bool { return l.isNamesake(f, e) && f.Database == e.Database },
		func(f state.Feeder) bool { return l.IsSourceOf(f, e) },
		func(f state.Feeder) bool { return l.isNamesake(f, e) && l.predatesDatabases },
	} {
		if i := slices.IndexFunc(feeders, fits); i >= 0 {
			return &feeders[i]
		}
	}
	return nil
}

// withPast sets the lane's predatesDatabases. It reads the target only for an event from a second database.
func (p *Planner) withPast(ctx context.Context, lane Lane, e *routing.Event, feeders []state.Feeder) (Lane, error) {
	isNamesake := func(f state.Feeder) bool { return lane.isNamesake(f, e) }
	if lane.findFeeder(feeders, e) != nil || !slices.ContainsFunc(feeders, isNamesake) {
		return lane, nil
	}
	lanes, err := state.List[state.Lane](ctx, p.Target, state.LanesOf(p.Table))
	lane.predatesDatabases = slices.ContainsFunc(lanes, func(stored state.Record[state.Lane]) bool {
		l := stored.Value
		sameTopic := l.Pipeline == lane.Partition.Pipeline && l.Topic == lane.Partition.Topic
		return sameTopic && l.Feed != nil && l.Feed.Changes && !l.Feed.Database.Known()
	})
	return lane, err
}

// learnsDatabase reports whether the event names a database that its feeder does not have.
func (d *Decision) learnsDatabase() bool {
	return d.feeder != nil && d.Event.Database.Known() && d.feeder.Database != d.Event.Database
}

// collisionReason says that the table has another source. It names the databases only where nothing else differs.
func (d *Decision) collisionReason() string {
	e, other := d.Event, d.Record.Value.Feeders[0]
	var first, second fmt.Stringer = other.Source, e.Source
	if other.Source == e.Source && other.Database.Differs(e.Database) {
		first, second = sourceOf(other), e.SourceID()
	}
	return fmt.Sprintf("%s is fed by %s of pipeline %s, and now %s would load into it too",
		d.Table().Name, first, other.Pipeline, second)
}

// collisionSetting returns the line for sink.options that lets a second source into the table. Databases number their
// rows by themselves, so they need the source in the key.
func (d *Decision) collisionSetting() string {
	otherDatabase := func(f state.Feeder) bool { return f.Database.Differs(d.Event.Database) }
	if len(d.shape.Key) > 0 && slices.ContainsFunc(d.Record.Value.Feeders, otherDatabase) {
		return "key_includes_source: true"
	}
	return "shared: true"
}

// managedColumns returns the shape's managed columns. If the source's column is new to a table with a single source,
// its default gives the stored rows to that source.
func (d *Decision) managedColumns() []schema.Column {
	managed := slices.Clone(d.shape.Managed)
	if feeders := d.Record.Value.Feeders; d.shape.SourceInKey && len(feeders) == 1 && d.Table().Exists {
		owner := sourceOf(feeders[0])
		if d.feeder != nil && !owner.Database.Known() {
			owner.Database = d.Event.Database
		}
		if owner.Database.Known() || !d.Event.Change {
			text, _ := json.Marshal(owner.String()) // A string always encodes.
			managed[schema.Find(managed, evolution.SourceColumn)].Default = text
		}
	}
	return managed
}

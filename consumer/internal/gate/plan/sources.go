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

// topicPast is what a table's lanes say about one of its topics. It is 0 if they say nothing of note.
type topicPast int

const (
	// predatesDatabases means that the topic was loading into the table before sources were told apart by database.
	predatesDatabases topicPast = iota + 1
	// joinsOtherTopics means that all the table's changes so far have come from other topics.
	joinsOtherTopics
)

func sourceOf(f state.Feeder) decode.SourceID {
	return decode.SourceID{Database: f.Database, Name: f.Source}
}

// isNamesake reports whether a feeder has the pipeline, schema and table of an event, in whatever database.
func (l Lane) isNamesake(f state.Feeder, e *routing.Event) bool {
	return f.Pipeline == l.Partition.Pipeline && f.Source == e.Source
}

// IsSourceOf reports whether an event comes from a feeder. A database that is not known may be any, except that of a
// topic which has only now joined the table's others.
func (l Lane) IsSourceOf(f state.Feeder, e *routing.Event) bool {
	return l.isNamesake(f, e) && !f.Database.Differs(e.Database) && l.past != joinsOtherTopics
}

// findFeeder returns what the table knows of an event's source, or nil. A database that was loading before sources
// were told apart by it starts from what is known of its namesake.
func (l Lane) findFeeder(feeders []state.Feeder, e *routing.Event) *state.Feeder {
	for _, fits := range []func(state.Feeder) bool{
		func(f state.Feeder) bool { return l.isNamesake(f, e) && f.Database == e.Database },
		func(f state.Feeder) bool { return l.IsSourceOf(f, e) },
		func(f state.Feeder) bool { return l.isNamesake(f, e) && l.past == predatesDatabases },
	} {
		if i := slices.IndexFunc(feeders, fits); i >= 0 {
			return &feeders[i]
		}
	}
	return nil
}

// withPast sets the lane's past, if the event has a namesake among the feeders and a database that is new to them.
func (p *Planner) withPast(ctx context.Context, lane Lane, e *routing.Event, feeders []state.Feeder) (Lane, error) {
	isNamesake := func(f state.Feeder) bool { return lane.isNamesake(f, e) }
	isKnown := func(f state.Feeder) bool { return isNamesake(f) && f.Database == e.Database }
	// Shards may be thousands, and none that is known by its database can be mistaken for another.
	mayBeMistaken := func(f state.Feeder) bool {
		return isNamesake(f) && (!e.Options.Shaping.SourceInKey || !f.Database.Known())
	}
	if !e.Database.Known() || !slices.ContainsFunc(feeders, mayBeMistaken) || slices.ContainsFunc(feeders, isKnown) {
		return lane, nil
	}
	lanes, err := state.List[state.Lane](ctx, p.Target, state.LanesOf(p.Table))
	var ofTopic, ofOthers bool
	for _, stored := range lanes {
		switch l := stored.Value; {
		case l.Pipeline != lane.Partition.Pipeline || l.Feed == nil || !l.Feed.Changes:
		case l.Topic != lane.Partition.Topic:
			ofOthers = true
		case l.Feed.Database.Known():
			ofTopic = true
		default:
			lane.past = predatesDatabases
			return lane, err
		}
	}
	if ofOthers && !ofTopic {
		lane.past = joinsOtherTopics
	}
	return lane, err
}

// learnsDatabase reports whether the event names a database that its feeder does not have.
func (d *Decision) learnsDatabase() bool {
	return d.feeder != nil && d.Event.Database.Known() && d.feeder.Database != d.Event.Database
}

// physicalTable is the field that Debezium adds to the key when it routes several tables to one topic.
const physicalTable = "__dbz__physicalTableIdentifier"

// sourceDoubts returns a doubt for a second database that is let into a table only because it was loading before.
func (d *Decision) sourceDoubts() []evolution.Doubt {
	second := d.feeder != nil && d.feeder.Database.Differs(d.Event.Database)
	if !second || d.input.Shared || len(d.shape.Key) == 0 || slices.Contains(d.shape.Key, physicalTable) {
		return nil
	}
	return []evolution.Doubt{{ID: "databases", Reason: fmt.Sprintf(
		"%s and %s both load into the table, so rows with equal keys replace one another: "+
			"put {database} in the table's name, or set key_includes_source", sourceOf(*d.feeder), d.Event.SourceID())}}
}

// shardDoubts returns a doubt for each column that the event's source has just added, if another source has added it
// with a different default. The table has one default, which the rows of both were given.
func (d *Decision) shardDoubts() (doubts []evolution.Doubt) {
	if d.input.Replica == nil || d.feeder == nil || !d.input.Shared {
		return nil
	}
	added := func(h evolution.History, name string) (backfill string, ok bool) {
		a := h.Named(name)
		if a == nil || a.Lineage == nil || !a.Lineage.Added {
			return "", false
		}
		return decode.Fingerprint(a.Lineage.Value), true
	}
	for _, column := range d.Plan.History.Columns {
		ours, isAdded := added(d.Plan.History, column.Source)
		if _, known := added(d.feeder.History, column.Source); known || !isAdded {
			continue
		}
		if slices.ContainsFunc(d.Record.Value.Feeders, func(f state.Feeder) bool {
			theirs, ok := added(f.History, column.Source)
			return ok && theirs != ours
		}) {
			doubts = append(doubts, evolution.Doubt{ID: "default:" + column.Source, Reason: fmt.Sprintf(
				"column '%s' was added to %s with another default than in a source that shares the table, "+
					"so the rows from before may have the wrong one", column.Source, d.Event.SourceID())})
		}
	}
	return doubts
}

// isOtherDatabase reports whether a feeder is a table of the event's name in another database.
func (d *Decision) isOtherDatabase(f state.Feeder) bool {
	return f.Source == d.Event.Source && (f.Database.Differs(d.Event.Database) || d.lane.past == joinsOtherTopics)
}

// collisionReason says that the table has another source. It names the databases only where nothing else differs.
func (d *Decision) collisionReason() string {
	e, other := d.Event, d.Record.Value.Feeders[0]
	var first, second fmt.Stringer = other.Source, e.Source
	if d.isOtherDatabase(other) {
		first, second = sourceOf(other), e.SourceID()
	}
	return fmt.Sprintf("%s is fed by %s of pipeline %s, and now %s would load into it too",
		d.Table().Name, first, other.Pipeline, second)
}

// collisionSetting returns the line for sink.options that lets a second source into the table. Databases number their
// rows by themselves, so they need the source in the key.
func (d *Decision) collisionSetting() string {
	if len(d.shape.Key) > 0 && slices.ContainsFunc(d.Record.Value.Feeders, d.isOtherDatabase) {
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

package resync

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/ledger"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/source"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// table is what is stored of one table, as read for one step.
type table struct {
	session  *session.Session
	pipeline session.Pipeline
	name     schema.Name

	repair state.Record[state.Repair]
	record state.Record[state.Table]
	lanes  []state.Lane
	floors []state.Record[state.Floor]
	// reports are those that the next commit stores.
	reports []events.DriftReport
}

// readTable reads the repair before the lanes. So a commit fails if a lane has got past a record that did not load,
// and the repair that was read does not say so.
func readTable(ctx context.Context, s *session.Session, p session.Pipeline, name schema.Name) (t *table, err error) {
	t = &table{session: s, pipeline: p}
	t.repair, err = state.Get[state.Repair](ctx, p.Sink, state.RepairKey(name))
	if err != nil {
		return nil, err
	}
	t.record, err = ledger.TableRecord(ctx, p.Sink, name)
	if err != nil {
		return nil, err
	}
	t.name, t.repair.Value.Table = t.record.Value.Name, t.record.Value.Name
	t.floors, err = state.List[state.Floor](ctx, p.Sink, state.FloorsOf(p.Name))
	if err != nil {
		return nil, err
	}
	t.lanes, err = lanesOf(ctx, p, name)
	return t, err
}

func lanesOf(ctx context.Context, p session.Pipeline, name schema.Name) (lanes []state.Lane, err error) {
	stored, err := state.List[state.Lane](ctx, p.Sink, state.LanesOf(name))
	for _, lane := range stored {
		if lane.Value.Pipeline == p.Name {
			lanes = append(lanes, lane.Value)
		}
	}
	return lanes, err
}

func (t *table) resync() *state.Resync { return t.repair.Value.Resync }

// isFlattened reports whether the table's records are bare rows from one topic. Nothing then tells a snapshot's row
// from any other, so each counts as one, and only a person can say that they are all there.
func (t *table) isFlattened() bool {
	isOther := func(l state.Lane) bool { return l.Feed != nil && (l.Feed.Changes || l.Feed.Source.Table == "") }
	return len(t.record.Value.Feeders) == 1 && !slices.ContainsFunc(t.lanes, isOther) &&
		slices.ContainsFunc(t.lanes, func(l state.Lane) bool { return l.Feed != nil })
}

// sources lists the source tables that feed the table.
func (t *table) sources() (all []state.SourceTable) {
	for _, f := range t.record.Value.Feeders {
		all = append(all, state.SourceTable{Database: f.Database, Name: f.Source})
	}
	return all
}

// topicOf returns the topic in which a source's changes come, or any of the table's if that is not known.
func (t *table) topicOf(from state.SourceTable) string {
	i := slices.IndexFunc(t.lanes, func(lane state.Lane) bool {
		return lane.Feed != nil && from.Is(state.SourceTable{Database: lane.Feed.Database, Name: lane.Feed.Source})
	})
	return t.lanes[max(i, 0)].Topic
}

// options returns how a source's changes load under today's configuration.
func (t *table) options(from state.SourceTable) (*routing.Options, error) {
	e := &routing.Event{Event: &decode.Event{
		Record: decode.Record{Topic: t.topicOf(from)}, Source: from.Name, Database: from.Database,
	}}
	to := routing.Resolve(t.pipeline.Router, t.pipeline.Sink.Dialect(), e.Event)
	if !to.Assign(e) || to.TableID != state.TableID(t.name) {
		return nil, unfit(fmt.Sprintf("the configuration no longer loads %s into it", from.Name))
	}
	return e.Options, nil
}

// ranges returns what each partition of the table's topics has now.
func (t *table) ranges(ctx context.Context) (all []source.Range, err error) {
	var names []string
	for _, lane := range t.lanes {
		names = append(names, lane.Topic)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !t.session.Reads(t.pipeline, name) {
			continue
		}
		ranges, err := t.session.Cluster.Ranges(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, r := range ranges {
			r.TopicID, _ = source.Topic{Name: name, ID: r.TopicID}.StoredID(source.StoredIDsOf(t.floors))
			r.Pipeline = t.pipeline.Name
			all = append(all, r)
		}
	}
	return all, nil
}

func endsOf(ranges []source.Range) (ends state.Offsets) {
	for _, r := range ranges {
		ends = append(ends, state.Offset{Partition: r.Partition, At: r.To})
	}
	return ends
}

// byStream returns offsets as a sink wants them.
func byStream(offsets state.Offsets) map[string]int64 {
	streams := map[string]int64{}
	for _, o := range offsets {
		streams[plan.Lane{Partition: o.Partition}.Stream()] = o.At
	}
	return streams
}

// hasLoaded reports whether the table has got up to these offsets. The records that name no table must have too,
// because one that is held may turn out to be the table's.
func (t *table) hasLoaded(ctx context.Context, ends state.Offsets) (bool, error) {
	nameless, err := lanesOf(ctx, t.pipeline, schema.Name{})
	if err != nil {
		return false, err
	}
	for _, end := range ends {
		if min(t.progress(t.lanes, t.name, end.Partition), t.progress(nameless, schema.Name{}, end.Partition)) < end.At {
			return false, nil
		}
	}
	return true, nil
}

// progress returns the offset up to which the table of these lanes has loaded a partition.
func (t *table) progress(lanes []state.Lane, name schema.Name, in state.Partition) int64 {
	lane, floor := state.Lane{Table: name}, state.Floor{}
	if i := slices.IndexFunc(lanes, func(l state.Lane) bool { return l.Partition == in }); i >= 0 {
		lane = lanes[i]
	}
	if i := slices.IndexFunc(t.floors, func(f state.Record[state.Floor]) bool { return f.Value.Partition == in }); i >= 0 {
		floor = t.floors[i].Value
	}
	return floor.Resume(lane)
}

// loadedRows counts the rows that the lanes have ever loaded, and those of them that got no position.
func (t *table) loadedRows() (rows, unpositioned int64) {
	for _, lane := range t.lanes {
		rows, unpositioned = rows+lane.Rows, unpositioned+lane.Rows-lane.Positioned
	}
	return rows, unpositioned
}

// newReport starts a report about the table as a whole. Its origin is the mark of one of its lanes.
func (t *table) newReport(outcome, format string, args ...any) events.DriftReport {
	lane := slices.MaxFunc(t.lanes, func(a, b state.Lane) int {
		return cmp.Or(a.LoadedAt.Compare(b.LoadedAt), strings.Compare(a.Topic, b.Topic))
	})
	return events.DriftReport{
		Pipeline: t.pipeline.Name, Labels: t.pipeline.Labels, Table: t.name.String(), Dialect: t.pipeline.Sink.Dialect().Name(),
		Outcome: outcome, Reason: fmt.Sprintf(format, args...),
		Origin: events.Origin{Topic: lane.Topic, Partition: lane.Number, Offset: lane.Mark},
	}
}

// report adds a report to the next commit. If the resync is held, it ends that hold.
func (t *table) report(format string, args ...any) {
	outcome := events.Noted
	if r := t.resync(); r != nil && r.Hold != nil {
		outcome, r.Hold = events.Released, nil
	}
	t.reports = append(t.reports, t.newReport(outcome, format, args...))
}

// commit passes the repair and the reports to write, which is one call to the sink.
func (t *table) commit(write func(state.Update) error) error {
	index := state.Entry{Key: state.ResyncKey(t.name), Version: state.AnyVersion}
	if r := t.resync(); r != nil && r.Failure == "" {
		index = state.Record[indexEntry]{Key: index.Key, Version: index.Version, Value: indexEntry{t.pipeline.Name, t.name}}.Put()
	}
	if err := write(ledger.WithReports(state.Update{t.repair.Put(), index}, t.record, t.reports)); err != nil {
		return err
	}
	for _, r := range t.reports {
		t.session.Stats.Reported(r)
	}
	return nil
}

// store commits the repair and the reports alone.
func (t *table) store(ctx context.Context) error {
	return t.commit(func(u state.Update) error { return t.pipeline.Sink.Record(ctx, u) })
}

// indexEntry is the value under state.ResyncKey.
type indexEntry struct {
	Pipeline string      `json:"pipeline"`
	Table    schema.Name `json:"table"`
}

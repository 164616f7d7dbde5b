package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/consumer/internal/ledger"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/source"
	"github.com/driftgate/driftgate/consumer/internal/source/landmark"
	"github.com/driftgate/driftgate/consumer/internal/status"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/sinks/state"
)

// Rewind says where to move a table's marks, backwards or forwards.
type Rewind struct {
	Table     string
	To        source.Start
	Offset    *int64 // If set, it takes the place of To, and needs a single partition.
	Partition *int32 // If set, only this partition moves.
	DryRun    bool
	By        string
}

// Move is the change of one table's offset in one partition.
type Move struct {
	Table     string `json:"table"`
	Pipeline  string `json:"pipeline"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

// Reset moves a table's marks and ends its holds, in one write for each pipeline that loads it.
func Reset(ctx context.Context, config session.Config, rewind Rewind) (moves []Move, err error) {
	done := map[string]bool{} // An attempt that is repeated must leave alone the pipelines that have been moved.
	attempt := func(s *session.Session) error {
		tables, err := status.Find(ctx, s.Pipelines, rewind.Table)
		if err != nil {
			return err
		}
		for _, t := range tables {
			if done[t.Pipeline.Name] {
				continue
			}
			r := &tableReset{Rewind: rewind, session: s, table: t}
			if err := r.run(ctx); err != nil {
				return err
			}
			done[t.Pipeline.Name], moves = true, append(moves, r.moves...)
		}
		return nil
	}
	if rewind.DryRun {
		err = inspect(ctx, config, attempt)
	} else {
		err = intervene(ctx, config, func(s *session.Session) error {
			return retryConflicts(ctx, func() error { return attempt(s) })
		})
	}
	return moves, err
}

// tableReset is one attempt to reset a table in one pipeline.
type tableReset struct {
	Rewind
	session *session.Session
	table   status.Table

	// marks has where each partition is to go, and existing the stored id of each of the table's topics that exists.
	marks    map[state.Partition]int64
	existing map[string]string

	moves    []Move
	update   state.Update
	released []events.DriftReport
	doubts   []ledger.Doubt
}

func (r *tableReset) run(ctx context.Context) error {
	if err := r.findMarks(ctx); err != nil {
		return err
	}
	pipeline := r.table.Pipeline
	target, err := pipeline.Sink.Inspect(ctx, r.table.TargetName())
	if err != nil {
		return err
	}
	if err := r.moveLanes(ctx); err != nil || r.DryRun {
		return err
	}
	var described []string
	for _, m := range r.moves {
		described = append(described, fmt.Sprintf("%s[%d] %d -> %d", m.Topic, m.Partition, m.From, m.To))
	}
	note := events.DriftReport{
		Pipeline: pipeline.Name, Labels: pipeline.Labels, Table: r.table.Name, Dialect: pipeline.Sink.Dialect().Name(),
		Outcome: events.Noted, Reason: fmt.Sprintf("%s moved the marks: %s", r.By, strings.Join(described, ", ")),
		Origin: events.Origin{Topic: r.moves[0].Topic, Partition: r.moves[0].Partition, Offset: r.moves[0].To},
	}
	record, err := ledger.TableRecord(ctx, pipeline.Sink, r.table.TargetName())
	if err != nil {
		return err
	}
	if !target.Adopted { // The table is gone or was made anew, so its history is of another.
		record.Value.Feeders = nil
	}
	if err := r.storeDoubts(ctx, &record.Value, &note); err != nil {
		return err
	}
	return pipeline.Sink.Record(ctx, ledger.WithReports(r.update, record, append([]events.DriftReport{note}, r.released...)))
}

// storeDoubts adds to the update what the reset means for needs_snapshot, and for a resync that is under way.
func (r *tableReset) storeDoubts(ctx context.Context, table *state.Table, note *events.DriftReport) error {
	sink := r.table.Pipeline.Sink
	for _, doubt := range r.doubts {
		isNew, err := ledger.AddDoubt(ctx, sink, &r.update, table, doubt)
		if err != nil {
			return err
		}
		if isNew {
			note.Cause, note.RefreshRequired = ledger.CauseNeedsSnapshot, true
		}
	}
	return ledger.EditRepair(ctx, sink, &r.update, table.Name, func(repair *state.Repair) {
		ledger.FailResync(repair, r.By+" reset the table")
	})
}

// doubt notes that records of a partition, up to the offset last, will never load.
func (r *tableReset) doubt(in state.Partition, last int64, id, reason string) {
	at := state.Position{TopicID: landmark.PositionID(in), Partition: in.Number, Offset: last, Time: time.Now().UTC()}
	r.doubts = append(r.doubts, ledger.Doubt{ID: id, Reason: reason, At: at, In: in})
}

// moveLanes makes the update. It reads the lanes again after the slow calls to Kafka, because a busy daemon moves
// them all the time.
func (r *tableReset) moveLanes(ctx context.Context) error {
	name, pipeline := r.table.TargetName(), r.table.Pipeline
	floors, err := state.List[state.Floor](ctx, pipeline.Sink, state.FloorsOf(pipeline.Name))
	if err != nil {
		return err
	}
	stored, err := state.List[state.Lane](ctx, pipeline.Sink, state.LanesOf(name))
	if err != nil {
		return err
	}
	// Daemons watch this one entry, so that they need not read every lane to notice a reset.
	r.update = state.Update{state.Record[time.Time]{Key: state.ResetsKey, Version: state.AnyVersion, Value: time.Now().UTC()}.Put()}
	lanes := map[state.Partition]storedLane{}
	for _, lane := range stored {
		lanes[lane.Value.Partition] = lane
		if id, exists := r.existing[lane.Value.Topic]; lane.Value.Pipeline == pipeline.Name && (!exists || id != lane.Value.TopicID) {
			r.update = append(r.update, lane.Delete())
			if exists {
				replacement := lane.Value.Partition
				replacement.TopicID = id
				r.doubt(replacement, -1, "replaced:"+replacement.Topic, fmt.Sprintf(
					"topic %s was deleted and made again, so records that were never read may be gone", replacement.Topic))
			}
		}
	}
	byKey := func(a, b state.Partition) int { return strings.Compare(state.FloorKey(a), state.FloorKey(b)) }
	for _, id := range slices.SortedFunc(maps.Keys(r.marks), byKey) {
		record, ok := lanes[id]
		if !ok {
			record = gate.NewLane(name, id)
		}
		lane := &record.Value
		move := Move{r.table.Name, id.Pipeline, id.Topic, id.Number, lane.Mark, r.marks[id]}
		if i := slices.IndexFunc(floors, func(f state.Record[state.Floor]) bool { return f.Value.Partition == id }); i >= 0 {
			move.From = floors[i].Value.Resume(*lane)
		}
		if move.To > move.From {
			r.doubt(id, move.To-1, "reset:"+id.Topic, fmt.Sprintf("%s reset the table forwards, past records of %s", r.By, id.Topic))
		}
		if lane.Hold != nil {
			r.released = append(r.released, ledger.FollowUpReport(*lane, lane.Hold, events.Released, r.By+" reset the table"))
		}
		lane.Mark, lane.Resets = move.To, lane.Resets+1
		lane.Hold, lane.Open, lane.Runs, lane.Abandoned = nil, nil, nil, nil
		r.update, r.moves = append(r.update, record.Put()), append(r.moves, move)
	}
	return nil
}

// findMarks asks Kafka where each of the table's partitions is to go.
func (r *tableReset) findMarks(ctx context.Context) error {
	pipeline := r.table.Pipeline
	var names []string
	for _, lane := range r.table.Lanes {
		names = append(names, lane.Value.Topic)
	}
	topics, err := r.session.DescribeTopics(ctx, pipeline, names)
	if err != nil {
		return err
	}
	floors, err := state.List[state.Floor](ctx, pipeline.Sink, state.FloorsOf(pipeline.Name))
	if err != nil {
		return err
	}
	r.marks, r.existing = map[state.Partition]int64{}, map[string]string{}
	for name, topic := range topics {
		if topic.Missing() || !slices.Contains(names, name) {
			continue
		}
		if topic.Err != nil {
			return topic.Err
		}
		r.existing[name], _ = topic.StoredID(source.StoredIDsOf(floors))
		offsets, err := r.session.Cluster.StartOffsets(ctx, r.To, name)
		if err != nil {
			return err
		}
		for number, offset := range offsets {
			id := session.PartitionID(pipeline, source.PartitionKey{Topic: name, Number: number}, r.existing[name])
			if r.includes(id) {
				r.marks[id] = offset
			}
		}
	}
	if len(r.marks) == 0 {
		return fmt.Errorf("%s is loaded from no such partition of a topic that exists", r.table.Name)
	}
	if r.Offset != nil {
		return r.useGivenOffset(ctx)
	}
	return nil
}

// includes reports whether a partition is to move. An offset without a partition means the one that the table uses.
func (r *tableReset) includes(id state.Partition) bool {
	if r.Partition != nil {
		return *r.Partition == id.Number
	}
	return r.Offset == nil || slices.ContainsFunc(r.table.Lanes, func(lane storedLane) bool {
		return lane.Value.Partition == id && lane.Value.Rows+lane.Value.Mark > 0
	})
}

// useGivenOffset replaces the one mark, which is its partition's first offset so far, with Offset.
func (r *tableReset) useGivenOffset(ctx context.Context) error {
	if len(r.marks) > 1 {
		return errors.New("an offset means something in one partition only: add --partition, or give a time")
	}
	partitions, err := status.ReadPartitions(ctx, r.session)
	if err != nil {
		return err
	}
	for id, start := range r.marks {
		if end := partitions.Ends[id]; *r.Offset < start || *r.Offset > end {
			return fmt.Errorf("partition %d of %s has the offsets from %d to %d only", id.Number, id.Topic, start, end)
		}
		r.marks[id] = *r.Offset
	}
	return nil
}

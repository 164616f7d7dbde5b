package gate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/ledger"
	"github.com/driftgate/driftgate/consumer/internal/source/landmark"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/sinks/state"
)

// causeTruncated is the cause of a noted report, and of no hold.
const causeTruncated = "log_truncated"

// maxBranches bounds the abandoned branches that a lane remembers.
const maxBranches = 3

// Repair gathers the writes that bring one partition's lanes in line with a log that is no longer the one that they
// were loaded from. The partition's gates must not be running. Any that are, in another instance, are fenced by it.
type Repair struct {
	Env *Env

	update  state.Update
	reports []events.DriftReport
}

// Truncate moves a lane back to where the log diverged, if it was beyond that, and reports the loss.
// Nobody knows which tables the destroyed records were for, so a lane that was not beyond it is told too.
func (r *Repair) Truncate(ctx context.Context, stored state.Record[state.Lane], at int64) error {
	table, err := ledger.TableRecord(ctx, r.Env.Sink, stored.Value.Table)
	if err != nil {
		return err
	}
	lane := &stored.Value
	for _, position := range positionsIn(&table.Value, lane.Partition) {
		position.Offset = min(position.Offset, at-1) // so that every record of the new log is later
	}
	if lane.Table.Table != "" {
		report := r.truncationReport(*lane, at)
		r.report(&table.Value, report)
		if err := r.doubtTruncated(ctx, &table.Value, *lane, at, report.Reason); err != nil {
			return err
		}
	}
	if hold := lane.Hold; hold != nil && hold.Offset >= at {
		r.report(&table.Value, ledger.FollowUpReport(*lane, hold, events.Released, "Kafka has destroyed the held record"))
		lane.Hold = nil
	}
	rewindLane(lane, at)
	r.update = append(r.update, stored.Put(), table.Put())
	return nil
}

// doubtTruncated adds the doubt for a log that was cut. It lies at the last offset that the table has a row from, because
// a resync that begins below that would take such a row for a new one.
func (r *Repair) doubtTruncated(ctx context.Context, table *state.Table, lane state.Lane, at int64, reason string) error {
	last := state.Position{
		TopicID: landmark.PositionID(lane.Partition), Partition: lane.Number, Offset: max(at, lane.Mark) - 1, Time: time.Now().UTC(),
	}
	if lane.Feed == nil || !lane.Feed.Changes {
		last.Offset = at - 1 // Any full refresh in the new log clears it.
	}
	id := fmt.Sprintf("cut:%s:%d:%d", lane.Topic, lane.Number, at)
	if _, err := ledger.AddDoubt(ctx, r.Env.Sink, &r.update, table, ledger.Doubt{ID: id, Reason: reason, At: last, In: lane.Partition}); err != nil {
		return err
	}
	return ledger.EditRepair(ctx, r.Env.Sink, &r.update, table.Name, func(repair *state.Repair) { ledger.FailResync(repair, reason) })
}

func (r *Repair) truncationReport(lane state.Lane, at int64) events.DriftReport {
	effect := "The table may lack rows that were among them."
	if lane.Mark > at {
		effect = fmt.Sprintf("The table keeps the rows that it had loaded from offsets %d to %d, "+
			"and may lack others that were among them.", at, lane.Mark-1)
	}
	return events.DriftReport{
		Pipeline: lane.Pipeline, Labels: r.Env.Labels, Table: lane.Name(), Dialect: r.Env.Sink.Dialect().Name(),
		Outcome: events.Noted, Cause: causeTruncated, RefreshRequired: true,
		Origin: events.Origin{Topic: lane.Topic, Partition: lane.Number, Offset: at},
		Reason: fmt.Sprintf("Kafka has destroyed the records of partition %d of %s from offset %d on, as an unclean "+
			"leader election does. %s Loading goes on with the records that have those offsets now.",
			lane.Number, lane.Topic, at, effect),
	}
}

// rewindLane makes every offset in a lane one that the old and the new log have in common.
func rewindLane(lane *state.Lane, at int64) {
	if lane.Mark > at && len(lane.Landmarks) > 0 {
		kept := lane.Abandoned[max(len(lane.Abandoned)+1-maxBranches, 0):]
		lane.Abandoned = append(slices.Clip(kept), state.Branch{From: at, Mark: lane.Mark, Landmarks: lane.Landmarks})
	}
	if lane.Mark >= at {
		lane.Mark, lane.Open = at, nil
	}
	lane.Landmarks = landmark.List(lane.Landmarks).Below(at)
	for i := range lane.Runs {
		lane.Runs[i].Last = min(lane.Runs[i].Last, at-1)
	}
	if lane.Feed != nil {
		lane.Feed.Since = min(lane.Feed.Since, at-1)
	}
	hold := lane.Hold
	if hold == nil {
		return
	}
	hold.Tried = min(hold.Tried, at-1)
	if hold.Approval != nil {
		hold.Approval.End = min(hold.Approval.End, at)
	}
	for _, approvals := range hold.Earlier {
		for i := range approvals {
			approvals[i].End = min(approvals[i].End, at)
		}
	}
}

// Rejoin moves a lane forward in its i-th abandoned branch, whose records Kafka has again up to the offset until.
func (r *Repair) Rejoin(stored state.Record[state.Lane], i int, until int64) {
	lane := &stored.Value
	branch := lane.Abandoned[i]
	lane.Abandoned = slices.Delete(slices.Clone(lane.Abandoned), i, i+1)
	if mark := min(branch.Mark, until); mark > lane.Mark && lane.Hold == nil {
		lane.Mark, lane.Open, lane.Landmarks = mark, nil, landmark.List(branch.Landmarks).Below(until)
	}
	r.update = append(r.update, stored.Put())
}

// Replace starts a lane afresh in a log that has nothing in common with the one that was read, and has its topic id.
// The old lane is kept under an id of its own, which makes the table hold as it does for any topic that was made again.
func (r *Repair) Replace(ctx context.Context, stored state.Record[state.Lane], now time.Time) error {
	table, err := ledger.TableRecord(ctx, r.Env.Sink, stored.Value.Table)
	if err != nil {
		return err
	}
	old := stored.Value
	old.TopicID = "replaced-" + now.UTC().Format(time.RFC3339Nano)
	for _, position := range positionsIn(&table.Value, stored.Value.Partition) {
		position.TopicID = old.TopicID
	}
	kept := state.Record[state.Lane]{Key: state.LaneKey(old.Table, old.Partition), Value: old}
	stored.Value = state.Lane{Table: old.Table, Partition: stored.Value.Partition}
	r.update = append(r.update, kept.Put(), stored.Put(), table.Put())
	return nil
}

// positionsIn lists the places in one partition that a table's record remembers.
func positionsIn(table *state.Table, partition state.Partition) []*state.Position {
	all := []*state.Position{&table.Refreshed}
	for i := range table.Feeders {
		all = append(all, &table.Feeders[i].Since)
	}
	return slices.DeleteFunc(all, func(p *state.Position) bool {
		return p.TopicID != landmark.PositionID(partition) || p.Partition != partition.Number
	})
}

func (r *Repair) report(table *state.Table, report events.DriftReport) {
	_, entries := ledger.Append(table, &report)
	r.update, r.reports = append(r.update, entries...), append(r.reports, report)
}

// Store writes the lanes, their reports and the partition's floor, all or nothing.
func (r *Repair) Store(ctx context.Context, floor state.Record[state.Floor]) error {
	if err := r.Env.Sink.Record(ctx, append(r.update, floor.Put())); err != nil {
		return err
	}
	for _, report := range r.reports {
		r.Env.Observer.Reported(report)
	}
	return nil
}

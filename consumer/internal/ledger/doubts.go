package ledger

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// CauseNeedsSnapshot is the cause in the noted report that announces a doubt.
const CauseNeedsSnapshot = "needs_snapshot"

// maxDoubts bounds the record of a table that nobody repairs. Further causes share one entry.
const maxDoubts = 50

// Doubt is a reason to think that a table differs from its source.
type Doubt struct {
	// ID names the cause, such as "default:made". A table lists and reports each once, until it is repaired.
	ID string
	// Reason is a sentence for a person. It never quotes a value.
	Reason string
	// At is the last record that it is about, and In that record's partition.
	At state.Position
	In state.Partition
	// Unloaded says that records did not load, so that a snapshot which was among them is not whole.
	Unloaded bool
}

// AddDoubt adds a doubt to the table's needs_snapshot, as a part of update. If the cause is new, the caller must add a
// noted report with RefreshRequired to the same update. In either case the update must write the table's record.
func AddDoubt(ctx context.Context, from state.Source, update *state.Update, table *state.Table, d Doubt) (isNew bool, err error) {
	if table.Name.Table == "" || (table.Refreshed != state.Position{} && d.At.Before(table.Refreshed)) {
		return false, nil
	}
	err = EditRepair(ctx, from, update, table.Name, func(repair *state.Repair) { isNew = addDoubt(repair, d) })
	return isNew, err
}

// DoubtIsKnown reports whether adding a doubt with that ID would tell nothing: the table lists it, and has no resync
// for it to outlast.
func DoubtIsKnown(ctx context.Context, from state.Source, table schema.Name, id string) (bool, error) {
	stored, err := state.Get[state.Repair](ctx, from, state.RepairKey(table))
	repair := stored.Value
	listed := slices.ContainsFunc(repair.Doubts, func(d state.Doubt) bool { return d.ID == id })
	return listed && (repair.Resync == nil || repair.Resync.Failure != ""), err
}

// DoubtReport makes a noted report the one that announces a doubt.
func DoubtReport(r events.DriftReport, d Doubt) events.DriftReport {
	r.Cause, r.Reason, r.RefreshRequired = CauseNeedsSnapshot, d.Reason, true
	return r
}

func addDoubt(repair *state.Repair, d Doubt) (isNew bool) {
	sameCause := func(old state.Doubt) bool { return old.ID == d.ID }
	if len(repair.Doubts) >= maxDoubts && !slices.ContainsFunc(repair.Doubts, sameCause) {
		d.ID, d.Reason = "more", "there are more causes than are listed"
	}
	isNew = !slices.ContainsFunc(repair.Doubts, sameCause)
	if isNew {
		repair.Doubts = append(repair.Doubts, state.Doubt{ID: d.ID, Reason: d.Reason, Since: time.Now().UTC(), Latest: d.At})
	}
	stored := &repair.Doubts[slices.IndexFunc(repair.Doubts, sameCause)]
	if stored.Latest.Before(d.At) {
		stored.Latest = d.At
	}
	resync := repair.Resync
	if resync == nil {
		return isNew
	}
	// A table that is behind may meet a cause after a resync has begun, in a record from before that.
	if begin, known := resync.Begin.Of(d.In); !known || d.At.Offset >= begin {
		stored.Outlasts = resync.ID
		if d.Unloaded {
			FailResync(repair, d.Reason)
		}
	}
	return isNew
}

// FailResync keeps a resync that is under way, if there is one, from ever deleting anything.
func FailResync(repair *state.Repair, why string) {
	if r := repair.Resync; r != nil && r.Failure == "" {
		r.Failure, r.Hold = why, nil
	}
}

// ClearRefreshed removes the doubts that a full refresh, which began at a position, has put to rest.
func ClearRefreshed(ctx context.Context, from state.Source, update *state.Update, table schema.Name, at state.Position) error {
	stored, err := state.Get[state.Repair](ctx, from, state.RepairKey(table))
	if err != nil || (len(stored.Value.Doubts) == 0 && stored.Value.Resync == nil) {
		return err
	}
	return EditRepair(ctx, from, update, table, func(repair *state.Repair) {
		repair.Doubts = slices.DeleteFunc(repair.Doubts, func(d state.Doubt) bool { return d.Latest.Before(at) })
		FailResync(repair, "a full refresh has replaced the table's rows")
	})
}

// EditRepair adds a change of the table's Repair to update. It goes on from any change that update already has.
func EditRepair(ctx context.Context, from state.Source, update *state.Update, table schema.Name, edit func(*state.Repair)) (err error) {
	record := state.Record[state.Repair]{Key: state.RepairKey(table)}
	if i := slices.IndexFunc(*update, func(e state.Entry) bool { return e.Key == record.Key }); i >= 0 {
		record.Version = (*update)[i].Version
		err = json.Unmarshal((*update)[i].Value, &record.Value)
		*update = slices.Delete(slices.Clone(*update), i, i+1)
	} else {
		record, err = state.Get[state.Repair](ctx, from, record.Key)
	}
	if err != nil {
		return err
	}
	record.Value.Table = table
	edit(&record.Value)
	*update = append(*update, record.Put())
	return nil
}

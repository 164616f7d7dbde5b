package ledger

import (
	"context"
	"encoding/json"
	"slices"
	"time"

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
	// At is the last record that it is about.
	At state.Position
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

func addDoubt(repair *state.Repair, d Doubt) (isNew bool) {
	sameCause := func(old state.Doubt) bool { return old.ID == d.ID }
	if len(repair.Doubts) >= maxDoubts && !slices.ContainsFunc(repair.Doubts, sameCause) {
		d.ID, d.Reason = "more", "there are more causes than are listed"
	}
	i := slices.IndexFunc(repair.Doubts, sameCause)
	if i < 0 {
		repair.Doubts = append(repair.Doubts, state.Doubt{ID: d.ID, Reason: d.Reason, Since: time.Now().UTC(), Latest: d.At})
		return true
	}
	if old := &repair.Doubts[i]; old.Latest.Before(d.At) {
		old.Latest = d.At
	}
	return false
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

package status

import (
	"cmp"
	"context"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/ledger"
	"github.com/driftgate/driftgate/sinks/state"
)

// Doubt is a reason why a table may differ from its source.
type Doubt struct {
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
}

// The values of ResyncStatus.State.
const (
	ResyncAwaitsSnapshot = "waiting_for_snapshot"
	ResyncLoading        = "loading"
	ResyncHeld           = "held"
	ResyncFailed         = "failed"
)

// ResyncStatus is how far a resync has come.
type ResyncStatus struct {
	State string    `json:"state"`
	By    string    `json:"by"`
	Since time.Time `json:"since"`
	// Rows counts the snapshot's rows that have loaded.
	Rows int64 `json:"snapshot_rows"`
	// Reason says what it waits for, or why it has failed.
	Reason string `json:"reason"`
}

// readRepairs returns a target's by their keys.
func readRepairs(ctx context.Context, target state.Source) (map[string]state.Repair, error) {
	records, err := state.List[state.Repair](ctx, target, state.Repairs)
	repairs := map[string]state.Repair{}
	for _, record := range records {
		repairs[record.Key] = record.Value
	}
	return repairs, err
}

// Resync returns the resync that the table's pipeline has under way, or nil.
func (t Table) Resync() *state.Resync {
	if r := t.Repair.Resync; r != nil && r.Pipeline == t.Pipeline.Name {
		return r
	}
	return nil
}

// addRepair adds a table's doubts and its resync to its status.
func (status *TableStatus) addRepair(t Table) {
	for _, doubt := range t.Repair.Doubts {
		status.NeedsSnapshot = append(status.NeedsSnapshot, Doubt{doubt.Reason, doubt.Since})
	}
	r := t.Resync()
	if r == nil {
		return
	}
	shown := &ResyncStatus{By: r.By, Since: r.Since}
	for _, lane := range t.Lanes {
		for _, seen := range lane.Value.Snapshots {
			shown.Rows += seen.For(r.ID).During.Count
		}
	}
	switch {
	case r.Failure != "":
		shown.State, shown.Reason = ResyncFailed, "nothing was deleted, because "+r.Failure
	case r.Hold != nil:
		shown.State, shown.Reason = ResyncHeld, r.Hold.Reason
		held := ledger.HeldReport(r.Hold)
		status.Holds = append(status.Holds, HoldStatus{
			Topic: held.Origin.Topic, Partition: held.Origin.Partition, Offset: held.Origin.Offset, Since: r.Hold.Since,
			Approval: r.Hold.Approval, Report: held, Retention: RetainedForever, // No record waits for it.
		})
	case r.Whole != "":
		shown.State, shown.Reason = ResyncLoading, cmp.Or(r.Obstacle, r.Whole+", and the table has yet to load all of it")
	case r.Unsent:
		shown.State, shown.Reason = ResyncAwaitsSnapshot, "the signal has yet to be sent"
	default:
		shown.State, shown.Reason = ResyncAwaitsSnapshot, cmp.Or(r.Obstacle, "the snapshot is not yet known to be whole")
	}
	status.Resync = shown
}

// Package ledger writes and reads drift reports in the target. A report is stored in the same update as the decision
// that it tells of, once in its table's ledger and once in the outbox, from which package outbox relays it.
package ledger

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"time"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// TableRecord reads a table's stored record, which numbers its reports. One that is not stored yet has only the name.
func TableRecord(ctx context.Context, from state.Source, name schema.Name) (state.Record[state.Table], error) {
	record, err := state.Get[state.Table](ctx, from, state.TableKey(name))
	if record.Version == 0 {
		record.Value.Name = name
	}
	return record, err
}

// Append completes a report, and returns it encoded, with the entries that store it. It also changes table, which
// must be written in the same update as those entries.
func Append(table *state.Table, r *events.DriftReport) (json.RawMessage, state.Update) {
	r.Version, r.ID, r.Time = events.Version, EnsureID(r), time.Now().UTC()
	r.Changes, r.DDL, r.NextSteps = orEmpty(r.Changes), orEmpty(r.DDL), orEmpty(r.NextSteps)
	r.Drift.TablesChecked, r.Drift.ActionsTaken = 1, orEmpty(r.Drift.ActionsTaken)
	if r.Labels == nil {
		r.Labels = map[string]string{}
	}
	encoded, _ := json.Marshal(r) // Text, numbers and the present time always encode.
	return encoded, table.Report(encoded)
}

// WithReports returns an update together with some reports, which it completes in place, and with their table's record.
func WithReports(update state.Update, table state.Record[state.Table], reports []events.DriftReport) state.Update {
	update = slices.Clip(update)
	for i := range reports {
		_, entries := Append(&table.Value, &reports[i])
		update = append(update, entries...)
	}
	return append(update, table.Put())
}

// EnsureID gives a report an id if it has none yet, and returns its id.
func EnsureID(r *events.DriftReport) string {
	if r.ID == "" {
		r.ID = rand.Text()[:20]
	}
	return r.ID
}

// orEmpty keeps a list from being encoded as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// Read returns the reports under a prefix that state.LedgerOf gave, oldest first.
func Read(ctx context.Context, from state.Source, prefix string) (reports []events.DriftReport, err error) {
	stored, err := state.List[events.DriftReport](ctx, from, prefix)
	for _, record := range stored {
		reports = append(reports, record.Value)
	}
	return reports, err
}

// HeldReport returns the report that announced a hold.
func HeldReport(hold *state.Hold) (r events.DriftReport) {
	_ = json.Unmarshal(hold.Report, &r) // Append encoded it.
	return r
}

// FollowUpReport starts a report about what has become of a lane's hold.
func FollowUpReport(lane state.Lane, hold *state.Hold, outcome, reason string) events.DriftReport {
	held := HeldReport(hold)
	origin := held.Origin
	origin.Topic, origin.Partition, origin.Offset = lane.Topic, lane.Number, hold.Offset
	return events.DriftReport{
		Pipeline: lane.Pipeline, Labels: held.Labels, Table: held.Table, Dialect: held.Dialect,
		Outcome: outcome, Reason: reason, Origin: origin,
	}
}

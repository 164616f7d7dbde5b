package outbox

import (
	"context"
	"encoding/json"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// Relay sends the reports that wait in a target's outbox, each table's in order, and then takes them out.
func (o *Outbox) Relay(ctx context.Context, sink sinks.Sink) error {
	waiting, err := state.List[events.DriftReport](ctx, sink, state.Outbox)
	if err != nil || len(waiting) == 0 {
		return err
	}
	records := make([]*kgo.Record, len(waiting))
	sent := make(state.Update, len(waiting))
	for i, w := range waiting {
		records[i] = recordOf(w.Value)
		sent[i] = state.Entry{Key: w.Key, Version: state.AnyVersion} // another instance may be relaying too
	}
	if err := o.reports.deliver(ctx, records, abridged); err != nil {
		return err
	}
	return sink.Record(ctx, sent)
}

func recordOf(r events.DriftReport) *kgo.Record {
	value, _ := json.Marshal(r) // it has just been decoded
	return &kgo.Record{Key: []byte(r.Table), Value: value, Headers: headers(
		"content-type", "application/json", "ce_specversion", "1.0", "ce_id", r.ID, "ce_source", "driftgate/"+r.Pipeline,
		"ce_type", "driftgate.drift."+r.Outcome, "ce_subject", r.Table, "ce_time", r.Time.Format(time.RFC3339Nano))}
}

// abridged keeps a report's decision without its lists.
func abridged(full *kgo.Record) *kgo.Record {
	var r events.DriftReport
	_ = json.Unmarshal(full.Value, &r) // it has just been encoded
	r.Reason = "this report is too large for the topic: `driftgate history` has it whole"
	r.Changes, r.DDL, r.NextSteps, r.Drift.ActionsTaken = []events.Change{}, []string{}, []string{}, []events.Action{}
	return recordOf(r)
}

package outbox

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// Relay sends the reports that wait in a target's outbox, each table's in order, and then takes them out.
func (o *Outbox) Relay(ctx context.Context, sink sinks.Sink) error {
	waiting, err := state.List[events.DriftReport](ctx, sink, state.Outbox)
	if err != nil || len(waiting) == 0 {
		return err
	}
	frame, err := o.frame(ctx)
	if err != nil {
		return err
	}
	records := make([]*kgo.Record, len(waiting))
	sent := make(state.Update, len(waiting))
	for i, w := range waiting {
		records[i] = frame.record(w.Value)
		sent[i] = state.Entry{Key: w.Key, Version: state.AnyVersion} // another instance may be relaying too
	}
	if err := o.reports.deliver(ctx, records, frame.abridged); err != nil {
		return err
	}
	return sink.Record(ctx, sent)
}

// frame is what goes before a report's JSON: nothing, or a zero and its schema's id.
type frame []byte

// frame registers the schema when the first report needs it, so that reports wait out a registry's outage as they do their topic's.
func (o *Outbox) frame(ctx context.Context) (frame, error) {
	if o.registry == nil {
		return nil, nil
	}
	if o.schemaID.Load() == 0 {
		subject := o.reports.topic + "-value"
		verdict, err := o.registry.Judge(ctx, subject, registry.JSONSchema, events.DriftReportSchema)
		if err == nil && verdict.ID == 0 && verdict.Refusal == "" {
			verdict, err = o.registry.Register(ctx, subject, verdict)
		}
		if err != nil {
			return nil, err
		}
		if verdict.Refusal != "" {
			return nil, fmt.Errorf("the subject %s does not take the reports' schema (%s): register drift-report.schema.json there, or set reports.format to json", subject, verdict.Refusal)
		}
		o.schemaID.Store(uint32(verdict.ID))
	}
	return binary.BigEndian.AppendUint32([]byte{0}, o.schemaID.Load()), nil
}

func (f frame) record(r events.DriftReport) *kgo.Record {
	value, _ := json.Marshal(r) // it has just been decoded
	contentType := "application/json"
	if f != nil {
		contentType = "application/octet-stream"
	}
	return &kgo.Record{Key: []byte(r.Table), Value: slices.Concat(f, value), Headers: headers(
		"content-type", contentType, "ce_specversion", "1.0", "ce_id", r.ID, "ce_source", "driftgate/"+r.Pipeline,
		"ce_type", "driftgate.drift."+r.Outcome, "ce_subject", r.Table, "ce_time", r.Time.Format(time.RFC3339Nano))}
}

// abridged keeps a report's decision without its lists.
func (f frame) abridged(full *kgo.Record) *kgo.Record {
	var r events.DriftReport
	_ = json.Unmarshal(full.Value[len(f):], &r) // it has just been encoded
	r.Reason = "this report is too large for the topic: `driftgate history` has it whole"
	r.Changes, r.DDL, r.NextSteps, r.Drift.ActionsTaken = []events.Change{}, []string{}, []string{}, []events.Action{}
	return f.record(r)
}

package outbox

import (
	"context"
	_ "embed" // for firstSchema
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

// One step of the relay sends at most maxStepReports reports, and ends once it has reached maxStepBytes.
const maxStepReports, maxStepBytes = 500, 4 << 20

// Relay sends the reports that wait in a target's outbox, in order for each table, and then deletes them there. It
// works in steps, so that a long backlog needs no large write to the target, and a failure repeats only the last
// step.
func (o *Outbox) Relay(ctx context.Context, sink sinks.Sink) error {
	waiting, err := sink.List(ctx, state.Outbox)
	if err != nil || len(waiting) == 0 {
		return err
	}
	frame, err := o.frame(ctx)
	if err != nil {
		return err
	}
	for len(waiting) > 0 {
		count, size := 0, 0
		for count < min(len(waiting), maxStepReports) && size < maxStepBytes {
			size += len(waiting[count].Value)
			count++
		}
		if err := o.relayStep(ctx, sink, frame, waiting[:count]); err != nil {
			return err
		}
		waiting = waiting[count:]
	}
	return nil
}

func (o *Outbox) relayStep(ctx context.Context, sink sinks.Sink, frame frame, entries []state.Entry) error {
	records := make([]*kgo.Record, len(entries))
	sent := make(state.Update, len(entries))
	for i, entry := range entries {
		var report events.DriftReport
		if err := json.Unmarshal(entry.Value, &report); err != nil {
			return fmt.Errorf("the stored state under %q is damaged: %w", entry.Key, err)
		}
		records[i] = frame.record(report)
		sent[i] = state.Entry{Key: entry.Key, Version: state.AnyVersion} // Another instance may be relaying too.
	}
	if err := o.reports.deliver(ctx, records, frame.abridged); err != nil {
		return err
	}
	return sink.Record(ctx, sent)
}

// firstSchema is that of the reports as the first release registered it. A registry may refuse a later one, because it
// takes a new property for a break. Every report is valid under this one too, so a subject that has it goes on with it.
//
//go:embed first-report.schema.json
var firstSchema string

// frame is what goes before a report's JSON: nothing, or a zero and its schema's id.
type frame []byte

// frame returns the prefix for reports. It registers their schema on first use, and not in Open, so that a registry's
// outage only delays reports.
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
		if err == nil && verdict.Refusal != "" {
			var first registry.Verdict
			first, err = o.registry.Judge(ctx, subject, registry.JSONSchema, firstSchema)
			if first.ID != 0 {
				verdict = first
			}
		}
		if err != nil {
			return nil, err
		}
		if verdict.Refusal != "" {
			return nil, fmt.Errorf("the subject %s does not take the reports' schema (%s): "+
				"register drift-report.schema.json there, or set reports.format to json", subject, verdict.Refusal)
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

// abridged is the fallback for a report that is too large. It keeps the decision, and drops the lists.
func (f frame) abridged(full *kgo.Record) *kgo.Record {
	var r events.DriftReport
	_ = json.Unmarshal(full.Value[len(f):], &r) // it has just been encoded
	r.Reason = "this report is too large for the topic: `driftgate history` has it whole"
	r.Changes, r.DDL, r.NextSteps, r.Drift.ActionsTaken = []events.Change{}, []string{}, []string{}, []events.Action{}
	r.NextStepEffects = nil
	return f.record(r)
}

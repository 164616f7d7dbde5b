package simulation

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/events"
)

// outputs is what a subscriber to the reports and the dead letters has seen, without the repeats.
type outputs struct {
	mu      sync.Mutex
	reports []events.DriftReport
	letters []letter
}

type letter struct {
	place
	row int // 0 for a whole record
}

func (o *outputs) collect(ctx context.Context, client *kgo.Client) {
	for fetches := client.PollFetches(ctx); !fetches.IsClientClosed() && ctx.Err() == nil; fetches = client.PollFetches(ctx) {
		fetches.EachRecord(o.add)
	}
}

func (o *outputs) add(r *kgo.Record) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var report events.DriftReport
	if r.Topic == reportsTopic && json.Unmarshal(r.Value, &report) == nil && !o.has(report.ID) {
		o.reports = append(o.reports, report)
	}
	headers := map[string]string{}
	for _, h := range r.Headers {
		headers[h.Key] = string(h.Value)
	}
	number := func(name string) int {
		n, _ := strconv.Atoi(headers["driftgate."+name])
		return n
	}
	l := letter{place{headers["driftgate.topic"], int32(number("partition")), int64(number("offset"))}, number("row")}
	if r.Topic == lettersTopic && !slices.Contains(o.letters, l) {
		o.letters = append(o.letters, l)
	}
}

// has needs mu.
func (o *outputs) has(id string) bool {
	return slices.ContainsFunc(o.reports, func(r events.DriftReport) bool { return r.ID == id })
}

// skipped reports whether a report with one of these outcomes says that the record will never load. It needs mu.
func (o *outputs) skipped(r *record, outcomes ...string) bool {
	return slices.ContainsFunc(o.reports, func(report events.DriftReport) bool {
		here := report.Table == r.table.target().String() && report.Origin.Topic == r.topic && report.Origin.Partition == r.partition
		return here && report.Time.After(r.table.reset) && slices.Contains(outcomes, report.Outcome) && report.Skipped != nil && report.Skipped.From <= r.offset && r.offset <= report.Skipped.To
	})
}

// journal is the instances' log, and the simulation's own. Its logger's handler makes the writes one at a time.
type journal struct{ text []byte }

func (j *journal) Write(line []byte) (int, error) {
	j.text = append(j.text, line...)
	return len(line), nil
}

func (j *journal) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(j, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		switch a.Key {
		case slog.TimeKey:
			return slog.String("t", a.Value.Time().Format("04:05.000"))
		case slog.LevelKey:
			return slog.Attr{}
		}
		return a
	}}))
}

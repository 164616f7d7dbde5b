package consumer

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
)

// Changes puts a plan's changes as a report has them.
func Changes(plan evolution.Plan) []events.Change { return gate.Changes(plan) }

// ReadReports calls visit with each report in the reports topic, once. It stops at
// the topic's present end, unless it is to follow. caughtUp is called on reaching that end.
func ReadReports(ctx context.Context, config Config, follow bool, visit func(events.DriftReport), caughtUp func()) error {
	topic := config.ReportsTopic
	client, err := config.connect(ctx, kgo.ConsumeTopics(topic), kgo.FetchMaxWait(time.Second), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	ends, err := offsets(admin.ListEndOffsets(ctx, topic))
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		config.Log.Warn("the topic does not exist yet", "topic", topic)
		ends, err = nil, nil
	}
	var starts map[int32]int64
	if err == nil && ends != nil {
		starts, err = offsets(admin.ListStartOffsets(ctx, topic))
	}
	for number, start := range starts {
		if start >= ends[number] {
			delete(ends, number)
		}
	}
	seen := map[string]bool{}
	for behind := true; err == nil && ctx.Err() == nil; {
		if behind && len(ends) == 0 {
			if caughtUp(); !follow {
				return nil
			}
			behind = false
		}
		fetches := client.PollFetches(ctx)
		for r := range fetches.RecordsAll() {
			if r.Offset+1 >= ends[r.Partition] {
				delete(ends, r.Partition)
			}
			var report events.DriftReport
			if json.Unmarshal(r.Value, &report) == nil && report.ID != "" && !seen[report.ID] {
				seen[report.ID] = true
				visit(report)
			}
		}
		if ctx.Err() == nil {
			err = fetches.Err()
		}
	}
	return err
}

package consumer

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
)

// Changes puts a plan's changes as a report has them.
func Changes(plan evolution.Plan) []events.Change { return gate.Changes(plan) }

// ReadReports subscribes to the configured reports topic.
func ReadReports(ctx context.Context, config Config, s events.Subscription, handle func(events.DriftReport) error) error {
	client, err := config.connect(ctx)
	if err != nil {
		return err
	}
	s.Kafka, s.Topic = client.Opts(), config.ReportsTopic
	listed, err := kadm.NewClient(client).ListTopics(ctx, s.Topic)
	if client.Close(); err == nil && !listed.Has(s.Topic) {
		config.Log.Warn("the topic does not exist yet", "topic", s.Topic)
	}
	return events.Subscribe(ctx, s, handle)
}

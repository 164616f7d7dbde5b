package consumer

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
)

// Changes puts a plan's changes as a report has them.
func Changes(plan evolution.Plan) []events.Change { return gate.Changes(plan) }

// ReadReports subscribes to the configured reports topic.
func ReadReports(ctx context.Context, config Config, s events.Subscription, handle func(events.DriftReport) error) (err error) {
	if s.Kafka, err = config.reachable(ctx); err != nil {
		return err
	}
	s.Topic = config.ReportsTopic
	return events.Subscribe(ctx, s, handle)
}

// reachable returns the options of a client that has reached a broker, or else the error that every command gives.
func (c Config) reachable(ctx context.Context) ([]kgo.Opt, error) {
	client, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.Opts(), nil
}

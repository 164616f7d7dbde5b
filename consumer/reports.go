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

// SubscribeToReports is events.Subscribe, with the configuration's brokers and reports topic.
func SubscribeToReports(ctx context.Context, config Config, s events.Subscription, handle func(events.DriftReport) error) error {
	if err := config.aim(ctx, &s); err != nil {
		return err
	}
	return events.Subscribe(ctx, s, handle)
}

// ReadReports calls visit with each report in the reports topic, once. It stops at
// the topic's present end, unless it is to follow. caughtUp is called on reaching that end.
func ReadReports(ctx context.Context, config Config, follow bool, visit func(events.DriftReport), caughtUp func()) error {
	var s events.Subscription
	if err := config.aim(ctx, &s); err != nil {
		return err
	}
	earlier := map[string]bool{}
	err := events.Subscribe(ctx, s, func(r events.DriftReport) error {
		earlier[r.ID] = true
		visit(r)
		return nil
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the caller has ended it
	} else if err != nil {
		return err
	}
	if caughtUp(); !follow {
		return nil
	}
	s.Follow = true
	return events.Subscribe(ctx, s, func(r events.DriftReport) error {
		if !earlier[r.ID] {
			visit(r)
		}
		return nil
	})
}

// aim points a subscription at the reports topic, once a broker has answered.
func (c Config) aim(ctx context.Context, s *events.Subscription) error {
	client, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	s.Kafka, s.Topic = client.Opts(), c.ReportsTopic
	if listed, err := kadm.NewClient(client).ListTopics(ctx, s.Topic); err == nil && !listed.Has(s.Topic) {
		c.Log.Warn("the topic does not exist yet", "topic", s.Topic)
	}
	return nil
}

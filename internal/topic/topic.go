// Package topic prepares a Kafka topic for writing.
package topic

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// usualLimit is just under the largest batch that Kafka takes by default.
const usualLimit = 1_000_000

// Ensure makes a topic with the broker's defaults, unless it is there.
func Ensure(ctx context.Context, admin *kadm.Client, topic string) error {
	found, err := admin.ListTopics(ctx, topic)
	if err == nil && !found.Has(topic) {
		_, err = admin.CreateTopic(ctx, -1, -1, nil, topic)
	}
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("making the topic %s: %w: create it, or allow this user to", topic, err)
	}
	return nil
}

// MessageLimit is the size of the largest batch that a topic takes, or Kafka's default if it will not say.
func MessageLimit(ctx context.Context, admin *kadm.Client, topic string) int32 {
	const most = 96 << 20
	described, _ := admin.DescribeTopicConfigs(ctx, topic) // reading a topic's settings is a right that we do not require
	for _, resource := range described {
		for _, setting := range resource.Configs {
			if n, err := strconv.Atoi(setting.MaybeValue()); setting.Key == "max.message.bytes" && err == nil {
				return int32(max(min(n, most), 512))
			}
		}
	}
	return usualLimit
}

// Package outbox writes dead letters and relays drift reports. Both arrive at least once.
package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// deliveryTimeout is below the time for which a target lets a transaction idle, since one waits for its dead letters.
const deliveryTimeout = 30 * time.Second

// usualLimit is just under the largest batch that Kafka takes by default.
const usualLimit = 1_000_000

// Outbox is safe for concurrent use.
type Outbox struct {
	client               *kgo.Client
	reports, deadLetters string
}

// Open makes the two topics if they are missing.
func Open(ctx context.Context, kafka []kgo.Opt, admin *kadm.Client, reports, deadLetters string) (*Outbox, error) {
	limits := map[string]int32{}
	for _, topic := range []string{reports, deadLetters} {
		if err := EnsureTopic(ctx, admin, topic); err != nil {
			return nil, err
		}
		limits[topic] = MessageLimit(ctx, admin, topic)
	}
	client, err := kgo.NewClient(append(slices.Clip(kafka),
		kgo.ProducerLinger(0), kgo.RecordDeliveryTimeout(deliveryTimeout),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 { return cmp.Or(limits[topic], usualLimit) }))...)
	return &Outbox{client: client, reports: reports, deadLetters: deadLetters}, err
}

// Close closes the connections.
func (o *Outbox) Close() { o.client.Close() }

// EnsureTopic makes a topic with the broker's defaults, unless it is there.
func EnsureTopic(ctx context.Context, admin *kadm.Client, topic string) error {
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

// deliver sends records in order. One that is too large for its topic goes as shorten makes it.
func (o *Outbox) deliver(ctx context.Context, records []*kgo.Record, shorten func(*kgo.Record) *kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	var again []*kgo.Record
	for _, result := range o.client.ProduceSync(ctx, records...) {
		if errors.Is(result.Err, kerr.MessageTooLarge) && shorten != nil {
			again = append(again, shorten(result.Record))
		} else if result.Err != nil {
			return fmt.Errorf("writing to the topic %s: %w", result.Record.Topic, result.Err)
		}
	}
	if len(again) == 0 {
		return nil
	}
	return o.deliver(ctx, again, nil)
}

func headers(pairs ...string) (all []kgo.RecordHeader) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			all = append(all, kgo.RecordHeader{Key: pair[0], Value: []byte(pair[1])})
		}
	}
	return all
}

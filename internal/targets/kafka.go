package targets

import (
	"context"
	"net/url"

	"github.com/driftgate/driftgate/internal/signin"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/kafka"
)

var kafkaKind = kind{dialect: kafka.Dialect(), scheme: "kafka", example: "kafka://host:9092", open: openKafka}

// splitKafka parts a URL into how to sign in, and the address that the sink is given.
func splitKafka(address string) (*signin.Kafka, string, error) {
	settings, own, err := signin.ParseURL(address, kafka.Parameters...)
	if err != nil {
		return nil, "", err
	}
	cluster, err := signin.New(settings)
	if err != nil {
		return nil, "", err
	}
	return cluster, (&url.URL{Scheme: "kafka", Host: cluster.Brokers(), RawQuery: own.Encode()}).String(), nil
}

func openKafka(ctx context.Context, address string, use Use) (sinks.Sink, error) {
	cluster, address, err := splitKafka(address)
	if err != nil {
		return nil, err
	}
	client, err := cluster.Connect(ctx)
	if err != nil {
		return nil, err
	}
	client.Close()
	return kafka.Open(ctx, address, kafka.Options{SignIn: cluster.Options(), Registry: use.Registry, Register: use.Register})
}

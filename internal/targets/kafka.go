package targets

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/acl"
	"github.com/driftgate/driftgate/internal/signin"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/kafka"
)

var kafkaKind = kind{dialect: kafka.Dialect(), scheme: "kafka", example: "kafka://host:9092", open: openKafka, lacks: kafkaLacks}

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

func kafkaLacks(ctx context.Context, address string, scope sinks.Scope) ([]sinks.Lack, error) {
	cluster, address, err := splitKafka(address)
	if err != nil {
		return nil, err
	}
	state, topics, prefixes, err := kafka.Topics(address, scope)
	if err != nil {
		return nil, err
	}
	auditor, err := acl.Open(ctx, cluster)
	if err != nil {
		return nil, err
	}
	defer auditor.Close()
	writing := []acl.Operation{acl.Write, acl.Create}
	needs := []acl.Need{
		{To: "keep its state in " + state, Kind: acl.Topic, Name: state, Operations: []acl.Operation{acl.Read, acl.Write, acl.Create}},
		{To: "write in transactions", Kind: acl.Transaction, Name: state + "-", Prefix: true, Operations: []acl.Operation{acl.Write}},
	}
	for _, prefix := range prefixes { // nobody is told that they must open every topic
		needs = append(needs, acl.Need{To: "write the topics that events will name", Kind: acl.Topic, Name: prefix, Prefix: true, Operations: writing, Optional: prefix == ""})
	}
	for _, topic := range topics {
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return prefix != "" && strings.HasPrefix(topic, prefix) }) {
			needs = append(needs, acl.Need{To: "write " + topic, Kind: acl.Topic, Name: topic, Operations: writing})
		}
	}
	return auditor.Lacks(ctx, needs...)
}

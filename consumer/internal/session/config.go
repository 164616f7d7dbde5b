package session

import (
	"cmp"
	"context"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/consumer/internal/deadline"
	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/consumer/internal/source"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// Config and Pipeline are public through package consumer, and so would any method be that was added to them.
// That is why this file has functions.

// Config is everything that one process consumes. The caller owns the sinks.
type Config struct {
	// Kafka says how to reach the brokers.
	Kafka []kgo.Opt
	// Reach, if not nil, takes the place of a client's first Ping, and explains its failure.
	Reach func(context.Context, *kgo.Client) error

	Group            string
	ReportsTopic     string
	DeadLettersTopic string
	// ReportsRegistry, if not nil, is where the reports' schema is registered. Reports then carry its id.
	ReportsRegistry *registry.Client

	Registry *registry.Client // may be nil
	Glue     *registry.Glue   // may be nil
	// Subject names the registry's subject for a source table's schemas.
	Subject func(topic string, source schema.Name) string
	// Register says that accepted schemas are added to their subjects.
	Register bool
	// DeadLetterIDs are schema ids whose records never wait for the registry to know them. "*" stands for all.
	DeadLetterIDs []string

	// TargetTimeout is how long a target may take over one batch or query before that counts as an outage.
	// 0 means 30 seconds.
	TargetTimeout time.Duration

	// Lineage, if not nil, knows of further readers of the tables.
	Lineage plan.Lineage
	// Narrowed says that the configuration has more pipelines than the one in Pipelines.
	Narrowed bool

	Pipelines []Pipeline
	Log       *slog.Logger
}

// Pipeline loads some topics into one target. Its progress is stored there under its Name.
type Pipeline struct {
	Name   string
	Labels map[string]string
	Topics []string
	// Pattern, if not nil, matches more topics.
	Pattern *regexp.Regexp
	Start   source.Start
	// System is whose type names an event has if it does not say.
	System schema.System
	// Format is that of the records. With "", each record's is detected.
	Format string
	// Columns are those of plain JSON. With none, they are inferred.
	Columns []events.Column
	Sink    sinks.Sink
	Router  routing.Router
	// SignalTopic is where a resync asks Debezium for a snapshot, and NotificationTopic where it learns that one has
	// ended. Either may be "".
	SignalTopic, NotificationTopic string
	// MaxTables bounds the tables that it loads. 0 means 10,000.
	MaxTables int
}

// GroupOf returns the consumer group that a pipeline joins. Each of several pipelines has its own, because each must
// see every partition of its topics.
func (c Config) GroupOf(p Pipeline) string {
	if len(c.Pipelines) == 1 && !c.Narrowed {
		return c.Group
	}
	return c.Group + "." + p.Name
}

// Brokers returns how a configuration reaches Kafka.
func Brokers(c Config) source.Brokers { return source.Brokers{Options: c.Kafka, Reach: c.Reach} }

// Targets lists each of a configuration's sinks once.
func Targets(c Config) (all []sinks.Sink) {
	for _, p := range c.Pipelines {
		if !slices.Contains(all, p.Sink) {
			all = append(all, p.Sink)
		}
	}
	return all
}

// WithDeadlines returns the configuration with target_timeout on every call to its targets.
func WithDeadlines(c Config) Config {
	wrapped := map[sinks.Sink]sinks.Sink{}
	for _, sink := range Targets(c) {
		wrapped[sink] = deadline.New(sink, TimeoutOf(c, sink))
	}
	return withSinks(c, wrapped)
}

// TimeoutOf returns target_timeout, whose default is longer for targets that ask to be called seldom.
func TimeoutOf(c Config, targets ...sinks.Sink) time.Duration {
	const defaultTimeout, polls = 30 * time.Second, 5
	return cmp.Or(c.TargetTimeout, max(defaultTimeout, polls*deadline.Paced(0, targets...)))
}

func withSinks(c Config, replacements map[sinks.Sink]sinks.Sink) Config {
	c.Pipelines = slices.Clone(c.Pipelines)
	for i, p := range c.Pipelines {
		c.Pipelines[i].Sink = replacements[p.Sink]
	}
	return c
}

// NewDecoder returns a decoder for a pipeline's records.
func NewDecoder(c Config, p Pipeline) *decode.Decoder {
	return &decode.Decoder{System: p.System, Format: p.Format, Columns: p.Columns, Registry: c.Registry, Glue: c.Glue}
}

// PartitionID returns the name under which a pipeline's progress through a partition is stored.
func PartitionID(p Pipeline, key source.PartitionKey, topicID string) state.Partition {
	return state.Partition{Pipeline: p.Name, Topic: key.Topic, TopicID: topicID, Number: key.Number}
}

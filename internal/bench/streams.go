package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/testservers"
	"github.com/driftgate/driftgate/registry"
)

const (
	rowsPerEvent = 1000
	rowsPerBatch = 50_000 // the daemon's default
)

type format int

const (
	extractResult format = iota
	avro
	plainJSON
	connectJSON
	debezium
)

// stream is what a topic carries. Its zero values stand for one of each.
type stream struct {
	format     format
	rows       int
	partitions int
	tables     int  // t0, t1 and so on, which the events take in turn
	width      int  // how many times each column is there
	drifts     bool // by a safe change in each batch
	padding    int  // random bytes in a header of each record, which cost a fetch and nothing more
	copy       int  // tells apart topics that are otherwise alike
}

// newTopic makes an empty topic, which is no other trial's.
func (b *bench) newTopic(ctx context.Context, partitions int) (string, error) {
	return b.topicOf(ctx, stream{partitions: partitions, copy: len(b.topics)})
}

// topicOf makes and fills a stream's topic the first time.
func (b *bench) topicOf(ctx context.Context, s stream) (string, error) {
	if topic, ok := b.topics[s]; ok {
		return topic, nil
	}
	topic := testservers.Name()
	if _, err := kadm.NewClient(b.producer).CreateTopic(ctx, int32(max(s.partitions, 1)), 1, nil, topic); err != nil {
		return "", err
	}
	b.topics[s] = topic
	b.producer.ForceMetadataRefresh()
	return topic, b.publish(ctx, topic, s)
}

func (b *bench) deleteTopics(ctx context.Context) error {
	_, err := kadm.NewClient(b.producer).DeleteTopics(ctx, slices.Collect(maps.Values(b.topics))...)
	return err
}

func (b *bench) avroSchema(ctx context.Context, topic string) (id int, err error) {
	var fields []string
	for _, c := range columns {
		fields = append(fields, fmt.Sprintf(`{"name": %q, "type": %s}`, c.name, c.avro))
	}
	client, err := registry.Open(ctx, registry.Options{URL: b.registry})
	if err != nil {
		return 0, err
	}
	verdict, err := client.Register(ctx, topic+"-value", registry.Verdict{Text: `{"type": "record", "name": "Order", "fields": [` + strings.Join(fields, ", ") + `]}`})
	return verdict.ID, err
}

func (b *bench) publish(ctx context.Context, topic string, s stream) error {
	schemaID, err := b.avroSchema(ctx, topic)
	failure := kgo.AbortingFirstErrPromise(b.producer)
	for i := 0; i < s.rows && err == nil; i++ {
		record := &kgo.Record{Topic: topic, Partition: int32(i % max(s.partitions, 1))}
		switch s.format {
		case avro:
			record.Value = sample(i).avro(schemaID)
		case plainJSON:
			record.Value = jsonObject(sample(i).cells())
		case connectJSON:
			record.Value = sample(i).connect()
		case debezium:
			record.Key, record.Value = sample(i).change()
		case extractResult:
			record.Value, err = s.event(i)
			i += s.rowsPerEvent() - 1
		}
		if s.padding > 0 {
			record.Headers = []kgo.RecordHeader{{Key: "padding", Value: make([]byte, s.padding)}}
			_, _ = rand.Read(record.Headers[0].Value) // it never fails
		}
		b.producer.Produce(ctx, record, failure.Promise())
	}
	return errors.Join(err, failure.Err())
}

func (s stream) rowsPerEvent() int { return rowsPerEvent / max(s.width, 1) }

// event has the rows from first on. A drifting stream widens status for each batch, and gets a column with every fifth.
func (s stream) event(first int) ([]byte, error) {
	schema, nulls := declared(), ""
	for n := 1; n < s.width; n++ {
		for _, c := range declared() {
			c["name"] = fmt.Sprint(c["name"], n)
			schema = append(schema, c)
		}
	}
	if changes := first / rowsPerBatch; s.drifts {
		schema[5]["dtype"] = fmt.Sprintf("varchar(%d)", 16+changes)
		for n := range changes / 5 {
			schema, nulls = append(schema, object{"name": fmt.Sprint("added", n), "dtype": "integer"}), nulls+",null"
		}
	}
	var rows []string
	for i := first; i < min(first+s.rowsPerEvent(), s.rows); i++ {
		rows = append(rows, "["+strings.Join(slices.Repeat(sample(i).cells(), max(s.width, 1)), ",")+nulls+"]")
	}
	return json.Marshal(struct {
		Source   object   `json:"source"`
		Schema   []object `json:"schema"`
		Artifact object   `json:"artifact"`
	}{
		object{"system": "postgres", "table": fmt.Sprint("t", first/rowsPerEvent%max(s.tables, 1))}, schema,
		object{"rows": json.RawMessage("[" + strings.Join(rows, ",") + "]")},
	})
}

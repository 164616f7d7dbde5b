package main

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/retry"
)

// idleLanes loads a row of 24 columns into each table from each partition, and then watches the daemon do nothing.
func (b *bench) idleLanes(ctx context.Context) (costs []cost, err error) {
	const tables, partitions, settling, span = 500, 24, 5 * time.Second, 30 * time.Second
	var j job
	j.topic, err = b.newTopic(ctx, partitions)
	if err != nil {
		return nil, err
	}
	var records []*kgo.Record
	for table := range tables {
		first := table * rowsPerEvent
		event, err := stream{rows: first + 1, tables: tables, width: 3}.event(first)
		if err != nil {
			return nil, err
		}
		for partition := range int32(partitions) {
			records = append(records, &kgo.Record{Topic: j.topic, Partition: partition, Value: event})
		}
	}
	if err := b.producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return nil, err
	}
	var watched *daemon
	var busy time.Duration
	err = b.withDatabase(ctx, func(db database) error {
		j.target = db.url
		return b.running(ctx, j, 1, func(daemons []*daemon) error {
			watched = daemons[0]
			if err := errors.Join(db.awaitLoaded(ctx, len(records), ""), retry.Sleep(ctx, settling)); err != nil {
				return err
			}
			before, err := watched.cpu()
			err = errors.Join(err, retry.Sleep(ctx, span))
			after, failure := watched.cpu()
			busy = after - before
			return errors.Join(err, failure)
		})
	})
	if err != nil {
		return nil, err
	}
	return []cost{{"peak memory", " MiB", float64(watched.peak), 256}, {"share of a core", "%", 100 * busy.Seconds() / span.Seconds(), 2}}, nil
}

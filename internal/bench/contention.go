package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/retry"
)

const (
	// joining is how long instances are given to share out the partitions.
	joining = 10 * time.Second
	// reporting is how long a session that has ended is given to hand in its counts.
	reporting = time.Second
)

// sendToEach sends each partition an event for the table t0. rows returns its rows.
func (b *bench) sendToEach(ctx context.Context, topic string, partitions int, schema string, rows func() string) error {
	var records []*kgo.Record
	for partition := range int32(partitions) {
		event := fmt.Appendf(nil, `{"source": {"system": "postgres", "table": "t0"}, "schema": [%s], "artifact": {"rows": [%s]}}`, schema, rows())
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: event})
	}
	return b.producer.ProduceSync(ctx, records...).FirstErr()
}

// blockedAlter brings a new column in every partition while a transaction that has read the table stays open.
func (b *bench) blockedAlter(instances int) func(context.Context) ([]cost, error) {
	const partitions, span = 32, 100 * time.Second
	return func(ctx context.Context) (costs []cost, err error) {
		var j job
		j.topic, err = b.newTopic(ctx, partitions)
		if err != nil {
			return nil, err
		}
		send := func(schema, row string) error {
			return b.sendToEach(ctx, j.topic, partitions, schema, func() string { return row })
		}
		err = b.withDatabase(ctx, func(db database) error {
			j.target = db.url
			return b.running(ctx, j, instances, func([]*daemon) error {
				err := errors.Join(retry.Sleep(ctx, joining), send(`["id", "bigint"]`, "[1]"), db.awaitLoaded(ctx, partitions, ""))
				if err != nil {
					return err
				}
				err = pgx.BeginFunc(ctx, db, func(pgx.Tx) error {
					if err := errors.Join(db.exec(ctx, "SELECT FROM t0"), send(`["id", "bigint"], ["added", "text"]`, `[2, "x"]`)); err != nil {
						return err
					}
					blocked, err := timeBlocked(ctx, db.url, span)
					costs = []cost{{"time that a reader waits", "%", 100 * blocked.Seconds() / span.Seconds(), 10}}
					return err
				})
				return errors.Join(err, db.awaitLoaded(ctx, 2*partitions, ""))
			})
		})
		return costs, err
	}
}

// timeBlocked reads the table again and again for a span of time, and adds up the reads that have had to wait.
func timeBlocked(ctx context.Context, url string, span time.Duration) (blocked time.Duration, err error) {
	const unhindered = 20 * time.Millisecond
	reader, err := pgx.Connect(ctx, url)
	if err != nil {
		return 0, err
	}
	over := after(span)
	err = await(ctx, 5*time.Millisecond, func() (bool, error) {
		started := time.Now()
		if _, err := reader.Exec(ctx, "SELECT count(*) FROM t0"); err != nil {
			return false, err
		}
		if took := time.Since(started); took > unhindered {
			blocked += took
		}
		return over()
	})
	return blocked, errors.Join(err, reader.Close(ctx))
}

// sharedKeys has two instances merge the same keys, in random order, for 20 seconds.
func (b *bench) sharedKeys(ctx context.Context) (costs []cost, err error) {
	const partitions, keys, rounds, rowsEach = 8, 500, 200, 50
	j := job{merges: true, version: "version"}
	j.topic, err = b.newTopic(ctx, partitions)
	if err != nil {
		return nil, err
	}
	random, latest, sent := rand.New(rand.NewPCG(1, 1)), map[int]int{}, 0
	someRows := func() string {
		var rows []string
		for _, key := range random.Perm(keys)[:rowsEach] {
			sent++
			latest[key], rows = sent, append(rows, fmt.Sprintf("[%d, %d]", key, sent))
		}
		return strings.Join(rows, ", ")
	}
	err = b.withDatabase(ctx, func(db database) error {
		j.target = db.url
		err := b.running(ctx, j, 2, func([]*daemon) error {
			return errors.Join(retry.Sleep(ctx, joining), pace(ctx, rounds, 100*time.Millisecond, func(int) error {
				return b.sendToEach(ctx, j.topic, partitions, `["id", "bigint"], ["version", "bigint"]`, someRows)
			}), db.awaitLoaded(ctx, sent, ""))
		})
		var deadlocks float64
		var got, want int
		for _, version := range latest {
			want += version
		}
		const query = "SELECT deadlocks, (SELECT sum(version) FROM t0) FROM pg_stat_database WHERE datname = current_database()"
		err = errors.Join(err, retry.Sleep(ctx, reporting), db.QueryRow(ctx, query).Scan(&deadlocks, &got))
		if err == nil && got != want {
			err = fmt.Errorf("the versions add up to %d, and should to %d", got, want)
		}
		costs = []cost{{"deadlocks", "", deadlocks, 0}}
		return err
	})
	return costs, err
}

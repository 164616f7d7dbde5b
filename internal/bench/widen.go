package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const lockBudget = 2 * time.Second // the default

const widenedViews = "CREATE VIEW stg AS SELECT id, n, note FROM t; CREATE VIEW notes AS SELECT id, note FROM stg"

func (b *bench) widen(ctx context.Context) error {
	topic, err := b.topicOf(ctx, stream{})
	if err != nil {
		return err
	}
	const event = `{"source": {"system": "postgres", "table": "t"}, "key": ["id"], "schema": [["id", "bigint"], ["n", "integer"], ["note", "text"]], "artifact": {"rows": []}}`
	if err := b.producer.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: []byte(event)}).FirstErr(); err != nil {
		return err
	}
	fmt.Printf("int primary key to bigint, under two views and a foreign key, %d rows, lock_budget %s\n\n%-12s %8s %13s %14s %8s %6s\n", b.rows, lockBudget,
		"", "took", "longest read", "longest write", "writes", "lost")
	const byHand = "DROP VIEW notes, stg; ALTER TABLE t ALTER COLUMN id TYPE bigint; " + widenedViews
	if _, err := b.underTraffic(ctx, "plain ALTER", func(db database) error { return db.exec(ctx, byHand) }); err != nil {
		return err
	}
	longest, err := b.underTraffic(ctx, "driftgate", func(db database) error {
		_, err := b.drain(ctx, job{topic: topic, target: db.url, rebuildsViews: true}, nil)
		return err
	})
	if err == nil && longest > lockBudget {
		err = errors.New("a client waited for longer than the budget")
	}
	return err
}

// client runs one statement after another, and remembers its longest wait.
type client struct {
	longest time.Duration
	count   int
}

func (c *client) run(ctx context.Context, url string, stop <-chan struct{}, next func(i int) string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	for ; err == nil; c.count++ {
		select {
		case <-stop:
			return conn.Close(ctx)
		case <-time.After(2 * time.Millisecond):
		}
		started := time.Now()
		_, err = conn.Exec(ctx, next(c.count))
		c.longest = max(c.longest, time.Since(started))
	}
	return err
}

// underTraffic widens a new table while one client reads through its views and another writes. Each write adds 1 to
// the sum of n: by an insert, by an update, or by an update that also changes the key.
func (b *bench) underTraffic(ctx context.Context, name string, widen func(database) error) (longest time.Duration, err error) {
	err = b.withDatabase(ctx, func(db database) error {
		err := db.exec(ctx, fmt.Sprintf(`CREATE TABLE t AS SELECT i AS id, 0 AS n, 'row ' || i AS note FROM generate_series(1, %d) i;
			ALTER TABLE t ADD PRIMARY KEY (id); %s;
			CREATE TABLE lines AS SELECT id AS t_id FROM t WHERE id %% 10 = 0 AND id < %[1]d; CREATE INDEX ON lines (t_id);
			ALTER TABLE lines ADD FOREIGN KEY (t_id) REFERENCES t; ANALYZE t, lines; CHECKPOINT`, b.rows, widenedViews))
		if err != nil {
			return err
		}
		var reader, writer client
		var clients errgroup.Group
		stop := make(chan struct{})
		clients.Go(func() error {
			return reader.run(ctx, db.url, stop, func(int) string { return fmt.Sprintf("SELECT note FROM notes WHERE id = %d", 1+rand.IntN(b.rows)) })
		})
		clients.Go(func() error {
			return writer.run(ctx, db.url, stop, func(i int) string {
				return []string{
					fmt.Sprintf("INSERT INTO t (id, n) VALUES (%d, 1)", b.rows+1+i),
					fmt.Sprintf("UPDATE t SET n = n + 1, id = -id WHERE id = %d", b.rows+i),
					fmt.Sprintf("UPDATE t SET n = n + 1 WHERE id = %d; INSERT INTO lines VALUES (%[1]d)", 1+rand.IntN(b.rows)),
				}[i%3]
			})
		})
		started := time.Now()
		err = widen(db)
		took := time.Since(started)
		close(stop)
		err = errors.Join(err, clients.Wait())
		if err != nil {
			return err
		}
		var sum, rows, moved, foreignKeys int
		var idType string
		err = db.QueryRow(ctx, `SELECT sum(n), count(*), count(*) FILTER (WHERE id < 0), min(pg_typeof(id)::text),
			(SELECT count(*) FROM pg_constraint WHERE confrelid = 't'::regclass AND convalidated) FROM stg`).Scan(&sum, &rows, &moved, &idType, &foreignKeys)
		fmt.Printf("%-12s %8s %13s %14s %8d %6d\n", name, took.Round(100*time.Millisecond),
			reader.longest.Round(time.Millisecond), writer.longest.Round(time.Millisecond), writer.count, writer.count-sum)
		if err == nil && (sum != writer.count || rows != b.rows+(writer.count+2)/3 || moved != (writer.count+1)/3 || idType != "bigint" || foreignKeys != 1) {
			err = fmt.Errorf("after %d writes: sum %d, %d rows, %d keys changed, id is %s, %d valid foreign keys",
				writer.count, sum, rows, moved, idType, foreignKeys)
		}
		longest = max(reader.longest, writer.longest)
		return err
	})
	return longest, err
}

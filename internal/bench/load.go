package main

import (
	"context"
	"fmt"
	"math/big"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/driftgate/driftgate/internal/testservers"
)

const (
	rowsPerEvent = 1000
	rowsPerBatch = 50_000 // the daemon's default
	rounds       = 3
	// digest is the same for two tables with the same rows.
	digest = `SELECT count(*) || ' rows, digest ' || sum(hashtextextended(t::text, 0)::numeric) FROM t`
)

var loadColumns = [][2]string{
	{"id", "bigint"}, {"customer", "integer"}, {"amount", "numeric(12,2)"}, {"ratio", "double precision"},
	{"paid", "boolean"}, {"status", "varchar(16)"}, {"note", "text"}, {"placed_at", "timestamptz"},
}

// sample gives row i as an event spells it, and as pgx takes it.
func sample(i int) (spelled, typed []any) {
	cents := int64(i) * 7919 % 100_000_000
	status := []string{"new", "paid", "packed", "shipped", "returned"}[i%5]
	note := fmt.Sprintf("order %d from the winter catalogue", i*31)
	at := time.Unix(1_790_000_000+int64(i), int64(i%1000)*1e6).UTC()
	ratio := float64(i%100_000) / 977
	amount := pgtype.Numeric{Int: big.NewInt(cents), Exp: -2, Valid: true}
	return []any{i, i % 50_000, fmt.Sprintf("%d.%02d", cents/100, cents%100), ratio, i%3 == 0, status, note, at},
		[]any{int64(i), int32(i % 50_000), amount, ratio, i%3 == 0, status, note, at}
}

func (b *bench) load(ctx context.Context) error {
	topic := testservers.Name()
	var rows [][]any
	for first := 0; first < b.rows; first += rowsPerBatch {
		var events []any
		var spelled [][]any
		for i := first; i < min(first+rowsPerBatch, b.rows); i++ {
			text, typed := sample(i)
			spelled, rows = append(spelled, text), append(rows, typed)
		}
		for chunk := range slices.Chunk(spelled, rowsPerEvent) {
			events = append(events, map[string]any{
				"source": map[string]string{"system": "postgres", "table": "t"}, "schema": loadColumns, "artifact": map[string]any{"rows": chunk},
			})
		}
		if err := b.publish(ctx, topic, events...); err != nil {
			return err
		}
	}
	fmt.Printf("%d rows of %d columns, %d to an event\n\n%5s %16s %16s %6s %12s\n", b.rows, len(loadColumns), rowsPerEvent,
		"round", "COPY rows/s", "daemon rows/s", "ratio", "peak memory")
	var ratios []float64
	highest := 0
	for round := 1; round <= rounds; round++ {
		peak := 0
		base, want, err := b.timed(ctx, func(_ string, conn *pgx.Conn) error { return copyThroughStaging(ctx, conn, rows) })
		if err != nil {
			return err
		}
		ours, got, err := b.timed(ctx, func(url string, _ *pgx.Conn) (err error) {
			peak, err = b.drainMeasured(ctx, topic, url)
			return err
		})
		if err != nil {
			return err
		}
		if got != want {
			return fmt.Errorf("the daemon loaded %s, and COPY %s", got, want)
		}
		ratios, highest = append(ratios, ours/base), max(highest, peak)
		fmt.Printf("%5d %16.0f %16.0f %6.2f %8d MiB\n", round, base, ours, ours/base, peak)
	}
	slices.Sort(ratios)
	fmt.Printf("\nmedian ratio %.2f, peak memory %d MiB; both tables had the same rows every time\n", ratios[rounds/2], highest)
	return nil
}

// timed returns the rows a second at which fill loads table t, and the table's digest.
func (b *bench) timed(ctx context.Context, fill func(string, *pgx.Conn) error) (rate float64, rows string, err error) {
	err = b.withDatabase(ctx, func(url string, conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, "CHECKPOINT"); err != nil {
			return err
		}
		started := time.Now()
		if err := fill(url, conn); err != nil {
			return err
		}
		rate = float64(b.rows) / time.Since(started).Seconds()
		return conn.QueryRow(ctx, digest).Scan(&rows)
	})
	return rate, rows, err
}

func copyThroughStaging(ctx context.Context, conn *pgx.Conn, rows [][]any) error {
	var names []string
	definition := ""
	for _, c := range loadColumns {
		names, definition = append(names, c[0]), definition+", "+c[0]+" "+c[1]
	}
	if _, err := conn.Exec(ctx, "CREATE TABLE t ("+definition[2:]+"); CREATE TEMPORARY TABLE stage (LIKE t) ON COMMIT DELETE ROWS"); err != nil {
		return err
	}
	for batch := range slices.Chunk(rows, rowsPerBatch) {
		err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			if _, err := tx.CopyFrom(ctx, pgx.Identifier{"stage"}, names, pgx.CopyFromRows(batch)); err != nil {
				return err
			}
			_, err := tx.Exec(ctx, "INSERT INTO t SELECT * FROM stage")
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// drainMeasured returns the daemon's peak resident memory in MiB. It reads /proc, because
// what wait reports includes this process's own memory at the time of the fork.
func (b *bench) drainMeasured(ctx context.Context, topic, url string) (peak int, err error) {
	command := b.drain(ctx, topic, url)
	if err := command.Start(); err != nil {
		return 0, err
	}
	done := make(chan error, 1)
	go func() { done <- command.Wait() }()
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid)) // gone once it has ended
		if m := highWater.FindSubmatch(status); m != nil {
			kilobytes, _ := strconv.Atoi(string(m[1]))
			peak = kilobytes >> 10
		}
		select {
		case err := <-done:
			return peak, err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

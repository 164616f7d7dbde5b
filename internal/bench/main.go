// Bench measures the real binary against a baseline in the same run. See docs/performance.md.
//
//	scripts/with-servers go run ./internal/bench load|widen [-rows N]
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/consumer"
	"github.com/driftgate/driftgate/internal/testservers"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// bench is the servers and the binary.
type bench struct {
	kafka, postgres string
	folder, binary  string
	rows            int
}

func run(ctx context.Context, args []string) (err error) {
	b := &bench{kafka: os.Getenv(testservers.KafkaVariable), postgres: os.Getenv(testservers.PostgresVariable)}
	benchmarks := map[string]struct {
		run  func(context.Context) error
		rows int
	}{"load": {b.load, 1_000_000}, "widen": {b.widen, 5_000_000}}
	if len(args) == 0 || benchmarks[args[0]].run == nil || b.kafka == "" || b.postgres == "" {
		return errors.New("usage: scripts/with-servers go run ./internal/bench load|widen [-rows N]")
	}
	flags := flag.NewFlagSet(args[0], flag.ContinueOnError)
	flags.IntVar(&b.rows, "rows", benchmarks[args[0]].rows, "how many rows")
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	if b.folder, err = os.MkdirTemp("", "driftgate-bench"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.folder)) }()
	b.binary = filepath.Join(b.folder, "driftgate")
	build := exec.CommandContext(ctx, "go", "build", "-o", b.binary, "github.com/driftgate/driftgate/cmd/driftgate")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := build.Run(); err != nil {
		return err
	}
	return benchmarks[args[0]].run(ctx)
}

// withDatabase lends an empty database.
func (b *bench) withDatabase(ctx context.Context, use func(url string, conn *pgx.Conn) error) error {
	url, drop, err := testservers.NewDatabase(ctx, b.postgres)
	if err != nil {
		return err
	}
	conn, err := pgx.Connect(ctx, url)
	if err == nil {
		err = errors.Join(use(url, conn), conn.Close(ctx))
	}
	return errors.Join(err, drop())
}

func (b *bench) publish(ctx context.Context, topic string, events ...any) error {
	records := make([]*kgo.Record, len(events))
	for i, event := range events {
		value, err := json.Marshal(event)
		if err != nil {
			return err
		}
		records[i] = &kgo.Record{Key: []byte("t"), Value: value}
	}
	return consumer.Publish(ctx, consumer.Config{Kafka: []kgo.Opt{kgo.SeedBrokers(b.kafka)}, Log: slog.Default()}, topic, records)
}

// drain is the daemon's command, with default settings.
func (b *bench) drain(ctx context.Context, topic, url string) *exec.Cmd {
	command := exec.CommandContext(ctx, b.binary, "run", "--drain", "--brokers", b.kafka, "--topic", topic, "--target", url, "--log-level", "warn")
	command.Stderr = os.Stderr
	return command
}

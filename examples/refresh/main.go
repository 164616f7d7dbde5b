// Refresh extracts PostgreSQL tables again whenever driftgate asks for that, so that a breaking change needs no person.
// The pipeline must have on_breaking: recreate.
//
//	SOURCE_URL=postgres://… go run ./examples/refresh -brokers 127.0.0.1:9092 -topic extracts public.orders=id
//
// Each argument is a source table and its key. The table's other extracts must carry the label source: schema.table,
// since a report names only the target table.
package main

import (
	"context"
	"database/sql"
	"flag"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/events"
)

var (
	brokers = flag.String("brokers", "127.0.0.1:9092", "Kafka's host:port")
	topic   = flag.String("topic", "extracts", "the topic of extracts")
	reports = flag.String("reports", "driftgate.reports", "the topic of reports")
	group   = flag.String("group", "refresh", "the consumer group that keeps this subscriber's place")
)

func main() {
	flag.Parse()
	// Only these tables are ever read, whatever a report says.
	keys := map[string][]string{}
	for _, arg := range flag.Args() {
		source, key, _ := strings.Cut(arg, "=")
		if !strings.Contains(source, ".") {
			log.Fatalf("write %s as SCHEMA.TABLE or SCHEMA.TABLE=KEY,…", arg)
		}
		keys[source] = strings.FieldsFunc(key, func(r rune) bool { return r == ',' })
	}
	if len(keys) == 0 || os.Getenv("SOURCE_URL") == "" {
		log.Fatal("set SOURCE_URL, and name at least one SCHEMA.TABLE")
	}
	if err := run(keys); err != nil {
		log.Fatal(err)
	}
}

func run(keys map[string][]string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	db, err := sql.Open("pgx", os.Getenv("SOURCE_URL"))
	if err != nil {
		return err
	}
	defer db.Close()
	kafka := kgo.SeedBrokers(strings.Split(*brokers, ",")...)
	publisher, err := events.NewPublisher(ctx, *topic, kafka)
	if err != nil {
		return err
	}
	defer publisher.Close()

	// If an extract fails, the group stays before its report, and the next start tries again.
	holds := events.Subscription{Kafka: []kgo.Opt{kafka}, Topic: *reports, Follow: true, Group: *group, Outcomes: []string{events.Held}}
	return events.Subscribe(ctx, holds, func(report events.DriftReport) error {
		key, ours := keys[report.Labels["source"]]
		if !report.RefreshRequired || !ours {
			return nil
		}
		schema, table, _ := strings.Cut(report.Labels["source"], ".")
		rows, err := db.QueryContext(ctx, "SELECT * FROM "+pgx.Identifier{schema, table}.Sanitize()) //nolint:rowserrcheck // PublishRows does
		if err != nil {
			return err
		}
		count, err := publisher.PublishRows(ctx, events.ExtractResult{
			Source: events.Source{System: "postgres", Schema: schema, Table: table},
			Labels: report.Labels, Key: key, Run: &events.Run{FullRefresh: true},
		}, rows)
		if err == nil {
			log.Printf("sent all %d rows of %s.%s, for report %s", count, schema, table, report.ID)
		}
		return err
	})
}

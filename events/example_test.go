package events_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	_ "modernc.org/sqlite"

	"github.com/driftgate/driftgate/events"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExamplePublisher_PublishRows() {
	ctx := context.Background()
	cluster := kfake.MustCluster() // in place of your Kafka
	defer cluster.Close()
	db, err := sql.Open("sqlite", ":memory:")
	check(err)
	defer db.Close()

	publisher, err := events.NewPublisher(ctx, "extracts", kgo.SeedBrokers(cluster.ListenAddrs()...))
	check(err)
	defer publisher.Close()
	rows, err := db.QueryContext(ctx, "SELECT 1 AS id, '19.90' AS amount UNION SELECT 2, '5.00'") //nolint:rowserrcheck // PublishRows does
	check(err)
	count, err := publisher.PublishRows(ctx, events.ExtractResult{
		Source: events.Source{Schema: "shop", Table: "orders"},
		// Only for columns whose type the driver does not know.
		Schema: []events.Column{{Name: "id", Dtype: "bigint"}, {Name: "amount", Dtype: "numeric(8,2)", Nullable: true}},
		Key:    []string{"id"},
		State:  []byte(`{"last_id": 2}`),
	}, rows)
	check(err)
	fmt.Println("sent", count, "rows")
	// Output: sent 2 rows
}

func ExampleSubscribe() {
	ctx := context.Background()
	cluster := kfake.MustCluster() // in place of your Kafka, with what driftgate would have put there
	defer cluster.Close()
	kafka := kgo.SeedBrokers(cluster.ListenAddrs()...)
	publisher, err := events.NewPublisher(ctx, "driftgate.reports", kafka)
	check(err)
	defer publisher.Close()
	created := `{"id": "A", "table": "landing.orders", "outcome": "created"}`
	held := `{"id": "B", "table": "landing.orders", "outcome": "held", "cause": "breaking_change"}`
	check(publisher.Send(ctx, kgo.StringRecord(created), kgo.StringRecord(held), kgo.StringRecord(held)))

	// A service would also set Follow and Group.
	holds := events.Subscription{Kafka: []kgo.Opt{kafka}, Outcomes: []string{events.Held}}
	check(events.Subscribe(ctx, holds, func(r events.DriftReport) error {
		fmt.Println(r.Table, "is held:", r.Cause)
		return nil
	}))
	// Output: landing.orders is held: breaking_change
}

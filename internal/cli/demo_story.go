package cli

import (
	"context"

	"github.com/driftgate/driftgate/consumer"
	"github.com/driftgate/driftgate/events"
)

const demoConfig = `
kafka: {brokers: [%q]}
schema_registry: {url: %q, auto_register_schemas: true}
connections: {demo: %s}
pipelines:
  - name: %[4]s
    source: {topics: [%[5]s]}
    sink: {table: {schema: %[4]s}}
`

const demoEvent = `{"source": {"system": "postgres", "schema": "public", "table": %q}, ` +
	`"schema": [%s], "key": ["id"], "artifact": {"rows": [%s]}}`

// scene is one event of the demo, and the report that it causes.
type scene struct {
	caption              string
	table, columns, rows string
	outcome              string // of the report to wait for, if there is one
}

const (
	customerColumns = `["id", "int"], ["name", "text"]`
	wideColumns     = `["id", "bigint"], ["amount", "numeric(12,2)"], ["coupon", "text"]`
)

var scenes = []scene{
	{
		"1. A producer sends its first orders and customers. The tables are created.",
		"orders", `["id", "int"], ["amount", "numeric(8,2)"], ["status", "int"]`, `[1, "19.90", 1], [2, "5.00", 2]`,
		events.Created,
	},
	{"", "customers", customerColumns, `[1, "Ada"]`, events.Created},
	{
		"2. Orders gain a column. That is safe, so it is added before the rows load.",
		"orders", `["id", "int"], ["amount", "numeric(8,2)"], ["coupon", "text"], ["status", "int"]`,
		`[3, "42.00", "WINTER", 1]`, events.Applied,
	},
	{
		"3. Ids and amounts outgrow their types. The columns are widened.",
		"orders", wideColumns + `, ["status", "int"]`, `[5000000000, "1234567890.12", null, 2]`, events.Applied,
	},
	{
		"4. The status turns from a number into text. That is breaking, so orders hold.",
		"orders", wideColumns + `, ["status", "text"]`, `[5000000001, "7.50", null, "shipped"]`, events.Held,
	},
	{"", "orders", wideColumns + `, ["status", "text"]`, `[5000000002, "12.00", null, "packed"]`, ""},
	{"5. Meanwhile customers, on the same topic, keep loading.", "customers", customerColumns, `[2, "Grace"]`, ""},
}

func (d *demo) story(ctx context.Context) error {
	for _, s := range scenes {
		if s.caption != "" {
			d.say("%s", s.caption)
		}
		err := d.send(ctx, s.table, s.columns, s.rows)
		if err == nil && s.outcome != "" {
			err = d.await(ctx, s.outcome)
		}
		if err != nil {
			return err
		}
	}
	if err := d.showRows(ctx, "customers", 2); err != nil {
		return err
	}
	d.say("6. Whoever is on call takes the first of those steps. Orders catch up from where they held.")
	approval := consumer.Approval{Tables: []string{d.tableName("orders").String()}, As: "convert", By: "the demo"}
	if _, err := consumer.Approve(ctx, d.config, approval); err != nil {
		return err
	}
	if err := d.await(ctx, events.Released); err != nil {
		return err
	}
	d.say("7. Every order is there once, and no value was lost.")
	return d.showRows(ctx, "orders", 6)
}

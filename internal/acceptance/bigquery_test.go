package acceptance

import (
	"strings"
	"testing"

	"github.com/driftgate/driftgate/internal/testservers"
)

func TestBigQueryFromEndToEnd(t *testing.T) {
	warehouse := testservers.BigQuery(t)
	w := newWorld(t, sqliteURL)
	w.config["connections"] = object{"dwh": warehouse.URL}
	w.options["batch"], w.options["partition_by"] = object{"max_wait": "1h"}, "month(day)" // which a drain does not sit out
	query := func(expression string) string {
		values, err := warehouse.Query(t.Context(), "SELECT "+expression+" FROM orders ORDER BY id")
		w.must(err)
		return strings.Join(values, " ")
	}
	table := warehouse.Dataset + ".orders"

	w.send(
		extract("orders", "id int!; day date; n int", `[1, "2026-01-01", 1], [2, "2026-01-02", 2], [3, "infinity", 3]`).keyed(),
		extract("orders", "id int!; day date; n decimal(30,0); note text", `[2, null, 20, "x"], [4, null, 4, null]`).keyed().deleting(`{"id": 1}`),
		extract("orders", "id int!; day date; n text; note text", `[5, null, "five", null]`).keyed(),
	)
	w.same("dead letters", w.drain(1).DeadLetters, 1)
	w.same("n", query("n"), "20 4")
	w.same("the column refused", w.deadLetters()[0]["column"], "day")

	w.options["batch"] = object{"max_wait": "10ms"}
	_, stop := w.daemon()
	w.cli(0, "approve", table, "--as", "new_column")
	w.eventually("the hold to lift", func() bool { return query("id") == "2 4 5" })
	stop()
	w.same("the generated column", query("__dpone__nc__n"), `null null "five"`)

	w.policy["on_breaking"] = "recreate"
	w.send(extract("orders", "id text!; day date", `["a", "2026-02-01"]`).keyed().refresh())
	w.drain(0)
	w.same("the new table", query("id"), `"a"`)
	w.same("a second drain", w.drain(0).Rows, 0)
	history, _ := w.cli(0, "history", table)
	w.mentions(strings.ToLower(history), "created", "applied", "held", "released", "recreated")
	w.mentions(w.last("created").DDL[1], "PARTITION BY DATE_TRUNC(`day`, MONTH)")
}

func TestBigQueryMergesWithinItsBudget(t *testing.T) {
	warehouse := testservers.BigQuery(t)
	w := newWorld(t, sqliteURL)
	w.config["connections"] = object{"dwh": warehouse.URL + "&bytes_per_day=1GB"}
	w.options["batch"] = object{"max_wait": "10ms"}
	query := func(sql string) string {
		values, err := warehouse.Query(t.Context(), sql)
		w.must(err)
		return strings.Join(values, " ")
	}
	const spec, first = "id int!; a int; b int; c int", "SELECT a FROM orders WHERE id = 0"
	w.send(extract("orders", spec, `[0, 1, 0, 0]`).keyed())
	w.drain(0)
	query("INSERT INTO orders (id, a, b, c) SELECT n, n, n, n FROM UNNEST(GENERATE_ARRAY(1, 400000)) AS n") // 12 MiB
	checked, _ := w.cli(0, "check")
	w.mentions(checked, "the daily bill", "bytes_per_day", "rows wait up to 18 min for "+warehouse.Dataset+".orders")

	_, stop := w.daemon()
	w.send(extract("orders", spec, `[0, 2, 0, 0]`).keyed())
	w.eventually("the first merge", func() bool { return query(first) == "2" })
	w.send(extract("orders", spec, `[0, 3, 0, 0]`).keyed())
	var status string
	w.eventually("the wait to show", func() bool {
		status, _ = w.cli(0, "status")
		return strings.Contains(status, "waiting_for_budget")
	})
	stop()
	w.mentions(status, "waiting for bytes_per_day")
	w.same("the row that waits", query(first), "2")
	w.drain(0)
	w.same("the row after a drain", query(first), "3")

	w.send(extract("orders", spec, `[0, 4, 0, 0]`).keyed())
	_, stop = w.daemon()
	w.eventually("another wait", func() bool {
		status, _ = w.cli(0, "status")
		return strings.Contains(status, "waiting_for_budget")
	})
	stop()
	w.config["connections"] = object{"dwh": warehouse.URL + "&bytes_per_day=100TB"}
	w.daemon()
	w.eventually("a daemon with a higher budget to merge it", func() bool { return query(first) == "4" })
}

package acceptance

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/testservers"
)

// asText gives the values of a source type as the same text in the source and in the target.
var asText = map[string][2]string{
	"json":                {"%s::jsonb::text", "%s::jsonb::text"},
	"hstore":              {"hstore_to_jsonb(%s)::text", "%s::jsonb::text"},
	"money":               {"%s::numeric::text", "%s::text"},
	"numeric":             {"trim_scale(%s)::text", "trim_scale(%s)::text"},
	"character":           {"%s::text", "rtrim(%s)"},
	"bit":                 {"%s::text", "CASE %[1]s::text WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE %[1]s::text END"},
	"inet":                {"abbrev(%s)", "%s"},
	"time with time zone": {"%s::text", "%s::timetz::text"},
}

// cells reads a table as text, by its id and column. side is 0 for the source, whose columns these are, and 1 for the target.
func (w *world) cells(db *sql.DB, table string, columns [][2]string, side int) (cells map[string]string) {
	var parts []string
	for _, c := range columns {
		value := fmt.Sprintf(cmp.Or(asText[c[1]][side], "%s::text"), `t."`+c[0]+`"`)
		parts = append(parts, fmt.Sprintf("('%s', quote_nullable(%s))", c[0], value))
	}
	id := "id"
	if strings.HasSuffix(table, "growing") {
		id = "region, id"
	}
	pairs, err := w.pairs(db, fmt.Sprintf("SELECT concat(%s, '.', cell.name), cell.value FROM %s t, LATERAL (VALUES %s) cell(name, value)", id, table, strings.Join(parts, ", ")))
	cells = map[string]string{"error": fmt.Sprint(err), "count": fmt.Sprint(len(pairs))}
	for _, pair := range pairs {
		cells[pair[0]] = pair[1]
	}
	return cells
}

func (w *world) pairs(db *sql.DB, query string) (all [][2]string, err error) {
	rows, err := db.QueryContext(w.t.Context(), query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var pair [2]string
		w.must(rows.Scan(&pair[0], &pair[1]))
		all = append(all, pair)
	}
	return all, rows.Err()
}

// differences lists the cells in which a schema of the target is not what the source's is.
func (w *world) differences(source *sql.DB, schema string) (all []string) {
	for _, table := range []string{"kinds", "large", "growing"} {
		columns, err := w.pairs(source, "SELECT attname, format_type(atttypid, NULL) FROM pg_attribute WHERE attnum > 0 AND attrelid = '"+table+"'::regclass")
		w.must(err)
		want, got := w.cells(source, table, columns, 0), w.cells(w.db, schema+"."+table, columns, 1)
		w.same("reading the source", want["error"], "<nil>")
		if got["error"] != want["error"] {
			want = map[string]string{"error": "none"}
		}
		for cell, value := range want {
			if got[cell] != value {
				all = append(all, fmt.Sprintf("%s.%s %s: %.150s, want %.60s\n", schema, table, cell, got[cell], value))
			}
		}
	}
	return all
}

func (w *world) awaitEqual(source *sql.DB, schemas ...string) {
	w.t.Helper()
	deadline := time.Now().Add(patience)
	for _, schema := range schemas {
		for differences := w.differences(source, schema); len(differences) > 0; differences = w.differences(source, schema) {
			time.Sleep(time.Second)
			if time.Now().After(deadline) {
				slices.Sort(differences)
				w.t.Fatal(len(differences), " differences:\n", differences[:min(len(differences), 40)])
			}
		}
	}
}

func TestRealDebezium(t *testing.T) {
	jars, address := testservers.DebeziumJars(t), testservers.Postgres(t)
	w := newWorld(t, postgresURL)
	source, err := sql.Open("pgx", address)
	w.must(err)
	defer source.Close()
	source.SetMaxOpenConns(1)
	script := func(name string) {
		text, err := os.ReadFile("testdata/debezium/" + name)
		w.must(err)
		for statement := range strings.SplitSeq(string(text), ";\n") {
			_, err := source.ExecContext(t.Context(), statement)
			w.must(err)
		}
	}
	script("snapshot.sql")

	parsed, err := url.Parse(address)
	w.must(err)
	forms := map[string]object{
		"envelope": {"heartbeat.interval.ms": 500, "provide.transaction.metadata": true, "column.propagate.source.type": ".*"},
		"flat": {
			"transforms": "unwrap", "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
			"transforms.unwrap.replace.null.with.default": false, "time.precision.mode": "adaptive_time_microseconds",
		},
	}
	var connectors []object
	var pipelines []any
	for form, settings := range forms {
		prefix := w.topic + "_" + form
		connectors = append(connectors, testservers.DebeziumPostgres(parsed, prefix, settings))
		topics := []string{prefix + ".transaction", "__debezium-heartbeat." + prefix, prefix + ".public.kinds", prefix + ".public.large", prefix + ".public.growing"}
		for _, topic := range topics {
			w.createTopic(topic, nil)
		}
		pipelines = append(pipelines, object{
			"name": form, "source": object{"topic_pattern": `(__debezium-heartbeat\.)?` + prefix + `(\.transaction|\.public\.(?P<name>.*))?`},
			"sink": object{"table": object{"schema": form, "name": "{name}"}, "options": w.options},
		})
	}
	w.config["pipelines"] = pipelines
	testservers.Connect(t, jars, connectors...)
	_, stop := w.daemon()
	w.awaitEqual(source, "envelope", "flat")
	for _, changes := range []string{"changes.sql", "key.sql"} {
		script(changes)
		w.awaitEqual(source, "envelope", "flat")
	}
	stop()
	w.same("dead letters", w.deadLetters(), []any{})
	w.same("holds", w.reports("held"), []any{})
	w.expect("SELECT count(*) FROM pg_tables WHERE schemaname IN ('envelope', 'flat')", "6")
}

// Debezium writes the rows from before and after an ALTER within one millisecond, to different partitions.
func TestOfTwoSchemasFromOneMillisecondTheLesserIsOlder(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.sink["table"] = object{"name": "t"}
	at := time.Now().Add(-time.Minute)
	send := func(partition int32, fields string) {
		value, _ := json.Marshal(object{"schema": connectStruct("", fields), "payload": object{"id": partition}})
		w.must(w.kafka.ProduceSync(t.Context(), &kgo.Record{Topic: w.topic, Partition: partition, Value: value, Timestamp: at}).FirstErr())
	}
	send(0, "id int64; note string")
	w.drain(0)
	send(1, "id int32")
	w.drain(0)
	at = at.Add(time.Millisecond)
	send(2, "id int64")
	w.drain(1)
	w.expect("SELECT id FROM t ORDER BY id", "0 1")
}

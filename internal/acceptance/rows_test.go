package acceptance

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// keyed is a record's key and value. An empty one is null.
type keyed struct{ key, value string }

func (w *world) sendKeyed(partition int32, all ...keyed) {
	w.t.Helper()
	var records []*kgo.Record
	for _, r := range all {
		bytes := func(text string) []byte { return append([]byte(nil), text...) }
		records = append(records, &kgo.Record{Topic: w.topic, Partition: partition, Key: bytes(r.key), Value: bytes(r.value)})
	}
	w.must(w.kafka.ProduceSync(w.t.Context(), records...).FirstErr())
}

func (w *world) intoT() { w.sink["table"] = object{"name": "t"} }

func byID(id int) string { return fmt.Sprintf(`{"id": %d}`, id) }

// framing registers the topic's next schema, and returns what goes before its messages.
func (w *world) framing(language sr.SchemaType, text string) string {
	w.t.Helper()
	if w.config["schema_registry"] == nil {
		w.useRegistry()
	}
	subject := w.topic + "-value"
	w.must(w.registry().SetCompatibility(w.t.Context(), sr.SetCompatibility{Level: sr.CompatNone}, subject)[0].Err)
	registered, err := w.registry().CreateSchema(w.t.Context(), subject, sr.Schema{Type: language, Schema: text})
	w.must(err)
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID)))
}

// avroWriter returns a function that writes rows, given as JSON, under the topic's next schema.
func (w *world) avroWriter(fields string) func(row string, args ...any) string {
	text := `{"type": "record", "name": "Row", "fields": [` + fields + `]}`
	prefix, writer := w.framing(sr.TypeAvro, text), avro.MustParse(text)
	return func(row string, args ...any) string {
		var tree any
		w.must(writer.DecodeJSON(fmt.Appendf(nil, row, args...), &tree))
		data, err := writer.AppendEncode([]byte(prefix), tree)
		w.must(err)
		return string(data)
	}
}

const (
	intID, longID = `{"name": "id", "type": "int"}`, `{"name": "id", "type": "long"}`
	optionalNote  = `, {"name": "note", "type": ["null", "string"], "default": null}`
)

func TestVersionsEndInOneTableInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"123", "321", "213", "132"} {
		t.Run(order, func(t *testing.T) {
			w := newWorld(t, postgresURL)
			w.intoT()
			records := map[rune]string{
				'1': w.avroWriter(intID)(`{"id": 1}`),
				'2': w.avroWriter(longID + optionalNote)(`{"id": 5000000000, "note": "n"}`),
				'3': w.avroWriter(longID + optionalNote + `, {"name": "tier", "type": "string", "default": "basic"}`)(`{"id": 3, "note": null, "tier": "gold"}`),
			}
			for i, version := range order {
				w.sendTo(w.topic, int32(i), records[version])
				w.drain(0)
			}
			w.expect("SELECT id, note, tier FROM t ORDER BY id", "1|NULL|basic 3|NULL|gold 5000000000|n|basic")
			w.same("subject", w.last("created").Origin.Subject, w.topic+"-value")
			w.same("version", w.last("created").Origin.SchemaVersion, int(order[0]-'0'))

			w.send(w.avroWriter(longID)(`{"id": 4}`))
			w.drain(1)
			w.mentions(w.last("held").Reason, "'note' is not in the source")
		})
	}
}

func TestAlternatingVersionsShareCommitsAndKeepTheirOrder(t *testing.T) {
	w := newWorld(t, postgresURL)
	w.intoT()
	w.options["batch"] = object{"max_wait": "1m"}
	older := w.avroWriter(intID + `, {"name": "n", "type": "int"}`)
	newer := w.avroWriter(longID + `, {"name": "n", "type": {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 0}}` + optionalNote)
	var all []keyed
	for id := range 300 {
		key := byID(id)
		all = append(all, keyed{key, older(`{"id": %d, "n": 1}`, id)}, keyed{key, newer(`{"id": %d, "n": "\u0002", "note": "kept"}`, id)}, keyed{key, older(`{"id": %d, "n": 3}`, id)})
		switch id % 100 {
		case 1:
			all = append(all, keyed{key, ""})
		case 2:
			all = append(all, keyed{key, ""}, keyed{key, older(`{"id": %d, "n": 4}`, id)})
		case 3:
			all = append(all, keyed{key, "\x00\x00\x7f\x00\x00"}, keyed{key, newer(`{"id": %d, "n": "\u0005", "note": "\u0000"}`, id)})
		}
	}
	w.sendKeyed(0, all...)
	w.same("dead letters", w.drain(0).DeadLetters, 6)
	w.expect("SELECT n, note, count(*) FROM t GROUP BY 1, 2 ORDER BY 1", "3|kept|294 4|NULL|3")
	w.expect("SELECT count(DISTINCT xmin::text) < 10 FROM t", "true")
	w.same("reports", outcomesOf(w.reports()), "created applied noted")
	for _, letter := range w.deadLetters() {
		var offset int
		_, err := fmt.Sscan(letter["offset"], &offset)
		w.must(err)
		w.same("a dead letter", keyed{letter["key"], letter["value"]}, all[offset])
		w.same("its column", letter["column"], map[bool]string{true: "note"}[len(letter["value"]) > 5])
	}
}

func TestRenamesHoldInBothDirections(t *testing.T) {
	t.Parallel()
	inProtobuf := func(w *world, fields, body string) string {
		return w.framing(sr.TypeProtobuf, `syntax = "proto3"; message Row { `+fields+` }`) + "\x00" + body
	}
	for name, versions := range map[string]func(*world) [2]string{
		"alias": func(w *world) [2]string {
			return [2]string{
				w.avroWriter(`{"name": "a", "type": "string"}, {"name": "b", "type": "string"}`)(`{"a": "1", "b": "x"}`),
				w.avroWriter(`{"name": "c", "type": "string", "aliases": ["a"]}, {"name": "b", "type": "string"}`)(`{"c": "2", "b": "y"}`),
			}
		},
		"swapped numbers": func(w *world) [2]string {
			return [2]string{inProtobuf(w, "string a = 1; string b = 2;", "\x0a\x011\x12\x01x"), inProtobuf(w, "string b = 1; string a = 2;", "\x0a\x012\x12\x01y")}
		},
	} {
		for first := range 2 {
			t.Run(fmt.Sprint(name, first), func(t *testing.T) {
				w := newWorld(t, sqliteURL)
				w.intoT()
				records := versions(w)
				w.send(records[first], records[1-first])
				w.drain(0)
				w.expect("SELECT * FROM t ORDER BY 1", "1|x 2|y")
			})
		}
	}
}

// changed writes Debezium's envelope for table src.t, with fields as Kafka Connect describes them.
func changed(fields, op, before, after string) string {
	row := `"type": "struct", "optional": true, "fields": [{"field": "id", "type": "int32"}, {"field": "body", "type": "string"}` + fields + `]`
	return fmt.Sprintf(`{"schema": {"type": "struct", "fields": [{"field": "before", %s}, {"field": "after", %[1]s}, {"field": "op", "type": "string"},
		{"field": "source", "type": "struct", "fields": [{"field": "schema", "type": "string"}, {"field": "table", "type": "string"}]}]},
		"payload": {"before": %s, "after": %s, "op": %q, "source": {"schema": "src", "table": "t"}}}`, row, before, after, op)
}

func created(id int) keyed {
	return keyed{byID(id), changed("", "c", "null", fmt.Sprintf(`{"id": %d, "body": "text"}`, id))}
}

func TestChangesApplyInOrderThroughRestarts(t *testing.T) {
	onEachTarget(t, func(w *world) {
		w.sendKeyed(0, keyed{byID(9), ""})
		w.drain(0)
		w.same("tables after a tombstone", len(w.status()), 0)

		const tier = `, {"field": "tier", "type": "string", "default": "basic"}`
		w.sendKeyed(0, created(1), created(2), created(3), keyed{byID(2), changed("", "d", `{"id": 2, "body": ""}`, "null")}, keyed{byID(2), ""},
			keyed{byID(1), changed(tier, "u", "null", `{"id": 1, "body": "__debezium_unavailable_value", "tier": "gold"}`)})
		w.drain(0)
		w.expect("SELECT id, body, tier FROM t ORDER BY id", "1|text|gold 3|text|basic")

		w.sendKeyed(0, keyed{byID(3), ""}) // all that compaction leaves of a delete
		w.same("dead letters", w.drain(0).DeadLetters, 0)
		w.expect("SELECT id FROM t", "1")
	})
}

func TestATombstoneNeverDeletesFromAnotherTable(t *testing.T) {
	w := newWorld(t, sqliteURL)
	other := func(r keyed) keyed { return keyed{r.key, strings.Replace(r.value, `"table": "t"`, `"table": "u"`, 1)} }
	w.sendKeyed(0, created(1), other(created(1)), other(keyed{byID(1), changed("", "d", "null", "null")}))
	w.drain(0)
	w.sendKeyed(0, keyed{byID(1), ""})
	w.drain(0)
	w.expect("SELECT count(*) FROM t UNION ALL SELECT count(*) FROM u", "1 0")

	w.sendKeyed(0, keyed{byID(1), `{"id": 1}`}, keyed{byID(1), ""}) // the connector now flattens, and sends no other delete
	w.drain(0)
	w.expect(`SELECT count(*) FROM t UNION ALL SELECT count(*) FROM "`+w.topic+`"`, "1 0")
}

func TestTombstonesFollowTheStrategy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		strategy    object
		key         string
		query, want string
	}{
		"append":      {object{"mode": "incremental_append"}, byID(1), "id", "1 2"},
		"no key":      {object{}, "1", "id", "1 2"},
		"ignored":     {object{"deletes": "ignore"}, byID(1), "id", "1 2"},
		"soft":        {object{"deletes": "soft"}, byID(1), "id, n, __dpone__deleted_at IS NULL", "1|5|0 2|5|1"},
		"plain key":   {object{"unique_key": "id"}, "1", "id", "2"},
		"any version": {object{"version_column": "n"}, byID(1), "id", "2"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, sqliteURL)
			w.intoT()
			w.sink["strategy"] = c.strategy
			w.sendKeyed(0, keyed{c.key, `{"id": 1, "n": 5}`}, keyed{c.key, ""}, keyed{strings.Replace(c.key, "1", "2", 1), `{"id": 2, "n": 5}`})
			w.same("dead letters", w.drain(0).DeadLetters, 0)
			w.expect("SELECT "+c.query+" FROM t ORDER BY id", c.want)
		})
	}
}

func TestATombstoneDeletesFromATableThatSomeoneElseMade(t *testing.T) {
	onEachTarget(t, func(w *world) {
		w.intoT()
		w.exec("CREATE TABLE t (id integer PRIMARY KEY, body text NOT NULL); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
		w.sendKeyed(0, keyed{byID(1), ""})
		w.drain(0)
		w.expect("SELECT id FROM t", "2")
		w.same("reports", len(w.reports()), 0)
	})
}

func TestATruncateHoldsUnlessAllowed(t *testing.T) {
	t.Parallel()
	for way, want := range map[string]string{"approve apply": "2", "approve skip": "1 2", "set apply": "2", "set ignore": "1 2"} {
		t.Run(way, func(t *testing.T) {
			w := newWorld(t, postgresURL)
			w.sendKeyed(0, created(1), keyed{"", changed("", "t", "null", "null")}, created(2))
			w.drain(1)
			w.expect("SELECT id FROM t", "1")
			how, as, _ := strings.Cut(way, " ")
			if steps := strings.Join(w.last("held").NextSteps, "\n"); how == "set" {
				w.mentions(steps, "on_truncate: "+as)
				w.options["on_truncate"] = as
			} else {
				w.mentions(steps, "--as "+as)
				w.cli(0, "approve", "t", "--as", as)
			}
			w.drain(0)
			w.expect("SELECT id FROM t ORDER BY id", want)
		})
	}
}

func TestPlainJSONGrowsItsTable(t *testing.T) {
	w := newWorld(t, postgresURL)
	w.intoT()
	w.options["flatten"] = 1
	w.sendKeyed(0, keyed{byID(1), `{"id": 1, "n": 9007199254740993, "tag": "gone", "later": null}`}, keyed{byID(2), `{"id": 2, "n": 0.5}`})
	w.sendKeyed(1, keyed{byID(3), `{"id": 3, "geo": {"lat": 1, "more": {"a": 1}}}`}, keyed{byID(4), `{"id": 4`})
	w.same("dead letters", w.drain(0).DeadLetters, 1)
	w.sendKeyed(0, keyed{byID(1), `{"id": 1, "n": 9007199254740993}`})
	w.drain(0)
	w.expect("SELECT id, n, tag, geo_lat, geo_more FROM t ORDER BY id", `1|9007199254740993|NULL|NULL|NULL 2|0.5|NULL|NULL|NULL 3|NULL|NULL|1|{"a": 1}`)
	w.expect("SELECT count(*) FROM information_schema.columns WHERE table_name = 't'", "5")

	w.sendKeyed(0, keyed{byID(5), `{"id": 5, "n": "many"}`}, keyed{byID(6), `{"id": 6, "n": 7}`})
	w.drain(1)
	w.same("change", w.last("held").Changes[0].ChangeType, "type_change")
	w.cli(0, "approve", "t", "--as", "new_column")
	w.drain(0)
	w.expect("SELECT n, __dpone__nc__n FROM t WHERE id > 4 ORDER BY id", "NULL|many NULL|7")
}

func TestAWholeNumberThenAFractionOnSQLite(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.intoT()
	w.send(`{"n": 9007199254740993}`, `{"n": 0.10000000000000000001}`)
	w.drain(0)
	w.expect("SELECT n FROM t", "9007199254740993 0.10000000000000000001")
}

func TestPlainJSONTakesTheTypesOfATableThatIsThere(t *testing.T) {
	w := newWorld(t, postgresURL)
	w.intoT()
	w.exec("CREATE TABLE t (id integer NOT NULL, at timestamptz, price numeric(6,2), notes text)")
	w.send(`{"id": 1, "at": "2026-01-01T00:00:00Z", "price": "1.50"}`, `{"id": 2, "at": "soon"}`, `{"price": 2}`, `{"id": 3, "price": 2.5}`)
	w.same("dead letters", w.drain(0).DeadLetters, 2)
	w.expect("SELECT id, extract(year FROM at), price FROM t ORDER BY id", "1|2026|1.50 3|NULL|2.50")
	w.same("reports", len(w.reports("applied", "held")), 0)
}

func TestDataAsKeysStopsAtTheCeiling(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.intoT()
	w.options["columns"] = object{"max_inferred": 3}
	w.send(`{"id": 1, "u1": 1}`, `{"id": 2, "u2": 1}`, `{"id": 3, "u3": 1}`, `{"id": 4}`)
	w.drain(1)
	w.same("cause", w.last("held").Cause, "too_many_columns")
	w.expect("SELECT * FROM t ORDER BY id", "1|1|NULL 2|NULL|1")
	w.options["columns"] = object{"max_inferred": 3, "include": "id"}
	w.drain(0)
	w.expect("SELECT count(*) FROM t", "4")
}

func TestARecordOfOneRowReplacesNothing(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.intoT()
	w.source["options"] = object{"columns": []any{object{"name": "id", "type": "bigint"}, []string{"payload", "json"}}}
	w.sink["strategy"] = object{"mode": "full_refresh"}
	w.send(`{"id": 1, "payload": [1]}`, `{"id": 2}`)
	w.drain(1)
	w.same("cause", w.last("held").Cause, "one_row_records")
	delete(w.sink, "strategy")
	w.drain(0)
	w.expect("SELECT * FROM t ORDER BY id", "1|[1] 2|NULL")
}

func TestABadRecordHoldsTheTableThatItsTopicFeeds(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.options["on_bad_record"], w.options["columns"] = "hold", object{"exclude": "ssn"}
	w.send(`{"id": 1, "ssn": "hunter2"}`, `hunter2`, `{"id": 1e9999, "ssn": "hunter2"}`, `{"id": 2}`)
	w.same("held", w.drain(1).Held, []string{w.topic})
	w.expect(`SELECT * FROM "`+w.topic+`"`, "1")
	delete(w.options, "on_bad_record")
	w.same("dead letters", w.drain(0).DeadLetters, 2)
	w.expect(`SELECT * FROM "`+w.topic+`"`, "1 2")
	all, _ := json.Marshal([]any{w.deadLetters(), w.reports()})
	w.mentions(string(all), "1e9999")
	if strings.Contains(string(all), "hunter2") {
		t.Errorf("an excluded value is in %s", all)
	}
}

func TestStrayJSONAmongEventsHoldsNoTable(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.intoT()
	w.send(row("1"), `{"hello": "world"}`, row("2"))
	w.sendKeyed(0, keyed{"t", ""})
	w.same("dead letters", w.drain(0).DeadLetters, 2)
	w.expect("SELECT id FROM t", "1 2")
}

func TestKnownSchemasFlowWhileTheRegistryIsDown(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.intoT()
	known, unseen := w.avroWriter(intID), w.avroWriter(intID+optionalNote)
	target, err := url.Parse(w.registrySettings()["url"].(string))
	w.must(err)
	var down atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if down.Load() {
			http.Error(out, "down", http.StatusServiceUnavailable)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(out, r)
	}))
	defer proxy.Close()
	w.registrySettings()["url"] = proxy.URL
	log, stop := w.daemon()
	defer stop()
	w.send(known(`{"id": 1}`))
	w.await("SELECT id FROM t", "1")

	down.Store(true)
	w.send(known(`{"id": 2}`), unseen(`{"id": 4, "note": "n"}`), known(`{"id": 5}`))
	w.eventually("a warning", func() bool { return strings.Contains(log.String(), "reading is waiting for a schema") })
	w.await("SELECT id FROM t", "1 2")
	w.sendTo(w.topic, 1, known(`{"id": 3}`))
	w.await("SELECT id FROM t", "1 2 3")
	down.Store(false)
	w.await("SELECT id FROM t", "1 2 3 4 5")
	w.same("dead letters", len(w.deadLetters()), 0)
}

func TestRequireRegisteredHoldsASchemaOfAnotherSubject(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.intoT()
	w.useRegistry()
	w.registrySettings()["require_registered"] = true
	text := `{"type": "record", "name": "Row", "doc": "` + w.topic + `", "fields": [` + intID + `]}`
	elsewhere, err := w.registry().CreateSchema(t.Context(), "elsewhere-"+w.topic, sr.Schema{Schema: text})
	w.must(err)
	w.send(string(binary.BigEndian.AppendUint32([]byte{0}, uint32(elsewhere.ID))) + "\x02")
	w.drain(1)
	w.mentions(strings.Join(w.last("held").NextSteps, "\n"), "Register the schema")
	w.framing(sr.TypeAvro, text)
	w.drain(0)
	w.expect("SELECT id FROM t", "1")
}

func TestAPlanOfRowsChangesNothing(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.intoT()
	w.sendKeyed(0, keyed{byID(1), `{"id": 1}`}, keyed{byID(1), `{"id": 1, "n": 1}`}, keyed{byID(1), ""})
	var s summary
	w.cliJSON(0, &s, "plan")
	w.same("plans", outcomesOf(s.Plans), "created applied")
	w.expect("SELECT count(*) FROM sqlite_master", "0")
}

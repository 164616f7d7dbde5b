package acceptance

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// origin writes the changes of one source table, each a second and a place in the log after the one before.
type origin struct {
	database string // "" writes a source that names none
	idType   string
	keyless  bool
	at       time.Time
	lsn      int
}

func newOrigin(database string) *origin {
	return &origin{database: database, idType: "int32", at: time.Now().Add(-24 * time.Hour), lsn: 1000}
}

func idRow(id int, body string) string { return fmt.Sprintf(`{"id": %d, "body": %q}`, id, body) }

func (o *origin) change(op string, id int, before, after string) keyed {
	o.at, o.lsn = o.at.Add(time.Second), o.lsn+8
	idField := fmt.Sprintf(`{"field": "id", "type": %q}`, o.idType)
	row := `"type": "struct", "optional": true, "fields": [` + idField + `, {"field": "body", "type": "string", "optional": true}]`
	r := keyed{value: fmt.Sprintf(`{"schema": {"type": "struct", "fields": [{"field": "before", %s}, {"field": "after", %[1]s},
		{"field": "op", "type": "string"}, {"field": "source", "type": "struct", "fields": [{"field": "name", "type": "string"},
		{"field": "db", "type": "string"}, {"field": "schema", "type": "string"}, {"field": "table", "type": "string"},
		{"field": "ts_ms", "type": "int64"}, {"field": "lsn", "type": "int64"}]}]},
		"payload": {"before": %s, "after": %s, "op": %q,
		"source": {"name": %q, "db": %[5]q, "schema": "src", "table": "t", "ts_ms": %d, "lsn": %d}}}`,
		row, cmp.Or(before, "null"), cmp.Or(after, "null"), op, o.database, o.at.UnixMilli(), o.lsn)}
	if !o.keyless && op != "t" {
		r.key = fmt.Sprintf(`{"schema": {"type": "struct", "fields": [%s]}, "payload": {"id": %d}}`, idField, id)
	}
	return r
}

func (o *origin) insert(id int, body string) keyed { return o.change("c", id, "", idRow(id, body)) }
func (o *origin) update(id int, body string) keyed { return o.change("u", id, "", idRow(id, body)) }

// remove writes a delete and its tombstone.
func (o *origin) remove(id int) []keyed {
	r := o.change("d", id, fmt.Sprintf(`{"id": %d, "body": null}`, id), "")
	return []keyed{r, {key: r.key}}
}

// expectReasons checks that the only table has one reason to need a snapshot for each of the given parts of a text.
func (w *world) expectReasons(parts ...string) {
	w.t.Helper()
	doubts := w.status()[0].NeedsSnapshot
	if len(doubts) != len(parts) {
		w.t.Fatalf("needs_snapshot is %v, want reasons with %q", doubts, parts)
	}
	for i, part := range parts {
		w.mentions(doubts[i].Reason, part)
	}
}

func TestTheSourcesLastChangeWinsWhicheverPartitionLoadsFirst(t *testing.T) {
	t.Parallel()
	for name, url := range map[string]func(*testing.T) string{"sqlite": sqliteURL, "postgres": postgresURL} {
		for _, deletes := range []string{"hard", "soft"} {
			t.Run(name+" "+deletes, func(t *testing.T) {
				w, source, random := newWorld(t, url), newOrigin("app"), rand.New(rand.NewPCG(16, 1))
				w.sink["strategy"], w.options["batch"] = object{"deletes": deletes}, object{"max_rows": 7, "max_wait": "10ms"}
				var partitions [3][]keyed
				rows := map[int]string{}
				for n := range 300 {
					if n == 150 {
						source.idType = "int64"
					}
					id, to := 10+random.IntN(30), &partitions[random.IntN(3)]
					if _, exists := rows[id]; exists && random.IntN(3) == 0 {
						delete(rows, id)
						*to = append(*to, source.remove(id)...)
						continue
					}
					rows[id] = fmt.Sprintf("%d|v%d", id, n)
					*to = append(*to, source.insert(id, fmt.Sprint("v", n)))
				}
				w.sendKeyed(2, partitions[2]...)
				w.drain(0)
				w.sendKeyed(0, partitions[0]...)
				w.sendKeyed(1, partitions[1]...)
				w.same("dead letters", w.drain(0).DeadLetters, 0)
				live := map[string]string{"soft": "WHERE __dpone__deleted_at IS NULL"}[deletes]
				w.expect("SELECT id, body FROM t "+live+" ORDER BY id", strings.Join(slices.Sorted(maps.Values(rows)), " "))
				w.expectReasons()
			})
		}
	}
}

func TestAChangeWinsThoughItsPositionWentBackwards(t *testing.T) {
	w, source := newWorld(t, postgresURL), newOrigin("app")
	w.sendKeyed(0, source.insert(1, "old"), source.insert(2, "old"))
	w.drain(0)
	source.lsn = 10 // A restore begins the log again.
	w.sendKeyed(1, source.update(1, "restored"))
	w.drain(0)
	w.expectReasons()

	source.lsn = 5000
	w.sendKeyed(0, source.update(2, "ahead"))
	source.at = source.at.Add(-time.Hour)
	w.sendKeyed(0, source.update(2, "set back"))
	w.drain(0)
	w.expect("SELECT body FROM t ORDER BY id", "restored set back")
	w.expectReasons("clock was set back")
}

func TestAConnectorsRepeatIsNoClockSetBack(t *testing.T) {
	w, source := newWorld(t, sqliteURL), newOrigin("app")
	first := source.insert(1, "first")
	source.at = source.at.Add(time.Hour)
	second := source.update(1, "second")
	w.sendKeyed(0, first, second, first, second)
	w.drain(0)
	w.expect("SELECT body FROM t", "second")
	w.expectReasons()
}

func TestAnUpdateWithoutItsLargeValueOvertakesTheChangeThatHadIt(t *testing.T) {
	onEachTarget(t, func(w *world) {
		source := newOrigin("app")
		w.sendKeyed(0, source.insert(1, "first"))
		w.drain(0)
		late := []keyed{source.update(1, "second"), source.insert(2, "other")}
		w.sendKeyed(1, source.update(1, "__debezium_unavailable_value"))
		w.drain(0)
		w.expectReasons()
		w.sendKeyed(0, late...)
		w.drain(0)
		w.expect("SELECT id FROM t ORDER BY id", "1 2")
		w.expectReasons("left out unchanged values")
	})
}

func TestATableWithoutPositionsSaysWhenOrderMayBeLost(t *testing.T) {
	t.Parallel()
	for reason, move := range map[string]func(*world, *origin){
		"": func(w *world, source *origin) { w.sendKeyed(1, source.insert(2, "b")) },
		"more than one partition": func(w *world, source *origin) {
			w.sendKeyed(0, source.update(1, "b"))
			w.sendKeyed(1, source.update(1, "c"))
		},
		"changed its type": func(w *world, source *origin) {
			source.idType = "int64"
			w.sendKeyed(0, source.insert(2, "b"))
		},
		"partitions were added": func(w *world, source *origin) {
			_, err := w.admin.UpdatePartitions(w.t.Context(), 4, w.topic)
			w.must(err)
			w.eventually("the new partition", func() bool {
				w.kafka.ForceMetadataRefresh()
				ends, err := w.admin.ListEndOffsets(w.t.Context(), w.topic)
				return err == nil && ends.Error() == nil && len(ends[w.topic]) == 4
			})
			w.sendKeyed(3, source.update(1, "b"))
		},
	} {
		t.Run(cmp.Or(reason, "no key moves"), func(t *testing.T) {
			w, source := newWorld(t, sqliteURL), newOrigin("app")
			w.exec("CREATE TABLE t (id integer PRIMARY KEY, body text)")
			w.sendKeyed(0, source.insert(1, "a"))
			w.drain(0)
			move(w, source)
			w.drain(0)
			w.expect("SELECT name FROM pragma_table_info('t')", "id body")
			w.expectReasons(slices.DeleteFunc([]string{reason}, func(part string) bool { return part == "" })...)
		})
	}
}

func TestFlattenedChangesSayWhenAKeyMoves(t *testing.T) {
	w := newWorld(t, sqliteURL)
	flattened := keyed{byID(1), `{"schema": {"type": "struct", "name": "app.src.t.Value", "fields": [{"field": "id", "type": "int32"}]},
		"payload": {"id": 1}}`}
	w.sendKeyed(0, flattened)
	w.sendKeyed(1, flattened)
	w.drain(0)
	w.expectReasons("more than one partition")
}

func TestAnUpdateThatChangesTheKeyLeavesNoOldRow(t *testing.T) {
	onEachTarget(t, func(w *world) {
		source := newOrigin("app")
		inserted := source.insert(1, "a")
		w.sendKeyed(1, source.change("u", 2, idRow(1, "a"), idRow(2, "a")))
		w.drain(0)
		w.sendKeyed(0, inserted, source.insert(3, "b"), source.change("u", 4, idRow(3, "b"), idRow(4, "b")))
		w.drain(0)
		w.expect("SELECT id, body FROM t ORDER BY id", "2|a 4|b")
	})
}

func TestATableWithoutAKey(t *testing.T) {
	t.Parallel()
	history := func(w *world) *origin {
		source := newOrigin("app")
		source.keyless = true
		const empty = `{"id": 3, "body": null}`
		early := []keyed{source.insert(1, "a"), source.insert(1, "a"), source.insert(2, "b"), source.change("c", 0, "", empty)}
		w.sendKeyed(1, source.change("u", 0, idRow(1, "a"), idRow(1, "z")), source.change("d", 0, idRow(2, "b"), ""))
		w.drain(0)
		w.sendKeyed(0, append(early, source.change("d", 0, empty, ""))...)
		w.same("dead letters", w.drain(0).DeadLetters, 0)
		return source
	}
	const all = "SELECT id, body FROM t ORDER BY id, body"
	t.Run("changes one equal row", func(t *testing.T) {
		onEachTarget(t, func(w *world) {
			source := history(w)
			w.expect(all, "1|a 1|z")
			w.expectReasons()
			w.sendKeyed(0, source.update(1, "y"), source.change("d", 0, "", ""))
			w.same("dead letters", w.drain(0).DeadLetters, 0)
			w.expect(all, "1|a 1|y 1|z")
			w.expectReasons("REPLICA IDENTITY FULL")
		})
	})
	t.Run("appends if told to", func(t *testing.T) {
		w := newWorld(t, sqliteURL)
		w.sink["strategy"] = object{"mode": "incremental_append"}
		history(w)
		w.expect("SELECT * FROM t ORDER BY id, body", "1|a 1|a 1|z 2|b 3|NULL")
		w.expectReasons()
	})
	t.Run("keeps the row of a refused update", func(t *testing.T) {
		w, source := newWorld(t, postgresURL), newOrigin("app")
		source.keyless = true
		w.exec("CREATE TABLE t (id integer, body text CONSTRAINT polite CHECK (body <> 'no'))")
		w.sendKeyed(0, source.insert(1, "a"), source.insert(1, "a"), source.change("u", 0, idRow(1, "a"), idRow(1, "no")))
		w.same("dead letters", w.drain(0).DeadLetters, 1)
		w.expect(all, "1|a 1|a")
		w.exec("ALTER TABLE t DROP CONSTRAINT polite")
		w.cli(0, "dead-letters", "replay")
		w.expect(all, "1|a 1|no")
	})
}

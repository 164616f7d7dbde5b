package acceptance

import (
	"strings"
	"testing"

	"github.com/driftgate/driftgate/internal/testservers"
)

// withField adds a field to the schema of a change whose body is "x". declaration follows the field's name.
func withField(r keyed, declaration string) keyed {
	r.value = strings.NewReplacer(
		`{"field": "body",`, `{"field": "n", "optional": true, `+declaration+`}, {"field": "body",`,
		`"body": "x"`, `"n": 1, "body": "x"`,
	).Replace(r.value)
	return r
}

func TestShardsThatAddAColumnWithDifferentDefaultsNeedASnapshot(t *testing.T) {
	t.Parallel()
	const first = `"type": "int32", "default": 5`
	for second, reasons := range map[string][]string{
		first: nil, `"type": "int32", "default": 6`: {"another default"}, `"type": "int32"`: {"another default"},
	} {
		t.Run(second, func(t *testing.T) {
			w, eu, us := newWorld(t, sqliteURL), newOrigin("eu"), newOrigin("us")
			w.options["key_includes_source"] = true
			w.sendKeyed(0, eu.insert(1, "x"), us.insert(1, "x"), withField(eu.insert(2, "x"), first), withField(us.insert(2, "x"), second))
			w.drain(0)
			w.expect("SELECT n FROM t ORDER BY id", "5 5 1 1")
			w.expectReasons(reasons...)
		})
	}
}

func TestARollbackInEnvelopesWithoutATimeNeedsASnapshot(t *testing.T) {
	w, source := newWorld(t, sqliteURL), newOrigin("app")
	records := []keyed{source.insert(1, "x"), withField(source.insert(2, "x"), `"type": "int32"`), source.insert(3, "x")}
	for i := range records {
		records[i].value = strings.ReplaceAll(records[i].value, "ts_ms", "other")
	}
	w.sendKeyed(0, records...)
	w.drain(0)
	w.expectReasons("an earlier schema has come back")
}

func TestAResyncClearsAMigrationOnlyIfItsWholeSnapshotCameAfterThat(t *testing.T) {
	t.Parallel()
	const standIn = `"type": "int32", "name": "io.debezium.time.Date", "default": 0`
	for name, c := range map[string]struct {
		earlyIn int32 // the partition of a row from before the migration, or -1
		reasons []string
	}{"whole": {-1, nil}, "in part": {0, []string{"a function"}}, "in one partition": {1, []string{"a function"}}} {
		t.Run(name, func(t *testing.T) {
			w, source := newWorld(t, sqliteURL), newOrigin("app")
			w.sendKeyed(0, source.insert(1, "x"), source.insert(2, "x"))
			w.drain(0)
			w.cli(0, "resync", "t")
			if c.earlyIn >= 0 {
				w.sendKeyed(c.earlyIn, marked(source.insert(1, "x"), "incremental"))
			}
			w.sendKeyed(0, marked(withField(source.insert(2, "x"), standIn), "incremental"))
			w.cli(0, "resync", "t", "--finish")
			w.drain(0)
			w.expectReasons(c.reasons...)
		})
	}
}

func TestAPersonFinishesTheResyncOfFlattenedRecords(t *testing.T) {
	onEachTarget(t, func(w *world) {
		row := func(id int, body string) keyed { return keyed{byID(id), idRow(id, body)} }
		w.sink["table"], w.sink["strategy"] = object{"name": "t"}, object{"mode": "incremental_merge", "unique_key": []string{"id"}}
		w.sendKeyed(0, row(1, "old"), row(2, "old"))
		w.sendKeyed(1, row(3, "old"))
		w.drain(0)
		stdout, _ := w.cli(0, "resync", "t")
		w.mentions(stdout, "--finish")
		w.cli(0, "resync", "t", "--finish")
		w.drain(1) // It has met no row.
		w.cli(0, "resync", "t", "--cancel")

		w.cli(0, "resync", "t")
		w.sendKeyed(0, row(1, "new"))
		w.drain(0)
		w.expect("SELECT count(*) FROM t", "3")
		w.sendKeyed(1, row(3, "new"))
		w.cli(0, "resync", "t", "--finish")
		w.drain(0)
		w.expect("SELECT id, body FROM t ORDER BY id", "1|new 3|new")
		w.cli(0, "verify", "t")
	})
}

func TestATombstoneAfterARestartSparesARowThatWasInsertedAgain(t *testing.T) {
	w, source := newWorld(t, sqliteURL), newOrigin("app")
	inserted, removal := source.insert(1, "first"), source.remove(1)
	w.sendKeyed(0, inserted, removal[0])
	w.sendKeyed(1, source.insert(1, "again"), source.insert(2, "other"))
	w.drain(0)
	w.sendKeyed(0, removal[1])
	w.drain(0)
	w.expect("SELECT body FROM t ORDER BY id", "again other")

	w.sendKeyed(0, source.remove(2)[1]) // Compaction has left this one without its delete.
	w.drain(0)
	w.expect("SELECT body FROM t ORDER BY id", "again")
}

// marked makes a change the row of a snapshot, with that value of source.snapshot.
func marked(r keyed, marker string) keyed {
	r.value = strings.NewReplacer(
		`{"field": "lsn",`, `{"field": "snapshot", "type": "string"}, {"field": "lsn",`,
		`"lsn": `, `"snapshot": "`+marker+`", "lsn": `, `"op": "c"`, `"op": "r"`,
	).Replace(r.value)
	return r
}

func TestAShardsTruncateRemovesItsOwnEarlierRowsAlone(t *testing.T) {
	t.Parallel()
	story := func(w *world) {
		eu, us := newOrigin("eu"), newOrigin("ü's")
		w.options["key_includes_source"] = true
		w.sendKeyed(0, eu.insert(1, "kept"), us.insert(1, "gone"))
		late, truncate := []keyed{eu.insert(2, "kept"), us.insert(2, "gone")}, us.change("t", 0, "", "")
		w.sendKeyed(1, us.insert(3, "kept"))
		w.drain(0)
		w.sendKeyed(0, truncate)
		w.drain(1)
		w.cli(0, "approve", "t", "--as", "apply")
		w.drain(0)
		w.sendKeyed(2, late...)
		w.drain(0)
		w.expectReasons()
		stdout, _ := w.cli(0, "verify", "t")
		w.mentions(stdout, "equal")
	}
	for name, url := range map[string]func(*testing.T) string{"sqlite": sqliteURL, "postgres": postgresURL} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, url)
			story(w)
			w.expect("SELECT id, body FROM t ORDER BY id", "1|kept 2|kept 3|kept")
		})
	}
	t.Run("clickhouse", func(t *testing.T) {
		d := testservers.ClickHouse(t)
		w := newWorld(t, func(*testing.T) string { return d.URL })
		story(w)
		w.must(d.Exec("SELECT throwIf(groupArray(body) != ['kept', 'kept', 'kept']) FROM {db}.t FINAL"))
	})
}

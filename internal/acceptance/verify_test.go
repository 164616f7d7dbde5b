package acceptance

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/consumer"
	"github.com/driftgate/driftgate/internal/testservers"
)

// verified checks the exit code of `driftgate verify`, and returns its tables.
func (w *world) verified(code int, args ...string) []consumer.Verified {
	w.t.Helper()
	var result struct{ Tables []consumer.Verified }
	w.cliJSON(code, &result, append([]string{"verify"}, args...)...)
	return result.Tables
}

// findings sums a result up, as in "differs rows=3 missing=1". It leaves out the counts that are 0.
func findings(r consumer.Verified) string {
	text := r.Verdict
	for _, count := range []struct {
		name string
		n    int64
	}{
		{"rows", r.Rows}, {"missing", r.Missing}, {"different", r.Different}, {"extra", r.Extra},
		{"unjudged", r.Unjudged}, {"letters", r.DeadLetters}, {"skipped", r.Skipped},
	} {
		if count.n != 0 {
			text += fmt.Sprintf(" %s=%d", count.name, count.n)
		}
	}
	if !r.Complete && r.Verdict != consumer.VerifiedNot {
		text += " incomplete"
	}
	return text
}

// verifies checks what is found in one table, and returns the notes.
func (w *world) verifies(table, want string) string {
	w.t.Helper()
	verdict, _, _ := strings.Cut(want, " ")
	r := w.verified(map[string]int{consumer.VerifiedDiffers: 3, consumer.VerifiedNot: 1}[verdict], table, "--values")[0]
	whole, _ := json.Marshal(r)
	w.same(string(whole), findings(r), want)
	return strings.Join(r.Notes, "\n")
}

func TestVerifyCatchesALostRowADoubledOneAndAChangedCell(t *testing.T) {
	t.Parallel()
	// change is the statement that sets a cell, since ClickHouse has its own.
	catches := func(w *world, exec func(string), change string) {
		const columns = "id int!; amount decimal(9,2); at timestamptz; note text"
		const rows = `[1, "1.50", "2026-03-01T10:00:00+02:00", "a"], [2, null, null, ""], [3, "-3", "2026-03-01T10:00:00.5Z", "é"]`
		w.send(extract("appended", columns, rows), extract("appended", columns, `[4, 4, null, "twice"], [4, 4, null, "twice"]`),
			extract("merged", columns, rows).keyed(), extract("merged", columns, `[1, 1, null, "b"], [4, 4, null, null], [5, 5, null, null]`).keyed().deleting(`{"id": 5}`),
			extract("refreshed", columns, `[9, 9, null, null]`).refresh(), extract("refreshed", columns, rows).refresh())
		w.drain(0)
		w.send(extract("merged", columns, `[2, 2, null, "not loaded yet"]`).keyed())
		all := func(code int) (found []string) {
			for _, r := range w.verified(code) {
				found = append(found, findings(r))
			}
			return found
		}
		w.same("before", all(0), []string{"equal rows=5", "equal rows=4", "equal rows=3"})
		exec("DELETE FROM {db}.merged WHERE id = 2")
		exec(fmt.Sprintf(change, "merged"))
		exec("INSERT INTO {db}.merged (id) VALUES (5)")
		exec("INSERT INTO {db}.appended SELECT * FROM {db}.appended WHERE id = 1")
		exec("DELETE FROM {db}.appended WHERE id = 4")
		exec(fmt.Sprintf(change, "refreshed"))
		w.same("after", all(3), []string{
			"differs rows=4 missing=2 extra=1", "differs rows=4 missing=1 different=1 extra=1", "differs rows=3 missing=1 extra=1",
		})
	}
	const update = "UPDATE {db}.%s SET note = 'e' WHERE id = 3"
	t.Run("sql", func(t *testing.T) {
		onEachTarget(t, func(w *world) {
			catches(w, func(statement string) { w.exec(strings.ReplaceAll(statement, "{db}.", "")) }, update)
		})
	})
	t.Run("clickhouse", func(t *testing.T) {
		d := testservers.ClickHouse(t)
		w := newWorld(t, func(*testing.T) string { return d.URL })
		catches(w, func(statement string) { w.must(d.Exec(statement)) }, "ALTER TABLE {db}.%s UPDATE note = 'e' WHERE id = 3 SETTINGS mutations_sync = 2")
	})
	t.Run("bigquery", func(t *testing.T) {
		warehouse := testservers.BigQuery(t)
		w := newWorld(t, func(*testing.T) string { return warehouse.URL })
		catches(w, func(statement string) {
			_, err := warehouse.Query(t.Context(), strings.ReplaceAll(statement, "{db}.", ""))
			w.must(err)
		}, update)
	})
}

func TestVerifyPrintsKeysAndValuesOnlyWhenAsked(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.send(extract("people", "id text!; email text", `["key-a", "secret-a"], ["key-b", "secret-b"]`).keyed())
	w.drain(0)
	w.exec("UPDATE people SET email = 'secret-c' WHERE id = 'key-a'; DELETE FROM people WHERE id = 'key-b'")
	for _, output := range []string{"text", "json"} {
		for flag, want := range map[string][]bool{"--log-level=debug": {false, false}, "--keys": {true, false}, "--values": {true, true}} {
			stdout, stderr := w.cli(3, "verify", flag, "-o", output)
			w.same(flag+": "+stdout, []bool{strings.Contains(stdout+stderr, "key-"), strings.Contains(stdout+stderr, "secret-")}, want)
		}
	}
	stdout, _ := w.cli(3, "verify", "--values")
	w.mentions(stdout, "column email differs in 1 row", `different id="key-a" in email, last changed at `+w.topic+"[0]@0",
		`expected email="secret-a"`, `found    email="secret-c"`, `missing id="key-b"`)
	w.same("examples", len(w.verified(3, "--keys", "--limit", "1")[0].Examples), 1)
	_, stderr := w.cli(1, "verify", "peple")
	w.mentions(stderr, "no table peple", "people")
}

func TestVerifyNeedsOnlyTheRightToRead(t *testing.T) {
	w := newWorld(t, postgresURL)
	w.send(extract("t", "id int!", "[1], [2]").keyed())
	w.drain(0)
	w.signInWith("SELECT")
	w.verifies("t", "equal rows=2")
}

func TestVerifyAccountsForDeadLettersAndReplays(t *testing.T) {
	w := newWorld(t, postgresURL)
	const columns = "id int!; n int"
	w.send(extract("merged", columns, "[1, 1]").keyed(), extract("appended", columns, "[1, 1]"))
	w.drain(0)
	w.exec("ALTER TABLE merged ADD CONSTRAINT small CHECK (n < 10); ALTER TABLE appended ADD CONSTRAINT small CHECK (n < 10)")
	const rows = `[1, 10], [2, "bad"], [3, 30], [4, 4]`
	w.send(extract("merged", columns, rows).keyed(), extract("appended", columns, rows))
	w.drain(0)
	w.verifies("merged", "equal rows=2 letters=3")
	w.verifies("appended", "equal rows=2 letters=3")
	w.exec("ALTER TABLE merged DROP CONSTRAINT small; ALTER TABLE appended DROP CONSTRAINT small")
	w.replay()
	w.verifies("merged", "equal rows=3 letters=2")
	w.verifies("appended", "equal rows=4 letters=1")
	w.exec("DELETE FROM merged WHERE id = 3; DELETE FROM appended WHERE id = 3")
	w.verifies("merged", "differs rows=2 missing=1 letters=2")
	w.verifies("appended", "differs rows=3 missing=1 letters=1")
}

func TestVerifyAccountsForHoldsSkipsAndResets(t *testing.T) {
	w := newWorld(t, sqliteURL)
	row := func(id int) event { return extract("t", "id int!; n int", fmt.Sprintf("[%d, 0]", id)) }
	w.send(row(1), extract("t", "id int!", "[2]"), row(3))
	w.drain(1)
	w.mentions(w.verifies("t", "equal rows=1"), "held")
	w.cli(0, "approve", "t", "--as", "skip")
	w.drain(0)
	w.verifies("t", "equal rows=2 skipped=1")

	w.send(row(4))
	w.cli(0, "reset", "t", "--to", "now")
	w.send(row(5))
	w.drain(0)
	w.verifies("t", "equal rows=3 skipped=2")

	w.cli(0, "reset", "t", "--to", "3")
	w.mentions(w.verifies("t", "not_checked"), "reset backwards")
	w.drain(0)
	w.mentions(w.verifies("t", "differs rows=5 extra=1 skipped=1"), "doubles")

	w.exec("DROP TABLE t")
	w.mentions(w.verifies("t", "not_checked"), "gone")
	w.cli(0, "reset", "t", "--to", "2")
	w.drain(0)
	w.verifies("t", "equal rows=3")
}

func TestVerifyFollowsRuns(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.pipeline["tables"] = object{"days": object{"strategy": object{"mode": "replace", "replace_by": "day"}}}
	part := func(table, run string, number int, last bool, rows string) event {
		return extract(table, "day int; n int", rows).part(run, number, last)
	}
	w.send(
		part("log", "a", 0, false, "[1, 1]"), part("log", "a", 0, false, "[1, 1]"), part("log", "a", 1, true, "[1, 2]"),
		part("days", "a", 0, true, "[1, 1], [2, 1], [null, 1]"), part("days", "b", 1, true, "[null, 2]"), part("days", "b", 0, false, "[2, 2], [2, 3]"),
		part("days", "a", 0, true, "[1, 1], [2, 1], [null, 1]"),
		part("days", "never whole", 0, false, "[1, 9]"), part("days", "c", 0, true, "[3, 1]"),
		part("whole", "a", 0, true, "[1, 1]").refresh(), part("whole", "b", 0, false, "[2, 1]").refresh(), extract("whole", "day int; n int", "[3, 1]"),
		part("whole", "b", 1, true, "[2, 2]").refresh(), part("whole", "open", 0, false, "[4, 1]").refresh(),
	)
	w.drain(0)
	w.expect("SELECT day, n FROM days ORDER BY 1, 2", "NULL|2 1|1 2|2 2|3 3|1")
	w.verifies("log", "equal rows=2")
	w.verifies("days", "equal rows=5 skipped=1")
	w.verifies("whole", "equal rows=3")
	w.exec("INSERT INTO days VALUES (2, 1); INSERT INTO whole VALUES (1, 1)")
	w.verifies("days", "differs rows=6 extra=1 skipped=1")
	w.verifies("whole", "differs rows=4 extra=1")
}

func TestVerifySaysWhatRetentionHasTaken(t *testing.T) {
	w := newWorld(t, sqliteURL)
	const columns = "id int!; n int"
	w.send(extract("merged", columns, "[1, 1], [2, 1]").keyed(), extract("refreshed", columns, "[1, 1]").refresh(),
		extract("merged", columns, "[2, 2], [3, 2]").keyed().deleting(`{"id": 4}`), extract("refreshed", columns, "[2, 2]").refresh())
	w.drain(0)
	w.expire(2)
	w.mentions(w.verifies("merged", "partly_checked rows=3 extra=1 incomplete"), "retention")
	w.verifies("refreshed", "equal rows=1")
	w.exec("UPDATE merged SET n = 0; INSERT INTO merged VALUES (4, 4)")
	w.verifies("merged", "differs rows=4 different=2 extra=2 incomplete")
}

func TestVerifyKnowsWhereAPipelineBegan(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.intoT()
	w.source["start"] = "latest"
	w.send(`{"n": 1}`)
	w.sendTo(w.topic, 1, `{"n": 2}`)
	w.drain(0)
	w.send(`{"n": 3}`)
	w.sendTo(w.topic, 1, `{"n": 4, "more": [1.50, {"b": 1, "a": null}]}`)
	w.drain(0)
	w.verifies("t", "equal rows=2")
	w.exec("DELETE FROM t")
	w.verifies("t", "differs missing=2")
}

func TestVerifyDoesNotBlameATableForWhatAPersonDid(t *testing.T) {
	w := newWorld(t, postgresURL)
	w.exec("CREATE TABLE adopted (id int PRIMARY KEY, n int, seen timestamptz DEFAULT now()); INSERT INTO adopted VALUES (0, 0)")
	w.send(extract("adopted", "id int!; n int", "[1, 1]").keyed(),
		extract("renamed", "id int!; country text", `[1, "Peru"]`).keyed(), extract("renamed", "id int!; name text", `[2, "Mali"]`).keyed())
	w.drain(1)
	w.exec("ALTER TABLE renamed RENAME country TO name")
	w.drain(0)
	w.mentions(w.verifies("adopted", "partly_checked rows=2 extra=1 incomplete"), "rows from before")
	w.mentions(w.verifies("renamed", "partly_checked rows=2 unjudged=1"), "value in name")
}

func TestVerifyDoubtsAColumnWhoseNameWasUsedAgain(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.send(extract("t", "id int!; a int", "[1, 1]").keyed(), extract("t", "id int!; b int", "[2, 2]").keyed())
	w.drain(1)
	w.exec("ALTER TABLE t RENAME a TO b")
	w.send(extract("t", "id int!; b int; a int", "[3, 3, 9]").keyed())
	w.drain(0)
	w.mentions(w.verifies("t", "partly_checked rows=3 unjudged=2"), "column a was added after")
}

func TestVerifySaysWhenTheConfigurationHasChanged(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.send(extract("t", "id int", "[1]"))
	w.drain(0)
	w.sink["table"] = object{"name": "other"}
	w.send(extract("t", "id int", "[2]"))
	w.drain(0)
	w.mentions(w.verifies("t", "partly_checked rows=1 extra=1 incomplete"), "sends it none")
	w.mentions(w.verifies("other", "differs rows=1 missing=1"), "configuration")
}

func TestVerifyRefusesALogThatIsNotTheOneLoaded(t *testing.T) {
	w := newWorld(t, sqliteURL)
	broker := w.onOwnBroker(withoutTopicIDs())
	w.send(extract("t", "id int", "[1]"))
	w.drain(0)
	broker.remakeTopic()
	w.send(extract("t", "id int", "[2]"))
	w.mentions(w.verifies("t", "not_checked"), "other records")
}

func TestVerifyKnowsThatCompactionRemovesRecords(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.intoT()
	w.sink["strategy"] = object{"mode": "incremental_append"}
	w.sendKeyed(0, keyed{"a", `{"n": 1}`}, keyed{"b", `{"n": 2}`}, keyed{"b", `{"n": 3}`})
	w.drain(0)
	w.compact(1, func() { w.sendKeyed(0, keyed{"c", `{"n": 4}`}) })
	w.mentions(w.verifies("t", "partly_checked rows=3 extra=1 incomplete"), "compaction")
}

func TestVerifyFollowsSchemasThatChange(t *testing.T) {
	onEachTarget(t, func(w *world) {
		w.intoT()
		w.policy["on_type_change"], w.policy["on_removed_column"] = "new_column", "ignore"
		w.sink["strategy"] = object{"unique_key": "id"}
		const ratio, n = `, {"name": "ratio", "type": "float"}`, `, {"name": "n", "type": "int"}`
		first := w.avroWriter(intID + ratio + n + optionalNote)
		second := w.avroWriter(longID + `, {"name": "ratio", "type": "double"}, {"name": "n", "type": "string"}, {"name": "tier", "type": "string", "default": "basic"}`)
		w.send(first(`{"id": 1, "ratio": 0.1, "n": 1, "note": {"string": "kept"}}`), first(`{"id": 2, "ratio": 0.2, "n": 2, "note": null}`),
			second(`{"id": 1, "ratio": 0.1, "n": "one", "tier": "gold"}`), first(`{"id": 3, "ratio": 0.3, "n": 3, "note": null}`))
		w.drain(0)
		w.verifies("t", "equal rows=3")
		w.exec("UPDATE t SET tier = 'gold', note = NULL")
		w.verifies("t", "differs rows=3 different=3")
	})
}

func TestVerifyCannotOrderPartitionsWithoutPositions(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.sendTo(w.topic, 1, extract("t", "id int!; n int", "[1, 1]").keyed())
	w.drain(0)
	w.send(extract("t", "id int!; n int", "[1, 2]").keyed())
	w.drain(0)
	w.verifies("t", "equal rows=1")
	w.exec("UPDATE t SET n = 1")
	w.verifies("t", "partly_checked rows=1 unjudged=1")
	w.exec("UPDATE t SET n = 3")
	w.verifies("t", "differs rows=1 different=1")
}

func TestVerifyRefusesATopicAsATarget(t *testing.T) {
	w := topicWorld(t)
	w.send(extract("orders", "id int!", "[1]"))
	w.drain(0)
	w.mentions(findings(w.verified(1)[0]), consumer.VerifiedNot)
}

func TestVerifyFindsNothingWrongWhileTheDaemonLoads(t *testing.T) {
	onEachTarget(t, func(w *world) {
		send := func(n int) {
			w.send(extract("appended", "id int!", numbered(n*20, 20, "[%d]")),
				extract("merged", "id int!; n int", numbered(n%50, 20, fmt.Sprintf("[%%d, %d]", n))).keyed().deleting(byID(n%70)))
		}
		send(0)
		w.drain(0)
		w.daemon()
		stop, stopped := make(chan struct{}), make(chan struct{})
		go func() {
			defer close(stopped)
			for n := 1; ; n++ {
				select {
				case <-stop:
					return
				default:
					send(n)
				}
			}
		}()
		defer func() { close(stop); <-stopped }()
		var rows int64
		for growths := 0; growths < 6; {
			tables := w.verified(0, "--values")
			w.same("verdicts", []string{tables[0].Verdict, tables[1].Verdict}, []string{"equal", "equal"})
			if tables[0].Rows > rows {
				rows, growths = tables[0].Rows, growths+1
			}
		}
	})
}

package acceptance

import (
	"strings"
	"testing"
)

// sendShard sends records to the first partition of a topic.
func (w *world) sendShard(topic string, all ...keyed) {
	w.t.Helper()
	other := *w
	other.topic = topic
	other.sendKeyed(0, all...)
}

func TestASecondDatabaseHoldsUntilTheKeyIncludesTheSource(t *testing.T) {
	w := newWorld(t, postgresURL)
	eu, us, usTopic := newOrigin("eu"), newOrigin("us"), w.withNeighbor(false)
	w.sendKeyed(0, eu.insert(1, "eu"), eu.insert(2, "eu"))
	w.drain(0)
	w.sendShard(usTopic, us.insert(1, "us"))
	w.drain(1)
	held := w.last("held")
	w.same("changes", changeTypes(held.Changes), []string{"name_collision"})
	w.mentions(held.Reason, "eu.eu.src.t", "us.us.src.t")
	w.mentions(strings.Join(held.NextSteps, "\n"), "key_includes_source: true")

	w.options["key_includes_source"] = true
	w.drain(1)
	held = w.last("held")
	w.mentions(held.Reason, "(id) -> (id, __dpone__source)")
	w.exec(held.NextSteps[len(held.NextSteps)-2])
	w.sendKeyed(0, eu.update(2, "updated"))
	w.drain(0)
	w.expect("SELECT id, body, __dpone__source FROM t ORDER BY 1, 2", "1|eu|eu.eu.src.t 1|us|us.us.src.t 2|updated|eu.eu.src.t")
}

func TestEachDatabaseGetsATableByItsName(t *testing.T) {
	w, eu, us := newWorld(t, sqliteURL), newOrigin("eu"), newOrigin("us")
	usTopic := w.withNeighbor(false)
	w.sink["table"] = object{"name": "{database}_{table}"}
	w.sendKeyed(0, eu.insert(1, "eu"), eu.insert(2, "eu"))
	w.sendShard(usTopic, us.insert(1, "us"), us.insert(2, "us"))
	w.drain(0)
	w.sendShard(usTopic, us.remove(2)[1]) // all that compaction leaves of a delete
	w.same("dead letters", w.drain(0).DeadLetters, 0)
	w.expect("SELECT id, body FROM eu_t UNION ALL SELECT id, body FROM us_t", "1|eu 2|eu 1|us")
}

func TestNoChangeOfOneShardTouchesAnothersRows(t *testing.T) {
	t.Parallel()
	for _, layout := range []string{"a topic each", "one topic", "no key"} {
		t.Run(layout, func(t *testing.T) {
			w, eu, us := newWorld(t, postgresURL), newOrigin("eu"), newOrigin("us")
			usTopic := w.withNeighbor(false)
			if layout == "one topic" {
				usTopic = w.topic
			}
			eu.keyless, us.keyless = layout == "no key", layout == "no key"
			w.options["key_includes_source"], w.options["on_truncate"] = true, "apply"
			w.sendKeyed(0, eu.insert(1, "a"), eu.insert(2, "a"))
			w.sendShard(usTopic, us.insert(1, "a"), us.insert(2, "a"))
			w.drain(0)
			deleted := us.change("d", 2, idRow(2, "a"), "")
			w.sendShard(usTopic, us.change("u", 1, idRow(1, "a"), idRow(1, "b")), deleted, keyed{key: deleted.key}, us.change("t", 0, "", ""))
			if !us.keyless {
				w.sendShard(usTopic, us.insert(3, "c"))
				w.same("dead letters", w.drain(0).DeadLetters, 0)
				w.expect("SELECT left(__dpone__source, 2), id, body FROM t ORDER BY 1, 2", "eu|1|a eu|2|a us|3|c")
				w.expectReasons()
				return
			}
			w.same("dead letters", w.drain(1).DeadLetters, 0)
			w.mentions(w.last("held").Reason, "us.us.src.t was truncated")
			w.cli(1, "approve", "t", "--as", "apply")
			w.cli(0, "approve", "t", "--as", "skip")
			w.drain(0)
			w.expect("SELECT left(__dpone__source, 2), id, body FROM t ORDER BY 1, 2", "eu|1|a eu|2|a us|1|b")
			w.expectReasons("truncated")
		})
	}
}

// Changes that name no database leave the state as a release did that stored none.
func TestDatabasesThatAlreadyShareATableGoOnLoading(t *testing.T) {
	w, unnamed := newWorld(t, sqliteURL), newOrigin("")
	usTopic := w.withNeighbor(true)
	w.sendKeyed(0, unnamed.insert(1, "eu"))
	w.sendShard(usTopic, unnamed.insert(2, "us"))
	w.drain(0)
	w.sendKeyed(0, newOrigin("eu").insert(3, "eu"))
	w.drain(0)
	w.expectReasons()
	w.sendKeyed(1, newOrigin("eu").insert(4, "eu"))
	w.sendShard(usTopic, newOrigin("us").insert(5, "us"))
	w.drain(0)
	w.expect("SELECT count(*) FROM t", "5")
	w.expectReasons("both load into the table")
}

func TestANewTopicIsNotTakenForTheDatabaseThatATableHad(t *testing.T) {
	w := newWorld(t, sqliteURL)
	usTopic := w.withNeighbor(false)
	w.sendKeyed(0, newOrigin("").insert(1, "eu"))
	w.drain(0)
	w.sendShard(usTopic, newOrigin("us").insert(1, "us"))
	w.drain(1)
	w.same("changes", changeTypes(w.last("held").Changes), []string{"name_collision"})
	w.expect("SELECT body FROM t", "eu")
}

package acceptance

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/internal/testservers"
)

func TestNoEventNamesAShadowOrARetiredTable(t *testing.T) {
	onEachTarget(t, func(w *world) {
		w.policy["on_breaking"] = "recreate"
		for _, table := range []string{"t", strings.Repeat("long", 15)} {
			w.send(extract(table, "id int", "[1]"), extract(table+"__dpone__new", "id int", "[66]"))
			w.drain(0)
			w.send(extract(table, "id text", `["2"]`).refresh())
			w.drain(0)
			retired := strings.TrimPrefix(strings.Fields(w.last(events.Recreated).Reason)[6], "public.")
			w.send(extract(retired, "id int", "[66]"))
			w.drain(0)
			w.expect("SELECT id FROM "+retired, "1")
			w.mentions(fmt.Sprint(w.last(events.Created).Changes), "name_mapping")
		}
	})
}

func TestNoEventNamesOurOwnTopics(t *testing.T) {
	w := newWorld(t, func(t *testing.T) string {
		return "kafka://" + testservers.RealKafka(t) + "?state_topic=" + testservers.Name()
	})
	w.send(extract(w.topic+".reports", "id int", "[1]"), extract(strings.ToUpper(w.topic+".dead"), "id int", "[1]"))
	s := w.drain(0)
	w.same("rows and dead letters", []int{s.Rows, s.DeadLetters}, []int{0, 2})
}

func TestNextStepsCanBePastedIntoAShell(t *testing.T) {
	w := newWorld(t, sqliteURL)
	names := []string{"--all", "a'; echo pwned; '", "$(echo pwned) `echo pwned`", `a\'; echo pwned #`, "two\necho pwned", "e\x1b[2J\u009b\u202e", "x --as apply y"}
	for _, name := range names {
		w.send(extract(name, "id int", "[1]"), extract(name, "id date", "[null]"))
	}
	w.drain(len(names))
	for _, args := range [][]string{{"status"}, {"status", "-o", "json"}, {"plan"}, {"plan", "-o", "json", "--log-format", "json"}} {
		stdout, stderr := w.cli(2, args...)
		w.same(fmt.Sprint("what steers a terminal in ", args), strings.ContainsAny(stdout+stderr, "\x1b\u009b\u202e"), false)
	}
	history, _ := w.cli(0, "history", names[5])
	reports, _ := w.cli(0, "reports", "-o", "json")
	w.same("what steers a terminal in history or reports", strings.ContainsAny(history+reports, "\x1b\u009b\u202e"), false)

	status, _ := w.cli(2, "status")
	var approved []string
	for line := range strings.Lines(status) {
		if !strings.Contains(line, "driftgate approve ") || !strings.Contains(line, " --as skip ") {
			continue
		}
		words, err := exec.CommandContext(t.Context(), "bash", "-c", `driftgate() { printf '%s\0' "$@"; };`+line).Output()
		w.must(err)
		args := strings.Split(strings.TrimSuffix(string(words), "\x00"), "\x00")
		stdout, _ := invoke(t, 0, append(w.configured(args[0], "-o", "json"), args[1:]...)...)
		var result struct{ Reports []events.DriftReport }
		w.must(json.Unmarshal([]byte(stdout), &result))
		w.same("tables approved by "+line, len(result.Reports), 1)
		approved = append(approved, result.Reports[0].Table)
	}
	w.same("steps", len(approved), len(names))
	w.drain(0)
}

func TestANameInASettingIsNotFilledIn(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.send(extract("t", "id int; ${HOME} int", "[1, 1]"), extract("t", "id int; new int", "[2, 2]"))
	w.drain(1)
	for _, step := range w.last(events.Held).NextSteps {
		if strings.Contains(step, "renames") {
			w.follow(step)
		}
	}
	w.drain(0)
	w.expect(`SELECT sum("${HOME}") FROM t`, "3")
}

func TestDefaultsStayText(t *testing.T) {
	t.Parallel()
	defaults := []string{`'); DROP TABLE t; --`, `\'`, `\`, "$1 ? @p1 :x %s {x:UInt8} {db}", "$$ /*", "now()", "\x1b[2J\n"}
	send := func(w *world) {
		e := extract("t", "id int", "")
		for i, text := range defaults {
			e["schema"] = append(e["schema"].([]object), object{"name": fmt.Sprint("c", i), "dtype": "text", "default": text, "nullable": false})
		}
		w.send(row("1"), e)
		w.drain(0)
	}
	t.Run("sql", func(t *testing.T) {
		onEachTarget(t, func(w *world) {
			send(w)
			for i, text := range defaults {
				var got string
				w.must(w.db.QueryRowContext(w.t.Context(), fmt.Sprintf("SELECT c%d FROM t", i)).Scan(&got))
				w.same("the default", got, text)
			}
		})
	})
	t.Run("clickhouse", func(t *testing.T) {
		d := testservers.ClickHouse(t)
		w := newWorld(t, func(*testing.T) string { return d.URL })
		send(w)
		for i, text := range defaults {
			got, err := d.Strings(fmt.Sprintf("SELECT c%d FROM {db}.t", i))
			w.must(err)
			w.same("the default", got, []string{text})
		}
	})
}

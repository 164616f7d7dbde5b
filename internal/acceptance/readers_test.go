package acceptance

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/events"
)

func TestOnlyAColumnThatNobodyReadsMayGo(t *testing.T) {
	onEachRetypingTarget(t, func(w *world) {
		w.policy["on_removed_column"] = "if_unread"
		w.send(merged("id int!; fax text; phone text", `[1, "f", "p"]`), extract("u", "id int; a int", "[1, 1]"))
		w.drain(0)
		w.exec("CREATE VIEW contacts AS SELECT id, phone FROM t")
		w.exec("CREATE VIEW callers AS SELECT * FROM contacts")
		w.send(merged("id int!; phone text", `[2, "q"]`), merged("id int!", "[3]"))
		w.drain(1)
		w.expect("SELECT id FROM t ORDER BY id", "1 2")
		readers := w.last(events.Held).Changes[0].Readers
		w.same("readers", len(readers), 2)
		status, _ := w.cli(2, "status")
		w.mentions(status, "phone is read by ", "contacts (view", "callers (view")

		w.send(extract("u", "id int; b int", "[2, 2]")) // This may be a rename.
		w.drain(2)
	})
}

// useManifest names a copy of one that dbt wrote, in which three models and exposures read public.t.
func (w *world) useManifest() (path string) {
	manifest, err := os.ReadFile("../dbt/testdata/manifest.json")
	w.must(err)
	path = w.file("manifest.json", manifest)
	w.config["readers"] = object{"dbt_manifests": []string{path}}
	return path
}

func TestAManifestThatIsGoneNeverMeansThatNobodyReads(t *testing.T) {
	w := newWorld(t, postgresURL)
	w.policy["on_removed_column"] = "if_unread"
	path := w.useManifest()
	_, stop := w.daemon()
	w.send(extract("unread", "id int; a int; b int", "[1, 1, 1]"), extract("unread", "id int; a int", "[2, 2]"))
	w.await("SELECT count(*) FROM unread", "2")
	w.must(os.Remove(path))
	w.send(extract("unread", "id int", "[3]"))
	w.eventually("the hold", func() bool { return len(w.reports(events.Held)) > 0 })
	w.mentions(w.last(events.Held).Changes[0].ReadersError, path)
	for _, command := range [][]string{{"plan"}, {"run", "--drain"}, {"check"}} {
		stdout, stderr := w.cli(1, command...)
		w.mentions(stdout+stderr, path, "dbt parse")
	}
	w.useManifest()
	w.await("SELECT count(*) FROM unread", "3")
	stop()
}

func TestAPlanInMarkdownSaysWhatWouldHoldAndWhoWouldBreak(t *testing.T) {
	w := newWorld(t, postgresURL)
	w.useManifest()
	w.send(extract("t", "id int; a|@b` int", "[1, 1]"))
	w.drain(0)
	w.exec(`CREATE VIEW "<b>" AS SELECT * FROM t`)
	plan := func(code int, columns string) string {
		comment, _ := w.cli(code, "plan", "--schema", w.file("next.json", extract("t", columns, "")["schema"]), "--table", "t", "-o", "markdown")
		return comment
	}
	w.mentions(plan(0, "id int; a|@b` int; note text"), "this change is safe", "| `note` | add_column |")
	w.mentions(plan(2, "id int"), "breaking: 1 table would be held", "| `` a\\|@b` `` | drop_column |", "view `public.<b>`",
		"model `stg_orders`, owned by `data-platform`", "exposure `weekly_sales`")
	w.refuses("one of text, json", "status", "-o", "markdown")
}

func TestCheckNamesThePrivilegesThatViewsNeed(t *testing.T) {
	w := newWorld(t, postgresURL)
	w.policy["dependent_views"] = "rebuild"
	w.asRole()
	w.exec("GRANT ALL ON SCHEMA public TO PUBLIC; GRANT ALL ON DATABASE " + w.query("SELECT current_database()") + " TO PUBLIC")
	w.send(merged("id int!", "[1]"))
	w.drain(0)
	w.exec(fmt.Sprintf("CREATE ROLE %[1]s; CREATE SCHEMA stg; CREATE VIEW stg.orders AS SELECT id FROM t; ALTER VIEW stg.orders OWNER TO %[1]s;"+
		"GRANT SELECT ON t TO %[1]s", w.topic))
	w.send(merged("id bigint!", "[5000000000]"))
	w.drain(1)
	held := w.last(events.Held)
	w.mentions(held.Reason, "stg.orders", "GRANT "+w.topic)
	status, _ := w.cli(2, "status")
	w.mentions(status, held.NextSteps...)
	w.same("an approval that cannot work is offered", strings.Contains(strings.Join(held.NextSteps, ""), "--as apply --report"), false)
	w.grantWhatIsMissing("GRANT "+w.topic, "GRANT USAGE, CREATE ON SCHEMA stg")
	w.drain(0)
	w.expect("SELECT max(id) FROM stg.orders", "5000000000")
}

func TestACommandGivesUpAtItsDeadline(t *testing.T) {
	w := newWorld(t, postgresURL)
	w.send(extract("t", "id int", "[1]"))
	w.drain(0)
	lock, err := w.db.BeginTx(t.Context(), nil)
	w.must(err)
	_, err = lock.ExecContext(t.Context(), "LOCK TABLE driftgate.state")
	w.must(err)
	w.refuses("gave up after 200ms", "plan", "--timeout", "200ms")
	w.must(lock.Rollback())
}

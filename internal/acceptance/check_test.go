package acceptance

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/internal/preflight"
	"github.com/driftgate/driftgate/internal/testservers"
)

// missing runs check, and returns the fixes that loading needs.
func (w *world) missing(code int) (fixes []string) {
	w.t.Helper()
	var result struct{ Checks []preflight.Finding }
	w.cliJSON(code, &result, "check")
	for _, f := range result.Checks {
		for _, lack := range f.Lacks {
			if !lack.Optional {
				fixes = append(fixes, lack.Fix)
			}
		}
	}
	return fixes
}

// asRole gives the pipeline a new PostgreSQL role, whose name needs quoting.
func (w *world) asRole() {
	role := "Loader " + testservers.Name()
	w.exec(`CREATE ROLE "` + role + `" LOGIN`)
	w.t.Cleanup(func() {
		_, err := w.db.Exec(fmt.Sprintf(`DROP OWNED BY "%s" CASCADE; DROP ROLE "%[1]s"`, role)) //nolint:noctx // the test's has ended
		w.must(err)
	})
	address, err := url.Parse(w.url)
	w.must(err)
	address.User = url.User(role)
	w.config["connections"] = object{"dwh": address.String()}
}

func (w *world) grantWhatIsMissing(want ...string) {
	w.t.Helper()
	fixes := w.missing(1)
	w.same("the number of fixes in "+fmt.Sprint(fixes), len(fixes), len(want))
	for i, fix := range fixes {
		w.mentions(fix, want[i])
		w.exec(fix)
	}
}

func TestTheGrantsThatCheckPrintsAreEnough(t *testing.T) {
	w := newWorld(t, postgresURL)
	w.asRole()
	w.exec("REVOKE ALL ON DATABASE " + w.query("SELECT current_database()") + " FROM PUBLIC")
	w.exec(`CREATE SCHEMA "Landing"; CREATE TABLE "Landing".orders (id int PRIMARY KEY, serial bigserial); CREATE TABLE "Landing".unrelated (id int)`)
	w.sink["table"] = object{"schema": "Landing"}
	w.send(extract("orders", "id int!; note text", `[1, "new"]`).keyed(), extract("users", "id int", "[1]"))
	w.grantWhatIsMissing("GRANT CONNECT")
	text, _ := w.cli(1, "check")
	w.mentions(text, "FAIL  the target postgres://", "cannot make the temporary tables", "ok    Kafka at")
	w.expect("SELECT count(*) FROM pg_namespace WHERE nspname = 'driftgate'", "0")
	topics, err := w.admin.ListTopics(t.Context(), w.topic+".reports")
	w.must(err)
	w.same("whether check made a topic", topics.Has(w.topic+".reports"), false)

	w.grantWhatIsMissing("GRANT TEMPORARY", `CREATE SCHEMA "driftgate"`, "GRANT USAGE ON SCHEMA", "GRANT CREATE ON SCHEMA", `"Landing".orders OWNER TO`, "ON SEQUENCE")
	w.missing(0)
	w.same("rows", w.drain(0).Rows, 2)

	// Another role takes over, which is not to alter anything.
	w.asRole()
	w.policy["enabled"] = false
	w.grantWhatIsMissing("GRANT CONNECT")
	w.grantWhatIsMissing("TEMPORARY", "USAGE ON SCHEMA", "DELETE ON driftgate.state", "driftgate.adopted", "USAGE ON SCHEMA", ".orders", "SEQUENCE", ".users",
		"driftgate.positions")
	w.missing(0)
	w.send(extract("orders", "id int!; note text", `[2, "next"]`).keyed(), extract("users", "id int", "[2]"))
	w.same("rows", w.drain(0).Rows, 2)
}

var aclOption = regexp.MustCompile(`--([a-z-]+) ('[^']*'|[^- ]\S*)`)

// allow does what kafka-acls would.
func allow(secure *testservers.SecureKafka, command string) {
	acls := kadm.NewACLs().ResourcePatternType(kadm.ACLPatternLiteral)
	var operations []kadm.ACLOperation
	for _, option := range aclOption.FindAllStringSubmatch(command, -1) {
		switch value := strings.Trim(option[2], "'"); option[1] {
		case "allow-principal":
			acls.Allow(value)
		case "operation":
			operation, _ := kmsg.ParseACLOperation(value)
			operations = append(operations, operation)
		case "resource-pattern-type":
			pattern, _ := kmsg.ParseACLResourcePatternType(value)
			acls.ResourcePatternType(pattern)
		case "topic":
			acls.Topics(value)
		case "group":
			acls.Groups(value)
		case "transactional-id":
			acls.TransactionalIDs(value)
		}
	}
	secure.Allow(acls.Operations(operations...))
}

func (w *world) allowWhatIsMissing(secure *testservers.SecureKafka, want int) {
	w.t.Helper()
	fixes := w.missing(1)
	w.same("the number of fixes in "+strings.Join(fixes, "\n"), len(fixes), want)
	for _, fix := range fixes {
		allow(secure, fix)
	}
	w.same("fixes afterwards", w.missing(0), []string{})
}

func TestTheACLsThatCheckPrintsAreEnough(t *testing.T) {
	t.Parallel()
	t.Run("SCRAM over TLS", func(t *testing.T) {
		secure, w := testservers.Secure(t), newWorld(t, sqliteURL)
		w.config["kafka"] = object{
			"brokers": secure.SASLOverTLS, "group": w.topic, "tls.ca_file": secure.File("ca.pem"),
			"sasl": object{"mechanism": "SCRAM-SHA-512", "username": secure.User("s3cret"), "password": "${file:" + w.file("password", []byte("s3cret\n")) + "}"},
		}
		_, log := w.cli(1, "run", "--drain")
		w.mentions(log, "`driftgate check` prints")
		w.allowWhatIsMissing(secure, 4)
		w.daemon()
		w.send(extract("log", "id int", `[1], ["x"]`))
		w.await("SELECT id FROM log", "1")
		w.same("dead letters", len(w.deadLetters()), 1)
		w.eventually("the report", func() bool { return len(w.records(w.topic+".reports")) == 1 })
		text, _ := w.cli(0, "check")
		w.mentions(text, "optional: cannot run `reports`", "records tried: 1")
	})
	t.Run("mutual TLS, a pattern and a topic as the target", func(t *testing.T) {
		secure, w := testservers.Secure(t), newWorld(t, sqliteURL)
		files := object{"ca_file": secure.File("ca.pem"), "cert_file": secure.File("client.pem"), "key_file": secure.File("client.key")}
		w.config["kafka"] = object{"brokers": secure.MutualTLS, "group": w.topic, "tls": files}
		out := testservers.Name()
		w.config["connections"] = object{"dwh": fmt.Sprintf("kafka://%s:s3cret@%s?sasl=scram-sha-512&state_topic=%s-state", secure.User("s3cret"), secure.ScramOnly, out)}
		delete(w.source, "topics")
		w.source["topic_pattern"], w.sink["table"] = w.topic+`\d*`, object{"schema": out}
		w.send(extract("log", "id int", `[1]`))
		w.allowWhatIsMissing(secure, 7)
		w.drain(0)
		w.same("records", len(testservers.Committed(t, testservers.Kafka(t), out+".log")), 1)
	})
}

func TestCheckGoesOnAfterAFailure(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.config["schema_registry"] = object{"url": "http://" + hangingUp(t)}
	w.config["connections"] = object{"dwh": "sqlite:" + filepath.Join(w.folder, "missing", "target.db")}
	w.source["topics"] = []string{w.topic, w.topic + "2"}
	text, _ := w.cli(1, "check")
	w.mentions(text, "ok    Kafka", w.topic+"2 does not exist yet", "FAIL  the schema registry", "cannot make files in the folder")

	w.must(os.Mkdir(filepath.Join(w.folder, "missing"), 0o700))
	w.config["schema_registry"] = object{"url": testservers.Sandbox(t).Registry}
	w.send("not JSON", extract("log", "id int", "[1]"))
	text, _ = w.cli(0, "check")
	w.mentions(text, "ok    the schema registry", "1 of them would be dead letters")
	left, err := os.ReadDir(filepath.Join(w.folder, "missing"))
	w.must(err)
	w.same("files that check has left", len(left), 0)

	var result struct{ OK bool }
	text, _ = invoke(t, 0, "check", "--brokers", testservers.Sandbox(t).Broker, "--topic", "t", "--target", sqliteURL(t), "-o", "json")
	w.must(json.Unmarshal([]byte(text), &result))
	w.same("the sandbox's result", result.OK, true)
}

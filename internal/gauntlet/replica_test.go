package gauntlet

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/driftgate/driftgate/consumer"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/internal/cli"
	"github.com/driftgate/driftgate/internal/testservers"
)

// replica is a target, the daemon that loads it, and what the person on call does there.
type replica struct {
	t      *testing.T
	name   string
	db     *sql.DB
	config string
	log    *os.File
	stop   func()
}

func postgresReplica(t *testing.T, s *source) *replica {
	address := testservers.Postgres(t) + "&synchronous_commit=off"
	return newReplica(t, s, "postgres", address, open(t, "pgx", address+"&default_query_exec_mode=simple_protocol"))
}

func clickHouseReplica(t *testing.T, s *source) *replica {
	address := testservers.ClickHouse(t).URL
	database, _, _ := strings.Cut(address, "?")
	return newReplica(t, s, "clickhouse", address, open(t, "clickhouse", database+"?final=1"))
}

func newReplica(t *testing.T, s *source, name, address string, db *sql.DB) *replica {
	group, folder := s.id+"_"+name, t.TempDir()
	config, err := json.Marshal(object{
		"kafka": object{"brokers": testservers.RealKafka(t), "group": group}, "connections": object{"dwh": address},
		"reports": object{"topic": group + "-reports"}, "dead_letters": object{"topic": group + "-dead"},
		"http": object{"listen": "127.0.0.1:0"}, "target_timeout": patience.String(),
		"pipelines": []object{{
			"name": "replica",
			"source": object{
				"topic_pattern": s.id + `_\w+\.\w+\.(` + strings.Join(connectors, "|") + `)_\w+`,
				"options":       object{"signal_topic": s.signalTopic(), "notification_topic": s.notificationTopic()},
			},
			"sink":   object{"options": object{"batch": object{"max_wait": "1s"}}},
			"tables": object{"*_lenient*": object{"options.schema_evolution.on_removed_column": "ignore"}},
		}},
	})
	must(t, err)
	r := &replica{t: t, name: name, db: db, config: filepath.Join(folder, "driftgate.yaml"), stop: func() {}}
	must(t, os.WriteFile(r.config, config, 0o600))
	r.log, err = os.Create(filepath.Join(folder, "log"))
	must(t, err)
	t.Cleanup(func() {
		r.stop()
		must(t, r.log.Close())
		if t.Failed() {
			log, err := os.ReadFile(r.log.Name())
			t.Logf("the daemon for %s said (%v):\n%s", name, err, log)
		}
	})
	return r
}

func (r *replica) start() {
	must(r.t, r.command(nil, "status")) // This fails at once if the configuration is refused.
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.t.Context()))
	exit := make(chan int)
	go func() { exit <- cli.Execute(ctx, []string{"run", "--config", r.config}, r.log, r.log) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if code := <-exit; code != 0 {
			r.t.Errorf("the daemon for %s exited with %d", r.name, code)
		}
	})
}

// command reads what a command prints into result, unless that is nil. The exit code for a held table is no failure.
func (r *replica) command(result any, args ...string) error {
	var out, log bytes.Buffer
	code := cli.Execute(r.t.Context(), append(args, "--config", r.config, "-o", "json"), &out, &log)
	if code != 0 && code != 2 {
		return fmt.Errorf("%s: %v exited with %d:\n%s%s", r.name, args, code, &out, &log)
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(out.Bytes(), result)
}

// tableStatus is what the gauntlet reads of the output of status.
type tableStatus struct {
	Table, Status string
	Lag           *int64
	Holds         []consumer.HoldStatus
	Stalls        []object
	NeedsSnapshot []struct{ Reason string } `json:"needs_snapshot"`
	Resync        object
}

func (s tableStatus) held() bool { return len(s.Holds) > 0 }

// atRest reports whether the table will stay as it is until more is written, or a person acts.
func (s tableStatus) atRest() bool { return s.held() || s.Lag != nil && *s.Lag == 0 }

// statuses returns them by the table's name without its schema.
func (r *replica) statuses() map[string]tableStatus {
	var status struct{ Tables []tableStatus }
	must(r.t, r.command(&status, "status"))
	all := map[string]tableStatus{}
	for _, s := range status.Tables {
		all[s.Table[strings.LastIndex(s.Table, ".")+1:]] = s
	}
	return all
}

// answer takes one of a hold's next steps: the preferred one if it is offered, and else the gentlest that loses no
// record. It returns which.
func (r *replica) answer(table string, hold events.DriftReport, preferred string) (string, error) {
	for _, answer := range []string{preferred, "ignore", "apply", withSQL} {
		wanted := "--as " + answer + " --report"
		if answer == withSQL {
			wanted = "ALTER TABLE "
		}
		at := slices.IndexFunc(hold.NextSteps, func(step string) bool { return strings.Contains(step, wanted) })
		switch {
		case at >= 0 && answer == withSQL:
			return answer, r.runScript(hold.NextSteps[at])
		case at >= 0:
			return answer, r.command(nil, "approve", hold.Table, "--as", answer, "--report", hold.ID)
		}
	}
	// The table cannot be altered to fit, as when a key changes in ClickHouse.
	return "drop", r.runScript("DROP TABLE " + table)
}

var endOfStatement = regexp.MustCompile(`;\s+`)

func (r *replica) runScript(script string) error {
	statements := []string{script}
	if r.name == "clickhouse" { // It takes one at a time.
		statements = endOfStatement.Split(strings.TrimSpace(script), -1)
	}
	for _, statement := range statements {
		if _, err := r.db.ExecContext(r.t.Context(), statement); err != nil {
			return fmt.Errorf("%s: %s: %w", r.name, statement, err)
		}
	}
	return nil
}

// finishNewColumn puts a generated column, once a resync has filled it, in the place of the original.
func (r *replica) finishNewColumn(table, column string) error {
	return r.runScript(fmt.Sprintf("ALTER TABLE %[1]s DROP COLUMN %[2]s; ALTER TABLE %[1]s RENAME COLUMN %[3]s TO %[2]s",
		table, column, generatedPrefix+column))
}

//go:build unix

package faults

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/driftgate/driftgate/consumer"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/internal/testservers"
)

func (r *run) status() []consumer.TableStatus {
	var status struct{ Tables []consumer.TableStatus }
	if out, err := r.command("status"); err == nil { // a server may still be starting
		must(r.t, json.Unmarshal(out, &status))
	}
	return status.Tables
}

func (r *run) tableOf(name string) *table {
	return r.tables[slices.IndexFunc(r.tables, func(t *table) bool { return strings.HasSuffix(name, "."+t.name) })]
}

// level reports whether the marks cover all that was sent. It approves only
// the holds that the stream itself causes: what a fault causes must lift by itself.
func (r *run) level(after string) bool {
	r.t.Helper()
	tables := r.status()
	level := len(tables) == len(r.tables)
	for _, status := range tables {
		if strings.HasPrefix(status.Table, "topic:") { // A stall that no table shows is listed under its topic.
			if len(status.Holds) > 0 {
				r.fail("after %s, %s is held", after, status.Table)
			}
			r.t.Logf("after %s, %s is stalled: %s", after, status.Table, status.Stalls[0].Reason)
			return false
		}
		t := r.tableOf(status.Table)
		for _, hold := range status.Holds {
			r.holds[hold.Report.ID] = true
			if t.name == "breaking" && hold.Report.Cause == "breaking_change" && hold.Approval == nil {
				_, _ = r.command("approve", t.name, "--as", "ignore", "--report", hold.Report.ID) // or else the next time round
			}
		}
		if sent := int64(t.rows + t.deletes); status.Rows > sent {
			r.fail("after %s, %s has loaded %d rows of %d", after, t.name, status.Rows, sent)
		} else if status.Rows < sent {
			level = false
		}
	}
	return level
}

// awaitFlow waits until all is level, and then checks the latest rows.
func (r *run) awaitFlow(after string) {
	r.t.Helper()
	r.eventually("flow after "+after, func() bool { return r.level(after) })
	for _, t := range r.tables {
		if t.merges {
			r.checkKeys(t, after)
		} else {
			r.checkRows(t, after)
		}
	}
}

// settled waits for a query to be right. ClickHouse shows rows a moment after their mark, or after a crash when the next owner has found them.
func (r *run) settled(query, after string, wrong func([]string) string) {
	r.t.Helper()
	var why string
	for deadline := time.Now().Add(patience / 5); time.Now().Before(deadline); time.Sleep(300 * time.Millisecond) {
		if got, err := r.query(query); err != nil {
			why = err.Error()
			r.supervise()
		} else {
			why = wrong(got)
			if why == "" {
				return
			}
		}
	}
	r.fail("after %s: %s: %s", after, query, why)
}

// checkRows compares the count and the sum. That each id is there once is checked at the end.
func (r *run) checkRows(t *table, after string) {
	r.t.Helper()
	r.expect(fmt.Sprintf("SELECT concat(count(*), ' ', sum(seq)) FROM {db}.%s", t.name), after, fmt.Sprint(t.rows, t.rows*(t.rows+1)/2))
}

func (r *run) expect(query, after, want string) {
	r.t.Helper()
	r.settled(query, after, func(got []string) string {
		if got[0] != want {
			return fmt.Sprintf("got %s, want %s", got[0], want)
		}
		return ""
	})
}

func (r *run) checkKeys(t *table, after string) {
	r.t.Helper()
	r.settled("SELECT concat(id, ' ', seq) FROM {db}."+t.name, after, func(got []string) string {
		for _, row := range got {
			id, seq, _ := strings.Cut(row, " ")
			if key, _ := strconv.Atoi(id); strconv.Itoa(t.latest[key]) != seq {
				return fmt.Sprintf("key %s has version %s, want %d", id, seq, t.latest[key])
			}
		}
		if len(got) != len(t.latest) {
			return fmt.Sprintf("there are %d keys, want %d", len(got), len(t.latest))
		}
		return ""
	})
}

func (r *run) checkAll() {
	for _, x := range r.instances {
		r.stop(x)
		if log := x.logged(); strings.Contains(log, "panic") {
			r.fail("an instance panicked")
		}
	}
	_, err := r.command("run", "--drain")
	must(r.t, err)
	r.awaitFlow("the end")
	reports := map[string]events.DriftReport{}
	for _, record := range testservers.Committed(r.t, r.cluster.Brokers()[0], "driftgate.reports") {
		var report events.DriftReport
		must(r.t, json.Unmarshal(record.Value, &report))
		reports[report.ID] = report
	}
	letters := map[string]bool{}
	for _, record := range testservers.Committed(r.t, r.cluster.Brokers()[0], "driftgate.dead-letters") {
		// After an election two bad rows may have had one offset, so the row itself tells them apart.
		letters[fmt.Sprintf("%s %s", record.Headers, record.Value)] = true
	}
	for id := range r.holds {
		if reports[id].Outcome != events.Held {
			r.t.Errorf("the hold of report %s was never published", id)
		}
	}
	r.checkCuts(reports)
	var rows, bad int
	for _, t := range r.tables {
		rows, bad = rows+t.rows, bad+t.bad
		if !t.merges {
			r.expect("SELECT concat(count(DISTINCT id), ' ', min(id), ' ', max(id)) FROM {db}."+t.name, "the end", fmt.Sprint(t.rows, 1, t.rows))
		}
		r.checkReports(t, slices.DeleteFunc(slices.Collect(maps.Values(reports)), func(report events.DriftReport) bool { return r.tableOf(report.Table) != t }))
	}
	if len(letters) != bad {
		r.t.Errorf("there are dead letters for %d rows, want %d", len(letters), bad)
	}
	r.checkVerify()
	r.t.Logf("%d rows, %d dead letters, %d reports, %d holds seen, %d cuts told", rows, bad, len(reports), len(r.holds), len(r.cuts))
}

// checkReports wants each change of the stream told exactly once, and each hold ended.
func (r *run) checkReports(t *table, reports []events.DriftReport) {
	told, outcomes := map[string]int{}, map[string]int{}
	for _, report := range reports {
		outcomes[report.Outcome]++
		for _, c := range report.Changes {
			if report.Outcome == events.Held && c.Breaking {
				told["held "+c.Column] = 1
			} else if report.Outcome == events.Applied && strings.Contains(strings.Join(report.DDL, " "), c.Column) {
				told[c.ChangeType+" "+c.Column]++
			}
		}
	}
	want := map[string]int{}
	for _, name := range t.added {
		want["add_column "+name] = 1
	}
	for _, name := range t.dropped {
		want["held "+name] = 1
	}
	if t.wide {
		want["type_widen seq"] = 1
	}
	if !maps.Equal(told, want) || outcomes[events.Created] != 1 || (outcomes[events.Held] > 0) != (outcomes[events.Released] > 0) {
		r.t.Errorf("%s: the reports tell of %v with the outcomes %v, want %v", t.name, told, outcomes, want)
	}
}

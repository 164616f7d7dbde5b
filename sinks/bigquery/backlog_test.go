package bigquery

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// scriptedMerges returns a table with the key id and a budget of a byte a day. Its first merge is free, since the table
// is empty. Its second is charged, and later ones wait.
func scriptedMerges(t *testing.T, spec string) *orders {
	o := scripted(t)
	o.in.Key = []string{"id"}
	return o.evolve(spec).restart(0)
}

// restart goes on in a new process, whose clock is ahead.
func (o *orders) restart(ahead time.Duration) *orders {
	o.sink = open(o.t, o.Warehouse)
	o.sink.budget.exempt, o.sink.budget.bytesPerDay = 0, 1
	o.sink.budget.now = func() time.Time { return time.Now().Add(ahead) }
	return o
}

const muchLater = 10_000 * day

// merges counts the MERGEs into the table that have been sent, but not those that are only stored for later.
func (o *orders) merges() (n int) {
	for _, c := range o.seen(isJob) {
		n += strings.Count(c.sql(), "MERGE "+quoteTable(o.name))
	}
	return n
}

func (o *orders) waiting() string {
	o.t.Helper()
	backlogs, err := o.sink.Backlogs(o.t.Context())
	must(o.t, err)
	if len(backlogs) == 0 {
		return "none"
	}
	return strings.TrimSpace(fmt.Sprint(backlogs[0].Rows, " ", backlogs[0].Refusal))
}

func (o *orders) expectWaiting(want string) {
	o.t.Helper()
	if got := o.waiting(); got != want {
		o.t.Errorf("the backlog is %s, want %s", got, want)
	}
}

// withBacklog returns a table that has the rows 1 and 2, and a backlog that changes 1, deletes 2 and adds 3.
func withBacklog(t *testing.T) *orders {
	return scriptedMerges(t, "id int!; n int!").add(`[1, 1]`).add(`[2, 2]`).add(`[1, 10]`, `-[2, null]`, `[3, 3]`)
}

func TestABatchIsOneMergeAndFencesEveryMark(t *testing.T) {
	o := scriptedMerges(t, "id int!; a int; b int")
	var marks state.Update
	var rows []string
	for partition := range int32(200) {
		marks = append(marks, state.Entry{Key: state.LaneKey(o.name, state.Partition{Number: partition}), Value: []byte("1")})
		rows = append(rows, `-[1, null, null]`, fmt.Sprintf(`[1, %d, "~"]`, partition), fmt.Sprintf(`[1, "~", %d]`, partition))
	}
	o.play(nil)
	must(t, o.try(marks, rows...))
	jobs := o.seen(isJob)
	if len(jobs) != 2 || o.merges() != 1 || strings.Count(jobs[1].sql(), "MERGE ") != 2 {
		t.Errorf("%d jobs ran %d merges, want a load job, and one MERGE for the marks and one for the rows", len(jobs), o.merges())
	}
	for _, stale := range []int{0, 137} {
		for i := range marks {
			marks[i].Version = 1
		}
		marks[stale].Version = 0
		o.play(nil)
		if err := o.try(marks, `[2, 2, 2]`); !errors.Is(err, sinks.ErrFenced) {
			t.Errorf("a commit whose mark %d is stale gave %v", stale, err)
		}
		if calls := len(o.seen(func(call) bool { return true })); calls > 60 {
			t.Errorf("finding that took %d calls", calls)
		}
	}
	o.expect("a + b", "398")
}

func TestRowsWaitForTheBudgetThroughARestart(t *testing.T) {
	o := withBacklog(t).restart(0)
	must(t, o.try(o.mark(0), `[3, 30]`))
	if err := o.try(o.mark(0), `[4, 4]`); !errors.Is(err, sinks.ErrFenced) {
		t.Errorf("a stale mark gave %v", err)
	}
	must(t, o.sink.Record(t.Context(), o.mark(1)))
	must(t, o.sink.MergeBacklogs(t.Context(), []schema.Name{{Schema: o.Dataset, Table: "another"}}))
	o.expect("n", "1 2")
	o.expectWaiting("4")

	var scanned []string
	must(t, o.sink.ScanRows(t.Context(), o.name, o.inspect().Columns, func(cells [][]byte) error {
		scanned = append(scanned, fmt.Sprintf("%s", cells))
		return nil
	}))
	if got := fmt.Sprint(slices.Sorted(slices.Values(scanned))); got != "[[1 10] [3 30]]" {
		t.Errorf("a scan must see the rows up to the marks, and saw %s", got)
	}

	must(t, o.restart(muchLater).sink.MergeBacklogs(t.Context(), nil))
	o.expect("n", "10 30")
	o.add(`[5, 5]`).expectWaiting("1")
	if o.merges() != 3 {
		t.Errorf("there were %d merges, want 3", o.merges())
	}
}

func TestWhatABacklogCannotTakeComesAfterIt(t *testing.T) {
	for name, c := range map[string]struct {
		do   func(*orders)
		want string
	}{
		"DDL": {func(o *orders) { o.evolve("id int!; n int!; m int!=7").expect("m", "7 7") }, "10 3"},
		"another rule": {func(o *orders) {
			must(o.t, o.load(o.t.Context(), sinks.Load{Version: "n"}, nil, []string{`[1, 5]`, `[3, 5]`}))
		}, "10 5"},
		"a full refresh": {func(o *orders) {
			must(o.t, o.load(o.t.Context(), sinks.Load{ReplaceAll: true}, nil, []string{`[4, 4]`}))
			must(o.t, o.add(`[5, 5]`).sink.MergeBacklogs(o.t.Context(), []schema.Name{o.name}))
		}, "4 5"},
		"a table made anew": {func(o *orders) {
			o.query("DROP TABLE orders")
			o.evolve("id int!; n int!").add(`[4, 4]`)
		}, "4"},
	} {
		t.Run(name, func(t *testing.T) {
			o := withBacklog(t)
			c.do(o)
			o.expect("n", c.want)
			o.expectWaiting("none")
		})
	}
}

func TestABacklogThatIsRefusedHoldsItsTableAndStays(t *testing.T) {
	o := withBacklog(t).add(`[4, "~"]`).restart(muchLater)
	expectDenied(t, o.sink.MergeBacklogs(t.Context(), nil), "DROP NOT NULL")
	if got := o.waiting(); !strings.Contains(got, "4 committed rows wait in") {
		t.Errorf("the backlog is %s", got)
	}
	expectDenied(t, o.try(o.mark(0), `[5, 5]`), "cannot be merged")

	o.query(dropNotNull(o.name, "n"))
	o.query("ALTER TABLE orders RENAME COLUMN n TO m")
	expectDenied(t, o.sink.MergeBacklogs(t.Context(), []schema.Name{o.name}), "no longer has the column `n`")
	o.query("ALTER TABLE orders ADD COLUMN n STRING")
	o.decide("id int!; n text")
	o.disturb(1, running("CAST(c1 AS STRING)"), failing("invalidQuery", "Bad value: secret"))
	if err := o.try(nil, `[5, "five"]`); !sinks.IsDenied(err) || strings.Contains(err.Error(), "secret") {
		t.Errorf("a conversion that fails gave %v", err)
	}
	o.add(`[5, "five"]`).expect("n", `"10" "3" null "five"`)
}

// A release that knows nothing of backlogs runs the work's SQL, as finish does.
func TestAnOlderReleaseMergesABacklogOrWaits(t *testing.T) {
	o := withBacklog(t)
	postponed := func() work {
		h, err := o.sink.journal.Rest(t.Context(), o.name)
		must(t, err)
		return *h.Work()
	}
	outdated := postponed()
	o.add(`[4, 4]`)
	if _, err := o.sink.finish(t.Context(), outdated, 0); !errors.Is(err, sinks.ErrFenced) {
		t.Errorf("the merge of a backlog that has since grown gave %v", err)
	}
	outcome, err := o.sink.finish(t.Context(), postponed(), 0)
	if err != nil || outcome.Aborted {
		t.Errorf("got %+v, %v", outcome, err)
	}
	o.expect("n", "10 3 4")

	o.add(`[5, "~"]`)
	if outcome, err := o.sink.finish(t.Context(), postponed(), 0); err == nil || sinks.IsDenied(err) || outcome.Aborted {
		t.Errorf("a merge that is refused must be an outage, and gave %+v, %v", outcome, err)
	}
}

func TestAMergeIsChargedWhatItWasBilled(t *testing.T) {
	o := scriptedMerges(t, "id int!; n int!").add(`[1, 1]`)
	o.sink.budget.bytesPerDay = 100 << 30
	o.play(func(c call) bool {
		c.rewrite(`"totalBytesBilled":"0"`, fmt.Sprintf(`"totalBytesBilled":"%d"`, 50<<30))
		return true
	})
	o.add(`[2, 2]`).play(nil)
	backlogs, err := o.add(`[3, 3]`).sink.Backlogs(t.Context())
	if err != nil || len(backlogs) != 1 || time.Until(backlogs[0].Until).Round(time.Hour) != day/2 {
		t.Errorf("after half a day's budget: %+v, %v", backlogs, err)
	}
}

func TestDeletesWithoutAKeyWaitInKafka(t *testing.T) {
	o := scripted(t).evolve("id int").add("[1]", "[2]").restart(0)
	remove := func(rows ...string) error { return o.load(t.Context(), sinks.Load{Match: []string{"id"}}, nil, rows) }
	must(t, remove("-[1]"))
	must(t, remove("[3]"))
	if err := remove("-[2]"); !errors.Is(err, sinks.ErrBusy) || !strings.Contains(err.Error(), "bytes_per_day") {
		t.Errorf("got %v", err)
	}
	o.expect("id", "2 3")
}

// What a load has read of the notes must still hold when it commits.
func TestALoadIsStaleIfAnotherInstanceRemembersADeleteMeanwhile(t *testing.T) {
	o := scriptedMerges(t, "id int!; at text")
	l, other := sinks.Load{Position: "at"}, *o
	other.restart(0)
	row := func(time int64, partition int32) string {
		return fmt.Sprintf(`[1, "%s"]`, position.Position{Micros: time, Stream: position.Stream("t", "", partition)})
	}
	o.disturb(1, isLoad, func(c call) {
		if err := other.load(t.Context(), l, nil, []string{"-" + row(2, 1)}); err != nil {
			t.Error(err)
		}
		c.pass.ServeHTTP(c.ResponseWriter, c.Request)
	})
	if err := o.load(t.Context(), l, nil, []string{row(1, 0)}); !errors.Is(err, sinks.ErrStale) {
		t.Errorf("got %v", err)
	}
	must(t, o.load(t.Context(), l, nil, []string{row(1, 0)}))
	o.expect("id", "")
}

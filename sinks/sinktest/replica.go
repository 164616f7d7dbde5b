package sinktest

import (
	"fmt"
	"testing"

	"github.com/driftgate/driftgate/evolution"
)

// Follow applies a change stream's next schema, as Columns reads it. It reports whether the table can do so with no
// doubt left.
func (x *Table) Follow(spec string, place int) bool {
	x.t.Helper()
	seen, source := x.inspect(), Columns(spec)
	replica := &evolution.Replica{At: fmt.Sprint(place), Previous: fmt.Sprint(place - 1), Declared: map[string]evolution.Declaration{}}
	for i, c := range source {
		if len(c.Default) > 0 {
			replica.Declared[c.Name] = evolution.Declaration{Backfill: evolution.Backfill{Value: c.Default}}
			source[i].Default, source[i].Defaulted = nil, true
		}
	}
	x.policy.OnRemovedColumn = evolution.Ignore
	plan := evolution.Decide(evolution.Input{
		Columns: source, Key: x.key, Target: seen, History: x.history, Replica: replica, Policy: x.policy, Dialect: x.Sink.Dialect(),
	})
	if err := x.alter(seen, plan, nil); err != nil || plan.Breaking() {
		x.t.Fatalf("%+v: %v", plan.Changes, err)
	}
	x.source, x.plan, x.history = source, plan, &plan.History
	return len(plan.Doubts) == 0
}

// testReturningColumn drops a replica's columns and adds them again, one as it was and one with another type and a
// default.
func testReturningColumn(t *testing.T, target Target) {
	if target.lacks(t, Backfill) {
		return
	}
	x := NewTable(t, target, "returning", "id")
	x.Follow("id int; memo text; n int", 1)
	x.Add(`[1, "void", 1]`, `[2, "void", 2]`)
	x.Follow("id int", 2)
	x.Add(`[3]`)
	if !x.Follow(`id int; memo text; n text="basic"`, 3) {
		t.Fatalf("the plan has the doubts %v", x.plan.Doubts)
	}
	x.Add(`[2, "fresh", null]`, `[4, null, "gold"]`)
	x.Expect("memo", `null "fresh" null null`)
	x.Expect("n", `"basic" null "basic" "gold"`)
	x.Expect("__dpone__old__memo", `"void" "void" null null`)
	x.Expect("__dpone__old__n", `1 2 null null`)
}

//go:build unix

package faults

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/consumer"
)

// verify returns what `driftgate verify` finds in each table, by its name.
func (r *run) verify() map[string]consumer.Verified {
	var found struct{ Tables []consumer.Verified }
	out, err := r.command("verify", "--values") // Exit 3 comes with a result.
	if json.Unmarshal(out, &found) != nil || len(found.Tables) != len(r.tables) {
		r.t.Fatalf("verify has printed %q: %v", out, err)
	}
	byName := map[string]consumer.Verified{}
	for _, v := range found.Tables {
		byName[r.tableOf(v.Table).name] = v
	}
	return byName
}

// checkVerify follows the run's own checks, which have found the tables right. `driftgate verify` knows nothing of the
// model, and must agree. It may leave open only the rows of a table whose records an election has destroyed.
// Then both must find a table wrong that has lost its last row.
func (r *run) checkVerify() {
	for name, v := range r.verify() {
		t, verdict := r.tableOf(v.Table), consumer.VerifiedEqual
		rows := t.rows
		if t.merges {
			rows = len(t.latest)
		}
		if slices.ContainsFunc(r.cuts, func(c cut) bool { return c.table == name }) {
			verdict = consumer.VerifiedPartly
		}
		if v.Verdict != verdict || v.Rows != int64(rows) || (v.Complete && v.DeadLetters != int64(t.bad)) {
			r.t.Errorf("%s is right, with %d rows and %d dead letters, and verify says %+v", name, rows, t.bad, v)
		}
	}
	for _, t := range r.tables {
		r.byHand(r.deleteRows, "{db}."+t.name, fmt.Sprint("seq = ", t.rows))
		r.expect(fmt.Sprintf("SELECT concat(count(*), '') FROM {db}.%s WHERE seq = %d", t.name, t.rows), "a delete by hand", "0")
	}
	for name, v := range r.verify() {
		// A destroyed record may have deleted the key, for all that the topic says.
		leftOpen := r.tableOf(v.Table).merges && !v.Complete && v.Verdict == consumer.VerifiedPartly
		uncovered := r.keepsVersions && r.tableOf(v.Table).merges && v.Missing == 0 && v.Different == 1
		if (v.Missing != 1 || v.Different != 0) && !leftOpen && !uncovered {
			r.t.Errorf("%s has lost a row, and verify says %+v", name, v)
		}
	}
}

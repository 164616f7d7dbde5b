package bigquery

import (
	"bytes"
	"slices"

	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/rows"
)

// thin leaves out the changes that can leave no trace, whatever the table has, and reports whether a key is still in
// several. The fold takes all of a key's changes as one value, and this keeps that value small for a busy key.
//
// It looks at runs: changes of a key in which each wins against every row that the one before it wins against. If one
// of a run takes effect, all later ones do. So a change matters only if it writes a cell that no later one writes,
// and no hard delete follows it.
func thin(l sinks.Load, sieve *rows.Sieve, order []int, loses []bool) (kept []int, repeats bool) {
	t := thinner{Sieve: sieve, loses: loses, soft: len(l.OnDelete) > 0}
	if l.Version != "" {
		t.version = sieve.Vector(l.Version)
	}
	if l.Position != "" {
		t.position = sieve.Vector(l.Position)
	}
	for _, name := range sieve.Columns {
		t.onDelete = append(t.onDelete, slices.Contains(l.OnDelete, name))
	}
	var keys []*schema.Vector
	for _, name := range l.Key {
		keys = append(keys, sieve.Vector(name))
	}
	runs := make(map[string]run, len(order))
	var key []byte
	for _, row := range slices.Backward(order) {
		key = key[:0]
		for _, v := range keys {
			key = v.AppendKey(key, row)
		}
		r, seen := runs[string(key)]
		if !seen || !t.continues(r.first, row) {
			r = run{last: row}
		}
		r.first = row
		if row == r.last || t.matters(&r, row) {
			kept, repeats = append(kept, row), repeats || seen
		}
		runs[string(key)] = r
	}
	slices.Reverse(kept)
	return kept, repeats
}

// run is the end of a run, as far back as thin has come.
type run struct {
	first, last int
	// These describe the changes after first. They are filled in once there is a second change.
	written  []bool // by vector
	removed  bool   // A hard delete is among them.
	needsRow bool   // A soft delete that matters comes before any upsert that does.
}

type thinner struct {
	*rows.Sieve
	loses             []bool
	version, position *schema.Vector
	soft              bool
	onDelete          []bool // by vector
}

// continues reports whether a change is in one run with an earlier one.
func (t thinner) continues(row, earlier int) bool {
	if t.loses[row] || t.loses[earlier] {
		return false
	}
	if v := t.version; v != nil && (v.Null(row) || v.Null(earlier) || v.Compare(row, earlier) < 0) {
		return false
	}
	if t.position == nil {
		return true
	}
	a, b := t.position.Bytes(row), t.position.Bytes(earlier)
	return bytes.Compare(a, b) >= 0 && bytes.Equal(position.StreamOf(a), position.StreamOf(b))
}

// matters reports whether a change that comes before the rest of a run can leave a trace, and adds it to the run.
func (t thinner) matters(r *run, row int) bool {
	if r.written == nil {
		r.written = make([]bool, len(t.Batch.Vectors))
		if row != r.last {
			t.matters(r, r.last)
		}
	}
	deletes := t.Batch.Deletes[row]
	if r.removed {
		return false
	}
	if deletes && !t.soft {
		r.removed = true
		return true
	}
	matters := !deletes && r.needsRow
	for n, v := range t.Batch.Vectors {
		if !r.written[n] && !v.Absent(row) && (!deletes || t.onDelete[n]) {
			r.written[n], matters = true, true
		}
	}
	if matters || row == r.last {
		r.needsRow = deletes
	}
	return matters
}

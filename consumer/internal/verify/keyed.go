package verify

import (
	"cmp"
	"slices"
	"strings"
)

// These bound the memory for one key. A key that needs more is not judged, unless the simplest account fits.
const maxKeyCells, maxOutcomes, maxCopies = 1 << 19, 256, 16

// row has a cell for each of a table's columns. It is nil if there is no row.
type row []cell

// keyedRows judges one key of a table that merges.
type keyedRows struct {
	options *Options
	table   *table
	// stored has the first few of the stored rows, and copies counts them all.
	stored []row
	copies int64
	// changes has those that can still matter, in order of lane and offset until finish.
	changes []change
	// overflowed says that some have been left out, and backwards that a lane's positions do not rise with its offsets.
	overflowed, backwards bool
}

func (k *keyedRows) begin(t *table) judge {
	*k = keyedRows{options: k.options, table: t, stored: k.stored[:0], changes: k.changes[:0]}
	return k
}

func (k *keyedRows) add(c change) {
	if c.kind == storedRow {
		k.copies++
		k.stored = append(k.stored[:min(len(k.stored), maxCopies)], c.cells)
		return
	}
	if last := len(k.changes) - 1; last >= 0 && k.changes[last].lane == c.lane && c.position < k.changes[last].position {
		k.backwards = true
	}
	if !c.is(optional | doubtful | replayed) {
		k.dropSupersededBy(&c)
	}
	if len(k.changes)*len(c.cells) >= maxKeyCells {
		k.changes, k.overflowed = slices.Delete(k.changes, 0, len(k.changes)/2), true
	}
	k.changes = append(k.changes, c)
}

// dropSupersededBy keeps a key that changes all the time from filling the memory.
func (k *keyedRows) dropSupersededBy(c *change) {
	lookBack := 8 // It keeps the work for a key in proportion to its changes.
	if k.table.version != none {
		lookBack = 1 // A change in between may have a higher version than both.
	}
	from := max(len(k.changes)-lookBack, 0)
	kept := slices.DeleteFunc(k.changes[from:], func(earlier change) bool { return k.supersedes(c, &earlier) })
	k.changes = k.changes[:from+len(kept)]
}

// supersedes reports whether a change leaves nothing of an earlier one.
func (k *keyedRows) supersedes(c, earlier *change) bool {
	t := k.table
	switch {
	case c.lane != earlier.lane || earlier.is(replayed) || t.isOlder(c.cells, earlier.cells):
		return false
	case t.version != none && (c.kind == deletion || earlier.kind == deletion):
		return false // The row's own version decides whether a delete takes effect.
	case c.kind == deletion:
		return t.deletedAt == none
	case earlier.kind == deletion && t.deletedAt == none:
		return false
	}
	return !slices.ContainsFunc(t.compared, func(i int) bool { return c.cells[i].isAbsent() && !earlier.cells[i].isAbsent() })
}

// isOlder reports whether both rows have a version, and the first has the lower.
func (t *table) isOlder(a, b row) bool {
	i := t.version
	if i == none || a == nil || b == nil || !a[i].isValue() || !b[i].isValue() {
		return false
	}
	return t.columns[i].form.Compare(a[i].text(), b[i].text()) < 0
}

// apply returns a row after a change, as a sink would leave it.
func (t *table) apply(before row, c *change) row {
	switch {
	case t.isOlder(c.cells, before):
		return before
	case c.kind == deletion && (before == nil || t.deletedAt == none):
		return nil
	case before == nil:
		before = t.blank
	}
	after := slices.Clone(before)
	for _, i := range t.compared {
		if !c.cells[i].isAbsent() {
			after[i] = c.cells[i]
		}
	}
	return after
}

// fits reports whether a stored row, or the lack of one, is as expected.
func (t *table) fits(expected, stored row) bool {
	if expected == nil || stored == nil {
		return expected == nil && stored == nil
	}
	return !slices.ContainsFunc(t.compared, func(i int) bool { return expected[i] != stored[i] && expected[i] != unknown })
}

func (t *table) unknownRow() row { return slices.Repeat(row{unknown}, len(t.columns)) }

func (k *keyedRows) finish() {
	t := k.table
	if len(k.changes) == 0 {
		t.count(finding{kind: extra, rows: k.copies, unproven: !t.complete, stored: k.stored[0]}, k.options)
		return
	}
	k.order()
	var expected, stored row
	if !t.startKnown || k.overflowed {
		expected = t.unknownRow()
	}
	for i := range k.changes {
		if !k.changes[i].is(unloaded) {
			expected = t.apply(expected, &k.changes[i])
		}
	}
	if k.copies > 0 {
		stored = k.stored[max(slices.IndexFunc(k.stored, func(r row) bool { return t.fits(expected, r) }), 0)]
	}
	f := finding{rows: 1, expected: expected, stored: stored, last: &k.changes[len(k.changes)-1]}
	if k.copies > 1 {
		t.count(finding{kind: extra, rows: k.copies - 1, stored: stored, last: f.last, doubled: true}, k.options)
	}
	if t.fits(expected, stored) {
		t.countUnknownCells(expected)
		return
	}
	if outcome, fits, _ := k.search(stored, optional); fits {
		t.countUnknownCells(outcome)
		return
	}
	if k.mayBeRight(stored) {
		t.unjudged++
		return
	}
	switch {
	case stored == nil:
		f.kind = missing
	case expected == nil:
		f.kind = extra
	default:
		f.kind = different
	}
	t.count(f, k.options)
}

func (k *keyedRows) spansLanes() bool {
	return slices.ContainsFunc(k.changes, func(c change) bool { return c.lane != k.changes[0].lane })
}

func (k *keyedRows) hasPositions() bool {
	return !k.backwards && !slices.ContainsFunc(k.changes, func(c change) bool { return c.position == "" })
}

func (k *keyedRows) beforeSweep(c change) bool { return c.at < k.table.lanes[c.lane].sweptUntil }

// order merges the lanes' changes: by position, or else by their records' times, which is only a guess. It then adds
// the delete by which a resync has swept the row.
func (k *keyedRows) order() {
	t := k.table
	if k.spansLanes() {
		t.keysMove = true
		for i := 1; i < len(k.changes); i++ {
			if k.changes[i].lane == k.changes[i-1].lane {
				k.changes[i].millis = max(k.changes[i].millis, k.changes[i-1].millis)
			}
		}
		byPosition := k.hasPositions()
		slices.SortStableFunc(k.changes, func(a, b change) int {
			if byPosition {
				return strings.Compare(a.position, b.position)
			}
			return cmp.Compare(a.millis, b.millis)
		})
	}
	touched := slices.ContainsFunc(k.changes, func(c change) bool { return !k.beforeSweep(c) && !c.is(optional) })
	if !t.swept() || touched {
		return
	}
	after := 0
	for i, c := range k.changes {
		if k.beforeSweep(c) {
			after = i + 1
		}
	}
	sweep := k.changes[max(after-1, 0)]
	sweep.kind, sweep.flags, sweep.cells = deletion, 0, slices.Repeat([]cell{unchanged}, len(t.columns))
	if t.deletedAt != none {
		sweep.cells[t.deletedAt] = deleted
	}
	k.changes = slices.Insert(k.changes, after, sweep)
}

// search looks for an outcome that fits a stored row, if any of the changes with one of some flags may be left out.
// It gives up, and reports that, if there are too many outcomes.
func (k *keyedRows) search(stored row, omissible flags) (outcome row, fits, gaveUp bool) {
	t := k.table
	outcomes := []row{nil}
	if !t.startKnown {
		outcomes = append(outcomes, t.unknownRow())
	}
	for i := range k.changes {
		c := &k.changes[i]
		// A change that loses, or whose row a sweep has removed, leaves no value in the columns that later ones lack.
		overtakes := omissible&doubtful != 0 && i > 0 && (c.lane != k.changes[i-1].lane || k.beforeSweep(k.changes[i-1]))
		var next []row
		for _, before := range outcomes {
			after := t.apply(before, c)
			if overtakes && c.kind == upsert {
				after = withUnsentUnknown(after, c)
			}
			next = k.withOutcome(next, after, stored)
			if c.is(omissible) {
				next = k.withOutcome(next, before, stored)
			}
		}
		if len(next) > maxOutcomes {
			return nil, false, true
		}
		outcomes = next
	}
	i := slices.IndexFunc(outcomes, func(r row) bool { return t.fits(r, stored) })
	if i < 0 || k.overflowed {
		return nil, false, k.overflowed
	}
	return outcomes[i], true, false
}

func withUnsentUnknown(r row, c *change) row {
	r = slices.Clone(r)
	for i := range r {
		if c.cells[i] == unsent {
			r[i] = unknown
		}
	}
	return r
}

// withOutcome adds an outcome, unless there is one that differs from the stored row in the same columns, and has the
// same version. Later changes cannot tell those apart.
func (k *keyedRows) withOutcome(all []row, outcome, stored row) []row {
	t := k.table
	alike := func(other row) bool {
		if other == nil || outcome == nil {
			return other == nil && outcome == nil
		}
		return !slices.ContainsFunc(t.compared, func(i int) bool {
			wrong := func(r row) bool { return stored == nil || (r[i] != stored[i] && r[i] != unknown) }
			return other[i] != outcome[i] && (i == t.version || !wrong(other) || !wrong(outcome))
		})
	}
	if slices.ContainsFunc(all, alike) {
		return all
	}
	return append(all, outcome)
}

// mayBeRight reports whether anything that is not known could explain a stored row which is not as expected.
func (k *keyedRows) mayBeRight(stored row) bool {
	t := k.table
	if _, fits, gaveUp := k.search(stored, optional|doubtful); fits || gaveUp || t.hasOtherWriters {
		return true
	}
	if k.mayHaveLostLater() || k.mayHaveLostHigher(stored) {
		return true
	}
	return k.orderIsUnknown() && slices.ContainsFunc(k.changes, func(c change) bool {
		return t.fits(t.apply(t.unknownRow(), &c), stored) || (c.kind == deletion && stored == nil)
	})
}

// mayHaveLostLater reports whether a record that cannot be read may have come after all the key's changes.
func (k *keyedRows) mayHaveLostLater() bool {
	lost, spansLanes := false, k.spansLanes()
	for _, c := range k.changes {
		l := k.table.lanes[c.lane]
		if c.at >= l.blindUntil && c.millis >= l.destroyedAt && !c.is(optional|doubtful) && !spansLanes {
			return false
		}
		lost = lost || l.blindUntil > 0
	}
	return lost
}

// mayHaveLostHigher reports whether a stored row has a higher version than any change, as a record may that is gone.
func (k *keyedRows) mayHaveLostHigher(stored row) bool {
	t := k.table
	return !t.startKnown && t.version != none && stored != nil && !slices.ContainsFunc(k.changes, func(c change) bool {
		return c.cells[t.version].isValue() && !t.isOlder(c.cells, stored)
	})
}

// orderIsUnknown reports whether any of the changes may have been the last to take effect.
func (k *keyedRows) orderIsUnknown() bool {
	t := k.table
	some := func(match func(change) bool) bool { return slices.ContainsFunc(k.changes, match) }
	switch {
	case some(func(c change) bool { return c.is(replayed) }):
		return true
	case t.version != none && (!t.startKnown || some(k.beforeSweep)):
		return true
	case !k.spansLanes():
		return false
	}
	// A soft delete has another effect if it overtakes its row, and so has any change with a version that lacks cells.
	return !k.hasPositions() || some(func(c change) bool {
		lacksCells := slices.ContainsFunc(t.compared, func(i int) bool { return c.cells[i].isAbsent() })
		return (t.deletedAt != none && c.kind == deletion) || (t.version != none && (lacksCells || c.kind == deletion))
	})
}

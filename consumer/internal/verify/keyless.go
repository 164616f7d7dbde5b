package verify

import "slices"

// count is the least and the most rows that there may be.
type count struct{ least, most int64 }

// apply adds or removes a row. A delete that finds none does nothing.
func (n *count) apply(deletes, certain bool) {
	if deletes {
		n.least = max(n.least-1, 0)
	} else {
		n.most++
	}
	if certain && deletes {
		n.most = max(n.most-1, 0)
	} else if certain {
		n.least++
	}
}

// distance returns how many rows more than the most, or fewer than the least, there are.
func (n count) distance(rows int64) int64 { return max(rows-n.most, n.least-rows, 0) }

// equalRows judges the rows of a table without a key that have the same values. Only their number can be wrong.
type equalRows struct {
	options *Options
	table   *table
	stored  int64
	// assumed takes the doubtful changes as loaded, and possible does not.
	assumed, possible count
	last              change
}

func (g *equalRows) begin(t *table) judge {
	*g = equalRows{options: g.options, table: t}
	return g
}

func (g *equalRows) add(c change) {
	t := g.table
	if c.kind == storedRow {
		g.stored, g.last = g.stored+1, c
		return
	}
	deletes := c.kind == deletion
	// Without positions, a delete that has overtaken its row in another partition removes nothing.
	unordered := deletes && (c.is(replayed) || (c.position == "" && len(t.lanes) > 1))
	g.assumed.apply(deletes, !c.is(optional))
	g.possible.apply(deletes, !c.is(optional|doubtful) && !unordered)
	g.last = c
}

func (g *equalRows) finish() {
	t := g.table
	wrong := g.possible.distance(g.stored)
	t.unjudged += g.assumed.distance(g.stored) - wrong
	switch {
	case wrong == 0:
	case g.stored > g.possible.most:
		t.count(finding{kind: extra, rows: wrong, unproven: !t.complete, stored: g.last.cells, last: &g.last}, g.options)
	case t.mayLackRemovals():
		t.unjudged += wrong
	default:
		t.count(finding{kind: missing, rows: wrong, expected: g.last.cells, last: &g.last}, g.options)
	}
}

// mayLackRemovals reports whether a record that cannot be read may have removed the row of one that can.
func (t *table) mayLackRemovals() bool {
	if t.complete || (!t.matches && len(t.replaceBy) == 0) {
		return false
	}
	return t.hasOtherWriters || len(t.lanes) > 1 || t.lanes[0].blindUntil > 0
}

// replacements has, for one group of rows, the latest run of each lane that has replaced it, and of each certainty.
type replacements []change

func (all *replacements) add(run change) {
	*all = append(slices.DeleteFunc(*all, func(earlier change) bool {
		return earlier.lane == run.lane && earlier.flags == run.flags
	}), run)
}

// spare reports whether a change may have outlasted the runs, and gives it the flags of those that may have removed it.
func (all replacements) spare(c *change) bool {
	for _, run := range all {
		switch {
		case run.lane != c.lane:
			c.flags |= doubtful
		case c.at >= run.at:
		case !run.is(optional | doubtful):
			return false
		default:
			c.flags |= run.flags
		}
	}
	return true
}

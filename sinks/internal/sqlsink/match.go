package sqlsink

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/rows"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// This file deletes from a table without a key, for Load.Match.

// removeEquals applies the part's deletes, and leaves in it only the rows to insert.
func (w *writer) removeEquals(ctx context.Context) error {
	var found []rows.Equals
	removed, err := w.memory.Pair(w.part, func(deletes []int) (_ []rows.Equals, err error) {
		found, err = w.findEquals(ctx, deletes)
		return found, err
	})
	if err != nil {
		return err
	}
	isWhole := map[rows.Equals]bool{}
	for _, e := range found {
		isWhole[e] = true
	}
	var whole []rows.Equals
	for _, e := range removed {
		if isWhole[e] {
			whole = append(whole, e)
		} else if err := w.deleteEquals(ctx, []rows.Equals{e}, e.Count); err != nil {
			return err
		}
	}
	for _, group := range w.joinable(whole) {
		if err := w.deleteEquals(ctx, group, 0); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) findEquals(ctx context.Context, deletes []int) (found []rows.Equals, err error) {
	wanted := make([]rows.Equals, len(deletes))
	for i, row := range deletes {
		wanted[i].Row = row
	}
	for _, group := range w.joinable(wanted) {
		err := w.part.Bisect(rowsOf(group), func(some []int) (*sinks.RefusedRow, error) {
			answer, err := w.ask(ctx, some, func(index string) string { return w.countEqualsSQL(some, index) })
			if err != nil {
				return w.explainFault(ctx, err)
			}
			for _, a := range answer {
				count, err := strconv.Atoi(a.values[1])
				if err != nil {
					return nil, err
				}
				found = append(found, rows.Equals{Row: a.row, Position: a.values[0], Count: count})
			}
			return nil, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// countEqualsSQL is a query for each staged row's index, and the position and number of the stored rows that equal it.
func (w *writer) countEqualsSQL(some []int, index string) string {
	return fmt.Sprintf("SELECT n, p, count(*) FROM (SELECT %s AS n, %s AS p FROM %s AS s, %s WHERE %s) AS e GROUP BY n, p",
		index, w.positionOrEmpty(), w.source, w.target(), w.equalsSQL(some))
}

func (w *writer) positionOrEmpty() string {
	if w.load.Position == "" {
		return "''"
	}
	return "coalesce(" + stored(w.load.Position) + ", '')"
}

// deleteEquals deletes stored rows: all that the group describes, or only so many if limit is not 0.
func (w *writer) deleteEquals(ctx context.Context, group []rows.Equals, limit int) error {
	// One row of the part may stand for stored rows with several positions, so the rows are copied with those.
	staging := w.staging(nil)
	staging.Vectors = nil
	for i, from := range w.part.Batch.Vectors {
		isPosition := w.part.Columns[i] == w.load.Position
		to := schema.NewVector(from.Type())
		if isPosition {
			to = schema.NewVector(schema.Type{Kind: schema.Text})
		}
		for _, e := range group {
			var err error
			if isPosition {
				err = to.AppendText([]byte(e.Position))
			} else {
				err = to.AppendFrom(from, e.Row)
			}
			if err != nil {
				return fmt.Errorf("copying column %q of a delete: %w", w.part.Columns[i], err)
			}
		}
		staging.Vectors = append(staging.Vectors, to)
	}
	for row := range group {
		staging.Rows = append(staging.Rows, row)
	}
	condition := w.equalsSQL(rowsOf(group))
	if w.load.Position != "" {
		condition += " AND " + w.positionOrEmpty() + " = " + w.staged(w.load.Position)
	}
	return w.runWith(ctx, staging, w.engine.Delete(w.table, w.source+" AS s", condition, limit))
}

// equalsSQL is the condition that t equals s, which is one of these rows. Neither a hash nor an index serves a
// comparison that lets NULL equal NULL, so that form is kept for the columns that need it.
func (w *writer) equalsSQL(some []int) string {
	return allOf(w.load.Match, func(name string) string {
		target := w.part.Targets[w.index(name)]
		equal := w.engine.Comparable(stored(name), target) + " = " + w.engine.Comparable(w.staged(name), target) +
			w.andExact(name, w.staged(name))
		if !slices.ContainsFunc(some, w.part.Vector(name).Null) {
			return equal
		}
		return fmt.Sprintf("(%s OR %s IS NULL AND %s IS NULL)", equal, stored(name), w.inStage(name))
	})
}

// allOf joins a condition on each column. It nests a long list, since SQLite limits the depth of an expression.
func allOf(columns []string, condition func(name string) string) string {
	const flat = 100
	if half := len(columns) / 2; len(columns) > flat {
		return "(" + allOf(columns[:half], condition) + ") AND (" + allOf(columns[half:], condition) + ")"
	}
	return sqltext.Each(columns, " AND ", condition)
}

// joinable cuts rows into a few groups, in each of which some column is never NULL. Without one, the server would
// compare every row of the group with every row of the table.
func (w *writer) joinable(rest []rows.Equals) (groups [][]rows.Equals) {
	for len(rest) > 0 {
		var best, others []rows.Equals
		for _, name := range w.load.Match {
			var filled, empty []rows.Equals
			v := w.part.Vector(name)
			for _, e := range rest {
				if v.Null(e.Row) {
					empty = append(empty, e)
				} else {
					filled = append(filled, e)
				}
			}
			if len(filled) > len(best) {
				best, others = filled, empty
			}
			if len(empty) == 0 {
				break
			}
		}
		if len(best) == 0 { // They are NULL throughout.
			return append(groups, rest)
		}
		groups, rest = append(groups, best), others
	}
	return groups
}

func rowsOf(group []rows.Equals) []int {
	indexes := make([]int, len(group))
	for i, e := range group {
		indexes[i] = e.Row
	}
	return indexes
}

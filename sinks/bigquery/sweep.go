package bigquery

import (
	"fmt"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/sinks/internal/rows"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// truncate removes the rows that the load's Truncate wins against.
func (w *loader) truncate(c *script) {
	removed := orderSQL.Wins(sqltext.Escaped(w.Truncate, '\''), stored(w.Position))
	if w.TruncatedShard != "" {
		removed += " AND " + stored(evolution.SourceColumn) + " = " + sqltext.Escaped(w.TruncatedShard, '\'')
	}
	c.add("DELETE FROM " + w.target() + " WHERE " + removed)
}

// stageMarks stages the values that a soft sweep writes.
func (w *loader) stageMarks() error {
	if w.Sweep == nil || len(w.OnDelete) == 0 {
		return nil
	}
	sieve, err := rows.Screen(w.Load, w.table, w.Sweep.Marks, checker(w.Load))
	if err != nil {
		return err
	}
	if err := sieve.Refusal(); err != nil {
		return err
	}
	into := w.newStage()
	w.marks = &changes{source: rowsOf(into), columns: columnsFor(w.table)}
	into.unsent = closeLine(newLineWriter(w.marks.columns, sieve, nil).open(nil, 0, 0))
	return nil
}

// sweep deletes or marks the rows that no change has touched.
func (w *loader) sweep(c *script) {
	touched := orderSQL.Touched(stored(w.Position), w.Sweep.From)
	if !w.Sweep.EvenAll {
		c.raiseIf(fmt.Sprintf("NOT EXISTS (SELECT 1 FROM %s WHERE %s)", w.target(), touched), untouchedMessage)
	}
	if w.marks == nil {
		c.add("DELETE FROM " + w.target() + " WHERE NOT " + touched)
		return
	}
	marks := list(w.marks.columns.written(), ", ", func(column *stagedColumn) string {
		return assignment(column.target.Name, "(SELECT "+column.value()+" FROM "+w.marks.from()+")")
	})
	c.add(fmt.Sprintf("UPDATE %s SET %s WHERE NOT %s AND %s IS NULL", w.target(), marks, touched, stored(w.Sweep.DeletedAt)))
}

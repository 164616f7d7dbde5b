package bigquery

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/rows"
)

// pairing is one part of a load with Match. Its stage has the stored rows to remove, as deletes with their position and
// number of copies, and the rows to insert after that.
type pairing struct {
	stage            *stage
	removes, inserts bool
	searched         bool // The table was searched for the part's deletes.
	spares           bool // Of some equal rows, not all are removed.
}

// addWithoutKey stages one part of a load with Match.
func (w *loader) addWithoutKey(ctx context.Context, sieve *rows.Sieve) error {
	var p pairing
	lines, found := newLineWriter(w.columns, sieve, nil), map[rows.Equals]bool{}
	removed, err := w.memory.Pair(sieve, func(deletes []int) ([]rows.Equals, error) {
		equals, err := w.findEquals(ctx, sieve, lines, deletes)
		for _, e := range equals {
			found[e] = true
		}
		p.searched = true
		return equals, err
	})
	if err != nil {
		return err
	}
	p.stage, p.removes, p.inserts = w.newStage(), len(removed) > 0, len(sieve.Rows) > 0
	err = w.fill(ctx, p.stage, sieve, sieve.Rows, func(from, to int) (out []byte) {
		for _, row := range sieve.Rows[from:to] {
			out = closeLine(appendKind(lines.open(out, row, row), false, false))
		}
		return out
	})
	for _, e := range removed {
		line := appendKind(lines.open(p.stage.unsent, e.Row, e.Row), true, false)
		p.stage.unsent = closeLine(appendCopies(line, e.Position, e.Count))
		p.spares = p.spares || !found[e]
	}
	w.rows += len(removed) + len(sieve.Rows)
	w.stages, w.pairings = append(w.stages, p.stage), append(w.pairings, p)
	return err
}

// findEquals counts the rows that equal each of a part's deletes, as they will be after the earlier parts.
func (w *loader) findEquals(ctx context.Context, sieve *rows.Sieve, lines *lineWriter, deletes []int) ([]rows.Equals, error) {
	if err := w.checkBudget(ctx); err != nil {
		return nil, err
	}
	wanted := w.newStage()
	err := w.fill(ctx, wanted, sieve, deletes, func(from, to int) (out []byte) {
		for _, row := range deletes[from:to] {
			out = closeLine(lines.open(out, row, row))
		}
		return out
	})
	if err == nil {
		err = w.sendAll(ctx)
	}
	if err != nil {
		return nil, err
	}
	found, err := w.sink.read(ctx, w.equalRowsSQL(wanted))
	equals := make([]rows.Equals, len(found))
	for i, row := range found {
		place, _ := row[0].(int64)
		at, _ := row[1].(string)
		copies, _ := row[2].(int64)
		equals[i] = rows.Equals{Row: int(place), Position: at, Count: int(copies)}
	}
	return equals, err
}

// likeness returns the SQL for a text that is the same for rows which are equal in the Match columns. A join needs such
// a plain equality, which NULL and several types do not have.
func (w *loader) likeness(cell func(*stagedColumn) string) string {
	return "TO_JSON_STRING(STRUCT(" + list(w.columns.named(w.Match), ", ", func(c *stagedColumn) string {
		if c.target.Type.Kind == schema.Decimal { // A stage declares no scale, and the text must not depend on one.
			return "CAST(" + cell(c) + " AS " + bareType(c.field) + ") AS " + c.name()
		}
		return cell(c) + " AS " + c.name()
	}) + "))"
}

func (c *stagedColumn) stored() string { return stored(c.target.Name) }

// positionOf returns the SQL for a row's position, which is empty if it has none.
func (w *loader) positionOf(cell func(*stagedColumn) string) string {
	if w.Position == "" {
		return "''"
	}
	return "IFNULL(" + cell(w.columns.column(w.Position)) + ", '')"
}

func (w *loader) equalRowsSQL(wanted *stage) string {
	staged := w.likeness((*stagedColumn).value)
	counted := []string{"SELECT '' AS likeness, '' AS position, 0 AS copies"} // There may be nothing else to count.
	for _, p := range w.pairings {
		if p.removes || p.inserts {
			counted = append(counted, fmt.Sprintf(
				"SELECT %s AS likeness, IF(s.deletes, s.position, %s) AS position, IF(s.deletes, -s.copies, 1) AS copies FROM %s AS s",
				staged, w.positionOf((*stagedColumn).value), rowsOf(p.stage)))
		}
	}
	if !w.ReplaceAll && w.Rebuild == nil {
		counted = append(counted, fmt.Sprintf("SELECT %s AS likeness, %s AS position, 1 AS copies FROM %s",
			w.likeness((*stagedColumn).stored), w.positionOf((*stagedColumn).stored), w.target()))
	}
	return fmt.Sprintf("SELECT s.place, e.position, SUM(e.copies) FROM %s AS s JOIN (%s) AS e ON e.likeness = %s "+
		"GROUP BY s.place, e.position HAVING SUM(e.copies) > 0", rowsOf(wanted), strings.Join(counted, "\nUNION ALL "), staged)
}

// applyPairings removes and inserts the rows of each part. BigQuery cannot tell equal rows apart, so it deletes all of
// them, and puts back those that are to stay.
func (w *loader) applyPairings(c *script) {
	const r = evolution.ReservedPrefix + "removals" // In QUALIFY, a column of the table would hide a shorter alias.
	same := fmt.Sprintf("%s = %s.likeness AND %s = %[2]s.position",
		w.likeness((*stagedColumn).stored), r, w.positionOf((*stagedColumn).stored))
	for n, p := range w.pairings {
		removals := fmt.Sprintf("(SELECT %s AS likeness, s.position, SUM(s.copies) AS copies FROM %s AS s WHERE s.deletes "+
			"GROUP BY 1, 2) AS %s", w.likeness((*stagedColumn).value), rowsOf(p.stage), r)
		spared := fmt.Sprint(evolution.ReservedPrefix, "spared", n)
		if p.spares {
			c.add(fmt.Sprintf("CREATE TEMP TABLE %s AS SELECT t.* FROM %s JOIN %s ON %s WHERE TRUE "+
				"QUALIFY ROW_NUMBER() OVER (PARTITION BY %[5]s.likeness, %[5]s.position) > %[5]s.copies",
				spared, w.target(), removals, same, r))
		}
		if p.removes {
			c.add("MERGE " + w.target() + " USING " + removals + " ON " + same + when("MATCHED", nil, "DELETE"))
		}
		if p.spares {
			c.add("INSERT INTO " + quoteTable(w.table.Name) + " SELECT * FROM " + spared)
		}
		if p.inserts {
			part := w.changes
			part.source = rowsOf(p.stage)
			c.add(part.insert() + " WHERE NOT s.deletes")
		}
	}
}

// searches counts the parts of a load with Match for which the table was searched.
func (w *loader) searches() (n int) {
	for _, p := range w.pairings {
		if p.searched {
			n++
		}
	}
	return n
}

// overBudget is the error of a load that has to wait in Kafka. Like a wait for a lock, it lets other tables go on.
type overBudget struct{ until time.Time }

func (o overBudget) Error() string {
	return "deleting from a table without a key is billed for the whole table, and waits for bytes_per_day until " +
		o.until.UTC().Format(time.RFC3339)
}

func (overBudget) Unwrap() error { return sinks.ErrBusy }

// checkBudget returns an overBudget if the table may not be searched yet. A backlog cannot take deletes without a key,
// since what they do has to be known before their commit.
func (w *loader) checkBudget(ctx context.Context) error {
	read, err := w.sink.journal.Rest(ctx, w.Seen.Name)
	if err != nil {
		return err
	}
	h, err := w.sink.headOf(read)
	if a := w.sink.budget.charge(read.Key(), h.Account, 0); err == nil && a.Owed > 0 {
		return overBudget{a.Until}
	}
	return err
}

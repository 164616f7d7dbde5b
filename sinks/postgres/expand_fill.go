package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// This file fills an expansion's twins, and gives them the indexes and checks of the old columns.

// filledCheck names the constraint that proves a twin complete, and lets SET NOT NULL skip its scan.
func filledCheck(column string) string { return safeName("driftgate_filled_"+column, false) }

// isFilled returns that constraint's condition.
func (x *expansion) isFilled(c evolution.Change) string {
	hasValue := sqltext.Quote(twinOf(c.Target.Name)) + " IS NOT NULL"
	switch done := sqltext.Quote(x.doneColumn) + " IS NOT NULL"; {
	case x.doneColumn != "" && c.Target.Nullable:
		return done
	case x.doneColumn != "":
		return done + " AND " + hasValue
	case c.Target.Nullable:
		return hasValue + " OR " + sqltext.Quote(c.Target.Name) + " IS NULL"
	}
	return hasValue
}

// fillSQL returns the update of the rows that are older than the trigger.
func (x *expansion) fillSQL(table string) string {
	if done := sqltext.Quote(x.doneColumn); x.doneColumn != "" {
		return "UPDATE " + table + " SET " + done + " = true WHERE " + done + " IS NULL"
	}
	var sets, unfilled []string
	for _, name := range x.columns() {
		column, twin := sqltext.Quote(name), sqltext.Quote(twinOf(name))
		sets, unfilled = append(sets, twin+" = "+column), append(unfilled, twin+" IS NULL AND "+column+" IS NOT NULL")
	}
	return "UPDATE " + table + " SET " + strings.Join(sets, ", ") + " WHERE (" + strings.Join(unfilled, " OR ") + ")"
}

func (x *expansion) fill(ctx context.Context) error {
	var validations []string
	for _, name := range x.columns() {
		validations = append(validations, "ALTER TABLE "+x.table+" VALIDATE CONSTRAINT "+sqltext.Quote(filledCheck(name)))
	}
	x.done = append(append(x.done, x.fillSQL(x.table)), validations...)
	members, err := familyOf(ctx, x.conn, x.table)
	if err != nil {
		return err
	}
	var filled, total int64
	for _, m := range members {
		total += m.PagesToFill
	}
	for _, m := range members {
		err := x.fillPages(ctx, m, func(pages int64) { x.progress("filling", float64(filled+pages)/float64(total)) })
		if err != nil {
			return err
		}
		filled += m.PagesToFill
	}
	const checkViolation = "23514"
	err = x.runWithoutTimeouts(ctx, validations...)
	if codeOf(err) == checkViolation {
		return sinks.ErrStale // Rows were moved, as by CLUSTER, so they are filled again.
	}
	return err
}

// fillPages fills a few pages at a time, since a writer may have to wait for a chunk.
func (x *expansion) fillPages(ctx context.Context, m member, reached func(pages int64)) error {
	const maxPages = 128
	update, aim := x.fillSQL(m.Table), min(x.budget/8, 100*time.Millisecond)
	for page, size := int64(0), int64(4); page < m.PagesToFill; {
		started := time.Now()
		// The lock timeout is far below deadlock_timeout, so in a deadlock this transaction fails, and never a
		// writer's.
		err := x.TransactOn(ctx, x.conn, aim, func(c sqlsink.Conn) error {
			chunk := fmt.Sprintf("%s AND ctid >= '(%d,0)' AND ctid < '(%d,0)'", update, page, page+size)
			if err := c.Exec(ctx, "SET LOCAL synchronous_commit = off", chunk); err != nil {
				return err
			}
			// This comes after the update, so that a chunk which a subscriber would get is rolled back.
			return x.refuseIfPublished(ctx, c)
		})
		if err == nil {
			page += size
		} else if !errors.Is(x.Classify(err), sinks.ErrBusy) {
			return err
		}
		size = min(size+4, maxPages)
		if err != nil || time.Since(started) > aim {
			size = max(size/2-2, 1)
		}
		reached(min(page, m.PagesToFill))
	}
	return nil
}

// build copies each index and check of the old columns to the twins, and reports whether any was missing. The index of
// a partitioned table is made at the end, from those of its partitions.
func (x *expansion) build(ctx context.Context, attached []attachment) (built bool, err error) {
	for i, a := range attached {
		if a.on.Partitioned && a.Create != "" {
			continue
		}
		alter, twin := "ALTER TABLE "+a.on.Table+" ", sqltext.Quote(a.Twin)
		statements := []string{alter + "ADD CONSTRAINT " + twin + " " + strings.TrimSuffix(a.Definition, " NOT VALID") + " NOT VALID"}
		if a.Create != "" {
			statements = []string{a.Create + " CONCURRENTLY " + twin + " ON " + a.on.Table + " " + a.Definition}
		} else if a.Valid {
			statements = append(statements, alter+"VALIDATE CONSTRAINT "+twin)
		}
		x.record(statements)
		if a.Ready {
			continue
		}
		built = true
		x.progress("building "+a.Name, float64(i)/float64(len(attached)))
		if a.Create != "" {
			// A build that was cut short leaves an invalid index behind.
			err = x.runOutsideTransaction(ctx, "DROP INDEX CONCURRENTLY IF EXISTS "+a.on.beside(a.Twin), statements[0])
		} else {
			err = x.runWithinBudget(ctx, script{sqltext.Quick(alter + "DROP CONSTRAINT IF EXISTS " + twin), sqltext.Quick(statements[0])})
			if err == nil {
				err = x.runWithoutTimeouts(ctx, statements[1:]...)
			}
		}
		if err != nil {
			return true, err
		}
	}
	return built, nil
}

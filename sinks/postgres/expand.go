package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
	"github.com/driftgate/driftgate/sinks/state"
)

const (
	twinPrefix = evolution.ReservedPrefix + "wide__"
	// copyTrigger sorts last, so it copies what the table's own triggers leave.
	copyTrigger = `"~driftgate_widen"`
)

// expansion widens columns of a table that stays in use. Each gets a twin of the
// new type, which a trigger keeps equal while old rows are filled in and indexes
// are built. All its progress is in the catalog, so any instance can resume it.
type expansion struct {
	*sink
	engine
	conn     sqlsink.Conn
	guard    sqlsink.Conn // its transaction keeps out the expansions of other instances
	seen     schema.Table
	table    string // quoted
	changes  []evolution.Change
	budget   time.Duration
	progress sinks.Progress
	done     []string
}

func twinOf(column string) string { return safeName(twinPrefix+column, false) }

// Expand implements sinks.Expander.
func (s *sink) Expand(ctx context.Context, seen schema.Table, widenings []evolution.Change, budget time.Duration, progress sinks.Progress) (result sinks.Expansion, err error) {
	if err := s.expanding.Acquire(ctx, 1); err != nil {
		return result, err
	}
	defer s.expanding.Release(1)
	x := &expansion{sink: s, seen: seen, changes: widenings, budget: budget, progress: progress}
	x.table = x.QuoteTable(seen.Name)
	err = s.Transact(ctx, budget, func(guard sqlsink.Conn) error {
		if err := advisoryLock(ctx, guard, "expand "+state.TableID(seen.Name)); err != nil {
			return err
		}
		// This also lets go of the guard's snapshot, for which a concurrent index build would wait.
		if err := guard.Exec(ctx, "SET LOCAL idle_in_transaction_session_timeout = 0"); err != nil {
			return err
		}
		return s.Connected(ctx, func(c sqlsink.Conn) error {
			x.conn, x.guard = c, guard
			result, err = x.run(ctx)
			hasTwins := len(x.done) > 0 || slices.ContainsFunc(seen.Columns, isTwin)
			if hasTwins && sinks.IsDenied(x.Classify(err)) {
				if undoing := x.runWithinBudget(ctx, x.undoSQL); undoing != nil {
					return undoing
				}
			}
			return err
		})
	})
	return result, err
}

// Alter also clears away the twins of an expansion that was cut short and then finished by hand.
func (s *sink) Alter(ctx context.Context, a sinks.Alteration, u state.Update) error {
	needed := func(c schema.Column) bool {
		twin, ok := a.Seen.Column(twinOf(c.Name))
		return ok && !c.Type.Holds(twin.Type)
	}
	if slices.ContainsFunc(a.Seen.Columns, isTwin) && !slices.ContainsFunc(a.Seen.Columns, needed) {
		var undo script
		for _, statement := range (&expansion{table: engine{}.QuoteTable(a.Seen.Name)}).undoSQL(a.Seen) {
			undo.add(statement)
		}
		a.DDL = append(undo, a.DDL...)
	}
	renames, others := splitRenames(a.DDL)
	a.DDL = append(renames, combineAlters(dialect{}.QuoteTable(a.Seen.Name), others)...)
	return s.evictIfBusy(ctx, s.Sink.Alter(ctx, a, u))
}

func (x *expansion) columns() []string {
	names := make([]string, len(x.changes))
	for i, c := range x.changes {
		names[i] = c.Target.Name
	}
	return names
}

func (x *expansion) run(ctx context.Context) (result sinks.Expansion, err error) {
	if slices.ContainsFunc(x.seen.Columns, isTwin) {
		if err := x.refuseIfPublished(ctx, x.conn); err != nil {
			return result, err
		}
	}
	found, err := obstacles(ctx, x.conn, x.table, x.columns())
	if err != nil {
		return result, err
	}
	if len(found) > 0 {
		return result, &sinks.Denied{Reason: "it cannot be widened online because of " + strings.Join(found, ", ")}
	}
	if err := x.addTwins(ctx); err != nil {
		return result, err
	}
	if err := x.fill(ctx); err != nil {
		return result, err
	}
	// An index may be made by hand meanwhile. A round that builds nothing has seen them all.
	for built := true; built; {
		if err := x.refuseIfPublished(ctx, x.conn); err != nil {
			return result, err
		}
		result.Seen, err = (engine{}).Inspect(ctx, x.conn, x.seen.Name)
		if err != nil {
			return result, err
		}
		attached, err := x.attachments(ctx)
		if err != nil {
			return result, err
		}
		built, err = x.build(ctx, attached)
		if err != nil {
			return result, err
		}
		if !built {
			result.Contract, err = x.contractSQL(ctx, attached)
			if err != nil {
				return result, err
			}
		}
	}
	if !sameColumns(result.Seen, x.seen) {
		return result, sinks.ErrStale
	}
	result.Done = x.done
	return result, nil
}

// sameColumns compares two tables without their twins.
func sameColumns(a, b schema.Table) bool {
	bare := func(t schema.Table) schema.Table {
		return schema.Table{Adopted: t.Adopted, Columns: slices.DeleteFunc(slices.Clone(t.Columns), isTwin)}
	}
	return bare(a).Equal(bare(b))
}

func isTwin(c schema.Column) bool { return strings.HasPrefix(c.Name, twinPrefix) }

// runWithinBudget locks the table, inspects it, and runs the quick DDL that statements returns for it. If the lock
// is not to be had, it pauses before it fails, so that readers seldom wait however soon the expansion is resumed.
func (x *expansion) runWithinBudget(ctx context.Context, statements func(schema.Table) []string) error {
	var asked time.Time
	err := x.TransactOn(ctx, x.conn, sqlsink.Usable(x.budget), func(c sqlsink.Conn) error {
		if err := x.Lock(ctx, c, x.seen, sqlsink.Maintain); err != nil {
			return err
		}
		asked = time.Now()
		if err := x.Lock(ctx, c, x.seen, sqlsink.Define); err != nil {
			return err
		}
		now, err := engine{}.Inspect(ctx, c, x.seen.Name)
		if err != nil {
			return err
		}
		return c.Exec(ctx, statements(now)...)
	})
	if !asked.IsZero() && errors.Is(x.Classify(err), sinks.ErrBusy) {
		return cmp.Or(sqlsink.YieldToReaders(ctx, x.guard, time.Since(asked)), err)
	}
	return err
}

func (x *expansion) function() string {
	return stateSchema + "." + sqltext.Quote(evolution.HashedName(x.table, "widen", maxNameBytes)) + "()"
}

func (x *expansion) undoSQL(now schema.Table) []string {
	statements := []string{"DROP TRIGGER IF EXISTS " + copyTrigger + " ON " + x.table,
		"DROP FUNCTION IF EXISTS " + x.function()}
	for _, c := range now.Columns {
		if isTwin(c) {
			statements = append(statements, "ALTER TABLE "+x.table+" DROP COLUMN "+sqltext.Quote(c.Name))
		}
	}
	return statements
}

// filledCheck names the constraint that proves a twin complete, and lets SET NOT NULL skip its scan.
func filledCheck(column string) string { return safeName("driftgate_filled_"+column, false) }

func (x *expansion) addTwins(ctx context.Context) error {
	var body strings.Builder
	resumable := len(slices.DeleteFunc(slices.Clone(x.seen.Columns),
		func(c schema.Column) bool { return !isTwin(c) })) == len(x.changes)
	for _, c := range x.changes {
		column, twin := sqltext.Quote(c.Target.Name), sqltext.Quote(twinOf(c.Target.Name))
		filled := twin + " IS NOT NULL"
		if c.Target.Nullable {
			filled += " OR " + column + " IS NULL"
		}
		x.done = append(x.done, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s, ADD CONSTRAINT %s CHECK (%s) NOT VALID",
			x.table, twin, collated(*c.Wanted), sqltext.Quote(filledCheck(c.Target.Name)), filled))
		fmt.Fprintf(&body, "NEW.%s := NEW.%s; ", twin, column)
		existing, _ := x.seen.Column(twinOf(c.Target.Name))
		resumable = resumable && existing.Type.Same(c.Wanted.Type)
	}
	x.done = append(x.done,
		"CREATE FUNCTION "+x.function()+" RETURNS trigger LANGUAGE plpgsql AS "+literal("BEGIN "+body.String()+"RETURN NEW; END"),
		"CREATE TRIGGER "+copyTrigger+" BEFORE INSERT OR UPDATE ON "+x.table+" FOR EACH ROW EXECUTE FUNCTION "+x.function(),
		"ALTER TABLE "+x.table+" ENABLE ALWAYS TRIGGER "+copyTrigger)
	if resumable && slices.Contains(x.seen.Referrers, "trigger "+copyTrigger) {
		return nil
	}
	err := x.runWithinBudget(ctx, func(now schema.Table) []string { return append(x.undoSQL(now), x.done...) })
	if err != nil {
		x.done = nil
	}
	return err
}

// fill copies the rows that are older than the trigger, a few pages at a time, since a writer may have to wait for a
// chunk.
func (x *expansion) fill(ctx context.Context) error {
	var sets, unfilled, validations []string
	for _, name := range x.columns() {
		column, twin := sqltext.Quote(name), sqltext.Quote(twinOf(name))
		sets, unfilled = append(sets, twin+" = "+column), append(unfilled, twin+" IS NULL AND "+column+" IS NOT NULL")
		validations = append(validations, "ALTER TABLE "+x.table+" VALIDATE CONSTRAINT "+sqltext.Quote(filledCheck(name)))
	}
	update := "UPDATE " + x.table + " SET " + strings.Join(sets, ", ") + " WHERE (" + strings.Join(unfilled, " OR ") + ")"
	x.done = append(append(x.done, update), validations...)
	var pages int64
	err := x.conn.QueryRowContext(ctx, pagesToFill, x.table).Scan(&pages)
	if err != nil {
		return err
	}
	const maxPages = 128
	aim := min(x.budget/8, 100*time.Millisecond)
	for page, size := int64(0), int64(4); page < pages; {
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
		x.progress("filling", min(float64(page)/float64(pages), 1))
	}
	const checkViolation = "23514"
	err = x.runWithoutTimeouts(ctx, validations...)
	if codeOf(err) == checkViolation {
		return sinks.ErrStale // rows were moved, as by CLUSTER: fill again
	}
	return err
}

// build copies each index and check of the old columns to the twins, and reports whether any was missing.
func (x *expansion) build(ctx context.Context, attached []attachment) (built bool, err error) {
	for i, a := range attached {
		twin := sqltext.Quote(a.Twin)
		statements := []string{"ALTER TABLE " + x.table + " ADD CONSTRAINT " + twin + " " +
			strings.TrimSuffix(a.Definition, " NOT VALID") + " NOT VALID"}
		if a.Create != "" {
			statements = []string{a.Create + " CONCURRENTLY " + twin + " ON " + x.table + " " + a.Definition}
		} else if a.Valid {
			statements = append(statements, "ALTER TABLE "+x.table+" VALIDATE CONSTRAINT "+twin)
		}
		if !slices.Contains(x.done, statements[0]) {
			x.done = append(x.done, statements...)
		}
		if a.Ready {
			continue
		}
		built = true
		x.progress("building "+a.Name, float64(i)/float64(len(attached)))
		if a.Create != "" {
			// A build that was cut short leaves an invalid index behind.
			err = x.runOutsideTransaction(ctx, "DROP INDEX CONCURRENTLY IF EXISTS "+x.inTableSchema(a.Twin), statements[0])
		} else {
			err = x.runWithinBudget(ctx, func(schema.Table) []string {
				return []string{"ALTER TABLE " + x.table + " DROP CONSTRAINT IF EXISTS " + twin, statements[0]}
			})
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

// inTableSchema quotes the name of a relation in the table's schema.
func (x *expansion) inTableSchema(name string) string {
	return x.QuoteTable(schema.Name{Schema: x.seen.Name.Schema, Table: name})
}

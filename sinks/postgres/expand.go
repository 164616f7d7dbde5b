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
	donePrefix = twinPrefix + "done"
	// copyTrigger sorts last, so it copies what the table's own triggers leave.
	copyTrigger = `"~driftgate_widen"`
)

// expansion widens or converts columns of a table that stays in use. Each gets a twin of the new type, which a trigger
// keeps up to date while old rows are filled in and indexes are built. All its progress is in the catalog, so any
// instance can resume it.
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
	// triggerBody sets the twins of a row.
	triggerBody string
	// These are for a conversion: the column that the trigger sets in each row, and those that go with the old ones.
	doneColumn string
	dropped    []string
}

// obstruction is the refusal of an expansion because of something that is attached to the table.
type obstruction struct{ *sinks.Denied }

func (o obstruction) Unwrap() error { return o.Denied }

func twinOf(column string) string { return safeName(twinPrefix+column, false) }

func twinsOf(columns []string) (twins []string) {
	for _, column := range columns {
		twins = append(twins, twinOf(column))
	}
	return twins
}

func isTwin(c schema.Column) bool { return strings.HasPrefix(c.Name, twinPrefix) }

func (s *sink) newExpansion(seen schema.Table, changes []evolution.Change, budget time.Duration, progress sinks.Progress) *expansion {
	x := &expansion{sink: s, seen: seen, changes: changes, budget: budget, progress: progress}
	x.table, x.triggerBody = x.QuoteTable(seen.Name), "BEGIN "
	for _, column := range x.columns() {
		x.triggerBody += fmt.Sprintf("NEW.%s := NEW.%s; ", sqltext.Quote(twinOf(column)), sqltext.Quote(column))
	}
	x.triggerBody += "RETURN NEW; END"
	return x
}

// Expand implements sinks.Expander.
func (s *sink) Expand(
	ctx context.Context, seen schema.Table, widenings []evolution.Change, budget time.Duration, progress sinks.Progress,
) (sinks.Expansion, error) {
	return s.newExpansion(seen, widenings, budget, progress).prepare(ctx)
}

func guardName(table schema.Name) string { return "expand " + state.TableID(table) }

// prepare does all but the contract. If it is denied, it leaves nothing behind.
func (x *expansion) prepare(ctx context.Context) (result sinks.Expansion, err error) {
	if err := x.expanding.Acquire(ctx, 1); err != nil {
		return result, err
	}
	defer x.expanding.Release(1)
	err = x.Transact(ctx, x.budget, func(guard sqlsink.Conn) error {
		if err := advisoryLock(ctx, guard, guardName(x.seen.Name)); err != nil {
			return err
		}
		// This also lets go of the guard's snapshot, for which a concurrent index build would wait.
		if err := guard.Exec(ctx, "SET LOCAL idle_in_transaction_session_timeout = 0"); err != nil {
			return err
		}
		return x.Connected(ctx, func(c sqlsink.Conn) error {
			x.conn, x.guard = c, guard
			result, err = x.run(ctx)
			hasTwins := len(x.done) > 0 || slices.ContainsFunc(x.seen.Columns, isTwin)
			if hasTwins && sinks.IsDenied(x.Classify(err)) {
				return cmp.Or(x.undo(ctx), err)
			}
			return err
		})
	})
	return result, err
}

// Alter also clears away the twins of an expansion that was cut short, and is no longer wanted.
func (s *sink) Alter(ctx context.Context, a sinks.Alteration, u state.Update) error {
	undo, err := s.undoIfAbandoned(ctx, a.Seen)
	if err != nil {
		return err
	}
	a.DDL = slices.Concat(undo, inOneRewrite(dialect{}.QuoteTable(a.Seen.Name), a.DDL))
	return s.evictIfBusy(ctx, s.Sink.Alter(ctx, a, u))
}

// undoIfAbandoned takes a widening for abandoned once its columns are wide enough, and a conversion when no session
// is at work on it.
func (s *sink) undoIfAbandoned(ctx context.Context, seen schema.Table) (undo script, err error) {
	needed := func(c schema.Column) bool {
		twin, ok := seen.Column(twinOf(c.Name))
		return ok && !c.Type.Holds(twin.Type)
	}
	converting := slices.ContainsFunc(seen.Columns, func(c schema.Column) bool {
		return strings.HasPrefix(c.Name, donePrefix+"_") && c.Type.Kind == schema.Bool
	})
	if !slices.ContainsFunc(seen.Columns, isTwin) || (!converting && slices.ContainsFunc(seen.Columns, needed)) {
		return nil, nil
	}
	x := s.newExpansion(seen, nil, 0, nil)
	err = s.Connected(ctx, func(c sqlsink.Conn) error {
		var idle bool
		tryGuard := strings.Replace(advisoryLockSQL(guardName(seen.Name)), "pg_advisory", "pg_try_advisory", 1)
		if err := c.QueryRowContext(ctx, tryGuard).Scan(&idle); err != nil || (converting && !idle) {
			return err
		}
		undo, err = x.undoSQL(ctx, c)
		return err
	})
	return undo, err
}

func (x *expansion) columns() []string {
	names := make([]string, len(x.changes))
	for i, c := range x.changes {
		names[i] = c.Target.Name
	}
	return names
}

// record adds some statements to those that the report will have, once.
func (x *expansion) record(statements []string) {
	if !slices.Contains(x.done, statements[0]) {
		x.done = append(x.done, statements...)
	}
}

func (x *expansion) run(ctx context.Context) (result sinks.Expansion, err error) {
	if slices.ContainsFunc(x.seen.Columns, isTwin) {
		if err := x.refuseIfPublished(ctx, x.conn); err != nil {
			return result, err
		}
	}
	found, err := obstacles(ctx, x.conn, x.table, x.columns(), x.changes[0].RebuildsViews)
	if err != nil {
		return result, err
	}
	if len(found) > 0 {
		verb := "widened"
		if x.doneColumn != "" {
			verb = "converted"
		}
		return result, obstruction{&sinks.Denied{Reason: "it cannot be " + verb + " online because of " + strings.Join(found, ", ")}}
	}
	if err := x.addTwins(ctx); err != nil {
		return result, err
	}
	if err := x.fill(ctx); err != nil {
		return result, err
	}
	// An index may be made by hand meanwhile. A round that builds nothing has seen them all.
	for result.Contract == nil && err == nil {
		result, err = x.buildRound(ctx)
	}
	if err == nil && !sameColumns(result.Seen, x.seen) {
		err = sinks.ErrStale
	}
	result.Done = x.done
	return result, err
}

// buildRound gives the twins the indexes and constraints that they lack. If there are none, its result has the contract.
func (x *expansion) buildRound(ctx context.Context) (result sinks.Expansion, err error) {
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
	if built, err := x.build(ctx, attached); built || err != nil {
		return result, err
	}
	keys, err := x.foreignKeys(ctx) // Those of other tables need the twins' unique indexes.
	if err != nil {
		return result, err
	}
	if built, err := x.buildKeys(ctx, keys); built || err != nil {
		return result, err
	}
	result.Contract, err = x.contractSQL(ctx, attached, keys)
	return result, err
}

// sameColumns compares two tables without their twins.
func sameColumns(a, b schema.Table) bool {
	bare := func(t schema.Table) schema.Table {
		return schema.Table{Adopted: t.Adopted, Columns: slices.DeleteFunc(slices.Clone(t.Columns), isTwin)}
	}
	return bare(a).Equal(bare(b))
}

// runWithinBudget locks the table, and runs quick DDL. If the lock is not to be had, it pauses before it fails, so that
// readers seldom wait however soon the expansion is resumed.
func (x *expansion) runWithinBudget(ctx context.Context, ddl script) error {
	var asked time.Time
	err := x.TransactOn(ctx, x.conn, sqlsink.Usable(x.budget), func(c sqlsink.Conn) error {
		if err := x.Lock(ctx, c, x.seen, sqlsink.Maintain); err != nil {
			return err
		}
		asked = time.Now()
		if err := x.LockFirst(ctx, c, sinks.Alteration{Seen: x.seen, DDL: ddl}, asked.Add(sqlsink.Usable(x.budget))); err != nil {
			return err
		}
		if err := x.Lock(ctx, c, x.seen, sqlsink.Define); err != nil {
			return err
		}
		return c.Exec(ctx, evolution.SQL(ddl)...)
	})
	if !asked.IsZero() && errors.Is(x.Classify(err), sinks.ErrBusy) {
		return cmp.Or(sqlsink.YieldToReaders(ctx, x.guard, time.Since(asked)), err)
	}
	return err
}

func (x *expansion) function() string {
	return stateSchema + "." + sqltext.Quote(evolution.HashedName(x.table, "widen", maxNameBytes)) + "()"
}

func (x *expansion) undo(ctx context.Context) error {
	undo, err := x.undoSQL(ctx, x.conn)
	if err != nil {
		return err
	}
	return x.runWithinBudget(ctx, undo)
}

func (x *expansion) undoSQL(ctx context.Context, c sqlsink.Conn) (undo script, err error) {
	now, err := engine{}.Inspect(ctx, c, x.seen.Name)
	if err != nil {
		return nil, err
	}
	incoming, err := c.Strings(ctx, dropIncomingTwins, x.table)
	undo.add("DROP TRIGGER IF EXISTS " + copyTrigger + " ON " + x.table)
	undo.add("DROP FUNCTION IF EXISTS " + x.function())
	for _, statement := range incoming {
		undo.add(statement)
	}
	for _, column := range now.Columns {
		undo.addIf(isTwin(column), "ALTER TABLE "+x.table+" DROP COLUMN IF EXISTS "+sqltext.Quote(column.Name))
	}
	return undo, err
}

func (x *expansion) addTwins(ctx context.Context) error {
	var added []string
	wanted, settings := len(x.changes), ""
	if x.doneColumn != "" {
		wanted, settings = wanted+1, " SET search_path FROM CURRENT SET "+strings.Join(conversionSettings, " SET ")
		added = append(added, "ALTER TABLE "+x.table+" ADD COLUMN "+sqltext.Quote(x.doneColumn)+" boolean")
	}
	_, sameConversion := x.seen.Column(x.doneColumn)
	twins := slices.DeleteFunc(slices.Clone(x.seen.Columns), func(c schema.Column) bool { return !isTwin(c) })
	resumable := len(twins) == wanted && (x.doneColumn == "" || sameConversion) && slices.Contains(x.seen.Referrers, "trigger "+copyTrigger)
	for _, c := range x.changes {
		added = append(added, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s, ADD CONSTRAINT %s CHECK (%s) NOT VALID",
			x.table, sqltext.Quote(twinOf(c.Target.Name)), collated(*c.Wanted), sqltext.Quote(filledCheck(c.Target.Name)), x.isFilled(c)))
		existing, _ := x.seen.Column(twinOf(c.Target.Name))
		resumable = resumable && existing.Type.Same(c.Wanted.Type)
	}
	added = append(added,
		"CREATE FUNCTION "+x.function()+" RETURNS trigger LANGUAGE plpgsql"+settings+" AS "+literal(x.triggerBody),
		"CREATE TRIGGER "+copyTrigger+" BEFORE INSERT OR UPDATE ON "+x.table+" FOR EACH ROW EXECUTE FUNCTION "+x.function(),
		"ALTER TABLE "+x.table+" ENABLE ALWAYS TRIGGER "+copyTrigger)
	if !resumable {
		ddl, err := x.undoSQL(ctx, x.conn)
		if err != nil {
			return err
		}
		for _, statement := range added {
			ddl.add(statement)
		}
		if err := x.runWithinBudget(ctx, ddl); err != nil {
			return err
		}
	}
	x.done = added
	return nil
}

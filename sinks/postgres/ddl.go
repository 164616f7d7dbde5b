package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
	"github.com/driftgate/driftgate/sinks/state"
)

// rewriteRate is a low estimate, in bytes a second, of how fast a table and its indexes are rewritten.
const rewriteRate = 20 << 20

func advisoryLockSQL(what string) string {
	return "SELECT pg_advisory_xact_lock(hashtextextended(" + literal("driftgate "+what) + ", 0))"
}

func advisoryLock(ctx context.Context, c sqlsink.Conn, what string) error {
	return c.Exec(ctx, advisoryLockSQL(what))
}

func lockSchema(ctx context.Context, c sqlsink.Conn, name string) error {
	return advisoryLock(ctx, c, "schema "+name)
}

// schemaMissing is checked first, because even CREATE SCHEMA IF NOT EXISTS needs the privilege to create one.
func schemaMissing(ctx context.Context, c sqlsink.Conn, name string) (missing bool, err error) {
	err = c.QueryRowContext(ctx, `SELECT NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)`, name).Scan(&missing)
	return missing, err
}

// waiting returns a script that runs a statement under another lock timeout, given by an expression in milliseconds.
func waiting(timeout, statement string) string {
	return "SELECT set_config('driftgate.lock_timeout', current_setting('lock_timeout'), true), " +
		"set_config('lock_timeout', (" + timeout + ")::bigint::text, true); " + statement +
		"; SELECT set_config('lock_timeout', current_setting('driftgate.lock_timeout'), true)"
}

func milliseconds(setting string) string {
	return "1000 * extract(epoch FROM current_setting('" + setting + "')::interval)"
}

func (e engine) Lock(ctx context.Context, c sqlsink.Conn, table schema.Table, access sqlsink.Access) error {
	var script []string
	if access == sqlsink.WriteAlone {
		// No reader waits behind this lock, so a turn is awaited for longer than a small budget.
		script = append(script, waiting("greatest(5000, "+milliseconds("lock_timeout")+")",
			advisoryLockSQL(state.TableID(table.Name))))
	}
	lock := "LOCK TABLE " + e.QuoteTable(table.Name) + " IN "
	switch {
	case table.NoSchema:
		script = append(script, advisoryLockSQL("schema "+table.Name.Schema))
	case !table.Exists:
	case access == sqlsink.Maintain:
		// Autovacuum gives way only to a session that has waited for deadlock_timeout, which may be over the budget.
		script = append(script, waiting("2 * "+milliseconds("deadlock_timeout"), lock+"SHARE UPDATE EXCLUSIVE MODE"))
	case access == sqlsink.Define:
		script = append(script, lock+"ACCESS EXCLUSIVE MODE")
	default:
		script = append(script, lock+"ROW EXCLUSIVE MODE")
	}
	err := c.Exec(ctx, strings.Join(script, "; "))
	if code := codeOf(err); code == undefinedTable || code == undefinedSchema {
		return sinks.ErrStale
	}
	return err
}

// inOneRewrite joins a plan's statements into one ALTER TABLE, so that the table is rewritten once however many columns
// widen. Renames, which free names for the rest, stay before it, and the statements for views around it.
func inOneRewrite(table string, ddl []evolution.Statement) []evolution.Statement {
	var before, alters, after []evolution.Statement
	var actions []string
	for _, statement := range ddl {
		action, isAlter := strings.CutPrefix(statement.SQL, "ALTER TABLE "+table+" ")
		switch kind := statement.Operation.Kind; {
		case kind == opView && len(alters) > 0:
			after = append(after, statement)
		case kind == opView, kind == opLock, kind == opRename:
			before = append(before, statement)
		case !isAlter:
			return ddl
		default:
			alters, actions = append(alters, statement), append(actions, action)
		}
	}
	if len(alters) < 2 {
		return slices.Concat(before, alters, after)
	}
	joined := evolution.Statement{SQL: "ALTER TABLE " + table + " " + strings.Join(actions, ", "), Risk: evolution.Change{DDL: alters}.Risk()}
	if columns := columnsUnderViews(alters); len(columns) > 0 {
		joined.Operation = evolution.Operation{Kind: opUnderViews, Column: strings.Join(columns, columnSeparator)}
	}
	return slices.Concat(before, script{joined}, after)
}

// Unchanged has nothing to check: Lock keeps out all DDL.
func (engine) Unchanged(context.Context, sqlsink.Conn, schema.Table) error { return nil }

// Overruns predicts from the table's size that a rewrite would exceed the budget. If an expansion can do the work
// instead, readers are spared the failed attempt.
func (e engine) Overruns(ctx context.Context, c sqlsink.Conn, a sinks.Alteration) (bool, error) {
	var widened []string
	for _, before := range a.Seen.Columns {
		if after, ok := a.After.Column(before.Name); ok && !after.Type.Same(before.Type) && rewrites(before, after.Type) {
			widened = append(widened, before.Name)
		}
	}
	blocking := slices.ContainsFunc(a.DDL, func(s evolution.Statement) bool {
		return s.Risk == evolution.Blocking && s.Operation.Kind != opView
	})
	if !blocking || len(widened) == 0 {
		return false, nil
	}
	// An expansion that was cut short is finished, so that it leaves nothing behind.
	begun := slices.ContainsFunc(a.Seen.Columns, isTwin)
	if begun || a.MayBlock {
		return begun, nil
	}
	var size float64
	name := e.QuoteTable(a.Seen.Name)
	if err := c.QueryRowContext(ctx, "SELECT sum(pg_total_relation_size(oid)) FROM ("+listFamily+") family", name).Scan(&size); err != nil {
		return false, err
	}
	if size <= rewriteRate*a.Budget.Seconds() {
		return false, nil
	}
	found, err := obstacles(ctx, c, name, widened, len(columnsUnderViews(a.DDL)) > 0)
	return len(found) == 0, err
}

func (engine) Define(ctx context.Context, c sqlsink.Conn, statement string, deadline time.Time) error {
	var timeout int64
	if !deadline.IsZero() {
		timeout = max(time.Until(deadline).Milliseconds(), 1)
	}
	err := c.Exec(ctx, fmt.Sprintf("SET LOCAL statement_timeout = %d; %s; SET LOCAL statement_timeout = 0", timeout,
		statement))
	if timeout > 0 && codeOf(err) == queryCanceled {
		return sinks.ErrOverrun
	}
	return err
}

func (e engine) Adopt(ctx context.Context, c sqlsink.Conn, name schema.Name) error {
	_, err := c.ExecContext(ctx, `INSERT INTO driftgate.adopted VALUES ($1, $2::regclass)
		ON CONFLICT (name) DO UPDATE SET relation = excluded.relation`, e.QuoteTable(name), e.QuoteTable(name))
	return err
}

// grantsOf lists statements that give relation $1's privileges, its owner's and its
// columns' included, on the relation named $2. Columns that $3 lacks are left out.
const grantsOf = `
SELECT format('GRANT %s %sON %s TO %s%s', privilege_type, columns, $2::text,
  CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
FROM (SELECT '' AS columns, (aclexplode(coalesce(relacl, acldefault('r', relowner)))).* FROM pg_class WHERE oid = $1::regclass
  UNION ALL SELECT format('(%I) ', attname), (aclexplode(attacl)).* FROM pg_attribute WHERE attrelid = $1::regclass AND NOT attisdropped
    AND attname IN (SELECT attname FROM pg_attribute WHERE attrelid = $3::regclass)) g
WHERE grantee <> (SELECT relowner FROM pg_class WHERE oid = $3::regclass) ORDER BY 1`

func (e engine) CopyGrants(ctx context.Context, c sqlsink.Conn, from, to schema.Name) error {
	grants, err := c.Strings(ctx, grantsOf, e.QuoteTable(from), e.QuoteTable(to), e.QuoteTable(to))
	if err != nil {
		return err
	}
	return c.Exec(ctx, grants...)
}

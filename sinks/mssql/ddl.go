package mssql

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
	"github.com/driftgate/driftgate/sinks/state"
)

// An advisory lock lasts until the transaction ends. No reader waits behind it, so it may be awaited for longer than the
// lock budget. lockWait starts a batch that takes some.
const lockWait = `DECLARE @wait int = @@LOCK_TIMEOUT, @granted int;
IF @wait < 5000 SET @wait = 5000;
`

// getLock takes the advisory lock that the parameter of that number names.
func getLock(parameter int, mode string) string {
	return fmt.Sprintf("EXEC @granted = sp_getapplock @Resource = @p%d, @LockMode = %s, @LockOwner = 'Transaction', "+
		"@LockTimeout = @wait;\n", parameter, mode)
}

// lockName is short enough for sp_getapplock, which would cut a long one.
func lockName(what string) string { return fmt.Sprintf("driftgate %x", sha256.Sum256([]byte(what))) }

// granted turns the return code of sp_getapplock into an error, since that procedure raises none.
func granted(code int) error {
	const timedOut, deadlocked = -1, -3
	switch {
	case code >= 0:
		return nil
	case code == timedOut, code == deadlocked:
		return sinks.ErrBusy
	}
	return fmt.Errorf("sp_getapplock returned %d", code)
}

func lock(ctx context.Context, c sqlsink.Conn, what, mode string) error {
	var code int
	if err := c.QueryRowContext(ctx, lockWait+getLock(1, "@p2")+"SELECT @granted", lockName(what), mode).Scan(&code); err != nil {
		return err
	}
	return granted(code)
}

// Lock keeps out other instances. SQL Server has no statement that only locks a table, so DDL
// by hand is kept out from Define on, and is looked for after a load.
func (e engine) Lock(ctx context.Context, c sqlsink.Conn, table schema.Table, access sqlsink.Access) error {
	switch access {
	case sqlsink.Write:
		return lock(ctx, c, state.TableKey(table.Name), "Shared")
	case sqlsink.WriteAlone:
		if err := lock(ctx, c, state.TableKey(table.Name), "Exclusive"); err != nil || !table.NoSchema {
			return err
		}
		return lockSchema(ctx, c, table.Name.Schema)
	case sqlsink.Maintain:
		// A shared lock on the whole table waits for its writers, and lets readers pass.
		name := e.QuoteTable(table.Name)
		return c.Exec(ctx, "IF OBJECT_ID("+text(name)+") IS NOT NULL SELECT TOP (1) 1 FROM "+name+" WITH (TABLOCK, HOLDLOCK)")
	default:
		return nil // the first statement takes the rest
	}
}

func lockSchema(ctx context.Context, c sqlsink.Conn, name string) error {
	return lock(ctx, c, "schema "+strings.ToLower(name), "Exclusive")
}

func (e engine) Unchanged(ctx context.Context, c sqlsink.Conn, seen schema.Table) error {
	now, err := c.Strings(ctx, "SELECT "+revision+" FROM sys.objects o WHERE o.object_id = OBJECT_ID(@p1)",
		e.QuoteTable(seen.Name))
	if err == nil && !slices.Equal(now, []string{seen.Revision}) {
		return sinks.ErrStale
	}
	return err
}

// Overruns is always false: whether a widening rewrites the rows depends on their compression, so it has to be tried.
func (engine) Overruns(context.Context, sqlsink.Conn, sinks.Alteration) (bool, error) {
	return false, nil
}

// Define stops a statement well before the deadline, because readers also wait while it is undone. The wait for
// the table's lock ends sooner still, so that it is never taken for a rewrite that overran.
func (engine) Define(ctx context.Context, c sqlsink.Conn, statement string, deadline time.Time) error {
	if deadline.IsZero() {
		return c.Exec(ctx, statement)
	}
	left := time.Until(deadline)
	if err := c.Exec(ctx, lockTimeout(left*4/10)); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, left*6/10)
	defer cancel()
	err := c.Exec(limited, statement)
	if err != nil && limited.Err() != nil && ctx.Err() == nil && len(errorsOf(err)) == 0 {
		return sinks.ErrOverrun
	}
	return err
}

// Adopt remembers the table's object id, which a backup keeps.
func (e engine) Adopt(ctx context.Context, c sqlsink.Conn, name schema.Name) error {
	var id string
	if err := c.QueryRowContext(ctx, "SELECT CAST(OBJECT_ID(@p1) AS nvarchar(20))",
		e.QuoteTable(name)).Scan(&id); err != nil {
		return err
	}
	return put(ctx, c, state.Entry{Key: state.AdoptionKey(name), Value: []byte(id)})
}

// listGrants lists the permissions on table @p1, except those on columns that table @p2 lacks. Permissions on the table
// come first, because granting one resets those on its columns.
const listGrants = `
SELECT p.state, p.permission_name, COALESCE(c.name, ''), USER_NAME(p.grantee_principal_id)
FROM sys.database_permissions p LEFT JOIN sys.columns c ON c.object_id = p.major_id AND c.column_id = p.minor_id
WHERE p.class = 1 AND p.major_id = OBJECT_ID(@p1) AND p.grantee_principal_id <> DATABASE_PRINCIPAL_ID()
  AND (p.minor_id = 0 OR c.name IN (SELECT name FROM sys.columns WHERE object_id = OBJECT_ID(@p2)))
ORDER BY p.minor_id, p.grantee_principal_id, p.permission_name`

const seesAllGrants = `
SELECT CASE WHEN USER_NAME() = 'dbo' OR HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION') = 1 THEN 1 ELSE 0 END`

func (e engine) CopyGrants(ctx context.Context, c sqlsink.Conn, from, to schema.Name) error {
	var visible bool
	err := c.QueryRowContext(ctx, seesAllGrants).Scan(&visible)
	if err != nil {
		return err
	} else if !visible {
		return &sinks.Denied{Reason: "the new table would lose the old one's grants, which cannot be read without VIEW DEFINITION on the database"}
	}
	forms := map[string]string{"G": "GRANT %s TO %s", "W": "GRANT %s TO %s WITH GRANT OPTION", "D": "DENY %s TO %s",
		"R": "REVOKE %s FROM %s"}
	var statements []string
	var kind, permission, column, grantee string
	err = c.Each(ctx, listGrants, []any{e.QuoteTable(from), e.QuoteTable(to)},
		[]any{&kind, &permission, &column, &grantee}, func() error {
			on := permission + " ON " + e.QuoteTable(to)
			if column != "" {
				on += " (" + quote(column) + ")"
			}
			statements = append(statements, fmt.Sprintf(forms[kind], on, quote(grantee)))
			return nil
		})
	if err != nil {
		return err
	}
	return c.Exec(ctx, statements...)
}

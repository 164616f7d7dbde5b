package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
)

// lockTogether locks a table, and runs the statements that lock its views or the tables that refer to it.
//
// Clients take these locks in either order, so any order of ours can deadlock with one. So all are asked for in one
// statement, which leaves clients little time to get between them. An attempt that fails lets go of all, and the next
// has the other order. No wait here or after it is for as long as half of deadlock_timeout, so this transaction is the
// one that gives way.
func (e engine) lockTogether(ctx context.Context, c sqlsink.Conn, table schema.Name, others []string, within time.Duration) error {
	const attempts = 6
	longest, err := shortenLockTimeout(ctx, c, within/2)
	if err != nil {
		return err
	}
	own := []string{"LOCK TABLE " + e.QuoteTable(table) + " IN ACCESS EXCLUSIVE MODE"}
	orders := [][]string{slices.Concat(others, own), slices.Concat(own, others)}
	for n := range attempts {
		if err := c.Exec(ctx, "SAVEPOINT driftgate_locks"); err != nil {
			return err
		}
		locking := "DO " + literal("BEGIN "+strings.Join(orders[n%2], "; ")+"; END")
		// Each wait is twice the one before, so together they stay under twice the longest.
		err := e.Define(ctx, c, locking, time.Now().Add(longest>>(attempts-1-n)))
		switch {
		case codeOf(err) == undefinedTable:
			return sinks.ErrStale
		case !errors.Is(err, sinks.ErrOverrun) && codeOf(err) != lockNotAvailable:
			return err
		}
		if err := c.Exec(ctx, "ROLLBACK TO SAVEPOINT driftgate_locks"); err != nil {
			return err
		}
	}
	return sinks.ErrBusy
}

func shortenLockTimeout(ctx context.Context, c sqlsink.Conn, longest time.Duration) (time.Duration, error) {
	var deadlockMillis float64
	if err := c.QueryRowContext(ctx, "SELECT "+milliseconds("deadlock_timeout")).Scan(&deadlockMillis); err != nil {
		return 0, err
	}
	timeout := max(min(longest, time.Duration(0.4*deadlockMillis)*time.Millisecond), time.Millisecond)
	return timeout, c.Exec(ctx, fmt.Sprint("SET LOCAL lock_timeout = ", timeout.Milliseconds()))
}

package sqlsink

import (
	"context"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
)

// YieldToReaders pauses after an attempt at DDL that made readers wait in vain, so that they wait for less than a tenth
// of the time. c is in the transaction whose lock keeps other instances from making an attempt meanwhile.
func YieldToReaders(ctx context.Context, c Conn, waited time.Duration) error {
	const factor, keepAlive = 10, 10 * time.Second
	for left := factor * waited; left > 0; left -= keepAlive {
		if err := retry.Sleep(ctx, min(left, keepAlive)); err != nil {
			return err
		}
		// A server may end a transaction that is idle for long.
		if err := c.Exec(ctx, "SELECT 1"); err != nil {
			return err
		}
	}
	return nil
}

package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
)

// unhurried runs statements that may take long, and whose locks make no reader or writer wait.
func (x *expansion) unhurried(ctx context.Context, statements ...string) error {
	return x.TransactOn(ctx, x.conn, x.budget, func(c sqlsink.Conn) error {
		return c.Exec(ctx, append([]string{"SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0"}, statements...)...)
	})
}

// concurrently is unhurried for statements that cannot be in a transaction. Behind a pooler, a
// setting would miss them and stay with somebody else's session, so they run under the role's own timeouts.
func (x *expansion) concurrently(ctx context.Context, statements ...string) error {
	pooled, err := isPooled(ctx, x.conn)
	if err != nil {
		return err
	}
	if pooled {
		err := x.conn.Exec(ctx, statements...)
		if codeOf(err) == queryCanceled && ctx.Err() == nil {
			return &sinks.Denied{Reason: "statement_timeout ended the build of an index, and cannot be lifted through a pooler: set it to 0 for the role"}
		}
		return err
	}
	err = x.conn.Exec(ctx, append([]string{"SET statement_timeout = 0; SET lock_timeout = 0"}, statements...)...)
	if resetting := x.conn.Exec(ctx, "RESET statement_timeout; RESET lock_timeout"); err == nil {
		return resetting
	}
	return err
}

// isPooled knows a pooler by the process id that it makes up for each client.
func isPooled(ctx context.Context, c sqlsink.Conn) (pooled bool, err error) {
	var serving int64
	if err := c.QueryRowContext(ctx, "SELECT pg_backend_pid()").Scan(&serving); err != nil {
		return false, err
	}
	err = c.Raw(func(driver any) error {
		pooled = int64(driver.(*stdlib.Conn).Conn().PgConn().PID()) != serving
		return nil
	})
	return pooled, err
}

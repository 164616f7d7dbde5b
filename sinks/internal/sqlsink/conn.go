package sqlsink

import (
	"context"
	"database/sql"
	"database/sql/driver"
)

// Conn is one connection.
type Conn struct{ *sql.Conn }

// Discard keeps the pool from using the connection again.
func (c Conn) Discard() {
	_ = c.Raw(func(any) error { return driver.ErrBadConn }) // returns the error that it was given
}

// Exec runs statements that have no parameters, up to the first that fails.
func (c Conn) Exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := c.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// Count is like Exec, and returns how many rows the statements have affected.
func (c Conn) Count(ctx context.Context, statements ...string) (affected int, err error) {
	for _, statement := range statements {
		result, err := c.ExecContext(ctx, statement)
		if err != nil {
			return 0, err
		}
		n, err := result.RowsAffected()
		if err != nil {
			return 0, err
		}
		affected += int(n)
	}
	return affected, nil
}

// Results returns the rows of a query that gives no NULL, as text.
func (c Conn) Results(ctx context.Context, query string) (all [][]string, err error) {
	rows, err := c.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	for rows.Next() {
		values, fields := make([]string, len(columns)), make([]any, len(columns))
		for i := range values {
			fields[i] = &values[i]
		}
		if err := rows.Scan(fields...); err != nil {
			return nil, err
		}
		all = append(all, values)
	}
	return all, rows.Err()
}

// Each scans every row of a query into fields and calls visit.
func (c Conn) Each(ctx context.Context, query string, args, fields []any, visit func() error) error {
	rows, err := c.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Strings returns the one column of a query.
func (c Conn) Strings(ctx context.Context, query string, args ...any) (all []string, err error) {
	var s string
	err = c.Each(ctx, query, args, []any{&s}, func() error {
		all = append(all, s)
		return nil
	})
	return all, err
}

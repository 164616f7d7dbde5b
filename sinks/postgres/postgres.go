// Package postgres is the sink for PostgreSQL 14 and later.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"golang.org/x/sync/semaphore"

	"github.com/driftgate/driftgate/internal/retype"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
	"github.com/driftgate/driftgate/sinks/state"
)

const (
	connections    = 8
	connectTimeout = 10 * time.Second
	// idleLimit ends the transaction of a frozen instance, whose locks would stop its successor.
	idleLimit = time.Minute
)

type sink struct {
	*sqlsink.Sink
	// expanding admits one expansion at a time: each takes two connections and much of the disk's time.
	expanding *semaphore.Weighted
	idleLimit time.Duration
}

type engine struct{ dialect }

var _ sqlsink.Binder = engine{}

func parseURL(url string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// pgx's own message quotes the URL.
		return nil, errors.New("not a valid URL: write postgres://user:password@host:5432/database, with special characters percent-encoded")
	}
	// Cached statements go stale after DDL, and do not survive a transaction pooler.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "driftgate"
	}
	return config, nil
}

// Open connects to the database at a postgres:// URL. Nothing is created in it before the first write.
func Open(ctx context.Context, url string) (sinks.Sink, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	return open(ctx, config)
}

func open(ctx context.Context, config *pgx.ConnConfig) (sinks.Sink, error) {
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	shared, err := sqlsink.Open(ctx, db, engine{})
	if err != nil {
		return nil, err
	}
	return &sink{Sink: shared, expanding: semaphore.NewWeighted(1), idleLimit: idleLimit}, nil
}

func (s *sink) Load(ctx context.Context, l sinks.Load, u state.Update) error {
	return s.evictIfBusy(ctx, s.Sink.Load(ctx, l, u))
}

// evictIfBusy returns err. If that is a lock timeout, it first ends the sessions of any instance that went silent in
// the middle of sending rows. The server has no timeout for that state, so they would keep their locks. An instance
// of an earlier release sends them by COPY driftgate_stage.
func (s *sink) evictIfBusy(ctx context.Context, err error) error {
	if !errors.Is(err, sinks.ErrBusy) {
		return err
	}
	return errors.Join(err, s.Connected(ctx, func(c sqlsink.Conn) error {
		_, err := c.ExecContext(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND usename = current_user
			AND state = 'active' AND wait_event = 'ClientRead' AND (starts_with(query, $2) OR starts_with(query, 'COPY driftgate_stage '))
			AND query_start < now() - $1::text::interval`, fmt.Sprint(s.idleLimit.Seconds(), " seconds"), carriesRows)
		return err
	}))
}

func (engine) Begin(ctx context.Context, c sqlsink.Conn, wait time.Duration) error {
	return c.Exec(ctx, fmt.Sprintf("BEGIN ISOLATION LEVEL READ COMMITTED; "+
		"SET LOCAL lock_timeout = %d; SET LOCAL idle_in_transaction_session_timeout = %d; SET LOCAL jit = off",
		max(wait.Milliseconds(), 1), idleLimit.Milliseconds()))
}

// The SQLSTATE codes that are told apart.
const (
	lockNotAvailable = "55P03"
	deadlockDetected = "40P01"
	queryCanceled    = "57014"
	undefinedTable   = "42P01"
	undefinedSchema  = "3F000"
	tooManyColumns   = "54011"
)

func codeOf(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

func (engine) Classify(err error) error {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	if pgErr.Code == lockNotAvailable || pgErr.Code == deadlockDetected {
		return sinks.ErrBusy
	}
	if reason, ok := dataFault(pgErr); ok {
		return &sinks.Denied{Reason: reason}
	}
	if pgErr.Code == tooManyColumns {
		return &sinks.Denied{Reason: pgErr.Message + ", and dropped columns count until the table is made anew: " +
			"leave some out with options.columns.exclude"}
	}
	switch pgErr.Code[:2] {
	case "08", "25", "28", "3B", "3D", "40", "53", "57", "58", "72", "F0", "XX": // the connection, the transaction or the server
		return err
	}
	return &sinks.Denied{Reason: strings.TrimSuffix(pgErr.Message+": "+pgErr.Detail, ": ")}
}

// raiseRoutine is the function of the server that reports a RAISE in PL/pgSQL.
const raiseRoutine = "exec_stmt_raise"

// dataFault explains an error that values caused. The server's own words may quote them, so they are left out.
func dataFault(e *pgconn.PgError) (reason string, ok bool) {
	switch class := e.Code[:2]; {
	case e.Code == unfitCode:
		reason = retype.ErrUnfit.Error()
	case e.Code == "23502":
		reason = "NULL in a column that is NOT NULL"
	case class == "23" && e.ConstraintName != "":
		reason = "refused by the constraint " + sqltext.Quote(e.ConstraintName)
	case class == "P0", e.Routine == raiseRoutine: // RAISE may give any code
		reason = "refused by a trigger"
	case e.Code == "54000":
		reason = "too large for the table or one of its indexes"
	case class == "21", class == "22", class == "23":
		reason = "a value that the table does not take"
	default:
		return "", false
	}
	return fmt.Sprintf("%s (SQLSTATE %s)", reason, e.Code), true
}

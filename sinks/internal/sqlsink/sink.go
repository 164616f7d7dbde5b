package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/remedy"
	"github.com/driftgate/driftgate/sinks/internal/statestore"
	"github.com/driftgate/driftgate/sinks/state"
)

// stateLockTimeout bounds the wait for a lock on our own state.
const stateLockTimeout = 5 * time.Second

// Sink implements sinks.Sink over an Engine.
type Sink struct {
	db      *sql.DB
	engine  Engine
	stager  Stager // the engine, if it is one
	binder  Binder // likewise
	phrases Phrases
	guard   statestore.Guard
	// hasNotes is set once the table of notes is known to exist.
	hasNotes atomic.Bool
}

// Open takes over db, and checks that it answers and that its state is of a known format. It creates nothing.
func Open(ctx context.Context, db *sql.DB, engine Engine) (*Sink, error) {
	s := &Sink{db: db, engine: engine, phrases: engine.Phrases()}
	s.stager, _ = engine.(Stager)
	s.binder, _ = engine.(Binder)
	s.guard = statestore.Guard{Name: "the table " + engine.State().String(), Read: s.readState, Create: s.createState}
	if _, err := state.CheckFormat(ctx, s); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// Close closes the connections.
func (s *Sink) Close() error { return s.db.Close() }

// Dialect implements sinks.Reader.
func (s *Sink) Dialect() sinks.Dialect { return s.engine }

// Inspect implements sinks.Reader.
func (s *Sink) Inspect(ctx context.Context, name schema.Name) (table schema.Table, err error) {
	err = s.Connected(ctx, func(c Conn) error {
		table, err = s.engine.Inspect(ctx, c, name)
		return err
	})
	return table, err
}

// HasRows implements sinks.Reader.
func (s *Sink) HasRows(ctx context.Context, name schema.Name) (has bool, err error) {
	err = s.Connected(ctx, func(c Conn) error {
		return c.QueryRowContext(ctx, fmt.Sprintf(s.phrases.HasRows, s.engine.QuoteTable(name))).Scan(&has)
	})
	return has, err
}

// Remedy implements sinks.Reader.
func (s *Sink) Remedy(ctx context.Context, table schema.Table, plan evolution.Plan) (string, error) {
	script, viewed := remedy.Statements(s.engine, table, plan)
	if len(viewed) > 0 {
		err := s.Transact(ctx, stateLockTimeout, func(c Conn) error {
			drop, create, err := s.engine.Views(ctx, c, table.Name, viewed)
			script = slices.Concat(drop, script, create)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return remedy.Script(script, s.phrases.Begin, "COMMIT"), nil
}

// Connected calls use with a connection from the pool, and classifies its error.
func (s *Sink) Connected(ctx context.Context, use func(Conn) error) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return fmt.Errorf("connecting: %w", err)
	}
	defer conn.Close()
	err = s.engine.Classify(use(Conn{conn}))
	if isOutage(err) {
		Conn{conn}.Discard() // it may be to a server that has become a standby
	}
	return err
}

func isOutage(err error) bool {
	_, refused := errors.AsType[*sinks.Refused](err)
	routine := func(known error) bool { return errors.Is(err, known) }
	return !sinks.IsDenied(err) && !refused && !slices.ContainsFunc([]error{
		nil, sinks.ErrStale, sinks.ErrFenced, sinks.ErrBusy, sinks.ErrOverrun, sinks.ErrOvertaken, sinks.ErrUntouched,
	}, routine)
}

// Transact runs work in a transaction, and commits unless it fails. No lock is awaited for longer than wait.
func (s *Sink) Transact(ctx context.Context, wait time.Duration, work func(Conn) error) error {
	return s.Connected(ctx, func(c Conn) error { return s.TransactOn(ctx, c, wait, work) })
}

// TransactOn is Transact on a connection that the caller has.
func (s *Sink) TransactOn(ctx context.Context, c Conn, wait time.Duration, work func(Conn) error) error {
	err := s.engine.Begin(ctx, c, wait)
	if err == nil {
		err = work(c)
	}
	if err == nil {
		err = c.Exec(ctx, "COMMIT")
	}
	if err != nil {
		s.rollBack(ctx, c)
	}
	return err
}

// rollBack ends the transaction, or else the connection, so that the pool never gets it back open.
func (s *Sink) rollBack(ctx context.Context, c Conn) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stateLockTimeout)
	defer cancel()
	if c.Exec(ctx, s.phrases.Rollback) != nil {
		c.Discard()
	}
}

// write runs work and stores u in one transaction.
func (s *Sink) write(ctx context.Context, wait time.Duration, u state.Update, work func(Conn) error) error {
	if err := s.guard.PrepareWrite(ctx); err != nil {
		return err
	}
	err := s.Transact(ctx, wait, func(c Conn) error {
		return s.engine.State().Write(ctx, c, inKeyOrder(u), func() error { return work(c) })
	})
	if sinks.IsDenied(err) && s.lostNotes(ctx) {
		return sinks.ErrStale
	}
	return err
}

// lock locks the table, and returns sinks.ErrStale if it has changed since it was inspected.
func (s *Sink) lock(ctx context.Context, c Conn, seen schema.Table, access Access) error {
	if err := s.engine.Lock(ctx, c, seen, access); err != nil {
		return err
	}
	if reviser, ok := s.engine.(Reviser); ok && seen.Exists {
		now, err := reviser.Revision(ctx, c, seen.Name)
		if err == nil && now != seen.Revision {
			return sinks.ErrStale
		}
		return err
	}
	now, err := s.engine.Inspect(ctx, c, seen.Name)
	if err == nil && !now.Equal(seen) {
		return sinks.ErrStale
	}
	return err
}

package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// Usable is the part of a lock budget that statements may spend. The rest is for the commit.
func Usable(budget time.Duration) time.Duration { return budget * 8 / 10 }

// Alter implements sinks.Sink.
func (s *Sink) Alter(ctx context.Context, a sinks.Alteration, u state.Update) error {
	return s.write(ctx, Usable(a.Budget), u, func(c Conn) error {
		if err := s.lock(ctx, c, a.Seen, WriteAlone); err != nil {
			return err
		}
		if err := s.forgetIfNew(ctx, c, a.Seen); err != nil {
			return err
		}
		if a.Seen.Exists && len(a.DDL) > 0 {
			if overruns, err := s.engine.Overruns(ctx, c, a); err != nil {
				return err
			} else if overruns {
				return sinks.ErrOverrun
			}
			if err := s.runWithinBudget(ctx, c, a); err != nil {
				return err
			}
		} else if err := s.run(ctx, c, a.DDL); err != nil {
			return err
		}
		return s.engine.Adopt(ctx, c, a.Seen.Name)
	})
}

// run runs DDL for which no reader can be waiting.
func (s *Sink) run(ctx context.Context, c Conn, ddl []evolution.Statement) error {
	for _, statement := range ddl {
		if err := s.engine.Define(ctx, c, statement.SQL, time.Time{}); err != nil {
			return err
		}
	}
	return nil
}

// runWithinBudget runs DDL on a table that is in use. Readers queue behind it from the moment that it asks for the
// lock.
func (s *Sink) runWithinBudget(ctx context.Context, c Conn, a sinks.Alteration) error {
	if err := s.engine.Lock(ctx, c, a.Seen, Maintain); err != nil {
		return err
	}
	deadline := time.Now().Add(Usable(a.Budget))
	if prelocker, ok := s.engine.(Prelocker); ok {
		if err := prelocker.LockFirst(ctx, c, a, deadline); err != nil {
			return err
		}
	}
	if err := s.lock(ctx, c, a.Seen, Define); err != nil {
		return err
	}
	if a.MayBlock {
		return s.run(ctx, c, a.DDL)
	}
	hadEnoughTime := time.Until(deadline) > Usable(a.Budget)/2
	for _, statement := range a.DDL {
		err := s.engine.Define(ctx, c, statement.SQL, deadline)
		// If a few quick statements overrun, that is bad luck, and another attempt is likely to succeed.
		const few = 100
		switch {
		case err == nil:
		case !errors.Is(err, sinks.ErrOverrun), hadEnoughTime && statement.Risk == evolution.Blocking:
			return err
		case hadEnoughTime && len(a.DDL) > few:
			return &sinks.Denied{Reason: fmt.Sprintf("its %d statements do not fit in lock_budget either", len(a.DDL))}
		default:
			return sinks.ErrBusy
		}
	}
	return nil
}

// swap puts a filled shadow table in place. It asks for the lock several times,
// because giving up means loading the whole run again.
func (s *Sink) swap(ctx context.Context, c Conn, l sinks.Load) error {
	const attempts = 10
	name, shadow := l.Seen.Name, l.Rebuild.Shadow.Name
	if err := s.engine.CopyGrants(ctx, c, name, shadow); err != nil {
		return err
	}
	a := sinks.Alteration{Seen: l.Seen, DDL: s.engine.Swap(name, shadow, l.Rebuild.Retired), Budget: l.Budget}
	for attempt := 1; ; attempt++ {
		started := time.Now()
		err := s.savepoint(ctx, c, func() error { return s.runWithinBudget(ctx, c, a) })
		if err == nil {
			return s.engine.Adopt(ctx, c, name)
		}
		if errors.Is(err, errLostTransaction) || !errors.Is(s.engine.Classify(err), sinks.ErrBusy) {
			return err
		}
		// The last attempt has its pause too, since the next load may come at once.
		if err := YieldToReaders(ctx, c, min(time.Since(started), l.Budget)); err != nil {
			return err
		}
		if attempt == attempts {
			return err
		}
	}
}

// savepoint runs work, and undoes it if it fails. The transaction stays usable unless the error is errLostTransaction.
func (s *Sink) savepoint(ctx context.Context, c Conn, work func() error) error {
	if err := c.Exec(ctx, s.phrases.Save); err != nil {
		return err
	}
	failure := work()
	if failure != nil && c.Exec(ctx, s.phrases.Undo) != nil {
		return fmt.Errorf("%w: %w", errLostTransaction, failure)
	}
	if s.phrases.Release == "" {
		return failure
	}
	if err := c.Exec(ctx, s.phrases.Release); err != nil {
		return err
	}
	return failure
}

var errLostTransaction = errors.New("a failed statement ended the transaction")

// Drop implements sinks.Sink.
func (s *Sink) Drop(ctx context.Context, retired schema.Name, budget time.Duration, u state.Update) error {
	return s.write(ctx, Usable(budget), u, func(c Conn) error {
		return c.Exec(ctx, "DROP TABLE IF EXISTS "+s.engine.QuoteTable(retired))
	})
}

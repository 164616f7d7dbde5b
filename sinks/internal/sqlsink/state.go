package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/statestore"
	"github.com/driftgate/driftgate/sinks/state"
)

// Store is the table that keeps the state. It prints as its name.
type Store interface {
	fmt.Stringer
	List(ctx context.Context, c Conn, prefix string) ([]state.Entry, error)
	// Write stores u in the transaction, and runs work. If a version differs it returns sinks.ErrFenced,
	// before work: a batch that has landed already must not be mistaken for duplicate keys.
	Write(ctx context.Context, c Conn, u state.Update, work func() error) error
}

// List implements state.Source.
func (s *Sink) List(ctx context.Context, prefix string) ([]state.Entry, error) {
	return s.guard.List(ctx, prefix)
}

// readState asks whether the state table exists only when that is in doubt, which spares a query on each read.
func (s *Sink) readState(ctx context.Context, prefix string) (entries []state.Entry, err error) {
	missing := false
	err = s.Connected(ctx, func(c Conn) error {
		if !s.guard.Stamped() {
			if has, err := s.engine.HasState(ctx, c); !has {
				missing = err == nil
				return err
			}
		}
		entries, err = s.engine.State().List(ctx, c, prefix)
		if sinks.IsDenied(s.engine.Classify(err)) {
			has, failure := s.engine.HasState(ctx, c)
			missing = failure == nil && !has
		}
		return err
	})
	if missing {
		return nil, statestore.ErrMissing
	}
	if denied, ok := errors.AsType[*sinks.Denied](err); ok { // it is no fault of any one table
		return nil, fmt.Errorf("reading %s: %s", s.engine.State(), denied.Reason)
	}
	return entries, err
}

// Record implements sinks.Sink.
func (s *Sink) Record(ctx context.Context, u state.Update) error {
	return s.write(ctx, stateLockTimeout, u, func(Conn) error { return nil })
}

// createState makes the state table and the table of notes, and stamps the state, in one transaction.
func (s *Sink) createState(ctx context.Context, stamp state.Update) error {
	return s.Transact(ctx, stateLockTimeout, func(c Conn) error {
		if err := s.engine.CreateState(ctx, c); err != nil {
			return err
		}
		if err := s.engine.CreateNotes(ctx, c); err != nil {
			return err
		}
		return s.engine.State().Write(ctx, c, stamp, func() error { return nil })
	})
}

// inKeyOrder sorts an update by key, so that two updates lock their rows in the same order and cannot deadlock.
func inKeyOrder(u state.Update) state.Update {
	return slices.SortedStableFunc(slices.Values(u), func(a, b state.Entry) int { return strings.Compare(a.Key, b.Key) })
}

// entriesAtOnce keeps a statement's parameters well within what every database takes.
const entriesAtOnce = 250

// Batches cuts an update that is in key order into pieces that one statement can write. No piece has a key twice.
func Batches(u state.Update) (batches []state.Update) {
	from := 0
	for i := 1; i <= len(u); i++ {
		if i == len(u) || i-from == entriesAtOnce || u[i].Key == u[i-1].Key {
			batches, from = append(batches, u[from:i]), i
		}
	}
	return batches
}

// StandardStore is the Store in the table of that quoted name, with the columns key, which sorts bytewise, version and
// value.
type StandardStore string

func (s StandardStore) String() string { return string(s) }

// List implements Store.
func (s StandardStore) List(ctx context.Context, c Conn, prefix string) (entries []state.Entry, err error) {
	var e state.Entry
	var value string
	query := "SELECT key, version, value FROM " + s.String() + " WHERE key >= $1 AND key < $2 ORDER BY key"
	err = c.Each(ctx, query, []any{prefix, prefix + "\x7f"}, []any{&e.Key, &e.Version, &value}, func() error {
		e.Value = []byte(value)
		entries = append(entries, e)
		return nil
	})
	return entries, err
}

// Write implements Store.
func (s StandardStore) Write(ctx context.Context, c Conn, u state.Update, work func() error) error {
	for _, batch := range Batches(u) {
		if err := s.upsert(ctx, c, batch); err != nil {
			return err
		}
		if err := s.delete(ctx, c, batch); err != nil {
			return err
		}
	}
	return work()
}

// upsert writes every entry, even one that is to be deleted, and compares the versions afterwards. An upsert locks
// its rows in the order given, which a join in an UPDATE or a DELETE need not do.
func (s StandardStore) upsert(ctx context.Context, c Conn, batch state.Update) error {
	values, args := make([]string, len(batch)), make([]any, 0, 2*len(batch))
	expected := make(map[string]int64, len(batch))
	for i, e := range batch {
		values[i], args = fmt.Sprintf("($%d, 1, $%d)", 2*i+1, 2*i+2), append(args, e.Key, string(e.Value))
		expected[e.Key] = e.Version
	}
	query := "INSERT INTO " + s.String() + " AS s (key, version, value) VALUES " + strings.Join(values, ", ") +
		" ON CONFLICT (key) DO UPDATE SET version = s.version + 1, value = excluded.value RETURNING key, version - 1"
	var key string
	var version int64
	err := c.Each(ctx, query, args, []any{&key, &version}, func() error {
		if expected[key] == state.AnyVersion || expected[key] == version {
			delete(expected, key)
		}
		return nil
	})
	if err == nil && len(expected) > 0 {
		return sinks.ErrFenced
	}
	return err
}

func (s StandardStore) delete(ctx context.Context, c Conn, batch state.Update) error {
	var parameters []string
	var keys []any
	for _, e := range batch {
		if e.Value == nil {
			parameters, keys = append(parameters, fmt.Sprint("$", len(keys)+1)), append(keys, e.Key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	_, err := c.ExecContext(ctx, "DELETE FROM "+s.String()+" WHERE key IN ("+strings.Join(parameters, ", ")+")", keys...)
	return err
}

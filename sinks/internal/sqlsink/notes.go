package sqlsink

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/rows"
	"github.com/driftgate/driftgate/sinks/state"
)

// NoteKeeper makes the table Phrases.Notes, which has the rows.Note of all tables. Its columns are table_id, note,
// source_position and owed. The first two are its key, and the first and third have an index. Its text sorts bytewise.
type NoteKeeper interface {
	HasNotes(context.Context, Conn) (bool, error)
	// CreateNotes does nothing if the table exists. Several instances may call it at once.
	CreateNotes(context.Context, Conn) error
}

// TableIDLength is what the column table_id must hold.
const TableIDLength = 200

// notesAtOnce keeps a statement's parameters well within what every database takes.
const notesAtOnce = 500

// ensureNotes makes the table of notes in a target whose state is older than that table.
func (s *Sink) ensureNotes(ctx context.Context) error {
	if s.hasNotes.Load() {
		return nil
	}
	err := s.write(ctx, stateLockTimeout, nil, func(c Conn) error { return s.engine.CreateNotes(ctx, c) })
	if denied, ok := errors.AsType[*sinks.Denied](err); ok {
		return &sinks.Denied{Reason: fmt.Sprintf("creating the table %s, which orders changes between partitions: %s",
			s.phrases.Notes, denied.Reason)}
	}
	if err == nil {
		s.hasNotes.Store(true)
	}
	return err
}

// lostNotes reports whether the table of notes has gone, as it does when state from before it is restored. The next load
// that needs it then makes it again.
func (s *Sink) lostNotes(ctx context.Context) bool {
	has := true
	if s.hasNotes.Load() {
		err := s.Connected(ctx, func(c Conn) (err error) {
			has, err = s.engine.HasNotes(ctx, c)
			return err
		})
		has = has || err != nil
		s.hasNotes.Store(has)
	}
	return !has
}

// notes reads and writes the notes of one table. Its caller has that table to itself.
type notes struct {
	*Sink
	conn    Conn
	tableID string
}

func (s *Sink) notesOf(c Conn, name schema.Name) notes {
	id := state.TableID(name)
	if len(id) >= TableIDLength {
		id = fmt.Sprintf("%s%x", id[:TableIDLength-2*sha256.Size], sha256.Sum256([]byte(id)))
	}
	return notes{s, c, id}
}

// ofTable picks the table's notes, given its id as the first parameter.
func (n notes) ofTable() string {
	return " FROM " + n.phrases.Notes + " WHERE table_id = " + n.phrases.Parameter(1)
}

// withKeys picks the notes that have these keys.
func (n notes) withKeys(keys []string) (from string, args []any) {
	parameters, args := make([]string, len(keys)), []any{n.tableID}
	for i, key := range keys {
		args = append(args, key)
		parameters[i] = n.phrases.Parameter(len(args))
	}
	return n.ofTable() + " AND note IN (" + strings.Join(parameters, ", ") + ")", args
}

// recall is a rows.Recall.
func (n notes) recall(ctx context.Context, since string, keys []string, limit int) (found []rows.Note, err error) {
	const columns = "note, source_position, owed"
	var note rows.Note
	read := func(query string, args []any) error {
		return n.conn.Each(ctx, query, args, []any{&note.Key, &note.Position, &note.Owed}, func() error {
			if note.Position >= since {
				found = append(found, note)
			}
			return nil
		})
	}
	if keys == nil {
		// The order makes the server use the index, whatever its statistics say.
		rest := columns + n.ofTable() + " AND source_position >= " + n.phrases.Parameter(2) + " ORDER BY source_position"
		query := "SELECT " + rest
		if limit > 0 {
			query = fmt.Sprintf(n.phrases.First, rest, limit)
		}
		err = read(query, []any{n.tableID, since})
		return found, err
	}
	for some := range slices.Chunk(keys, notesAtOnce) {
		from, args := n.withKeys(some)
		if err := read("SELECT "+columns+from, args); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// store puts notes in place of any with the same keys.
func (n notes) store(ctx context.Context, changed []rows.Note) error {
	for some := range slices.Chunk(changed, notesAtOnce) {
		keys, values := make([]string, len(some)), make([]string, len(some))
		var args []any
		for i, note := range some {
			keys[i], args = note.Key, append(args, n.tableID, note.Key, note.Position)
			values[i] = fmt.Sprintf("(%s, %s, %s, %d)", n.phrases.Parameter(3*i+1), n.phrases.Parameter(3*i+2),
				n.phrases.Parameter(3*i+3), note.Owed)
		}
		insert := "INSERT INTO " + n.phrases.Notes + " (table_id, note, source_position, owed) VALUES " +
			strings.Join(values, ", ")
		if n.phrases.Upserts {
			insert += " ON CONFLICT (table_id, note) DO UPDATE SET source_position = excluded.source_position, owed = excluded.owed"
		} else {
			from, keyArgs := n.withKeys(keys)
			if _, err := n.conn.ExecContext(ctx, "DELETE"+from, keyArgs...); err != nil {
				return err
			}
		}
		if _, err := n.conn.ExecContext(ctx, insert, args...); err != nil {
			return err
		}
	}
	return nil
}

// forget drops notes. It needs no table of notes, and so no privilege to create one.
func (n notes) forget(ctx context.Context, f sinks.Forget) error {
	if !n.hasNotes.Load() {
		if has, err := n.engine.HasNotes(ctx, n.conn); !has {
			return err
		}
		n.hasNotes.Store(true)
	}
	_, err := n.conn.ExecContext(ctx, "DELETE"+n.ofTable()+" AND "+n.phrases.Order.Forgotten("source_position", f), n.tableID)
	return err
}

// forgetIfNew drops the notes of an earlier table with the name of one that is about to be adopted.
func (s *Sink) forgetIfNew(ctx context.Context, c Conn, seen schema.Table) error {
	if seen.Adopted {
		return nil
	}
	if seen.Exists { // Another instance may have adopted it, and left notes, since it was inspected.
		if now, err := s.engine.Inspect(ctx, c, seen.Name); err != nil || now.Adopted {
			return err
		}
	}
	return s.notesOf(c, seen.Name).forget(ctx, sinks.Forget{All: true})
}

package mssql

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/rows"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
	"github.com/driftgate/driftgate/sinks/state"
)

const (
	stateSchema = "driftgate"
	stateTable  = stateSchema + ".state"
	notesTable  = stateSchema + ".positions"
	// idHead is how much of a long key its id begins with. A digest fills the rest of an index key.
	idHead = maxKeyBytes - 2*sha256.Size
	// asID keeps a parameter, which is Unicode, from making the server convert every id.
	asID = "CAST(@p%d AS varchar(900))"
)

func idOf(key string) string {
	if len(key) < idHead {
		return key
	}
	return fmt.Sprintf("%s%x", key[:idHead], sha256.Sum256([]byte(key)))
}

func whereID(parameter int) string { return " WHERE id = " + fmt.Sprintf(asID, parameter) }

func (engine) HasState(ctx context.Context, c sqlsink.Conn) (has bool, err error) {
	err = c.QueryRowContext(ctx, "SELECT CASE WHEN OBJECT_ID('"+stateTable+"') IS NULL THEN 0 ELSE 1 END").Scan(&has)
	if err != nil || has {
		return has, err
	}
	return false, confirmMissing(ctx, c, stateSchema, stateTable)
}

func (engine) CreateState(ctx context.Context, c sqlsink.Conn) error {
	if err := lockSchema(ctx, c, stateSchema); err != nil {
		return err
	}
	return c.Exec(ctx,
		"IF SCHEMA_ID('"+stateSchema+"') IS NULL EXEC ('CREATE SCHEMA "+stateSchema+"')",
		"IF OBJECT_ID('"+stateTable+"') IS NULL CREATE TABLE "+stateTable+" (id varchar(900) COLLATE "+exactCollation+" NOT NULL PRIMARY KEY, "+
			"name nvarchar(max) NOT NULL, version bigint NOT NULL, value nvarchar(max) NOT NULL)")
}

func (engine) HasNotes(ctx context.Context, c sqlsink.Conn) (has bool, err error) {
	err = c.QueryRowContext(ctx, "SELECT CASE WHEN OBJECT_ID('"+notesTable+"') IS NULL THEN 0 ELSE 1 END").Scan(&has)
	return has, err
}

func (engine) CreateNotes(ctx context.Context, c sqlsink.Conn) error {
	if err := lockSchema(ctx, c, stateSchema); err != nil {
		return err
	}
	text := func(length int) string { return fmt.Sprintf("varchar(%d) COLLATE %s NOT NULL", length, exactCollation) }
	return c.Exec(ctx, "IF OBJECT_ID('"+notesTable+"') IS NULL BEGIN CREATE TABLE "+notesTable+" (table_id "+
		text(sqlsink.TableIDLength)+", note "+text(rows.NoteKeyLength)+", source_position "+text(position.Length)+
		", owed int NOT NULL, PRIMARY KEY (table_id, note)); "+
		"CREATE INDEX in_order ON "+notesTable+" (table_id, source_position) INCLUDE (owed) END")
}

type store struct{}

func (engine) State() sqlsink.Store { return store{} }

func (store) String() string { return stateTable }

func (store) List(ctx context.Context, c sqlsink.Conn, prefix string) (entries []state.Entry, err error) {
	var e state.Entry
	var value string
	head := prefix[:min(len(prefix), idHead)]
	query := fmt.Sprintf("SELECT name, version, value FROM "+stateTable+" WHERE id >= "+asID+" AND id < "+asID, 1, 2)
	err = c.Each(ctx, query, []any{head, head + "\x7f"}, []any{&e.Key, &e.Version, &value}, func() error {
		e.Value = []byte(value)
		if strings.HasPrefix(e.Key, prefix) {
			entries = append(entries, e)
		}
		return nil
	})
	slices.SortFunc(entries, func(a, b state.Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries, err
}

// Write compares versions before work, under advisory locks, and changes the rows only after it.
// Here a reader waits for a changed row, and so everybody who lists the state would wait for a long load.
func (store) Write(ctx context.Context, c sqlsink.Conn, u state.Update, work func() error) error {
	// versions follows each key through the update, which may have it twice. One that is absent has none.
	versions := map[string]int64{}
	batches := sqlsink.Batches(u)
	for _, batch := range batches {
		if err := lockEntries(ctx, c, batch, versions); err != nil {
			return err
		}
	}
	changes := make([]stateChanges, len(batches))
	for i, batch := range batches {
		for _, e := range batch {
			id := idOf(e.Key)
			if e.Version != state.AnyVersion && e.Version != versions[id] {
				return sinks.ErrFenced
			}
			versions[id] = changes[i].add(e, versions[id])
		}
	}
	if err := work(); err != nil {
		return err
	}
	for _, change := range changes {
		if err := change.write(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// lockEntries takes the entries' locks in order, and adds the versions of those that are stored, by their ids.
// An instance of an earlier release takes the same locks, so each entry must keep one of its own.
func lockEntries(ctx context.Context, c sqlsink.Conn, batch state.Update, versions map[string]int64) error {
	script := lockWait + "SET @granted = 0;\n"
	var names, ids []any
	for i, e := range batch {
		script += "IF @granted >= 0 " + getLock(i+1, "'Exclusive'")
		names, ids = append(names, lockName("state "+e.Key)), append(ids, idOf(e.Key))
	}
	var code int
	if err := c.QueryRowContext(ctx, script+"SELECT @granted", names...).Scan(&code); err != nil {
		return err
	}
	if err := granted(code); err != nil {
		return err
	}
	var id string
	var version int64
	return c.Each(ctx, "SELECT s.id, s.version"+joinEntries(len(ids), ""), ids, []any{&id, &version}, func() error {
		versions[id] = version
		return nil
	})
}

// joinEntries joins the state, as s, to so many ids in the parameters, as v. If column is set, each id is followed by a
// value of that name. The hints make the server seek each id: a scan would wait for the rows that others are changing.
func joinEntries(count int, column string) string {
	values, columns := make([]string, count), "id"
	for i := range values {
		values[i] = fmt.Sprintf("("+asID+" COLLATE "+exactCollation+")", i+1)
		if column != "" {
			values[i] = fmt.Sprintf("("+asID+" COLLATE "+exactCollation+", CAST(@p%d AS nvarchar(max)))", 2*i+1, 2*i+2)
			columns = "id, " + column
		}
	}
	return " FROM (VALUES " + strings.Join(values, ", ") + ") AS v (" + columns + ") JOIN " + stateTable +
		" AS s ON s.id = v.id OPTION (LOOP JOIN, FORCE ORDER)"
}

// stateChanges has the parameters of the statements that write a batch of entries.
type stateChanges struct{ deleted, updated, inserted []any }

// add takes an entry and its stored version, and returns the version that it will have.
func (s *stateChanges) add(e state.Entry, version int64) int64 {
	switch {
	case e.Value == nil:
		s.deleted = append(s.deleted, idOf(e.Key))
		return 0
	case version > 0:
		s.updated = append(s.updated, idOf(e.Key), string(e.Value))
	default:
		s.inserted = append(s.inserted, idOf(e.Key), e.Key, string(e.Value))
	}
	return version + 1
}

func (s *stateChanges) write(ctx context.Context, c sqlsink.Conn) error {
	var values []string
	for i := 0; i < len(s.inserted); i += 3 {
		values = append(values, fmt.Sprintf("(@p%d, @p%d, 1, @p%d)", i+1, i+2, i+3))
	}
	for _, statement := range []struct {
		sql  string
		args []any
	}{
		{"DELETE s" + joinEntries(len(s.deleted), ""), s.deleted},
		{"UPDATE s SET version = s.version + 1, value = v.value" + joinEntries(len(s.updated)/2, "value"), s.updated},
		{"INSERT INTO " + stateTable + " (id, name, version, value) VALUES " + strings.Join(values, ", "), s.inserted},
	} {
		if len(statement.args) == 0 {
			continue
		}
		if _, err := c.ExecContext(ctx, statement.sql, statement.args...); err != nil {
			return err
		}
	}
	return nil
}

// put writes an entry that nobody else can be writing.
func put(ctx context.Context, c sqlsink.Conn, e state.Entry) error {
	result, err := c.ExecContext(ctx, "UPDATE "+stateTable+" SET version = version + 1, value = @p2"+whereID(1),
		idOf(e.Key), string(e.Value))
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); n > 0 || err != nil {
		return err
	}
	_, err = c.ExecContext(ctx, "INSERT INTO "+stateTable+" (id, name, version, value) VALUES (@p1, @p2, 1, @p3)",
		idOf(e.Key), e.Key, string(e.Value))
	return err
}

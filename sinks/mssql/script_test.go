package mssql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	tds "github.com/microsoft/go-mssqldb"
)

// script stands in for a server with one session at a time. It answers for the catalog, keeps the
// state table and what was inserted as a transaction would, and fails where a test tells it to.
type script struct {
	columns, indexes, dependents [][]driver.Value
	grants                       [][]driver.Value
	revision                     string
	lockResult                   int64
	babelfish                    bool
	// invisible, if set, hides every table from the catalog, and is the answer to a query on one.
	invisible error
	// overrule, if set, answers every query.
	overrule func(query string, args []driver.Value) []driver.Value
	// before and after may fail a statement that has not, or has, taken effect.
	before, after func(ctx context.Context, statement string) error

	log    []string
	closed int // connections
	staged [][]driver.Value

	inTransaction             bool
	committed, saved, pending contents
}

type contents struct {
	state map[string][]driver.Value // name, version, value
	rows  []string
}

func (c contents) clone() contents { return contents{maps.Clone(c.state), slices.Clone(c.rows)} }

func newScript(columns ...[]driver.Value) *script {
	s := &script{columns: columns, revision: "1", committed: contents{state: map[string][]driver.Value{"format/": {"format/", int64(1), `{"version":1}`}}}}
	s.rollBack()
	return s
}

func (s *script) rollBack() { s.pending, s.inTransaction = s.committed.clone(), false }

func (s *script) subject(t *testing.T, key ...string) subject {
	t.Helper()
	sink, err := open(t.Context(), s)
	must(t, err)
	t.Cleanup(func() { must(t, sink.Close()) })
	return subject{t, sink, key}
}

// catalogColumn is a nullable column as listColumns gives it, with changes by position.
func catalogColumn(name, base string, size int, changes map[int]driver.Value) []driver.Value {
	row := []driver.Value{name, base, "", int64(size), int64(0), int64(0), "", true, false, false, false, false, false, false, "", ""}
	if strings.Contains(base, "char") {
		row[atCollation] = "SQL_Latin1_General_CP1_CI_AS"
	}
	return changed(row, changes)
}

// catalogKey is the first key column of a nonclustered index as listIndexes gives it, with changes by position.
func catalogKey(id int, name, column string, changes map[int]driver.Value) []driver.Value {
	zero, one := int64(0), int64(1)
	return changed([]driver.Value{int64(id), name, int64(2), false, false, false, false, false, zero, one, false, "", zero, column, one, false, false, zero}, changes)
}

func changed(row []driver.Value, changes map[int]driver.Value) []driver.Value {
	for at, value := range changes {
		row[at] = value
	}
	return row
}

const (
	atAlias, atCollation, atNullable, atIdentity, atSparse, atMasked, atDefault, atDefinition = 2, 6, 7, 8, 9, 11, 14, 15

	atKind, atPrimary, atUnique, atFilegroup, atFiltered, atFilter, atCompression, atOrdinal, atDescending, atIncluded = 2, 3, 5, 9, 10, 11, 12, 14, 15, 16
)

func serverError(number int32, class uint8, message string) error {
	e := tds.Error{Number: number, Class: class, Message: message}
	e.All = []tds.Error{e}
	return e
}

func (s *script) answer(query string, args []driver.Value) [][]driver.Value {
	has := func(text string) bool { return strings.Contains(query, text) }
	one := func(values ...driver.Value) [][]driver.Value { return [][]driver.Value{values} }
	switch {
	case s.overrule != nil:
		return one(s.overrule(query, args)...)
	case s.invisible != nil && (query == findTable || query == findAnyCase):
		return nil
	case s.invisible != nil && strings.HasPrefix(query, "SELECT CASE WHEN OBJECT_ID("), has("SCHEMA_ID(@p1) IS NULL"):
		return one(int64(0))
	case has("'Babelfish'"):
		return one(s.babelfish)
	case query == findTable:
		return one(int64(7), "dbo", strings.Trim(strings.TrimPrefix(args[0].(string), "[dbo]."), "[]"), s.revision, true, true, true)
	case query == listColumns:
		return s.columns
	case query == listIndexes:
		return s.indexes
	case query == listMasks:
		return one("ssn", `partial(0,"'",4)`)
	case query == listGrants:
		return s.grants
	case has(listConstraints):
		return s.dependents
	case has(revision):
		return one(s.revision)
	case has("@LockMode = @p2"):
		return one(s.lockResult)
	case has("sp_getapplock"):
		return one(int64(0))
	case has("SELECT s.id, s.version"):
		var found [][]driver.Value
		for _, id := range args {
			if stored := s.pending.state[id.(string)]; stored != nil {
				found = append(found, []driver.Value{id, stored[1]})
			}
		}
		return found
	case has("SELECT name, version, value"):
		return slices.Collect(maps.Values(s.pending.state))
	case has("SELECT n, p, count(*)"):
		return one(int64(0), "", int64(2))
	case has("note, source_position"), has("SELECT value"), has("'changed'"), has("SELECT s.step"):
		return nil
	}
	return one(int64(1))
}

func (s *script) run(query string, args []driver.Value) (affected int, err error) {
	starts := func(text string) bool { return strings.HasPrefix(query, text) }
	switch {
	case strings.HasSuffix(query, "BEGIN TRANSACTION"):
		s.inTransaction = true
	case starts("IF @@TRANCOUNT"):
		s.rollBack()
	case starts("ROLLBACK") && !s.inTransaction:
		return 0, serverError(3903, 16, "no transaction")
	case !s.inTransaction:
		panic("outside a transaction: " + query)
	case starts("SAVE"):
		s.saved = s.pending.clone()
	case starts("ROLLBACK"):
		s.pending, s.staged = s.saved.clone(), nil
	case starts("COMMIT"):
		s.committed, s.inTransaction = s.pending.clone(), false
	case starts("TRUNCATE"), starts("CREATE TABLE #"):
		s.staged = nil
	case starts("INSERTBULK") && len(args) > 0:
		s.staged = append(s.staged, args)
	case starts("INSERTBULK"):
		return len(s.staged), nil
	case starts("INSERT INTO [dbo]"):
		for _, row := range s.staged {
			s.pending.rows = append(s.pending.rows, fmt.Sprint(row[0]))
		}
	case starts("INSERT INTO " + stateTable):
		for row := range slices.Chunk(args, 3) {
			s.pending.state[row[0].(string)] = []driver.Value{row[1], int64(1), row[2]}
		}
	case starts("UPDATE s "):
		for row := range slices.Chunk(args, 2) {
			old := s.pending.state[row[0].(string)]
			s.pending.state[row[0].(string)] = []driver.Value{old[0], old[1].(int64) + 1, row[1]}
		}
	case starts("DELETE s "):
		for _, id := range args {
			delete(s.pending.state, id.(string))
		}
	case starts("UPDATE "+stateTable) && s.pending.state[args[0].(string)] != nil:
		old := s.pending.state[args[0].(string)]
		s.pending.state[args[0].(string)] = []driver.Value{old[0], old[1].(int64) + 1, args[1]}
		return 1, nil
	}
	return 0, nil
}

func (s *script) Connect(context.Context) (driver.Conn, error) { return session{s}, nil }
func (s *script) Driver() driver.Driver                        { return nil }

type session struct{ *script }

// prepared, if set, is told of every statement that reaches any script.
var prepared func(query string)

func (s session) Prepare(query string) (driver.Stmt, error) {
	if prepared != nil {
		prepared(query)
	}
	return statement{s.script, query}, nil
}

func (session) Begin() (driver.Tx, error) { return nil, errors.ErrUnsupported }

func (s session) Close() error {
	s.closed++
	s.rollBack()
	return nil
}

type statement struct {
	*script
	query string
}

func (statement) Close() error                               { return nil }
func (statement) NumInput() int                              { return -1 }
func (statement) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }

func (s statement) Query(args []driver.Value) (driver.Rows, error) {
	if s.invisible != nil && strings.Contains(s.query, "TOP (0)") {
		return nil, s.invisible
	}
	return &resultSet{s.answer(s.query, args)}, nil
}

func (s statement) ExecContext(ctx context.Context, named []driver.NamedValue) (driver.Result, error) {
	var args []driver.Value
	for _, arg := range named {
		args = append(args, arg.Value)
	}
	s.log = append(s.log, s.query)
	if strings.HasPrefix(s.query, "INSERTBULK") {
		s.log = s.log[:len(s.log)-1]
		if len(args) > 0 {
			s.log = append(s.log, fmt.Sprint("-- copied ", args))
		}
	}
	if s.before != nil {
		if err := s.before(ctx, s.query); err != nil {
			return nil, err
		}
	}
	affected, err := s.run(s.query, args)
	if err == nil && s.after != nil {
		err = s.after(ctx, s.query)
	}
	return driver.RowsAffected(affected), err
}

type resultSet struct{ rows [][]driver.Value }

func (*resultSet) Close() error { return nil }

func (r *resultSet) Columns() []string {
	if len(r.rows) == 0 {
		return nil
	}
	return make([]string, len(r.rows[0]))
}

func (r *resultSet) Next(into []driver.Value) error {
	if len(r.rows) == 0 {
		return io.EOF
	}
	copy(into, r.rows[0])
	r.rows = r.rows[1:]
	return nil
}

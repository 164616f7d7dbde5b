package mssql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tds "github.com/microsoft/go-mssqldb"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
	"github.com/driftgate/driftgate/sinks/state"
)

func idTable() *script { return newScript(catalogColumn("id", "int", 4, nil)) }

var firstMark = state.Update{{Key: "mark/", Value: []byte("1")}}

func kindOf(err error) string {
	for _, known := range []error{sinks.ErrBusy, sinks.ErrFenced, sinks.ErrStale, sinks.ErrOverrun} {
		if errors.Is(err, known) {
			return known.Error()
		}
	}
	if _, ok := errors.AsType[*sinks.Denied](err); ok {
		return "denied"
	} else if _, ok := errors.AsType[*sinks.Refused](err); ok || err == nil {
		return fmt.Sprint(err)
	}
	return "outage"
}

func TestAFailedLoadLeavesNothingAndLandsOnceWhenRetried(t *testing.T) {
	busy := sinks.ErrBusy.Error()
	for _, c := range []struct {
		name, at    string
		err         error
		ends, drops bool // the transaction; the connection
		want        string
	}{
		{"lock timeout", "INSERT INTO [dbo]", serverError(1222, 16, "timed out"), false, false, busy},
		{"deadlock", "INSERT INTO [dbo]", serverError(1205, 13, "victim"), true, false, busy},
		{"deadlock on the mark", "INSERT INTO " + stateTable, serverError(1205, 13, "victim"), true, false, busy},
		{"copy cut off", "INSERTBULK", io.ErrUnexpectedEOF, false, true, "outage"},
		{"tempdb full", "INSERTBULK", serverError(1105, 17, "no space"), false, true, "outage"},
		{"log full", "INSERT INTO [dbo]", serverError(9002, 17, "log full"), true, true, "outage"},
		{"Azure ends a long transaction", "INSERT INTO [dbo]", serverError(40549, 16, "terminated"), true, true, "outage"},
		{"failed over", "INSERT INTO [dbo]", serverError(3906, 16, "read-only"), false, true, "outage"},
		{"no right", "INSERT INTO [dbo]", serverError(229, 14, "permission denied"), false, false, "denied"},
		{"a trigger that refuses no row alone", "INSERT INTO [dbo]", serverError(50000, 16, "secret"), true, false, "denied"},
		{"commit never arrives", "COMMIT", io.EOF, false, true, "outage"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := idTable()
			x := s.subject(t)
			l, _ := x.load(sinks.Load{}, "id int", "[1]", "[2]")
			s.before = func(_ context.Context, statement string) error {
				if !strings.HasPrefix(statement, c.at) {
					return nil
				}
				s.before = nil
				if c.ends {
					s.rollBack()
				}
				return c.err
			}
			err := x.sink.Load(t.Context(), l, firstMark)
			same(t, "the first attempt", kindOf(err), c.want)
			if s.inTransaction || len(s.committed.rows) > 0 || s.committed.state["mark/"] != nil || (s.closed > 0) != c.drops || strings.Contains(fmt.Sprint(err), "secret") {
				t.Errorf("after %v: open %v, committed %v, %d connections closed", err, s.inTransaction, s.committed, s.closed)
			}
			must(t, x.sink.Load(t.Context(), l, firstMark))
			same(t, "rows", fmt.Sprint(s.committed.rows), "[1 2]")
		})
	}
}

func TestALostReplyToCommitFencesTheRetry(t *testing.T) {
	s := idTable()
	x := s.subject(t)
	l, _ := x.load(sinks.Load{}, "id int", "[1]")
	s.after = func(_ context.Context, statement string) error { return map[string]error{"COMMIT": io.EOF}[statement] }
	same(t, "the first attempt", kindOf(x.sink.Load(t.Context(), l, firstMark)), "outage")
	l.Parts = func(func(sinks.Part, error) bool) { t.Error("the retry read its rows") }
	same(t, "the retry", kindOf(x.sink.Load(t.Context(), l, firstMark)), sinks.ErrFenced.Error())
	same(t, "rows", fmt.Sprint(s.committed.rows), "[1]")
}

func TestOnlyBadRowsAreRefusedWhenEachFaultEndsTheTransaction(t *testing.T) {
	s := idTable()
	// 13 is bad, 2 is good only after 1, and no number may come twice.
	s.after = func(_ context.Context, statement string) error {
		rows := s.pending.rows
		twice := len(slices.Compact(slices.Sorted(slices.Values(rows)))) < len(rows)
		if slices.Contains(rows, "13") || twice || (slices.Contains(rows, "2") && !slices.Contains(rows, "1")) {
			s.rollBack()
			return serverError(50001, 16, "secret")
		}
		return nil
	}
	same(t, "refused", s.subject(t).sift(sinks.Load{}, "id int", "[1]", "[13]", "[2]", "[4]", "[13]", "[5]", "[4]"), "1: 4: 6:")
	same(t, "rows", fmt.Sprint(s.committed.rows), "[1 2 4 5]")
}

func TestATableAlteredDuringALoadIsStale(t *testing.T) {
	s := idTable()
	x := s.subject(t)
	l, _ := x.load(sinks.Load{}, "id int", "[1]")
	s.after = func(context.Context, string) error {
		if len(s.staged) > 0 {
			s.revision = "2"
		}
		return nil
	}
	same(t, "the load", kindOf(x.sink.Load(t.Context(), l, nil)), sinks.ErrStale.Error())
	same(t, "rows", fmt.Sprint(s.committed.rows), "[]")
}

func TestTheLockBudget(t *testing.T) {
	const budget = time.Minute
	for _, c := range []struct {
		name, spec string
		lockResult int64
		err, want  error
	}{
		{"another instance has the table", "id bigint", -1, nil, sinks.ErrBusy},
		{"a reader has the table", "id bigint", 0, serverError(1222, 16, "timed out"), sinks.ErrBusy},
		{"the rewrite is too long", "id bigint", 0, nil, sinks.ErrOverrun},
		{"a quick statement is unlucky", "id int; n int", 0, nil, sinks.ErrBusy},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := idTable()
				s.lockResult = c.lockResult
				s.before = func(ctx context.Context, statement string) error {
					if !strings.HasPrefix(statement, "ALTER TABLE") {
						return nil
					} else if c.err != nil {
						return c.err
					}
					<-ctx.Done()
					return ctx.Err()
				}
				start := time.Now()
				if err := s.subject(t).alter(c.spec, budget); !errors.Is(err, c.want) || s.inTransaction || time.Since(start) > budget/2 {
					t.Errorf("%v after %v, want %v with half the budget left to undo it; open: %v", err, time.Since(start), c.want, s.inTransaction)
				}
			})
		})
	}
}

func TestErrorsNameWhatIsInTheWayAndNoValue(t *testing.T) {
	s := newScript(catalogColumn("id", "int", 4, nil), catalogColumn("tag", "nvarchar", 20, nil))
	s.indexes = [][]driver.Value{catalogKey(2, "tags", "tag", map[int]driver.Value{atUnique: true})}
	table, _ := s.subject(t).plan("id int")
	for _, c := range []struct {
		number               int32
		message, column, has string
	}{
		{2601, "Cannot insert duplicate key row in object 'dbo.t' with unique index 'tags'. The duplicate key value is (secret).", "tag", "index [tags]"},
		{2627, "Verletzung der UNIQUE KEY-Einschränkung. Der doppelte Schlüsselwert ist (index 'secret').", "", "2627"},
		{515, "Cannot insert the value NULL into column 'id', table 'db.dbo.t'; column does not allow nulls.", "id", "NULL"},
		{547, `The INSERT statement conflicted with the CHECK constraint "positive". The conflict occurred in database "db", table "dbo.t", column 'id'.`, "id", "[positive]"},
		{2628, "String or binary data would be truncated in table 'db.dbo.t', column 'tag'. Truncated value: 'secret'.", "", "too large"},
		{245, "Conversion failed when converting the nvarchar value 'secret' to data type int.", "", "245"},
	} {
		err := serverError(c.number, 16, c.message)
		row, ok := engine{}.RowFault(t.Context(), sqlsink.Conn{}, table, err)
		if !ok || row.Column != c.column || !strings.Contains(row.Reason, c.has) || strings.Contains(fmt.Sprint(row, engine{}.Classify(err)), "secret") {
			t.Errorf("error %d gives %+v, and %v", c.number, row, engine{}.Classify(err))
		}
	}
	dependent := tds.Error{Number: 4922, All: []tds.Error{{Number: 5074, Class: 16, Message: "The object 'v' is dependent on column 'id'."}, {Number: 4922, Class: 16, Message: "It failed."}}}
	same(t, "refused DDL", engine{}.Classify(dependent).Error(), "The object 'v' is dependent on column 'id' (error 5074); It failed (error 4922)")
}

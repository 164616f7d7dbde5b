package clickhouse

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/journal"
	"github.com/driftgate/driftgate/sinks/state"
)

const (
	positioned = "id int!; n int!; at text"
	// values reads a table without its positions.
	values = "SELECT toString((id, n)) FROM {db}.t ORDER BY 1"
)

var (
	inOrder      = sinks.Load{Key: byID.Key, Position: "at", NoResync: true}
	equalInOrder = sinks.Load{Match: []string{"id", "n"}, Position: "at"}
)

func stream(partition int32) string { return position.Stream("t", "", partition) }

// at returns a position whose offset is its time.
func at(time int64, partition int32) string {
	return position.Position{Micros: time, Stream: stream(partition), Offset: time}.String()
}

// changeAt adds a position to a row.
func changeAt(row string, time int64, partition int32) string {
	return fmt.Sprintf("%s,%q", row, at(time, partition))
}

func truncating(l sinks.Load, time int64, partition int32) sinks.Load {
	l.Truncate = at(time, partition)
	return l
}

// sweeping keeps the rows that partition 0 has changed since a time.
func sweeping(l sinks.Load, since int64) sinks.Load {
	l.Sweep = &sinks.Sweep{From: map[string]int64{stream(0): since}}
	return l
}

func inTurn(moves ...move) move {
	return func(o *owner, u state.Update) error {
		for _, m := range moves {
			if err := m(o, u); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestOrderInTablesThatUsersMade(t *testing.T) {
	t.Parallel()
	const columns = "(id Int32, n Int32, at String, twice Int64 MATERIALIZED 2 * n"
	for name, table := range map[string]string{
		"rows that move":       columns + ", v UInt8, gone UInt8) ENGINE = ReplacingMergeTree(v, gone) PARTITION BY n ORDER BY id",
		"no column of deletes": columns + ") ENGINE = ReplacingMergeTree PARTITION BY id % 2 ORDER BY id",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOwner(t)
			o.must(o.Exec("CREATE TABLE {db}.t "+table, "INSERT INTO {db}.t (id, n) VALUES (1, 0), (5, 0)"))
			o.must(o.alter(positioned, byID.Key, nil))
			for _, c := range []struct {
				move move
				want string
			}{
				{inTurn(
					loads(positioned, inOrder, changeAt("1,1", 5, 1), changeAt("2,1", 6, 1), changeAt("3,1", 7, 1)),
					loads(positioned, inOrder, changeAt("1,2", 1, 0), changeAt("2,2", 8, 0), changeAt("4,2", 9, 0)),
				), "(1,1) (2,2) (3,1) (4,2) (5,0)"},
				{loads(positioned, truncating(inOrder, 6, 2)), "(2,2) (3,1) (4,2)"},
				{loads(positioned, sweeping(inOrder, 9)), "(4,2)"},
			} {
				o.must(c.move(o, nil))
				if got := o.rows(values); got != c.want {
					t.Fatalf("got %s, want %s", got, c.want)
				}
			}
		})
	}
}

// A partitioned table is refreshed by exchanging it, which gives it another uuid.
func TestARefreshKeepsTheRememberedDeletes(t *testing.T) {
	t.Parallel()
	o := newOwner(t)
	o.layout = schema.Layout{PartitionBy: "id"}
	o.must(o.alter(positioned, byID.Key, nil))
	refresh := inOrder
	refresh.ReplaceAll = true
	o.must(inTurn(
		loads(positioned, inOrder, changeAt("-1,null", 9, 1)),
		loads(positioned, refresh, changeAt("3,1", 1, 0)),
		loads(positioned, inOrder, changeAt("1,1", 2, 0), changeAt("2,1", 3, 0)),
	)(o, nil))
	if got := o.rows(values); got != "(2,1) (3,1)" {
		t.Errorf("the table has %s", got)
	}
}

func TestAChangeThatLosesKeepsValuesOfEveryType(t *testing.T) {
	t.Parallel()
	const spec = "id int!; tags text[]; doc json; amount decimal(6,2); made timestamptz(0); at text"
	o := newOwner(t)
	o.must(o.alter(spec, byID.Key, nil))
	const first, second = `,["a"],{"a":1},1.5,"2026-01-01T00:00:00Z"`, `,[],null,2,null`
	o.must(o.load(spec, inOrder, nil, changeAt("1"+first, 5, 1), changeAt("2"+first, 6, 1)))
	o.must(o.load(spec, inOrder, nil, changeAt("1"+second, 4, 0), changeAt("2"+second, 7, 0)))
	const want = `(1,['a'],'{"a":1}',1.5,1767225600) (2,[],NULL,2,NULL)`
	if got := o.rows("SELECT toString((id, tags, doc, amount, toUnixTimestamp(made))) FROM {db}.t ORDER BY 1"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnotherInstancesLoadOutdatesWhatIsKnown(t *testing.T) {
	t.Parallel()
	o := newOwner(t)
	o.must(o.alter(positioned, byID.Key, nil))
	o.must(o.load(positioned, inOrder, nil, changeAt("1,0", 1, 0)))
	o.must(o.beside(o.sink.server.conn).load(positioned, inOrder, nil, changeAt("2,1", 8, 1), changeAt("-3,null", 9, 1)))
	o.must(o.load(positioned, inOrder, nil, changeAt("4,0", 2, 0)))
	o.must(o.load(positioned, inOrder, nil, changeAt("2,0", 3, 0)))
	o.must(o.load(positioned, inOrder, nil, changeAt("3,0", 4, 0)))
	if got := o.rows(values); got != "(1,0) (2,1) (4,0)" {
		t.Errorf("the table has %s", got)
	}
}

func TestAKeyOfAnotherTypeLosesAgainstItsLaterChange(t *testing.T) {
	t.Parallel()
	const wide = "id decimal(20,2)!; n int!; at text"
	o := newOwner(t)
	o.must(o.alter(wide, byID.Key, nil))
	o.must(o.load(wide, inOrder, nil, changeAt("2,1", 1, 1), changeAt("1,1", 9, 1)))
	o.must(o.load(positioned, inOrder, nil, changeAt("1,0", 2, 0)))
	if got := o.rows(values); got != "(1,1) (2,1)" {
		t.Errorf("the table has %s", got)
	}
}

func TestAReleaseWithoutFirstStepsCannotFinishARewrite(t *testing.T) {
	t.Parallel()
	for name, removes := range map[string]move{
		"a delete":   loads(positioned, equalInOrder, changeAt("-1,1", 2, 0)),
		"a truncate": loads(positioned, truncating(equalInOrder, 2, 0)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOwner(t)
			o.must(o.alter(positioned, nil, nil))
			o.must(o.load(positioned, equalInOrder, nil, changeAt("1,1", 1, 0), changeAt("2,2", 3, 1)))
			older := o.beside(o.sink.server.conn)
			older.sink.journal.Finish = func(ctx context.Context, w work, stamp int64) (journal.Outcome, error) {
				w.First = nil
				return o.sink.finish(ctx, w, stamp)
			}
			if err := removes(older, nil); !sinks.IsDenied(err) {
				t.Errorf("finishing it gave %v", err)
			}
			o.must(o.sink.Finish(t.Context()))
			if got := o.rows(values); got != "(2,2)" {
				t.Errorf("the table has %s", got)
			}
		})
	}
}

// recording is a connection that keeps its statements.
type recording struct {
	connection
	statements []string
}

func (c *recording) Exec(ctx context.Context, statement string, args ...any) error {
	c.statements = append(c.statements, statement)
	return c.connection.Exec(ctx, statement, args...)
}

func (c *recording) Query(ctx context.Context, query string, args ...any) (driver.Rows, error) {
	c.statements = append(c.statements, query)
	return c.connection.Query(ctx, query, args...)
}

func TestKeysThatStayInTheirPartitionsAreInsertedWithoutTheirStoredRows(t *testing.T) {
	t.Parallel()
	const spec = "id int!; n int!; " + position.Column + " text"
	for name, before := range map[string]string{"a new table": spec, "an older table": two} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOwner(t)
			o.must(o.alter(before, byID.Key, nil))
			o.must(o.alter(spec, byID.Key, nil))
			load := inOrder
			load.Position = position.Column
			conn := &recording{connection: o.sink.server.conn}
			recorded := o.beside(conn)
			expectNo := func(words string) {
				t.Helper()
				if all := strings.Join(conn.statements, "\n"); strings.Contains(all, words) {
					t.Errorf("a statement has %s:\n%s", words, all)
				}
				conn.statements = nil
			}
			o.must(o.load(spec, load, nil, changeAt("1,0", 1, 0), changeAt("2,0", 5, 1)))
			o.must(recorded.load(spec, load, nil, changeAt("1,1", 2, 0), changeAt("2,1", 9, 1)))
			expectNo(quoteTable(o.table) + " FINAL")
			// After a load of its own, an instance need not ask at all.
			o.must(recorded.load(spec, load, nil, changeAt("1,2", 6, 0), changeAt("2,2", 7, 1)))
			expectNo("FROM " + quoteTable(o.table))
			later := "SELECT toString(count()) FROM {db}.t WHERE " + indexed(position.Column) + " > " + text(at(10, 0))
			if got := o.rows(later + " SETTINGS final = 0, force_data_skipping_indices = 'driftgate_position'"); got != "0" {
				t.Errorf("%s rows are later than all", got)
			}
			if got := o.rows(values); got != "(1,2) (2,2)" {
				t.Errorf("the table has %s", got)
			}
		})
	}
}

package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/driftgate/driftgate/internal/testservers"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/sinktest"
	"github.com/driftgate/driftgate/sinks/state"
)

// countingConn counts the writes to a connection. Each statement takes at least one.
type countingConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c countingConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

// countedTable opens another sink, and returns the table t behind it, with the count of what that sink sends.
func countedTable(d database, url string, key ...string) (*sinktest.Table, *atomic.Int64) {
	config, err := parseURL(url)
	d.must(err)
	dial, writes := config.DialFunc, new(atomic.Int64)
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return countingConn{conn, writes}, err
	}
	sink, err := open(d.t.Context(), config)
	d.must(err)
	d.t.Cleanup(func() { d.must(sink.Close()) })
	return sinktest.NewTable(d.t, sinktest.Target{Sink: sink, Schema: "public"}, "t", key...), writes
}

func marks(count int, version int64) (u state.Update) {
	for n := range count {
		u = append(u, state.Entry{Key: fmt.Sprintf("mark/%d/", n), Version: version, Value: []byte("1")})
	}
	return u
}

func TestACommitIsAFewStatementsAndNoDDL(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		key    []string
		pooled bool
	}{"append": {}, "merge": {key: []string{"id"}}, "merge through a pooler": {key: []string{"id"}, pooled: true}} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t)
			url := d.url
			if c.pooled {
				url = testservers.Pooler(t, url)
			}
			x, writes := countedTable(d, url, c.key...)
			x.Evolve("id int!; tags text[]")
			seen, _ := d.plan("id int")
			d.exec(`CREATE FUNCTION forbid() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''DDL''; END';
				CREATE EVENT TRIGGER forbid ON ddl_command_start EXECUTE FUNCTION forbid()`)
			const partitions, allowed = 512, 20
			for version := range int64(3) {
				writes.Store(0)
				d.must(x.Load(sinks.Load{Seen: seen}, marks(partitions, version), x.Part(`[1, ["a"]]`, `[2, null]`)))
				if n := writes.Load(); n > allowed {
					t.Errorf("a commit of %d marks took %d statements", partitions, n)
				}
			}
			for _, moved := range []int{0, 300, partitions - 1} {
				u := marks(partitions, 3)
				u[moved].Version--
				if err := x.Load(sinks.Load{Seen: seen}, u, x.Part(`[3, null]`)); !errors.Is(err, sinks.ErrFenced) {
					t.Errorf("with mark %d out of date, a load gave %v", moved, err)
				}
			}
			if got := d.query("SELECT DISTINCT version::text FROM driftgate.state WHERE key LIKE 'mark/%'"); got != "3" {
				t.Errorf("the marks have the versions %q", got)
			}
		})
	}
}

func TestRefusedRowsCostInProportionToTheRows(t *testing.T) {
	t.Parallel()
	for name, key := range map[string][]string{"append": nil, "merge": {"id"}} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t)
			x, writes := countedTable(d, d.url, key...)
			x.Evolve("id int!; v int")
			d.exec(`CREATE SEQUENCE judged; ALTER TABLE t ADD CONSTRAINT fits CHECK (nextval('judged') > 0 AND v >= 0)`)
			const count = 12_000
			rows := make([]string, count)
			for n := range rows {
				rows[n] = fmt.Sprintf("[%d, %d]", n, n%10-1)
			}
			part := x.Part(rows...)
			writes.Store(0)
			refused, ok := errors.AsType[*sinks.Refused](x.Load(sinks.Load{}, nil, part))
			for ok {
				for _, r := range refused.Rows {
					if r.Row%10 != 0 || r.Column != "v" {
						t.Fatalf("it refused %+v", r)
					}
					part.Skip[r.Row] = true
				}
				refused, ok = errors.AsType[*sinks.Refused](x.Load(sinks.Load{}, nil, part))
			}
			judged, err := strconv.Atoi(d.query("SELECT last_value::text FROM judged"))
			d.must(err)
			loaded := d.query("SELECT count(*)::text FROM t")
			// On a slow machine the search stops once, short of the end, and the rows before that are judged again.
			if loaded != "10800" || judged > 4*count || writes.Load() > count/10 {
				t.Errorf("to load %s rows it judged %d, in %d statements", loaded, judged, writes.Load())
			}
		})
	}
}

func TestAMergeThatTakesSeveralStatementsKeepsEachRowWhole(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.exec("CREATE TABLE t (id int PRIMARY KEY CHECK (id <> 70), tags int[], note text)")
	x, rows := d.table("id int!; tags int[]; note text", "id"), make([]string, 80)
	for id := range rows {
		rows[id] = fmt.Sprintf(`[%d, [%[1]d, %[1]d], "%[1]d%s"]`, id, strings.Repeat(".", boundBytes/20))
	}
	part := x.Part(rows...)
	refused, ok := errors.AsType[*sinks.Refused](x.Load(sinks.Load{}, nil, part))
	if !ok || len(refused.Rows) != 1 || refused.Rows[0].Row != 70 {
		t.Fatalf("it refused %+v", refused)
	}
	part.Skip[70] = true
	d.must(x.Load(sinks.Load{}, nil, part))
	d.expect("SELECT count(*)::text FROM t WHERE tags = ARRAY[id, id] AND starts_with(note, id || '.')", "79")
}

func TestInstancesThatShareKeysTakeTurns(t *testing.T) {
	t.Parallel()
	for name, key := range map[string][]string{"append to a table with a key": nil, "merge": {"id"}} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t)
			d.exec(`CREATE TABLE t (id int PRIMARY KEY, v int); CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS
				'BEGIN PERFORM pg_sleep(0.05); RETURN NEW; END'; CREATE TRIGGER slow BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION slow()`)
			rows := []string{"[1, 0]", "[2, 0]", "[3, 0]", "[4, 0]"}
			var loads []func() error
			for range 2 {
				x, _ := countedTable(d, d.url, key...)
				part := x.Evolve("id int!; v int").Part(rows...)
				slices.Reverse(rows)
				loads = append(loads, func() error {
					err := x.Load(sinks.Load{}, nil, part)
					if _, duplicates := errors.AsType[*sinks.Refused](err); duplicates && key == nil {
						return nil
					}
					return err
				})
			}
			var instances errgroup.Group
			for _, load := range loads {
				instances.Go(load)
			}
			d.must(instances.Wait())
		})
	}
}

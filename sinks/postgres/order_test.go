package postgres

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/internal/testservers"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/sinktest"
)

var ordered = sinks.Load{Position: "at"}

// change is a row of an id, a value, and the position of a change at some time in a partition.
func change(id, value int, micros int64, partition int32) string {
	at := position.Position{Micros: micros, Stream: position.Stream("topic", "", partition)}
	return fmt.Sprintf("[%d, %d, %q]", id, value, at)
}

// table adopts or creates the table t.
func (d database) table(spec string, key ...string) *sinktest.Table {
	return sinktest.NewTable(d.t, sinktest.Target{Sink: d.sink, Schema: "public"}, "t", key...).Evolve(spec)
}

func (d database) expect(query, want string) {
	d.t.Helper()
	if got := strings.ReplaceAll(d.query(query), "\n", " "); got != want {
		d.t.Errorf("%s gives %q, want %q", query, got, want)
	}
}

func TestPositionsCompareAsBytesAndAMalformedOneLoses(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	// In Danish, aa comes after z.
	d.exec(`CREATE TABLE t (id int PRIMARY KEY, v int, at text COLLATE "da-x-icu"); INSERT INTO t VALUES (2, 0, 'zzz')`)
	x := d.table("id int!; v int; at text", "id")
	d.must(x.Load(ordered, nil, x.Part(change(1, 1, 0xaa, 0), change(2, 1, 1, 0))))
	d.must(x.Load(ordered, nil, x.Part(change(1, 2, 0xb0, 1))))
	d.expect("SELECT v::text FROM t ORDER BY id", "2 1")
}

func TestOrderHoldsAmongRefusedRows(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.exec("CREATE TABLE t (id int PRIMARY KEY, v int CHECK (v >= 0), at text)")
	x := d.table("id int!; v int; at text", "id")
	d.must(x.Load(ordered, nil, x.Part(change(1, 1, 5, 0), "-"+change(2, 0, 5, 0), change(3, 1, 5, 0))))
	part := x.Part(change(1, 2, 4, 1), change(2, -1, 4, 1), change(4, -1, 6, 1), "-"+change(3, 0, 6, 1), change(5, 2, 6, 1))
	refused, ok := errors.AsType[*sinks.Refused](x.Load(ordered, nil, part))
	if !ok || len(refused.Rows) != 1 || refused.Rows[0].Row != 2 {
		t.Fatalf("it refused %+v, want only the bad row that would have been stored", refused)
	}
	part.Skip[2] = true
	d.must(x.Load(ordered, nil, part))
	d.expect("SELECT id || '=' || v FROM t ORDER BY id", "1=1 5=2")
}

func TestATableThatAPersonHasMadeAgainHasNoRememberedDeletes(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	const spec = "id int!; v int; at text"
	x := d.table(spec, "id")
	d.must(x.Load(ordered, nil, x.Part("-"+change(1, 0, 5, 0))))
	d.must(x.Evolve(spec).Load(ordered, nil, x.Part(change(1, 1, 4, 1))))
	d.expect("SELECT id::text FROM t", "")
	d.exec("DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, v int, at text)")
	d.must(d.table(spec, "id").Load(ordered, nil, x.Part(change(1, 1, 4, 1))))
	d.expect("SELECT id::text FROM t", "1")
}

func TestOnlyAnOrderedLoadAddsATableToOlderState(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.must(d.sink.Record(t.Context(), marks(1, 0)))
	role := testservers.Name()
	d.exec(fmt.Sprintf(`DROP TABLE driftgate.positions; CREATE ROLE %s LOGIN; GRANT CREATE ON SCHEMA public TO %[1]s;
		GRANT USAGE ON SCHEMA driftgate TO %[1]s; GRANT ALL ON ALL TABLES IN SCHEMA driftgate TO %[1]s`, role))
	defer d.exec("DROP OWNED BY " + role + "; DROP ROLE " + role)
	address, err := url.Parse(d.url)
	d.must(err)
	address.User = url.User(role)
	x, _ := countedTable(d, address.String(), "id")
	x.Evolve("id int!; v int; at text").Add(change(1, 1, 1, 0))
	d.must(x.Load(sinks.Load{Forget: &sinks.Forget{All: true}}, nil))

	deletion := x.Part("-" + change(1, 0, 2, 0))
	if err := x.Load(ordered, nil, deletion); !sinks.IsDenied(err) || !strings.Contains(err.Error(), notesTable) {
		t.Errorf("without the privilege to create the table, a load gave %v", err)
	}
	d.exec("GRANT CREATE ON SCHEMA driftgate TO " + role)
	d.must(x.Load(ordered, nil, deletion))
	d.expect("SELECT count(*)::text FROM driftgate.positions", "1")
}

func TestStateFromAnOlderBackupGetsTheTableAgain(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	x := d.table("id int!; v int; at text", "id")
	deletion := x.Part("-" + change(1, 0, 2, 0))
	d.must(x.Load(ordered, nil, deletion))
	d.exec("DROP TABLE driftgate.positions")
	if err := x.Load(ordered, nil, deletion); !errors.Is(err, sinks.ErrStale) {
		t.Errorf("the first load after the restore gave %v", err)
	}
	d.must(x.Load(ordered, nil, deletion))
}

func TestADeleteWithoutAKeyTakesOneRowThatIsExactlyEqual(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		create, spec string
		rows         []string
		deletes      []string
		want         string
	}{
		"partitions share ctids": {
			`CREATE TABLE t (id int, v int) PARTITION BY LIST (id);
				CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE two PARTITION OF t FOR VALUES IN (2)`,
			"id int; v int", []string{`[1, 0]`, `[1, 0]`, `[2, 0]`, `[2, 0]`}, []string{`-[1, 0]`}, "1 2 2",
		},
		"json has no equality": {
			"CREATE TABLE t (id int, v json)",
			"id int; v json", []string{`[1, {"a": 1}]`, `[2, [2]]`}, []string{`-[1, {"a": 1}]`, `-[2, [3]]`}, "2",
		},
		"a month equals thirty days": {
			"CREATE TABLE t (id int, v interval)",
			"id int; v interval", []string{`[1, "P1M"]`, `[2, "P1M"]`}, []string{`-[1, "P30D"]`, `-[2, "P1M"]`}, "1",
		},
		"a collation ignores letter case": {
			`CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
				CREATE TABLE t (id int, v text COLLATE loose)`,
			"id int; v text", []string{`[1, "a"]`, `[2, "b"]`}, []string{`-[1, "A"]`, `-[2, "b"]`}, "1",
		},
		"every column has a NULL": {
			"CREATE TABLE t (id int, v int)",
			"id int; v int", []string{`[1, null]`, `[null, 1]`, `[null, null]`, `[1, 1]`},
			[]string{`-[1, null]`, `-[null, 1]`, `-[null, null]`}, "1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t)
			d.exec(c.create)
			x := d.table(c.spec).Add(c.rows...)
			d.must(x.Load(sinks.Load{Match: []string{"id", "v"}}, nil, x.Part(c.deletes...)))
			d.expect("SELECT coalesce(id::text, 'null') FROM t ORDER BY id", c.want)
		})
	}
}

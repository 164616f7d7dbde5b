package mssql

import (
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

func TestKeysThatTheServerTakesForOne(t *testing.T) {
	const spec = "k text!; n int"
	for _, c := range []struct{ name, table, refused, left string }{
		{"our table", "", "2:k", "2 4"},
		{"a key that ignores case", "k nvarchar(450) COLLATE SQL_Latin1_General_CP1_CI_AS PRIMARY KEY, n int", "1:k 2:k", "4"},
		{"no key", "k nvarchar(max) COLLATE SQL_Latin1_General_CP1_CI_AS NOT NULL, n int", "", "2 3 4"},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDatabase(t, "k")
			if c.table != "" {
				d.exec("CREATE TABLE t (" + c.table + ")")
			}
			must(t, d.alter(spec, time.Minute))
			same(t, "refused", d.sift(sinks.Load{}, spec, `["secret", 1]`, `["SECRET", 2]`, `["secret ", 3]`), c.refused)
			same(t, "refused", d.sift(sinks.Load{}, spec, `["secret", 4]`, `-["Secret", null]`, `-["secret  ", null]`), "")
			same(t, "rows", d.query("SELECT n FROM t ORDER BY n"), c.left)
		})
	}
}

func TestBytesThatEndInZeroAreAnotherKey(t *testing.T) {
	d := newDatabase(t, "k")
	const spec = "k bytea!; n int"
	must(t, d.alter(spec, time.Minute))
	d.sift(sinks.Load{}, spec, `["AQ==", 1]`)
	d.sift(sinks.Load{}, spec, `["AQA=", 2]`) // lands or is refused
	same(t, "the first row", d.query("SELECT n FROM t WHERE DATALENGTH(k) = 1"), "1")
}

func TestKeySizes(t *testing.T) {
	d := newDatabase(t, "a", "b")
	const spec = "a text!; b varchar(10)!"
	must(t, d.alter(spec, time.Minute))
	row := func(a string) string { return `["` + a + `", "0123456789"]` }
	same(t, "refused", d.sift(sinks.Load{}, spec, row(strings.Repeat("é", 440)), row(strings.Repeat("😀", 226))), "1:a")
	if _, plan := d.plan("a text!; b text!"); len(plan.Changes) > 0 {
		t.Errorf("a longer key needs %+v", plan.Changes)
	}
	t.Run("of all columns together", func(t *testing.T) {
		same(t, "refused", d.sift(sinks.Load{}, spec, row("a"), row(strings.Repeat("é", 441))), "1:")
	})
}

func TestReplaceByIsExact(t *testing.T) {
	d := newDatabase(t)
	const spec = "id int; region text"
	must(t, d.alter(spec, time.Minute))
	d.sift(sinks.Load{}, spec, `[1, "eu"]`, `[2, "EU"]`, `[3, "eu "]`, `[4, null]`)
	d.sift(sinks.Load{ReplaceBy: []string{"region"}}, spec, `[5, "eu"]`, `[6, null]`)
	same(t, "rows", d.query("SELECT id FROM t ORDER BY id"), "2 3 5 6")
}

func TestColumnsOfOtherTypesTakeValuesExactlyOrNotAtAll(t *testing.T) {
	d := newDatabase(t)
	for _, c := range []struct{ column, source, good, bad, read string }{
		{"nvarchar(3)", "varchar(3)", `"é😀"`, `"é😀 "`, `"é😀"`},
		{"varchar(3) COLLATE SQL_Latin1_General_CP1_CI_AS", "mssql:varchar(3)", `"é€"`, `"Я"`, `"é€"`},
		{"varchar(3) COLLATE Cyrillic_General_CI_AS", "mssql:varchar(3)", `"Я"`, `"é"`, `"Я"`},
		{"datetime", "timestamp(3)", `"2026-01-01 23:59:59.997"`, `"2026-01-01 23:59:59.999"`, `"2026-01-01 23:59:59.997"`},
		{"smalldatetime", "timestamp(0)", `"2026-01-01 10:01:00"`, `"2026-01-01 10:01:30"`, `"2026-01-01 10:01:00"`},
		{"binary(2)", "mssql:binary(2)", `"AQI="`, `"AQ=="`, `"AQI="`},
		{"smallmoney", "numeric(10,4)", `1.5`, `999999`, `"MS41MDAw"`},
		{"xml", "xml", `"<a>1</a>"`, `"<a></a>"`, `"\u003ca\u003e1\u003c/a\u003e"`},
		{"ntext", "text", `"more than sixteen bytes"`, "", `"more than sixteen bytes"`},
		{"int IDENTITY", "int!", `7`, "", `7`},
	} {
		t.Run(c.column, func(t *testing.T) {
			d.t = t
			d.exec("DROP TABLE IF EXISTS t", "CREATE TABLE t (v "+c.column+")")
			rows := slices.DeleteFunc([]string{"[" + c.good + "]", "[" + c.bad + "]"}, func(row string) bool { return row == "[]" })
			if refused := d.sift(sinks.Load{}, "v "+c.source, rows...); strings.HasPrefix(refused, "1:") != (c.bad != "") {
				t.Errorf("refused %q", refused)
			}
			same(t, "stored", d.query("SELECT v FROM t"), c.read)
		})
	}
}

func TestATriggerThatEndsTheTransactionRefusesOnlyItsRows(t *testing.T) {
	for _, ending := range []string{"THROW 50001, 'secret', 1", "BEGIN RAISERROR ('secret', 16, 1); ROLLBACK END"} {
		t.Run(ending[:5], func(t *testing.T) {
			d := newDatabase(t)
			d.exec("CREATE TABLE t (id int PRIMARY KEY, n int)", "CREATE TRIGGER picky ON t AFTER INSERT AS IF EXISTS (SELECT 1 FROM inserted WHERE n = 13) "+ending)
			same(t, "refused", d.sift(sinks.Load{}, "id int; n int", `[1, 1]`, `[2, 13]`, `[3, 3]`, `[4, 13]`, `[1, 5]`, `[6, 6]`), "1: 3: 4:id")
			same(t, "rows", d.query("SELECT n FROM t ORDER BY n"), "1 3 6")
		})
	}
}

func TestObstaclesAreKnownAtPlanning(t *testing.T) {
	d := newDatabase(t)
	d.exec("CREATE TABLE parent (id int PRIMARY KEY)",
		"CREATE TABLE t (a int, b int, c int CONSTRAINT positive CHECK (c > 0), d int CONSTRAINT fk REFERENCES parent (id), e int, twice AS e * 2 PERSISTED, f int, s nvarchar(9), free int)",
		"CREATE INDEX by_a ON t (a DESC, s) INCLUDE (b)", "CREATE VIEW bound WITH SCHEMABINDING AS SELECT f FROM dbo.t")
	for spec, want := range map[string]string{
		"a bigint": "by_a", "b bigint": "by_a", "s text": "by_a", "c bigint": "positive", "d bigint": "fk", "e bigint": "twice", "f bigint": "bound",
		"s varchar(20)": "", "free bigint": "",
	} {
		t.Run(spec, func(t *testing.T) {
			d.t = t
			_, plan := d.plan(spec)
			if obstacle := plan.DDL()[0].Obstacle; !strings.Contains(obstacle, want) || (obstacle == "") != (want == "") {
				t.Errorf("the obstacle is %q, want %q", obstacle, want)
			}
		})
	}
}

func TestAlteringKeepsWhatWasThere(t *testing.T) {
	d := newDatabase(t, "id")
	d.exec("CREATE TABLE t (id int CONSTRAINT pk PRIMARY KEY WITH (DATA_COMPRESSION = PAGE), n int NOT NULL CONSTRAINT seven DEFAULT 7, "+
		"s nvarchar(3) COLLATE Latin1_General_CS_AS MASKED WITH (FUNCTION = 'default()') NOT NULL, thin int SPARSE, a int)", "CREATE INDEX by_a ON t (a DESC) INCLUDE (n) WHERE a > 0",
		"INSERT INTO t (id, s) VALUES (1, 'a')")
	const describe = `SELECT CONCAT(name, is_nullable, is_sparse, is_masked, collation_name, OBJECT_NAME(default_object_id)) FROM sys.columns WHERE object_id = OBJECT_ID('t')
		UNION ALL SELECT CONCAT(name, type, filter_definition, data_compression) FROM sys.indexes i
		JOIN sys.partitions p ON p.object_id = i.object_id AND p.index_id = i.index_id WHERE i.object_id = OBJECT_ID('t') ORDER BY 1`
	before := d.query(describe)
	must(t, d.alter("id bigint!; s text!; thin bigint", time.Minute))
	const spec = "id bigint!; n bigint!; s text!; thin bigint; a bigint"
	seen, plan := d.plan(spec)
	script, err := d.sink.Remedy(t.Context(), seen, plan)
	must(t, err)
	d.exec(script)
	if _, plan := d.plan(spec); len(plan.Changes) > 0 {
		t.Errorf("after %s there is still %+v", script, plan.Changes)
	}
	same(t, "the catalog", d.query(describe), before)
}

func TestRebuildKeepsGrants(t *testing.T) {
	d := newDatabase(t)
	d.exec("CREATE TABLE t (id int, v int, gone int)", "CREATE ROLE readers", "GRANT SELECT ON t TO readers", "DENY SELECT ON t (v, gone) TO readers")
	const spec = "id int; v text"
	fresh := evolution.Decide(evolution.Input{
		Columns: source(spec), Target: schema.Table{Name: schema.Name{Schema: "dbo", Table: "new"}}, Policy: evolution.DefaultPolicy(), Dialect: Dialect(),
	})
	d.sift(sinks.Load{Rebuild: &sinks.Rebuild{Shadow: fresh.After, DDL: fresh.DDL(), Retired: schema.Name{Schema: "dbo", Table: "old"}}}, spec, `[1, "x"]`)
	same(t, "rights", d.query("SELECT CONCAT(state, minor_id) FROM sys.database_permissions WHERE class = 1 AND major_id = OBJECT_ID('t') ORDER BY 1"), `"D2" "G0"`)
}

func TestDDLGivesUpItsPlaceInTheQueue(t *testing.T) {
	d := newDatabase(t)
	d.exec("CREATE TABLE t (id int)", "INSERT INTO t VALUES (1)")
	reader, err := d.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	must(t, err)
	_, err = reader.ExecContext(t.Context(), "SELECT * FROM t")
	must(t, err)
	if err := d.alter("id int; n int", time.Second); !errors.Is(err, sinks.ErrBusy) {
		t.Errorf("behind a reader: %v, want ErrBusy", err)
	}
	must(t, reader.Rollback())
	must(t, d.alter("id int; n int", time.Minute))
}

func TestStateCanBeReadDuringALoadAndHaveLongKeys(t *testing.T) {
	d := newDatabase(t)
	must(t, d.alter("id int", time.Minute))
	long := "lane/" + strings.Repeat("x", 2000)
	must(t, d.sink.Record(t.Context(), state.Update{{Key: long + "a/", Value: []byte("1")}, {Key: long + "b/", Value: []byte("2")}}))
	expect := func(want string) {
		entries, err := d.sink.List(t.Context(), long+"b")
		if err != nil || len(entries) != 1 || string(entries[0].Value) != want {
			t.Errorf("%d entries, %v; want one with %s", len(entries), err, want)
		}
	}
	l, part := d.load(sinks.Load{}, "id int", "[1]")
	l.Parts = func(yield func(sinks.Part, error) bool) {
		if yield(part, nil) {
			expect("2")
		}
	}
	must(t, d.sink.Load(t.Context(), l, state.Update{{Key: long + "b/", Version: 1, Value: []byte("3")}}))
	expect("3")
}

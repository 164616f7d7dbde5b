package postgres

import (
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/testservers"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
	"github.com/driftgate/driftgate/sinks/sinktest"
)

// database is an empty one, with a sink and a plain connection to it.
type database struct {
	*sql.DB
	t    *testing.T
	sink sinks.Sink
	url  string
}

var tableT = schema.Name{Schema: "public", Table: "t"}

func newDatabase(t *testing.T) database {
	t.Helper()
	url := testservers.Postgres(t) + "&synchronous_commit=off"
	d := database{t: t, url: url}
	var err error
	d.DB, err = sql.Open("pgx", url+"&intervalstyle=iso_8601&timezone=UTC&default_query_exec_mode=simple_protocol")
	d.must(err)
	d.sink, err = Open(t.Context(), url)
	d.must(err)
	t.Cleanup(func() { d.must(errors.Join(d.sink.Close(), d.Close())) })
	return d
}

func (d database) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d database) exec(statement string) {
	d.t.Helper()
	_, err := d.ExecContext(d.t.Context(), statement)
	d.must(err)
}

func (d database) strings(query string) ([]string, error) {
	conn, err := d.Conn(d.t.Context())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return sqlsink.Conn{Conn: conn}.Strings(d.t.Context(), query)
}

func (d database) query(query string) string {
	d.t.Helper()
	rows, err := d.strings(query)
	d.must(err)
	return strings.Join(rows, "\n")
}

// plan plans "id bigint; …" for table t at first contact.
func (d database) plan(spec string) (schema.Table, evolution.Plan) {
	d.t.Helper()
	return d.planUnder(func(*evolution.Policy) {}, spec)
}

func (d database) planUnder(adjust func(*evolution.Policy), spec string) (schema.Table, evolution.Plan) {
	d.t.Helper()
	seen, err := d.sink.Inspect(d.t.Context(), tableT)
	d.must(err)
	in := evolution.Input{Target: seen, Policy: evolution.DefaultPolicy(), Dialect: Dialect(), Shared: true}
	adjust(&in.Policy)
	for part := range strings.SplitSeq(spec, "; ") {
		name, typeName, _ := strings.Cut(part, " ")
		typeName, required := strings.CutSuffix(typeName, "!")
		in.Columns = append(in.Columns, system.Column(name, typeName, !required))
	}
	return seen, evolution.Decide(in)
}

func (d database) alter(spec string, budget time.Duration) error {
	d.t.Helper()
	seen, plan := d.plan(spec)
	return d.sink.Alter(d.t.Context(), sinks.Alteration{Seen: seen, After: plan.After, DDL: plan.DDL(), Budget: budget}, nil)
}

func TestSuite(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		d := newDatabase(t)
		return sinktest.Target{
			Sink: d.sink, Replays: true,
			Exec: func(table schema.Name, statement string) error {
				_, err := d.ExecContext(t.Context(), strings.ReplaceAll(statement, "{t}", dialect{}.QuoteTable(table)))
				return err
			},
			Read: func(table schema.Name, column schema.Column) ([]string, error) {
				return testservers.ReadPostgres(t.Context(), d.url, table, column)
			},
		}
	})
}

func TestRiskIsBlockingExactlyWhenTheTableIsRewritten(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	for _, pair := range [][2]string{
		{"varchar(3)", "varchar(9)"}, {"varchar(3)", "text"}, {"char(3)", "char(9)"}, {"char(3)", "text"}, {"numeric(5,2)", "numeric(9,2)"},
		{"numeric(5,2)", "numeric(9,3)"}, {"numeric(5,2)", "numeric"}, {"int", "bigint"}, {"int", "numeric"}, {"real", "float8"},
		{"timestamp(3)", "timestamp(6)"}, {"timestamptz(0)", "timestamptz(3)"}, {"time(0)", "time(3)"}, {"interval(0)", "interval(3)"},
		{"varchar(3)[]", "varchar(9)[]"}, {"money", "numeric"},
	} {
		d.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (v " + pair[0] + ")")
		const file = "SELECT pg_relation_filenode('t')::text"
		before := d.query(file)
		_, plan := d.plan("v " + pair[1])
		d.must(d.alter("v "+pair[1], time.Minute))
		if rewritten := d.query(file) != before; rewritten != (plan.Changes[0].Risk() == evolution.Blocking) {
			t.Errorf("%s to %s: rewritten is %v, and the risk %s", pair[0], pair[1], rewritten, plan.Changes[0].Risk())
		}
	}
}

func TestDDLGivesUpItsPlaceInTheQueue(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.exec("CREATE TABLE t (id int)")
	reader, err := d.BeginTx(t.Context(), nil)
	d.must(err)
	_, err = reader.ExecContext(t.Context(), "SELECT * FROM t")
	d.must(err)
	if err := d.alter("id int; n int", 100*time.Millisecond); !errors.Is(err, sinks.ErrBusy) {
		t.Errorf("behind a reader: %v, want ErrBusy", err)
	}
	d.must(reader.Rollback())
	d.must(d.alter("id int; n int", time.Minute))
}

func TestARewriteIsCutOffAtTheBudget(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.exec(`CREATE FUNCTION slow(bigint) RETURNS boolean LANGUAGE sql AS 'SELECT pg_sleep(60) IS NOT NULL';
		CREATE TABLE t (id int); INSERT INTO t VALUES (1); ALTER TABLE t ADD CONSTRAINT c CHECK (slow(id)) NOT VALID;
		UPDATE pg_constraint SET convalidated = true WHERE conname = 'c'`)
	err := sinks.ErrBusy
	for errors.Is(err, sinks.ErrBusy) { // on a slow machine, getting the lock may take most of the budget
		err = d.alter("id bigint", time.Second)
	}
	if !errors.Is(err, sinks.ErrOverrun) {
		t.Errorf("got %v, want ErrOverrun", err)
	}
}

func TestColumnsOfOtherTypesTakeValues(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.exec(`CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN code AS varchar(3) CHECK (VALUE <> 'no');
		CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, m mood, c code, ip inet, bits bit(2), j json, s text COLLATE "POSIX")`)
	const spec = "id int; m text; c varchar(3); ip inet; bits bit(2); j jsonb; s text"
	seen, plan := d.plan(strings.Replace(spec, "int", "int!", 1))
	if len(plan.Changes) > 0 {
		t.Fatalf("changes: %+v", plan.Changes)
	}
	batch := &schema.Batch{Deletes: make([]bool, 4)}
	for i, values := range [][]string{
		{"1", "2", "3", "4"}, {`"ok"`, `"secret"`, "null", "null"}, {`"abc"`, "null", `"no"`, "null"}, {`"10.0.0.1"`, "null", "null", "null"},
		{`"01"`, "null", "null", `"011"`}, {`{"b": 1,  "a": 2}`, "null", "null", "null"}, {`"s"`, "null", "null", "null"},
	} {
		v := schema.NewVector(plan.History.Columns[i].Type)
		for _, value := range values {
			d.must(v.AppendJSON([]byte(value)))
		}
		batch.Vectors = append(batch.Vectors, v)
	}
	part := sinks.Part{Batch: batch, Columns: plan.Mapping, Skip: map[int]bool{}}
	load := sinks.Load{Seen: seen, Budget: time.Minute, Parts: func(yield func(sinks.Part, error) bool) { yield(part, nil) }}
	refused, ok := errors.AsType[*sinks.Refused](d.sink.Load(t.Context(), load, nil))
	if !ok || len(refused.Rows) != 3 || strings.Contains(refused.Rows[0].Reason, "secret") {
		t.Fatalf("refused %+v, want the last three rows, and no value quoted", refused)
	}
	for _, r := range refused.Rows {
		part.Skip[r.Row] = true
	}
	d.must(d.sink.Load(t.Context(), load, nil))
	if got, want := d.query("SELECT concat_ws('|', id, m, c, ip, bits, j, s) FROM t"), `1|ok|abc|10.0.0.1|01|{"b": 1,  "a": 2}|s`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRemedyPutsViewsBackAsTheyWere(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.exec(`CREATE TABLE t (id int, s varchar(3) COLLATE "POSIX"); INSERT INTO t VALUES (1, 'a');
		CREATE VIEW "a view" WITH (security_barrier) AS SELECT id, s FROM t; COMMENT ON VIEW "a view" IS 'it''s mine';
		CREATE MATERIALIZED VIEW m AS SELECT id FROM "a view"; CREATE INDEX ON m (id); GRANT SELECT ON "a view", m TO pg_monitor`)
	const describe = `SELECT concat_ws('|', relname, relacl, reloptions, obj_description(oid, 'pg_class')) FROM pg_class
		WHERE relnamespace = 'public'::regnamespace UNION ALL SELECT attcollation::text FROM pg_attribute WHERE attrelid = 't'::regclass AND attname = 's' ORDER BY 1`
	before := d.query(describe)
	seen, plan := d.plan("id bigint; s text")
	if obstacle := plan.DDL()[0].Obstacle; !strings.Contains(obstacle, `view "a view"`) {
		t.Errorf("the obstacle is %q", obstacle)
	}
	script, err := d.sink.Remedy(t.Context(), seen, plan)
	d.must(err)
	d.exec(script)
	if _, plan := d.plan("id bigint; s text"); len(plan.Changes) > 0 || d.query(describe) != before || d.query("SELECT id::text FROM m") != "1" {
		t.Errorf("after %s\nthe plan has %+v, and there is\n%s\nwant\n%s", script, plan.Changes, d.query(describe), before)
	}
}

func TestALoadNoticesEachKindOfChangeByHand(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.must(d.alter("id bigint; note varchar(9)", time.Second))
	for _, change := range []string{
		"ALTER TABLE t ALTER note TYPE varchar(10)", "ALTER TABLE t ALTER note SET NOT NULL", "ALTER TABLE t ALTER note SET DEFAULT 'x'",
		`ALTER TABLE t ALTER note TYPE varchar(10) COLLATE "POSIX"`, "ALTER TABLE t RENAME note TO memo", "CREATE UNIQUE INDEX u ON t (id)",
		"ALTER TABLE t ADD PRIMARY KEY USING INDEX u", "ALTER TABLE t ALTER id ADD GENERATED ALWAYS AS IDENTITY", "CREATE VIEW v AS SELECT id FROM t",
		"ALTER TABLE t ENABLE ROW LEVEL SECURITY", "ALTER TABLE t DROP memo", "ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old INCLUDING ALL)",
	} {
		seen, _ := d.plan("id bigint")
		load := sinks.Load{Seen: seen, Budget: time.Second, Parts: func(func(sinks.Part, error) bool) {}}
		d.must(d.sink.Load(t.Context(), load, nil))
		d.exec(change)
		if err := d.sink.Load(t.Context(), load, nil); !errors.Is(err, sinks.ErrStale) {
			t.Errorf("after %s, a load gives %v", change, err)
		}
	}
}

func TestALongIntervalIsReadAsItWasWritten(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	for _, want := range []string{"P1M2DT2000000000H1M2.000003S", "P-3DT-2000000H-0.5S", "PT1H0.25S"} {
		v := schema.NewVector(schema.Type{Kind: schema.Interval, Precision: maxSecondsDigits})
		d.must(v.AppendJSON([]byte(`"` + want + `"`)))
		if got := d.query("SELECT " + literal(string(inputText(v, 0))) + "::interval::text"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

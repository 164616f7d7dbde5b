package postgres

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/readers"
	"github.com/driftgate/driftgate/internal/testservers"
	"github.com/driftgate/driftgate/sinks"
)

// richViews has a diamond of views, with all that can belong to one. In it, {role} is the owner of some.
const richViews = `
CREATE ROLE {role}; CREATE SCHEMA "Odd marts" AUTHORIZATION {role};
CREATE TABLE t (id int PRIMARY KEY, n int, s text); INSERT INTO t VALUES (1, 1, 'a'), (2, 2, E'line\nbreak'); GRANT SELECT ON t TO {role};
CREATE VIEW stg WITH (security_barrier) AS SELECT id, n, s FROM t WHERE s <> E'two  spaces\tand \\ \n' WITH CASCADED CHECK OPTION;
CREATE VIEW "Odd marts"."it's" AS SELECT stg.id, t.n FROM stg JOIN t USING (id);
CREATE MATERIALIZED VIEW "Odd marts".sums WITH (fillfactor = 70) AS SELECT id, sum(n) AS total FROM "Odd marts"."it's" GROUP BY id;
CREATE MATERIALIZED VIEW unfilled AS SELECT id FROM stg WITH NO DATA; CREATE VIEW apart AS SELECT s FROM t;
CREATE UNIQUE INDEX sums_id ON "Odd marts".sums (id); COMMENT ON INDEX "Odd marts".sums_id IS 'an index';
GRANT SELECT ON stg TO {role}; ALTER VIEW "Odd marts"."it's" OWNER TO {role}; ALTER MATERIALIZED VIEW "Odd marts".sums OWNER TO {role};
GRANT SELECT ON "Odd marts".sums TO PUBLIC; GRANT UPDATE (s), SELECT ON stg TO pg_monitor WITH GRANT OPTION;
COMMENT ON VIEW stg IS E'two\nlines'; COMMENT ON COLUMN stg.id IS 'the key'; ALTER VIEW stg ALTER s SET DEFAULT 'x';
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER instead INSTEAD OF INSERT ON "Odd marts"."it's" FOR EACH ROW EXECUTE FUNCTION nothing();
CREATE RULE keep AS ON DELETE TO stg DO INSTEAD NOTHING;
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO pg_read_all_stats`

const allViews = `
WITH v AS (SELECT * FROM pg_class WHERE relkind IN ('v', 'm') AND oid > 16383)
SELECT concat_ws('|', oid::regclass, relkind, relowner::regrole, relispopulated, reloptions, obj_description(oid, 'pg_class'), pg_get_viewdef(oid),
  ARRAY(SELECT unnest(coalesce(relacl, acldefault('r', relowner)))::text ORDER BY 1)) FROM v
UNION ALL SELECT concat_ws('|', attrelid::regclass, attname, attacl, col_description(attrelid, attnum),
  (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum)) FROM pg_attribute JOIN v ON v.oid = attrelid WHERE attnum > 0
UNION ALL SELECT concat(pg_get_indexdef(indexrelid), obj_description(indexrelid, 'pg_class')) FROM pg_index JOIN v ON v.oid = indrelid
UNION ALL SELECT pg_get_triggerdef(g.oid) FROM pg_trigger g JOIN v ON v.oid = tgrelid
UNION ALL SELECT definition FROM pg_rules WHERE schemaname = 'public'
UNION ALL SELECT concat_ws('|', id, total) FROM "Odd marts".sums ORDER BY 1`

func newDatabaseWithViews(t *testing.T) (d database, role string) {
	t.Parallel()
	d, role = newDatabase(t), testservers.Name()
	d.exec(strings.ReplaceAll(richViews, "{role}", role))
	return d, role
}

// widening returns the alteration that widens the key under its views.
func (d database) widening() (sinks.Alteration, evolution.Plan) {
	seen, plan := d.planUnder(func(p *evolution.Policy) { p.RebuildViews = true }, "id bigint!; n int; s text")
	return sinks.Alteration{Seen: seen, After: plan.After, DDL: plan.DDL(), Budget: time.Minute}, plan
}

func (d database) alterAroundViews(a sinks.Alteration) (err error) {
	a.DDL, err = readers.AroundViews(d.t.Context(), d.sink, a)
	if err != nil {
		return err
	}
	return d.sink.Alter(d.t.Context(), a, nil)
}

func TestViewsComeBackWithAllThatBelongsToThem(t *testing.T) {
	for name, widen := range map[string]func(database){
		"in place": func(d database) {
			a, _ := d.widening()
			d.must(d.alterAroundViews(a))
		},
		"online": func(d database) {
			a, plan := d.widening()
			d.must(d.sink.Record(d.t.Context(), nil))
			x, err := d.sink.(sinks.Expander).Expand(d.t.Context(), a.Seen, plan.Changes, a.Budget, unwatched)
			d.must(err)
			a.Seen, a.DDL = x.Seen, x.Contract
			d.must(d.alterAroundViews(a))
		},
		"by hand": func(d database) {
			seen, plan := d.plan("id bigint!; n int; s text")
			script, err := d.sink.Remedy(d.t.Context(), seen, plan)
			d.must(err)
			if strings.ContainsAny(script, "\n\t") {
				d.t.Errorf("the script is not one line: %q", script)
			}
			d.exec(script)
		},
	} {
		t.Run(name, func(t *testing.T) {
			d, _ := newDatabaseWithViews(t)
			const untouched = "SELECT 'apart'::regclass::oid::text"
			before, apart := d.query(allViews), d.query(untouched)
			widen(d)
			if after := d.query(allViews); after != before || d.query(untouched) != apart {
				t.Errorf("before:\n%s\n\nafter:\n%s", before, after)
			}
			if got := d.query(`SELECT DISTINCT pg_typeof(id)::text FROM "Odd marts".sums`); got != "bigint" {
				t.Errorf("the last view's column is %s", got)
			}
		})
	}
}

func TestAViewThatChangesMeanwhileIsNotPutBackAsItWas(t *testing.T) {
	d, _ := newDatabaseWithViews(t)
	a, _ := d.widening()
	ddl, err := readers.AroundViews(t.Context(), d.sink, a)
	d.must(err)
	d.exec(`REVOKE SELECT ON "Odd marts".sums FROM PUBLIC`)
	a.DDL = ddl
	if err := d.sink.Alter(t.Context(), a, nil); !errors.Is(err, sinks.ErrStale) {
		t.Errorf("got %v, want %v", err, sinks.ErrStale)
	}
}

func TestARefreshThatOverrunsTheBudgetChangesNothing(t *testing.T) {
	d, _ := newDatabaseWithViews(t)
	d.exec(`CREATE TABLE pause AS SELECT 0 AS seconds;
		CREATE MATERIALIZED VIEW slow AS SELECT id FROM t WHERE (SELECT pg_sleep(seconds) FROM pause) IS NOT NULL; UPDATE pause SET seconds = 600`)
	before := d.query(allViews)
	a, _ := d.widening()
	a.Budget = 2 * time.Second
	if err := d.alterAroundViews(a); !errors.Is(err, sinks.ErrOverrun) || d.query(allViews) != before {
		t.Errorf("got %v, want %v and no change", err, sinks.ErrOverrun)
	}
}

func TestTheMissingPrivilegesForViewsAreNamedAndEnough(t *testing.T) {
	d, role := newDatabaseWithViews(t)
	address, err := url.Parse(d.url)
	d.must(err)
	loader := role + "_loader"
	d.exec(fmt.Sprintf(`CREATE ROLE %[1]s LOGIN; GRANT CREATE, TEMPORARY ON DATABASE %[2]s TO %[1]s; ALTER TABLE t OWNER TO %[1]s`, loader, address.Path[1:]))
	address.User = url.User(loader)
	d.sink, err = Open(t.Context(), address.String())
	d.must(err)
	defer func() { d.must(d.sink.Close()) }()

	a, _ := d.widening()
	found, err := readers.List(t.Context(), d.sink, a.Seen, []string{"id", "s"})
	d.must(err)
	if len(found[0]) != 4 || len(found[1]) != 5 || found[0][3] != (readers.Reader{Name: "Odd marts.sums", Kind: readers.MaterializedView, Owner: role}) {
		t.Errorf("the readers are %+v", found)
	}
	denied, ok := errors.AsType[*sinks.Denied](d.alterAroundViews(a))
	if !ok || !strings.Contains(denied.Reason, "Odd marts.sums") {
		t.Fatalf("got %v, want a refusal that names the views", denied)
	}
	_, grants, _ := strings.Cut(denied.Reason, "has run: ")
	d.exec(grants)
	a, _ = d.widening()
	d.must(d.alterAroundViews(a))
}

func TestAReaderOfAViewDelaysItsRebuild(t *testing.T) {
	d, _ := newDatabaseWithViews(t)
	reader, err := d.BeginTx(context.WithoutCancel(t.Context()), nil)
	d.must(err)
	_, err = reader.ExecContext(t.Context(), `SELECT FROM "Odd marts".sums`)
	d.must(err)
	a, _ := d.widening()
	if err := d.alterAroundViews(a); !errors.Is(err, sinks.ErrBusy) {
		t.Errorf("got %v, want %v", err, sinks.ErrBusy)
	}
	d.must(reader.Commit())
	d.must(d.alterAroundViews(a))
}

func TestOneLineMeansTheSame(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	for _, query := range []string{
		"SELECT\n\t'a\nb'", "SELECT 'it''s  \\ \t'", "SELECT E'\\'\n\\\\'", "SELECT 'e' ||\n'\r\u202e'",
		"SELECT row_to_json(x)::text FROM (SELECT 1 AS \"a\n\"\"\\b\") x",
	} {
		if line := oneLine(query); strings.ContainsFunc(line, isControl) || d.query(line) != d.query(query) {
			t.Errorf("%q became %q", query, line)
		}
	}
}

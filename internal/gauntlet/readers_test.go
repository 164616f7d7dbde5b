package gauntlet

import (
	"fmt"
	"strings"
)

// This file puts on the replicas what a warehouse has on its tables, and checks at the end that all of it still works.

// postgresRoles lets a loader that is no superuser make its tables, and rebuild the analysts' views.
const postgresRoles = `
CREATE ROLE {db}_analysts; CREATE ROLE {db}_dashboards; CREATE ROLE {db}_loader LOGIN IN ROLE {db}_analysts;
GRANT CREATE, TEMPORARY ON DATABASE {db} TO {db}_loader; GRANT CREATE ON SCHEMA public TO {db}_loader;
ALTER DEFAULT PRIVILEGES FOR ROLE {db}_loader GRANT SELECT ON TABLES TO {db}_analysts;
CREATE SCHEMA marts AUTHORIZATION {db}_analysts`

const postgresViews = `
SET ROLE {db}_analysts;
CREATE VIEW marts.stg_{table} AS SELECT {columns} FROM {table};
CREATE VIEW marts.top_{table} AS SELECT max(id) AS id FROM marts.stg_{table};
CREATE MATERIALIZED VIEW marts.ids_{table} AS SELECT DISTINCT id FROM marts.stg_{table};
CREATE UNIQUE INDEX ON marts.ids_{table} (id);
GRANT SELECT ON marts.top_{table} TO {db}_dashboards;
RESET ROLE`

// A concurrent refresh needs the unique index.
const postgresViewsWork = `
SELECT (SELECT id FROM marts.top_{table}) = (SELECT max(id) FROM {table}) AND has_table_privilege('{db}_dashboards', 'marts.top_{table}', 'SELECT')
  AND (SELECT count(*) FROM marts.ids_{table}) = (SELECT count(DISTINCT id) FROM {table})
  AND (SELECT matviewowner FROM pg_matviews WHERE matviewname = 'ids_{table}') = '{db}_analysts'`

// A lagging connector may declare edits as nullable, and a delete then has NULL there.
const clickHouseViews = `
CREATE MATERIALIZED VIEW seen_{table} ENGINE = MergeTree ORDER BY id AS SELECT toInt64(id) AS id, toInt64(ifNull(edits, -1)) AS edits FROM {table};
INSERT INTO seen_{table} SELECT id, edits FROM {table}`

const clickHouseViewsWork = `
SELECT count() = 0 FROM {table} WHERE (toInt64(id), toInt64(ifNull(edits, -1))) NOT IN (SELECT id, edits FROM seen_{table})`

func (r *replica) fillIn(script string, t *table) string {
	var columns []string
	for _, c := range t.allColumns() {
		columns = append(columns, c.name)
	}
	return strings.NewReplacer("{db}", r.database, "{table}", t.firstName, "{columns}", strings.Join(columns, ", ")).Replace(script)
}

func (r *replica) addViews(t *table) {
	script := postgresViews
	if r.name == "clickhouse" {
		script = clickHouseViews
	}
	must(r.t, r.runScript(r.fillIn(script, t)))
}

func (r *replica) checkViews(t *table) {
	query := clickHouseViewsWork
	if r.name == "postgres" {
		query = postgresViewsWork
		execute(r.t, r.db, fmt.Sprint("REFRESH MATERIALIZED VIEW CONCURRENTLY marts.ids_", t.firstName))
	}
	var work bool
	must(r.t, r.db.QueryRowContext(r.t.Context(), r.fillIn(query, t)).Scan(&work))
	if !work {
		r.t.Errorf("the views on %s in %s are not what they were", t.firstName, r.name)
	}
}

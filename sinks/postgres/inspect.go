package postgres

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
)

func (engine) State() sqlsink.Store { return sqlsink.StandardStore(stateSchema + ".state") }

func (engine) HasState(ctx context.Context, c sqlsink.Conn) (bool, error) {
	return hasOwnTable(ctx, c, "state")
}

func (engine) HasNotes(ctx context.Context, c sqlsink.Conn) (bool, error) {
	return hasOwnTable(ctx, c, notesName)
}

func hasOwnTable(ctx context.Context, c sqlsink.Conn, name string) (has bool, err error) {
	err = c.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = $1 AND c.relname = $2)`, stateSchema, name).Scan(&has)
	return has, err
}

const (
	notesName  = "positions"
	notesTable = stateSchema + "." + notesName
)

func (e engine) CreateNotes(ctx context.Context, c sqlsink.Conn) error {
	if err := lockSchema(ctx, c, stateSchema); err != nil {
		return err
	}
	if has, err := e.HasNotes(ctx, c); has || err != nil {
		return err
	}
	return c.Exec(ctx, "CREATE TABLE "+notesTable+` (table_id text COLLATE "C", note text COLLATE "C",
		source_position text COLLATE "C" NOT NULL, owed integer NOT NULL, PRIMARY KEY (table_id, note))`,
		"CREATE INDEX ON "+notesTable+" (table_id, source_position)")
}

// CreateState keeps adopted tables as regclass: a dump writes that as a name, so a restored table is still the same.
func (e engine) CreateState(ctx context.Context, c sqlsink.Conn) error {
	if err := lockSchema(ctx, c, stateSchema); err != nil {
		return err
	}
	if has, err := e.HasState(ctx, c); has || err != nil {
		return err
	}
	missing, err := schemaMissing(ctx, c, stateSchema)
	if missing {
		err = c.Exec(ctx, "CREATE SCHEMA "+stateSchema)
	}
	if err != nil {
		return err
	}
	return c.Exec(ctx,
		`CREATE TABLE driftgate.state (key text COLLATE "C" PRIMARY KEY, version bigint NOT NULL, value text NOT NULL)`,
		`CREATE TABLE driftgate.adopted (name text PRIMARY KEY, relation regclass NOT NULL)`)
}

const findTable = `
SELECT c.oid::bigint, n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'f', 'm') AND n.nspname <> 'driftgate' AND `

// revision changes with the columns and indexes of the table c, and with whatever is attached to it.
const revision = `md5(concat(c.oid, c.relowner, c.relrowsecurity,
  ARRAY(SELECT (classid, objid) FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid ORDER BY classid, objid),
  ARRAY(SELECT (attname, atttypid, atttypmod, attnotnull, atthasdef, attidentity, attgenerated, attcollation) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
  ARRAY(SELECT (indexrelid, indisprimary, indisvalid) FROM pg_index WHERE indrelid = c.oid AND indisunique ORDER BY indexrelid)))`

// Revision takes a tenth of the time that Inspect does.
func (e engine) Revision(ctx context.Context, c sqlsink.Conn, name schema.Name) (string, error) {
	found, err := c.Strings(ctx, "SELECT "+revision+" FROM pg_class c WHERE c.oid = to_regclass($1)", e.QuoteTable(name))
	return strings.Join(found, ""), err
}

// describeTable says only whether the table may have referrers. Most have none, and listReferrers takes longer to plan
// than all the rest of an inspection.
const describeTable = `
SELECT coalesce((SELECT conname FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p'), ''),
  (SELECT coalesce(json_agg(json_build_object('Primary', indisprimary, 'Arbiter', indimmediate, 'Columns',
      (SELECT json_agg(attname ORDER BY k.n) FROM unnest(indkey) WITH ORDINALITY k(attnum, n)
       JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.attnum WHERE k.n <= indnkeyatts)) ORDER BY indexrelid), '[]')
   FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL),
  c.relrowsecurity OR EXISTS (SELECT FROM pg_publication) OR EXISTS (SELECT FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid
      AND (deptype = 'n' OR classid IN ('pg_trigger'::regclass, 'pg_rewrite'::regclass))),
  ` + revision + `,
  c.relkind IN ('r', 'p') AND NOT c.relhasrules AND NOT c.relrowsecurity, c.relhassubclass,
  EXISTS (SELECT FROM pg_class s JOIN pg_namespace sn ON sn.oid = s.relnamespace WHERE sn.nspname = 'driftgate' AND s.relname = 'adopted')
FROM pg_class c WHERE c.oid = $1::bigint::oid`

// listReferrers gives the table's referrers, and the views on each of its columns.
const listReferrers = `
SELECT (SELECT coalesce(json_agg(what ORDER BY what), '[]') FROM (
     SELECT 'view ' || r.ev_class::regclass FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid
       WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = c.oid
     UNION SELECT format('foreign key %I of %s', conname, conrelid::regclass) FROM pg_constraint WHERE confrelid = c.oid
     UNION SELECT format('trigger %I', tgname) FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal
     UNION SELECT publication FROM (` + publicationsOf + `) p
     UNION SELECT 'row-level security' WHERE c.relrowsecurity) r(what)),
  (SELECT coalesce(json_object_agg(attname, views), '{}') FROM (
     SELECT a.attname, json_agg(DISTINCT 'view ' || r.ev_class::regclass) AS views FROM pg_depend d
       JOIN pg_rewrite r ON r.oid = d.objid JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = d.refobjsubid
     WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = c.oid
     GROUP BY a.attname) v)
FROM pg_class c WHERE c.oid = $1::bigint::oid`

const (
	exactName   = `n.nspname = $1 AND c.relname = $2`
	anyCaseName = `lower(n.nspname::text COLLATE "default") = lower($1) AND lower(c.relname::text COLLATE "default") = lower($2)
		ORDER BY n.nspname = $1 DESC, c.oid LIMIT 1`
)

// listColumns sees through domains to their base types. Each OFFSET 0 keeps a lookup from becoming a scan of all types.
const listColumns = `
SELECT a.attname, format_type(a.atttypid, a.atttypmod), format_type(b.oid, b.typmod), format_type(b.oid, -1), b.enum,
  NOT a.attnotnull, a.atthasdef OR a.attidentity <> '' OR t.typdefault IS NOT NULL, a.attgenerated <> '',
  CASE WHEN a.attcollation <> t.typcollation THEN a.attcollation::regcollation::text ELSE '' END
FROM pg_attribute a, LATERAL (SELECT * FROM pg_type WHERE oid = a.atttypid OFFSET 0) t,
LATERAL (WITH RECURSIVE base(oid, typmod, kind, element, under, undermod) AS (
    SELECT t.oid, a.atttypmod, t.typtype, t.typelem, t.typbasetype, t.typtypmod
    UNION ALL SELECT u.oid, undermod, u.typtype, u.typelem, u.typbasetype, u.typtypmod
    FROM base, LATERAL (SELECT * FROM pg_type WHERE oid = under OFFSET 0) u WHERE kind = 'd')
  SELECT oid, typmod, kind = 'e' OR EXISTS (SELECT FROM pg_type WHERE oid = element AND typtype = 'e' OFFSET 0) AS enum FROM base WHERE kind <> 'd') b
WHERE a.attrelid = $1::bigint::oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`

// jsonInto scans a JSON value into what it points to.
type jsonInto struct{ target any }

func (j jsonInto) Scan(value any) error {
	if text, ok := value.(string); ok {
		value = []byte(text)
	}
	data, _ := value.([]byte)
	return json.Unmarshal(data, j.target)
}

func (e engine) Inspect(ctx context.Context, c sqlsink.Conn, name schema.Name) (schema.Table, error) {
	table := schema.Table{Name: name}
	var oid int64
	var referred, copies, partitioned, hasState bool
	var views map[string][]string // by column
	var indexes []struct {
		Primary, Arbiter bool
		Columns          []string
	}
	err := sql.ErrNoRows
	for _, match := range []string{exactName, anyCaseName} {
		if errors.Is(err, sql.ErrNoRows) {
			err = c.QueryRowContext(ctx, findTable+match, name.Schema, name.Table).Scan(&oid, &table.Name.Schema,
				&table.Name.Table)
		}
	}
	if err == nil {
		err = c.QueryRowContext(ctx, describeTable, oid).Scan(&table.PrimaryKeyName, jsonInto{&indexes},
			&referred, &table.Revision, &copies, &partitioned, &hasState)
	}
	if err == nil && referred {
		err = c.QueryRowContext(ctx, listReferrers, oid).Scan(jsonInto{&table.Referrers}, jsonInto{&views})
	}
	if errors.Is(err, sql.ErrNoRows) {
		table.NoSchema, err = schemaMissing(ctx, c, name.Schema)
		return table, err
	}
	if err == nil && hasState {
		err = c.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM driftgate.adopted WHERE name = $1 AND relation::oid = $2::bigint::oid)`,
			e.QuoteTable(table.Name), oid).Scan(&table.Adopted)
	}
	if err != nil {
		return table, err
	}
	table.Exists = true
	if copies {
		table.Native = takesCopy
	}
	if partitioned {
		table.Native += hasPartitions
	}
	for _, index := range indexes {
		if index.Primary {
			table.PrimaryKey = index.Columns
		}
		if index.Arbiter {
			table.Unique = append(table.Unique, index.Columns)
		}
	}
	var column schema.Column
	var base, bare string
	var enum bool
	fields := []any{
		&column.Name, &column.TypeName, &base, &bare, &enum, &column.Nullable, &column.Filled, &column.Computed,
		&column.Collation,
	}
	err = c.Each(ctx, listColumns, []any{oid}, fields, func() error {
		column.Type, column.Native = catalogType(base, bare, enum)
		column.Views = views[column.Name]
		table.Columns, column = append(table.Columns, column), schema.Column{}
		return nil
	})
	return table, err
}

// catalogType reads a base type's name, given with and without its modifiers. The
// cast is the type that a staged value must be cast to, if assignment will not do.
func catalogType(full, bare string, enum bool) (t schema.Type, cast string) {
	scalar, array := strings.CutSuffix(bare, "[]")
	switch {
	case enum && array:
		return schema.ArrayOf(schema.Type{Kind: schema.Text}), bare
	case enum:
		return schema.Type{Kind: schema.Text}, bare
	case slices.Contains([]string{"name", `"char"`, "xid", "hstore"}, scalar), strings.HasPrefix(full, "interval "):
		return t, "" // these cut a value short without a word, or take none that we stage
	case scalar == "money", scalar == "json":
		cast = bare
	}
	// The scale of numeric(3,5) or numeric(3,-2) is one that no type of ours has, and would round.
	t = system.Type(full)
	if t.Kind == schema.Unknown || (scalar == "numeric" && typeName(t) != full) {
		return schema.Type{}, ""
	}
	leaf := t
	if array {
		leaf = t.Elem()
	}
	if leaf.Kind == schema.Text && !slices.Contains([]string{"text", "character varying", "bpchar"}, scalar) {
		cast = full
	}
	return storedType(t), cast
}

package postgres

import (
	"context"
	"slices"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// unmodified names a type without its length or precision.
func unmodified(t schema.Type) string {
	if t.Kind == schema.Array {
		return wireTypeOf(t.Elem()).name + "[]"
	}
	return wireTypeOf(t).name
}

// Convert goes through text and a type without modifiers, so that a value which does not fit is an error, not cut
// short.
func (e engine) Convert(table schema.Table, from, to schema.Column) []string {
	name := sqltext.Quote(from.Name)
	alter := "ALTER TABLE " + e.QuoteTable(table.Name) + " ALTER COLUMN " + name
	using := name + "::text::" + unmodified(to.Type)
	if to.Type.Kind == schema.JSON {
		using = "to_jsonb(" + name + ")"
	}
	statements := []string{alter + " TYPE " + to.TypeName + " USING " + using}
	if from.Filled {
		statements = slices.Insert(statements, 0, alter+" DROP DEFAULT")
	}
	return statements
}

func (e engine) Rekey(table schema.Table, key []string) (statements []string) {
	alter := "ALTER TABLE " + e.QuoteTable(table.Name)
	if table.PrimaryKeyName != "" {
		statements = append(statements, alter+" DROP CONSTRAINT "+sqltext.Quote(table.PrimaryKeyName))
	}
	if len(key) > 0 {
		statements = append(statements, alter+" ADD PRIMARY KEY ("+sqltext.QuoteAll(key)+")")
	}
	return statements
}

// viewsOn lists the views on columns $2 of table $1, and the views on those, each after all that it reads.
const viewsOn = `
WITH RECURSIVE reads AS (
  SELECT r.ev_class AS reader, d.refobjid, d.refobjsubid FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid
  WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass AND r.ev_class <> d.refobjid),
views(oid, depth) AS (
  SELECT reader, 1 FROM reads JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
  WHERE refobjid = $1::regclass AND attname::text = ANY($2::text[])
  UNION SELECT reader, depth + 1 FROM reads JOIN views ON views.oid = refobjid WHERE depth < 100)
SELECT name, format('DROP %s %s', kind, name), to_json(array_remove(ARRAY[
    format('CREATE %s %s%s AS %s', kind, name, ' WITH (' || array_to_string(reloptions, ', ') || ')', btrim(pg_get_viewdef(c.oid), ' ;')),
    format('ALTER %s %s OWNER TO %s', kind, name, relowner::regrole),
    'COMMENT ON ' || kind || ' ' || name || ' IS ' || quote_literal(obj_description(c.oid, 'pg_class'))], NULL)
  || ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid)
  || ARRAY(SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = c.oid))
FROM (SELECT oid, max(depth) AS depth FROM views GROUP BY oid) v JOIN pg_class c USING (oid),
  format('%s.%I', relnamespace::regnamespace, relname) name,
  concat(CASE relkind WHEN 'm' THEN 'MATERIALIZED ' END, 'VIEW') kind
WHERE relkind IN ('v', 'm') ORDER BY depth, name`

func (e engine) Views(
	ctx context.Context, c sqlsink.Conn, table schema.Name, columns []string,
) (drop, create []string, err error) {
	var names, creating []string
	var name, dropping string
	err = c.Each(ctx, viewsOn, []any{e.QuoteTable(table), columns}, []any{&name, &dropping, jsonInto{&creating}},
		func() error {
			names, drop, create = append(names, name), slices.Insert(drop, 0, dropping), append(create, creating...)
			return nil
		})
	for _, name := range names {
		var grants []string
		if err == nil {
			grants, err = c.Strings(ctx, grantsOf, name, name, name)
		}
		create = append(create, grants...)
	}
	return drop, create, err
}

func (e engine) Rename(table schema.Table, from, to string) string {
	return "ALTER TABLE " + e.QuoteTable(table.Name) + " RENAME COLUMN " + sqltext.Quote(from) + " TO " + sqltext.Quote(to)
}

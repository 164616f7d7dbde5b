package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// dependents starts a query with the objects that depend on columns $2 of table $1.
const dependents = `
WITH dependents AS (
  SELECT DISTINCT d.classid, d.objid, d.objsubid, a.attnum FROM pg_depend d
  JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
  WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = $1::regclass AND a.attname::text = ANY($2::text[])) `

// listFamily is a query for the table $1 and its partitions.
const listFamily = `SELECT $1::regclass::oid AS oid UNION SELECT relid::oid FROM pg_partition_tree($1::regclass)`

// member is a table, or one of its partitions.
type member struct {
	Table, Schema string // quoted
	Partitioned   bool
	// PagesToFill is its size, or 0 once its twins are proven complete.
	PagesToFill int64
}

// beside quotes the name of a relation in the member's schema.
func (m member) beside(name string) string { return m.Schema + "." + sqltext.Quote(name) }

// describeFamily has each partition before the table above it.
const describeFamily = `
SELECT json_agg(json_build_object('Table', format('%s.%I', relnamespace::regnamespace, relname), 'Schema', relnamespace::regnamespace::text,
  'Partitioned', relkind = 'p', 'PagesToFill', CASE WHEN EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid
    AND conname LIKE 'driftgate\_filled\_%' AND NOT convalidated) THEN pg_relation_size(c.oid) / current_setting('block_size')::int ELSE 0 END)
  ORDER BY (SELECT count(*) FROM pg_partition_ancestors(c.oid)) DESC, c.oid)
FROM pg_class c WHERE oid IN (` + listFamily + `)`

func familyOf(ctx context.Context, c sqlsink.Conn, table string) (members []member, err error) {
	err = c.QueryRowContext(ctx, describeFamily, table).Scan(jsonInto{&members})
	return members, err
}

// listObstacles lists what an expansion of the table $4 would lose, break or fire in its member $1. It takes the twins'
// names as $3, and whether views are rebuilt as $5. Foreign keys have a query of their own.
const listObstacles = dependents + `
SELECT pg_describe_object(classid, objid, objsubid) FROM dependents d WHERE NOT CASE classid
  WHEN 'pg_class'::regclass THEN EXISTS (SELECT FROM pg_class WHERE oid = objid AND relkind IN ('i', 'I', 'S') AND reltablespace = 0)
  WHEN 'pg_attrdef'::regclass THEN EXISTS (SELECT FROM pg_attrdef WHERE oid = objid AND adnum = d.attnum)
  WHEN 'pg_constraint'::regclass THEN EXISTS (SELECT FROM pg_constraint c LEFT JOIN pg_class i ON i.oid = c.conindid
    WHERE c.oid = objid AND (contype = 'f' OR (contype IN ('p', 'u', 'c', 'n') AND (contype <> 'n' OR convalidated)
      AND NOT condeferrable AND coalesce(i.reltablespace, 0) = 0)))
  WHEN 'pg_rewrite'::regclass THEN $5::boolean AND EXISTS (SELECT FROM pg_rewrite WHERE oid = objid AND ev_type = '1')
  ELSE false END
UNION SELECT format('trigger %I, which filling the new column would fire', tgname) FROM pg_trigger
  WHERE tgrelid = $1::regclass AND NOT tgisinternal AND tgenabled <> 'D' AND tgtype & 16 <> 0 AND tgname <> '~driftgate_widen'
UNION SELECT format('rule %I', rulename) FROM pg_rewrite WHERE ev_class = $1::regclass
UNION SELECT 'inheritance, or a foreign table' FROM pg_class WHERE oid = $1::regclass AND (relkind NOT IN ('r', 'p')
  OR EXISTS (SELECT FROM pg_inherits WHERE (inhrelid = oid AND oid = $4::regclass) OR (inhparent = oid AND relkind = 'r')))
UNION SELECT format('the partition key of %s', attrelid::regclass) FROM pg_attribute JOIN pg_depend ON objid = attrelid AND objsubid = attnum
  WHERE attrelid = $1::regclass AND attname::text = ANY($2::text[]) AND classid = 'pg_class'::regclass AND refobjid = attrelid AND deptype = 'i'
UNION SELECT format('what the partition %s has of its own on column %I', a.attrelid::regclass, attname)
  FROM pg_attribute a JOIN pg_attribute root USING (attname)
  WHERE a.attrelid = $1::regclass AND root.attrelid = $4::regclass AND a.attrelid <> root.attrelid AND attname::text = ANY($2::text[])
    AND (a.attnotnull <> root.attnotnull OR a.attacl IS NOT NULL OR col_description(a.attrelid, a.attnum) IS NOT NULL
      OR EXISTS (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum
        EXCEPT SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = root.attrelid AND adnum = root.attnum))
UNION SELECT 'row-level security' WHERE row_security_active($1::regclass)
UNION SELECT format('the limit of 1,600 columns (with those that were dropped the table has used %s, and needs %s more)', relnatts, needed)
  FROM pg_class, LATERAL (SELECT count(*) FROM unnest($3::text[]) twin
    WHERE NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1::regclass AND attname::text = twin)) twins(needed)
  WHERE oid = $1::regclass AND relnatts + needed > 1600
UNION ` + publicationsOfTwins

func obstacles(ctx context.Context, c sqlsink.Conn, table string, columns []string, rebuildsViews bool) ([]string, error) {
	members, err := familyOf(ctx, c, table)
	if err != nil {
		return nil, err
	}
	all, err := c.Strings(ctx, listKeyObstacles, table, columns)
	for _, m := range members {
		var found []string
		if err == nil {
			found, err = c.Strings(ctx, listObstacles, m.Table, columns, twinsOf(columns), table, rebuildsViews)
		}
		all = append(all, found...)
	}
	slices.Sort(all)
	return slices.Compact(all), err
}

// attachment is an index or a check constraint on a column that is being widened.
type attachment struct {
	Name, Twin string
	Create     string // "CREATE [UNIQUE] INDEX"; empty for a check
	Definition string // a check's, or an index's from USING on
	Valid      bool
	Ready      bool   // the twin is there, and as valid
	Constraint string // "PRIMARY KEY" or "UNIQUE", if the index serves one
	Comment    string // a literal
	// Clustered and Replica say that the table is clustered on the index, or identifies rows to replicas by it.
	Clustered, Replica bool
	// Original is the constraint's definition, or else the index's from USING on, with the old columns' names.
	Original string
	on       member
}

const afterIndexHead = `substr(pg_get_indexdef(i.indexrelid), strpos(pg_get_indexdef(i.indexrelid), format('.%I USING ', t.relname)) + length(format('.%I ', t.relname)))`

const listAttachments = dependents + `
SELECT coalesce(json_agg(a ORDER BY name), '[]') FROM (
  SELECT x.relname AS name, 'driftgate_twin_' || x.oid AS twin, CASE WHEN i.indisunique THEN 'CREATE UNIQUE INDEX' ELSE 'CREATE INDEX' END AS create,
    ` + afterIndexHead + ` AS definition, true AS valid,
    EXISTS (SELECT FROM pg_index w JOIN pg_class n ON n.oid = w.indexrelid
      WHERE w.indrelid = t.oid AND n.relname = 'driftgate_twin_' || x.oid AND w.indisvalid) AS ready,
    CASE c.contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' END AS constraint,
    quote_literal(coalesce(obj_description(c.oid, 'pg_constraint'), obj_description(x.oid, 'pg_class'))) AS comment,
    i.indisclustered AS clustered, i.indisreplident AS replica, coalesce(pg_get_constraintdef(c.oid), ` + afterIndexHead + `) AS original
  FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid JOIN pg_class t ON t.oid = i.indrelid
  LEFT JOIN pg_constraint c ON c.conindid = x.oid AND c.conrelid = t.oid AND c.contype IN ('p', 'u')
  WHERE t.oid = $1::regclass AND i.indisvalid
    AND EXISTS (SELECT FROM dependents WHERE (classid, objid) IN (('pg_class'::regclass, x.oid), ('pg_constraint'::regclass, c.oid)))
  UNION ALL
  SELECT conname, 'driftgate_twin_' || c.oid, NULL, pg_get_constraintdef(c.oid), convalidated,
    EXISTS (SELECT FROM pg_constraint w WHERE w.conrelid = c.conrelid AND w.conname = 'driftgate_twin_' || c.oid AND w.convalidated >= c.convalidated),
    NULL, quote_literal(obj_description(c.oid, 'pg_constraint')), false, false, NULL
  FROM pg_constraint c WHERE contype = 'c' AND coninhcount = 0 AND conname NOT LIKE 'driftgate\_filled\_%'
    AND c.oid IN (SELECT objid FROM dependents WHERE classid = 'pg_constraint'::regclass)) a`

const modelDefinition = `
SELECT ` + afterIndexHead + ` FROM pg_index i JOIN pg_class t ON t.oid = i.indrelid JOIN pg_class x ON x.oid = i.indexrelid
  WHERE t.oid = 'pg_temp.driftgate_model'::regclass AND x.relname = $1
UNION ALL SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'pg_temp.driftgate_model'::regclass AND conname = $1`

// attachments lists the indexes and checks on the widened columns. Those of a partition come before those of the table
// above it.
func (x *expansion) attachments(ctx context.Context) (all []attachment, err error) {
	members, err := familyOf(ctx, x.conn, x.table)
	for _, m := range members {
		var attached []attachment
		if err == nil {
			attached, err = x.attachmentsOf(ctx, m)
		}
		all = append(all, attached...)
	}
	return all, err
}

// attachmentsOf gives them definitions that name the twins. The server does the rewriting: it creates each on an empty
// copy of the table, whose columns are then renamed.
func (x *expansion) attachmentsOf(ctx context.Context, m member) (attached []attachment, err error) {
	err = x.TransactOn(ctx, x.conn, x.budget, func(c sqlsink.Conn) error {
		if err := c.QueryRowContext(ctx, listAttachments, m.Table, x.columns()).Scan(jsonInto{&attached}); err != nil || len(attached) == 0 {
			return err
		}
		const alter = "ALTER TABLE pg_temp.driftgate_model "
		statements := []string{"CREATE TEMPORARY TABLE driftgate_model (LIKE " + m.Table + ") ON COMMIT DROP"}
		for _, a := range attached {
			if a.Create == "" {
				statements = append(statements, alter+"ADD CONSTRAINT "+sqltext.Quote(a.Twin)+" "+a.Definition)
			} else {
				statements = append(statements,
					a.Create+" "+sqltext.Quote(a.Twin)+" ON pg_temp.driftgate_model "+a.Definition)
			}
		}
		for _, name := range x.columns() {
			twin := sqltext.Quote(twinOf(name))
			statements = append(statements, alter+"DROP COLUMN "+twin,
				alter+"RENAME COLUMN "+sqltext.Quote(name)+" TO "+twin)
		}
		if err := c.Exec(ctx, statements...); err != nil {
			return err
		}
		for i, a := range attached {
			attached[i].on = m
			if err := c.QueryRowContext(ctx, modelDefinition, a.Twin).Scan(&attached[i].Definition); err != nil {
				return fmt.Errorf("rewriting %q: %w", a.Name, err)
			}
		}
		return nil
	})
	return attached, err
}

// columnFacts has the properties of a column that its twin must take over.
type columnFacts struct {
	Default, Comment string // an expression, and a literal
	Grants           []string
	Statistics       int
	Sequence         string // quoted, with its schema
	SequenceName     string
	Identity         string // what follows GENERATED
	Options          string // the sequence's
	// NotNull is the column's NOT NULL as a constraint with a name, which it is from PostgreSQL 18 on.
	NotNull *struct {
		Name, Comment string
		NoInherit     bool
	}
}

const describeColumn = `
SELECT json_build_object('Default', pg_get_expr(d.adbin, d.adrelid), 'Comment', quote_literal(col_description(a.attrelid, a.attnum)),
  'Statistics', coalesce(a.attstattarget, -1), 'Sequence', s.oid::regclass::text, 'SequenceName', s.relname,
  'Grants', ARRAY(SELECT format('GRANT %s (%I) ON %s TO %s%s', privilege_type, a.attname, $1::text,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) FROM aclexplode(a.attacl)),
  'Identity', CASE a.attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END || ' AS IDENTITY',
  'NotNull', (SELECT json_build_object('Name', conname, 'Comment', quote_literal(obj_description(n.oid, 'pg_constraint')), 'NoInherit', connoinherit)
    FROM pg_constraint n WHERE conrelid = a.attrelid AND contype = 'n' AND conkey = ARRAY[a.attnum]),
  'Options', format('START %s INCREMENT %s MINVALUE %s CACHE %s', q.seqstart, q.seqincrement, q.seqmin, q.seqcache))
FROM pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
LEFT JOIN pg_class s ON s.oid = pg_get_serial_sequence($1::text, $2::text)::regclass LEFT JOIN pg_sequence q ON q.seqrelid = s.oid
WHERE a.attrelid = $1::text::regclass AND a.attname = $2::text`

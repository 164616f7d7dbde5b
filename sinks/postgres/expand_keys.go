package postgres

import (
	"context"
	"slices"

	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// This file carries the foreign keys from and to a widened column over to its twin. Each gets a twin of its own, which is
// validated while the tables stay in use, and then takes its name.

type foreignKey struct {
	Name, Twin        string
	Table, Referenced string // quoted
	// Columns and ReferencedColumns have the twins in the place of the widened columns.
	Columns, ReferencedColumns []string
	Options                    string // its MATCH, actions and deferrability
	Valid, Ready               bool   // as in an attachment
	Comment                    string // a literal
	// Incoming says that Table is not the widened one, Partitioned that it has partitions, and Inherited that the key is
	// that of a table above it.
	Incoming, Partitioned, Inherited bool
	Definition                       string // as it is, without twins
}

// foreignKeysOfFamily starts a query with the foreign keys on columns $2 of table $1 and its partitions. It leaves out
// the entries that the server makes for each partition of a referenced table.
const foreignKeysOfFamily = `
WITH family AS (` + listFamily + `),
keys AS (
  SELECT c.* FROM pg_constraint c WHERE contype = 'f' AND conname NOT LIKE 'driftgate\_twin\_%'
    AND NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = c.conparentid AND p.conrelid = c.conrelid)
    AND EXISTS (SELECT FROM pg_attribute JOIN family ON family.oid = attrelid WHERE attname::text = ANY($2::text[])
      AND ((attrelid = conrelid AND attnum = ANY(conkey)) OR (attrelid = confrelid AND attnum = ANY(confkey))))) `

// listForeignKeys takes the twins' names as $3. A partition's key comes before that of the table above it.
const listForeignKeys = foreignKeysOfFamily + `,
names AS (SELECT attrelid, attnum, coalesce(CASE WHEN attrelid IN (SELECT oid FROM family)
    THEN ($3::text[])[array_position($2::text[], attname::text)] END, attname::text) AS name
  FROM pg_attribute WHERE attrelid IN (SELECT unnest(ARRAY[conrelid, confrelid]) FROM keys)),
actions(code, action) AS (VALUES ('a', 'NO ACTION'), ('r', 'RESTRICT'), ('c', 'CASCADE'), ('n', 'SET NULL'), ('d', 'SET DEFAULT'))
SELECT coalesce(json_agg(json_build_object('Name', conname, 'Twin', 'driftgate_twin_' || k.oid,
  'Table', format('%s.%I', t.relnamespace::regnamespace, t.relname), 'Referenced', format('%s.%I', r.relnamespace::regnamespace, r.relname),
  'Columns', ARRAY(SELECT name FROM unnest(conkey) WITH ORDINALITY u(attnum, n) JOIN names USING (attnum) WHERE attrelid = conrelid ORDER BY n),
  'ReferencedColumns', ARRAY(SELECT name FROM unnest(confkey) WITH ORDINALITY u(attnum, n) JOIN names USING (attnum) WHERE attrelid = confrelid ORDER BY n),
  'Options', concat(CASE confmatchtype WHEN 'f' THEN ' MATCH FULL' END, ' ON UPDATE ', (SELECT action FROM actions WHERE code = confupdtype::text),
    ' ON DELETE ', (SELECT action FROM actions WHERE code = confdeltype::text),
    CASE WHEN condeferrable THEN ' DEFERRABLE' END, CASE WHEN condeferred THEN ' INITIALLY DEFERRED' END),
  'Valid', convalidated, 'Ready', EXISTS (SELECT FROM pg_constraint w
    WHERE w.conrelid = k.conrelid AND w.conname = 'driftgate_twin_' || k.oid AND w.convalidated >= k.convalidated),
  'Comment', quote_literal(obj_description(k.oid, 'pg_constraint')), 'Incoming', conrelid NOT IN (SELECT oid FROM family),
  'Partitioned', t.relkind = 'p', 'Inherited', conparentid <> 0, 'Definition', pg_get_constraintdef(k.oid))
  ORDER BY (SELECT count(*) FROM pg_partition_ancestors(conrelid)) DESC, k.oid), '[]')
FROM keys k JOIN pg_class t ON t.oid = conrelid JOIN pg_class r ON r.oid = confrelid`

// listKeyObstacles lists the foreign keys that cannot have a twin.
const listKeyObstacles = foreignKeysOfFamily + `
SELECT format('foreign key %I of %s, %s', conname, conrelid::regclass, why)
FROM keys k JOIN pg_class t ON t.oid = conrelid JOIN pg_class r ON r.oid = confrelid, LATERAL (SELECT CASE
  WHEN NOT pg_has_role(t.relowner, 'USAGE') OR NOT has_schema_privilege(t.relnamespace, 'USAGE') THEN 'which this role does not own'
  WHEN NOT has_table_privilege(r.oid, 'REFERENCES') OR NOT has_schema_privilege(r.relnamespace, 'USAGE')
    THEN 'which needs REFERENCES on ' || confrelid::regclass
  WHEN r.relkind = 'p' AND confrelid IN (SELECT oid FROM family) THEN 'which refers to a partitioned table'
  WHEN to_jsonb(k) ->> 'confdelsetcols' IS NOT NULL OR 'd' IN (confupdtype, confdeltype) THEN 'whose action sets particular values'
  END AS why) w WHERE why IS NOT NULL`

// dropIncomingTwins lists the statements that drop the twins of other tables' keys to table $1.
const dropIncomingTwins = `
SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) FROM pg_constraint
WHERE confrelid = $1::regclass AND conname LIKE 'driftgate\_twin\_%'`

func (x *expansion) foreignKeys(ctx context.Context) (keys []foreignKey, err error) {
	err = x.conn.QueryRowContext(ctx, listForeignKeys, x.table, x.columns(), twinsOf(x.columns())).Scan(jsonInto{&keys})
	return keys, err
}

// buildKeys gives each foreign key its twin, and reports whether any was missing. That of a partitioned table is made
// at the end, from those of its partitions.
func (x *expansion) buildKeys(ctx context.Context, keys []foreignKey) (built bool, err error) {
	for i, k := range keys {
		if k.Partitioned {
			continue
		}
		alter, twin := "ALTER TABLE "+k.Table+" ", sqltext.Quote(k.Twin)
		statements := []string{alter + "ADD CONSTRAINT " + twin + " FOREIGN KEY (" + sqltext.QuoteAll(k.Columns) + ") REFERENCES " +
			k.Referenced + " (" + sqltext.QuoteAll(k.ReferencedColumns) + ")" + k.Options + " NOT VALID"}
		if k.Valid {
			statements = append(statements, alter+"VALIDATE CONSTRAINT "+twin)
		}
		x.record(statements)
		if k.Ready {
			continue
		}
		built = true
		x.progress("validating "+k.Name, float64(i)/float64(len(keys)))
		var s script
		s.addAs(opLock, "", "LOCK TABLE "+k.Table+" IN ACCESS EXCLUSIVE MODE")
		s.add(alter + "DROP CONSTRAINT IF EXISTS " + twin)
		s.add(statements[0])
		err = x.runWithinBudget(ctx, s)
		if err == nil {
			err = x.runWithoutTimeouts(ctx, statements[1:]...)
		}
		if err != nil {
			return true, err
		}
	}
	return built, nil
}

// dropKeys must come before the old columns are dropped. It also locks the other tables that have such a key.
func dropKeys(s *script, keys []foreignKey) {
	for _, k := range keys {
		if k.Incoming && !k.Inherited {
			s.addAs(opLock, "", "LOCK TABLE "+k.Table+" IN ACCESS EXCLUSIVE MODE")
		}
	}
	for _, k := range slices.Backward(keys) {
		s.addIf(!k.Inherited, "ALTER TABLE "+k.Table+" DROP CONSTRAINT "+sqltext.Quote(k.Name))
	}
}

// replaceKeys comes after the twins have taken the old columns' names.
func replaceKeys(s *script, keys []foreignKey) {
	for _, k := range keys {
		name := sqltext.Quote(k.Name)
		if k.Partitioned { // This adopts the partitions' keys, and reads no row.
			s.add("ALTER TABLE " + k.Table + " ADD CONSTRAINT " + name + " " + k.Definition)
		} else {
			s.add("ALTER TABLE " + k.Table + " RENAME CONSTRAINT " + sqltext.Quote(k.Twin) + " TO " + name)
		}
		s.addIf(k.Comment != "", "COMMENT ON CONSTRAINT "+name+" ON "+k.Table+" IS "+k.Comment)
	}
}

package postgres

// These queries find the table by its name in the catalog, and all else by oid. So they need no privilege, not even to
// use a view's schema.

// viewsOnColumns starts a query with the views on columns $3 of the table $1.$2, and the views on those. Each has a
// greater depth than all that it reads. With NULL for $3, those are all its views. With $4, a view that uses a whole
// row, as in to_jsonb(t), reads every column.
const viewsOnColumns = `
WITH RECURSIVE family(oid) AS (
  SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1 AND c.relname = $2
  UNION SELECT inhrelid FROM pg_inherits JOIN family ON family.oid = inhparent),
reads AS NOT MATERIALIZED (
  SELECT r.ev_class AS reader, d.refobjid, d.refobjsubid, r.ev_action FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid
  WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass AND r.ev_class <> d.refobjid AND r.ev_type = '1'),
paths(oid, depth) AS (
  SELECT reader, 1 FROM reads JOIN family ON family.oid = refobjid LEFT JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
  WHERE $3::text[] IS NULL OR attname::text = ANY($3::text[]) OR ($4::boolean AND strpos(ev_action::text, ':varattno 0 ') > 0)
  UNION SELECT reader, depth + 1 FROM reads JOIN paths ON paths.oid = refobjid WHERE depth < 100),
views AS (
  SELECT c.*, depth, nspname, format('%I.%I', nspname, relname) AS name, relowner::regrole::text AS owner,
    concat(CASE relkind WHEN 'm' THEN 'MATERIALIZED ' END, 'VIEW') AS kind
  FROM (SELECT oid, max(depth) AS depth FROM paths GROUP BY oid) p JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace) `

const listReaders = viewsOnColumns + `
SELECT nspname || '.' || relname, relkind = 'm', pg_get_userbyid(relowner) FROM views ORDER BY depth, name`

// missingGrants lists the statements that would let this role drop the view v, and make it again for its owner.
const missingGrants = `
CASE WHEN (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN '{}' ELSE array_remove(
  CASE WHEN pg_has_role(relowner, 'USAGE') OR NOT (SELECT rolsuper FROM pg_roles WHERE oid = relowner) THEN ARRAY[
    CASE WHEN NOT pg_has_role(relowner, 'USAGE') THEN format('GRANT %s TO %I', owner, current_user) END,
    CASE WHEN NOT (has_schema_privilege(relowner, relnamespace, 'USAGE') AND has_schema_privilege(relowner, relnamespace, 'CREATE'))
      THEN format('GRANT USAGE, CREATE ON SCHEMA %I TO %s', nspname, owner) END]
  ELSE ARRAY[
    CASE WHEN NOT (has_schema_privilege(relnamespace, 'USAGE') AND has_schema_privilege(relnamespace, 'CREATE'))
      THEN format('GRANT USAGE, CREATE ON SCHEMA %I TO %I', nspname, current_user) END,
    format('ALTER %s %s OWNER TO %I', kind, name, current_user)] END, NULL) END`

const listMissingGrants = viewsOnColumns + `SELECT nspname || '.' || relname, to_json(` + missingGrants + `) FROM views v ORDER BY depth, name`

// createView lists the statements that make the view v again. A materialized one is left empty. Default privileges must
// not reach it, so they are revoked before its own are granted.
const createView = `
ARRAY[
  concat('CREATE ', kind, ' ', name, (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = relam AND amname <> 'heap'),
    ' WITH (' || array_to_string(reloptions, ', ') || ')',
    (SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace WHERE oid = reltablespace),
    ' AS ', btrim(pg_get_viewdef(v.oid), ' ;'), CASE relkind WHEN 'm' THEN ' WITH NO DATA' END),
  (SELECT format('REVOKE ALL ON %s FROM ', name) || string_agg(DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, ', ')
    FROM pg_default_acl, aclexplode(defaclacl) WHERE defaclobjtype = 'r' AND defaclnamespace IN (0, relnamespace) AND grantee <> defaclrole),
  format('ALTER %s %s OWNER TO %s', kind, name, owner),
  format('COMMENT ON %s %s IS ', kind, name) || quote_literal(obj_description(v.oid, 'pg_class'))]
|| ARRAY(SELECT unnest(ARRAY[
    format('COMMENT ON COLUMN %s.%I IS ', name, attname) || quote_literal(col_description(attrelid, attnum)),
    (SELECT format('ALTER VIEW %s ALTER COLUMN %I SET DEFAULT %s', name, attname, pg_get_expr(adbin, adrelid))
      FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum)])
  FROM pg_attribute WHERE attrelid = v.oid AND attnum > 0 ORDER BY attnum)
|| ARRAY(SELECT unnest(ARRAY[pg_get_indexdef(indexrelid),
    (SELECT format('ALTER INDEX %I.%I SET TABLESPACE %I', nspname, i.relname, spcname) FROM pg_tablespace WHERE oid = i.reltablespace),
    format('COMMENT ON INDEX %I.%I IS ', nspname, i.relname) || quote_literal(obj_description(indexrelid, 'pg_class')),
    CASE WHEN indisclustered THEN format('ALTER %s %s CLUSTER ON %I', kind, name, i.relname) END])
  FROM pg_index JOIN pg_class i ON i.oid = indexrelid WHERE indrelid = v.oid AND indisvalid ORDER BY i.relname)
|| ARRAY(SELECT pg_get_statisticsobjdef(oid) FROM pg_statistic_ext WHERE stxrelid = v.oid ORDER BY stxname)
|| ARRAY(SELECT unnest(ARRAY[pg_get_triggerdef(oid),
    format('COMMENT ON TRIGGER %I ON %s IS ', tgname, name) || quote_literal(obj_description(oid, 'pg_trigger'))])
  FROM pg_trigger WHERE tgrelid = v.oid ORDER BY tgname)
|| ARRAY(SELECT rtrim(pg_get_ruledef(oid), ';') FROM pg_rewrite WHERE ev_class = v.oid AND ev_type <> '1' ORDER BY rulename)
|| ARRAY(SELECT format('SECURITY LABEL FOR %I ON %s IS %L', provider,
    CASE objsubid WHEN 0 THEN kind || ' ' || name ELSE format('COLUMN %s.%I', name, attname) END, label)
  FROM pg_seclabel LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid
  WHERE classoid = 'pg_class'::regclass AND objoid = v.oid ORDER BY provider, objsubid)
|| CASE WHEN relacl IS NOT NULL THEN format('REVOKE ALL ON %s FROM %s', name, owner) END
|| ARRAY(SELECT format('GRANT %s ON %s TO %s%s', string_agg(privilege_type || columns, ', ' ORDER BY privilege_type, columns), name,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
  FROM (SELECT '' AS columns, (aclexplode(relacl)).*
    UNION ALL SELECT format(' (%I)', attname), (aclexplode(attacl)).* FROM pg_attribute WHERE attrelid = v.oid) g
  GROUP BY grantee, is_grantable ORDER BY 1)`

const describeViews = viewsOnColumns + `
SELECT coalesce(json_agg(json_build_object('Name', name, 'Kind', kind, 'Owner', owner, 'Filled', relkind = 'm' AND relispopulated,
  'Create', array_remove(` + createView + `, NULL)) ORDER BY depth, name), '[]') FROM views v`

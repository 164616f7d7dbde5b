package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

const insufficientPrivilege = "42501"

// auditor collects the missing privileges. It reads only the catalog, which needs none.
type auditor struct {
	conn           *pgx.Conn
	role, database string // quoted
	makesSchemas   bool
	rebuildsViews  bool
	lacks          []sinks.Lack
}

// Lacks lists the privileges that the URL's role needs and does not have.
func Lacks(ctx context.Context, url string, scope sinks.Scope) ([]sinks.Lack, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	a := &auditor{rebuildsViews: scope.RebuildsViews}
	a.conn, err = pgx.ConnectConfig(ctx, config)
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok && refused.Code == insufficientPrivilege {
		a.lack("connect, so no other privilege was checked", "GRANT CONNECT ON DATABASE %s TO %s",
			sqltext.Quote(config.Database), sqltext.Quote(config.User))
		return a.lacks, nil
	} else if err != nil {
		return nil, err
	}
	defer a.conn.Close(ctx) //nolint:errcheck // all has been read
	if err := a.server(ctx, scope); err != nil {
		return nil, err
	}
	own := &sinks.Area{Schema: stateSchema,
		Tables: []schema.Name{{Schema: stateSchema, Table: "state"}, {Schema: stateSchema, Table: "adopted"}}}
	for _, area := range slices.Insert(scope.Areas(dialect{}), 0, own) {
		if err := a.area(ctx, area, scope.Evolves || area == own, scope.Evolves && area != own); err != nil {
			return nil, err
		}
	}
	// State from an earlier release lacks this table until a change stream needs it.
	_, err = a.table(ctx, schema.Name{Schema: stateSchema, Table: notesName}, false)
	return a.lacks, err
}

func (a *auditor) lack(to, format string, args ...any) {
	a.lacks = append(a.lacks, sinks.Lack{To: to, Fix: fmt.Sprintf(format, args...) + ";"})
}

func (a *auditor) server(ctx context.Context, scope sinks.Scope) error {
	var temporary, standby, readOnly bool
	err := a.conn.QueryRow(ctx, `SELECT quote_ident(current_user), quote_ident(current_database()), has_database_privilege(current_database(), 'CREATE'),
		has_database_privilege(current_database(), 'TEMPORARY'), pg_is_in_recovery(), current_setting('transaction_read_only')::bool`).
		Scan(&a.role, &a.database, &a.makesSchemas, &temporary, &standby, &readOnly)
	switch {
	case err != nil:
		return err
	case standby:
		return errors.New("the server is a standby: name the primary")
	case readOnly:
		a.lack("write", "ALTER ROLE %s IN DATABASE %s SET default_transaction_read_only = off", a.role, a.database)
	}
	if !temporary {
		a.lack("make the temporary tables that replace_by and online widening use", "GRANT TEMPORARY ON DATABASE %s TO %s", a.database, a.role)
	}
	if scope.AnySchema && scope.Evolves && !a.makesSchemas {
		a.lack("make the schemas that events name", "GRANT CREATE ON DATABASE %s TO %s", a.database, a.role)
		a.makesSchemas = true
	}
	return nil
}

func (a *auditor) area(ctx context.Context, area *sinks.Area, makes, alters bool) error {
	name := sqltext.Quote(area.Schema)
	var uses, creates bool
	err := a.conn.QueryRow(ctx, `SELECT has_schema_privilege(oid, 'USAGE'), has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = $1`, area.Schema).Scan(&uses, &creates)
	if errors.Is(err, pgx.ErrNoRows) {
		if !a.makesSchemas {
			a.lack("make the schema "+area.Schema, "CREATE SCHEMA %s AUTHORIZATION %s", name, a.role)
		}
		return nil
	} else if err != nil {
		return err
	}
	if !uses {
		a.lack("use the schema "+area.Schema, "GRANT USAGE ON SCHEMA %s TO %s", name, a.role)
	}
	// Widening a column online makes a function and an index beside the table, and a new owner must be able to create
	// there too.
	at, grows := len(a.lacks), area.Open || (alters && len(area.Tables) > 0)
	for _, table := range area.Tables {
		exists, err := a.table(ctx, table, alters)
		if err == nil && exists && alters {
			err = a.views(ctx, table)
		}
		if err != nil {
			return err
		}
		grows = grows || !exists
	}
	if makes && grows && !creates {
		a.lacks = slices.Insert(a.lacks, at,
			sinks.Lack{To: "create tables in the schema " + area.Schema,
				Fix: fmt.Sprintf("GRANT CREATE ON SCHEMA %s TO %s;", name, a.role)})
	}
	return nil
}

// tablePrivileges finds a table as Inspect does, and lists the sequences that its defaults draw on.
const tablePrivileges = `
SELECT format('%I.%I', n.nspname, c.relname), pg_has_role(c.relowner, 'USAGE'),
  array_to_string(ARRAY(SELECT p FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p WHERE NOT has_table_privilege(c.oid, p)), ', '),
  ARRAY(SELECT DISTINCT format('%s.%I', s.relnamespace::regnamespace, s.relname) FROM pg_attrdef a
    JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = a.oid AND d.refclassid = 'pg_class'::regclass JOIN pg_class s ON s.oid = d.refobjid
    WHERE a.adrelid = c.oid AND CASE WHEN s.relkind = 'S' THEN NOT has_sequence_privilege(s.oid, 'USAGE, UPDATE') END)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'f') AND n.nspname = $1 AND lower(c.relname::text COLLATE "default") = lower($2) ORDER BY c.relname = $2 DESC, c.oid LIMIT 1`

func (a *auditor) table(ctx context.Context, table schema.Name, alters bool) (exists bool, err error) {
	var name, missing string
	var owns bool
	var sequences []string
	if err := a.conn.QueryRow(ctx, tablePrivileges, table.Schema, table.Table).Scan(&name, &owns, &missing,
		&sequences); errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if alters && !owns {
		a.lack(fmt.Sprintf("alter %s, as it must unless schema_evolution.enabled is false", table),
			"ALTER TABLE %s OWNER TO %s", name, a.role)
	} else if missing != "" {
		a.lack("read and write "+table.String(), "GRANT %s ON %s TO %s", missing, name, a.role)
	}
	if len(sequences) > 0 {
		a.lack("number the new rows of "+table.String(), "GRANT USAGE ON SEQUENCE %s TO %s",
			strings.Join(sequences, ", "), a.role)
	}
	return true, nil
}

// views looks at all the views on a table. Without dependent_views: rebuild, only an approval would need to rebuild them.
func (a *auditor) views(ctx context.Context, table schema.Name) error {
	rows, err := a.conn.Query(ctx, listMissingGrants, table.Schema, table.Table, []string(nil), false)
	if err != nil {
		return err
	}
	var name string
	var grants []string
	_, err = pgx.ForEachRow(rows, []any{&name, jsonInto{&grants}}, func() error {
		for _, grant := range grants {
			a.lacks = append(a.lacks, sinks.Lack{
				To:  fmt.Sprintf("rebuild the view %s, as it must to change the type of a column of %s", name, table),
				Fix: oneLine(grant) + ";", Optional: !a.rebuildsViews,
			})
		}
		return nil
	})
	return err
}

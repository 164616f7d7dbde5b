package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/readers"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
)

// These are further kinds of evolution.Operation.
const (
	// opUnderViews is a statement that the views on its Column would refuse, and that may have them rebuilt.
	opUnderViews = "under views"
	// opLock locks something that others lock together with the table. LockFirst takes all such locks at once.
	opLock = "lock"
	// opView drops a view, or helps to make it again.
	opView = "view"
)

// columnSeparator joins the columns of an opUnderViews that changes several. No name has it.
const columnSeparator = "\x00"

// catalogTimeout bounds the wait for a lock while a view's definition is read.
const catalogTimeout = 2 * time.Second

type view struct {
	Name, Kind, Owner string // as SQL has them
	Create            []string
	Filled            bool
}

// viewsOn describes the views on some columns, each after all that it reads. It needs a transaction.
func viewsOn(ctx context.Context, c sqlsink.Conn, table schema.Name, columns []string) (views []view, err error) {
	// Under this path, a definition has the schema of every name in it.
	err = c.Exec(ctx, "SELECT set_config('driftgate.search_path', current_setting('search_path'), true); "+
		"SET LOCAL search_path = pg_catalog; SET LOCAL standard_conforming_strings = on")
	if err == nil {
		err = c.QueryRowContext(ctx, describeViews, table.Schema, table.Table, columns, false).Scan(jsonInto{&views})
	}
	if err == nil {
		err = c.Exec(ctx, "SELECT set_config('search_path', current_setting('driftgate.search_path'), true)")
	}
	return views, err
}

// rebuildSQL returns the statements that lock some views, those that drop them, and those that make them again.
func rebuildSQL(views []view) (lock, drop, create script) {
	for _, v := range slices.Backward(views) {
		// LOCK would also lock all that the view reads, and does not take a materialized one.
		lock.addAs(opLock, "", oneLine("ALTER "+v.Kind+" "+v.Name+" OWNER TO "+v.Owner))
		drop.addAs(opView, "", oneLine("DROP "+v.Kind+" "+v.Name))
	}
	for _, v := range views {
		for _, statement := range v.Create {
			create.addAs(opView, "", oneLine(statement))
		}
		if v.Filled { // A refresh runs as the owner, who may see other rows than we do.
			create.addAs(opView, "", oneLine("REFRESH MATERIALIZED VIEW "+v.Name))
			create[len(create)-1].Risk = evolution.Blocking
		}
	}
	return lock, drop, create
}

func ofKind(ddl []evolution.Statement, kind string) []evolution.Statement {
	return slices.DeleteFunc(slices.Clone(ddl), func(s evolution.Statement) bool { return s.Operation.Kind != kind })
}

func columnsUnderViews(ddl []evolution.Statement) (columns []string) {
	for _, statement := range ofKind(ddl, opUnderViews) {
		columns = append(columns, strings.Split(statement.Operation.Column, columnSeparator)...)
	}
	return columns
}

// AroundViews implements readers.Rebuilder.
func (s *sink) AroundViews(ctx context.Context, a sinks.Alteration) (ddl []evolution.Statement, err error) {
	columns := columnsUnderViews(a.DDL)
	if len(columns) == 0 {
		return a.DDL, nil
	}
	err = s.Transact(ctx, catalogTimeout, func(c sqlsink.Conn) error {
		if err := checkViewPrivileges(ctx, c, a.Seen.Name, columns); err != nil {
			return err
		}
		views, err := viewsOn(ctx, c, a.Seen.Name, columns)
		lock, drop, create := rebuildSQL(views)
		ddl = slices.Concat(lock, drop, a.DDL, create)
		return err
	})
	return ddl, err
}

func checkViewPrivileges(ctx context.Context, c sqlsink.Conn, table schema.Name, columns []string) error {
	var names, all, grants []string
	var name string
	err := c.Each(ctx, listMissingGrants, []any{table.Schema, table.Table, columns, false}, []any{&name, jsonInto{&grants}}, func() error {
		if len(grants) > 0 {
			names = append(names, name)
		}
		for _, grant := range grants {
			if !slices.Contains(all, grant) {
				all = append(all, grant)
			}
		}
		return nil
	})
	if err != nil || len(names) == 0 {
		return err
	}
	return &sinks.Denied{Reason: fmt.Sprintf("driftgate may not drop %s and make it again, until an administrator has run: %s;",
		strings.Join(names, ", "), oneLine(strings.Join(all, "; ")))}
}

// LockFirst implements sqlsink.Prelocker.
func (e engine) LockFirst(ctx context.Context, c sqlsink.Conn, a sinks.Alteration, deadline time.Time) error {
	if locks := ofKind(a.DDL, opLock); len(locks) > 0 {
		if err := e.lockTogether(ctx, c, a.Seen.Name, evolution.SQL(locks), time.Until(deadline)/2); err != nil {
			return err
		}
	}
	columns := columnsUnderViews(a.DDL)
	if len(columns) == 0 {
		return nil
	}
	views, err := viewsOn(ctx, c, a.Seen.Name, columns)
	if _, drop, create := rebuildSQL(views); err == nil && !slices.Equal(append(drop, create...), ofKind(a.DDL, opView)) {
		return sinks.ErrStale
	}
	return err
}

// Views implements sqlsink.Adviser.
func (e engine) Views(ctx context.Context, c sqlsink.Conn, table schema.Name, columns []string) (drop, create []string, err error) {
	views, err := viewsOn(ctx, c, table, columns)
	_, dropping, creating := rebuildSQL(views)
	return evolution.SQL(dropping), evolution.SQL(creating), err
}

// Remedy implements sinks.Reader.
func (s *sink) Remedy(ctx context.Context, table schema.Table, plan evolution.Plan) (string, error) {
	script, err := s.Sink.Remedy(ctx, table, plan)
	return oneLine(script), err
}

// Readers implements sqlsink.Retyper.
func (engine) Readers(ctx context.Context, c sqlsink.Conn, table schema.Table, columns []string) ([][]readers.Reader, error) {
	all := make([][]readers.Reader, len(columns))
	for i, column := range columns {
		var reader readers.Reader
		var materialized bool
		args, fields := []any{table.Name.Schema, table.Name.Table, []string{column}, true}, []any{&reader.Name, &materialized, &reader.Owner}
		err := c.Each(ctx, listReaders, args, fields, func() error {
			reader.Kind = readers.View
			if materialized {
				reader.Kind = readers.MaterializedView
			}
			all[i] = append(all[i], reader)
			return nil
		})
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

// hasPartitions ends the Native of a table whose partitions may have views of their own.
const hasPartitions = ", has partitions"

// Readers spares the usual table, which nothing refers to, a query for each change.
func (s *sink) Readers(ctx context.Context, table schema.Table, columns []string) ([][]readers.Reader, error) {
	if len(table.Referrers) == 0 && !strings.HasSuffix(table.Native, hasPartitions) {
		return make([][]readers.Reader, len(columns)), nil
	}
	return s.Sink.Readers(ctx, table, columns)
}

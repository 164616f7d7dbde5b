package clickhouse

import (
	"context"
	"errors"

	"github.com/driftgate/driftgate/internal/readers"
	"github.com/driftgate/driftgate/schema"
)

const listViews = `SELECT database, name, engine, as_select, create_table_query FROM system.tables
	WHERE endsWith(engine, 'View') AND database NOT IN ('system', 'information_schema', 'INFORMATION_SCHEMA') ORDER BY database, name`

// Readers implements readers.Lister.
func (s *sink) Readers(ctx context.Context, table schema.Table, columns []string) ([][]readers.Reader, error) {
	var views []readers.Definition
	var v readers.Definition
	var engine, definition string
	err := s.server.each(ctx, listViews, func() {
		v.Kind, v.Feeds = readers.View, ""
		if engine == "MaterializedView" {
			v.Kind = readers.MaterializedView
		}
		if to := viewTarget.FindStringSubmatch(definition); to != nil {
			v.Feeds = unquote(to[4])
		}
		views = append(views, v)
	}, &v.View.Schema, &v.View.Table, &engine, &v.SQL, &definition)
	if err == nil {
		err = s.checkSeesAllViews(ctx)
	}
	return readers.FromDefinitions(views, table.Name, columns), err
}

// checkSeesAllViews is needed because system.tables leaves out what the user has no privilege on.
func (s *sink) checkSeesAllViews(ctx context.Context) error {
	var granted uint8
	switch err := s.server.each(ctx, "CHECK GRANT SHOW TABLES ON *.*", nil, &granted); {
	case codeOf(err) == syntaxError:
		return errors.New("this server has no CHECK GRANT, so it may have views that this user cannot see")
	case err == nil && granted == 0:
		return errors.New("this user may not see every view: grant it SHOW TABLES ON *.*")
	default:
		return err
	}
}

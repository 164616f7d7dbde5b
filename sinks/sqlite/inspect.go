package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

func (engine) State() sqlsink.Store { return sqlsink.StandardStore("driftgate_state") }

func (e engine) HasState(ctx context.Context, c sqlsink.Conn) (bool, error) {
	found, err := c.Strings(ctx, `SELECT name FROM sqlite_schema WHERE name = $1`, e.State().String())
	return len(found) > 0, err
}

func (engine) CreateState(ctx context.Context, c sqlsink.Conn) error {
	return c.Exec(ctx, `CREATE TABLE IF NOT EXISTS driftgate_state (key TEXT PRIMARY KEY, version INTEGER NOT NULL, value TEXT NOT NULL) WITHOUT ROWID`)
}

const notesTable = "driftgate_positions"

func (engine) HasNotes(ctx context.Context, c sqlsink.Conn) (bool, error) {
	found, err := c.Strings(ctx, `SELECT name FROM sqlite_schema WHERE name = $1`, notesTable)
	return len(found) > 0, err
}

func (engine) CreateNotes(ctx context.Context, c sqlsink.Conn) error {
	return c.Exec(ctx, "CREATE TABLE IF NOT EXISTS "+notesTable+` (table_id TEXT, note TEXT, source_position TEXT NOT NULL,
		owed INTEGER NOT NULL, PRIMARY KEY (table_id, note)) WITHOUT ROWID`,
		"CREATE INDEX IF NOT EXISTS driftgate_positions_in_order ON "+notesTable+" (table_id, source_position)")
}

// adoptionIndex names the empty index that marks a table as adopted. It is dropped together with its table.
func adoptionIndex(name schema.Name) string { return "driftgate_adopted_" + name.Table }

const (
	findTable = `SELECT name, sql, EXISTS (SELECT 1 FROM sqlite_schema i WHERE i.name = $2 COLLATE NOCASE AND i.tbl_name = t.name)
		FROM sqlite_schema t WHERE type IN ('table', 'view') AND name = $1 COLLATE NOCASE`
	listColumns = `SELECT name, type, NOT "notnull", dflt_value IS NOT NULL, hidden <> 0 FROM pragma_table_xinfo($1) ORDER BY cid`
	listKey     = `SELECT name FROM pragma_table_info($1) WHERE pk > 0 ORDER BY pk`
	listUnique  = `SELECT (SELECT json_group_array(name) FROM pragma_index_info(i.name)) FROM pragma_index_list($1) i
		WHERE i."unique" AND NOT i.partial AND i.origin <> 'pk' ORDER BY i.name`
	// SQLite does not record what a view reads, so one that has the table's name as a word counts.
	listReferrers = `SELECT type || ' ' || name FROM sqlite_schema o WHERE (type = 'trigger' AND tbl_name = $1)
		OR (type = 'view' AND lower(' ' || sql || ' ') GLOB '*[^a-z0-9_]' || lower($1) || '[^a-z0-9_]*')
		OR (type = 'table' AND sql LIKE '%references%' AND EXISTS (SELECT 1 FROM pragma_foreign_key_list(o.name) WHERE "table" = $1 COLLATE NOCASE)) ORDER BY 1`
)

func (e engine) Inspect(ctx context.Context, c sqlsink.Conn, name schema.Name) (table schema.Table, err error) {
	table.Name = name
	err = c.QueryRowContext(ctx, findTable, name.Table, adoptionIndex(name)).Scan(&table.Name.Table, &table.Revision,
		&table.Adopted)
	if errors.Is(err, sql.ErrNoRows) {
		return table, nil
	}
	if err != nil {
		return table, err
	}
	table.Exists = true
	table.PrimaryKey, err = c.Strings(ctx, listKey, table.Name.Table)
	if err != nil {
		return table, err
	}
	if len(table.PrimaryKey) > 0 {
		table.Unique = append(table.Unique, table.PrimaryKey)
	}
	table.Referrers, err = c.Strings(ctx, listReferrers, table.Name.Table)
	if err != nil {
		return table, err
	}
	var set string
	err = c.Each(ctx, listUnique, []any{table.Name.Table}, []any{&set}, func() error {
		table.Unique = append(table.Unique, nil)
		return json.Unmarshal([]byte(set), &table.Unique[len(table.Unique)-1])
	})
	if err != nil {
		return table, err
	}
	var column schema.Column
	fields := []any{&column.Name, &column.TypeName, &column.Nullable, &column.Filled, &column.Computed}
	err = c.Each(ctx, listColumns, []any{table.Name.Table}, fields, func() error {
		rowid := column.TypeName == "INTEGER" && schema.SameNames(table.PrimaryKey, []string{column.Name})
		column.Filled = column.Filled || column.Computed || rowid
		column.Type, column.Native = parseType(column.TypeName), findDefinition(table.Revision, column)
		table.Columns = append(table.Columns, column)
		return nil
	})
	return table, err
}

// findDefinition finds the column's name and type in the table's definition. It gives ""
// unless that text stands there just once, so that replacing it is safe.
func findDefinition(definition string, c schema.Column) string {
	found := sqltext.Quote(c.Name) + " " + c.TypeName
	if !strings.Contains(definition, found) {
		pattern := "[(,]\\s*[\"`\\[']?" + regexp.QuoteMeta(c.Name) + "[\"`\\]']?\\s+(?i:" + regexp.QuoteMeta(c.TypeName) + ")"
		compiled, err := regexp.Compile(pattern)
		if err != nil || len(compiled.FindAllString(definition, 2)) != 1 {
			return ""
		}
		found = compiled.FindString(definition)
	}
	if strings.Count(definition, found) != 1 {
		return ""
	}
	return found
}

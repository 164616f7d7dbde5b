package mssql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/readers"
	"github.com/driftgate/driftgate/internal/retype"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
)

const wouldLosePermissions = "the column has permissions of its own, which a conversion would lose"

// isOwnRefusal reports whether an error's message is one that a conversion throws, and so quotes no value.
func isOwnRefusal(message string) bool {
	return message == wouldLosePermissions || message == retype.ErrUnfit.Error()
}

var syntax = retype.Syntax{Column: quote, True: "1", Convert: func(c retype.Column) (value, unfit string) {
	old := quote(c.From.Name)
	if c.Using != "" {
		old = c.UsingSQL()
		value = "TRY_CONVERT(" + c.To.TypeName + ", " + old + ")"
		unfit = value + " IS NULL"
		if isString(c.To.Type) { // The conversion cuts it short.
			unfit += " OR DATALENGTH(" + value + ") < DATALENGTH(TRY_CONVERT(" + unbounded(c.To.TypeName) + ", " + old + "))"
		}
		return value, old + " IS NOT NULL AND (" + unfit + ")"
	}
	value = tryConvert(old, c.From, c.To)
	back := tryConvert(value, c.To, c.From)
	// Bytes are compared, since = ignores letter case and trailing spaces.
	return value, fmt.Sprintf("%[1]s IS NOT NULL AND (%[2]s IS NULL OR CONVERT(varbinary(max), %[2]s) <> CONVERT(varbinary(max), %[1]s))", old, back)
}}

func unbounded(typeName string) string {
	base, _, _ := strings.Cut(typeName, "(")
	return base + "(max)"
}

// tryConvert picks the style that keeps all of a value in its text.
func tryConvert(value string, from, to schema.Column) string {
	const iso8601, allDigits = ", 126", ", 3"
	style := ""
	switch {
	case to.Type.Kind != schema.Text:
	case from.Type.Kind == schema.Date || from.Type.HasSeconds():
		style = iso8601
	case from.Type.Kind == schema.Float:
		style = allDigits
	}
	return "TRY_CONVERT(" + to.TypeName + ", " + value + style + ")"
}

// ConversionObstacle implements retype.Dialect.
func (dialect) ConversionObstacle(c retype.Conversion) string {
	if len(c.Key) > 0 {
		return "driftgate does not change a key in SQL Server"
	}
	for _, column := range c.Columns {
		f := factsOf(column.From)
		attached := slices.Concat(f.Bound, f.Fixed, f.Frozen)
		for _, ix := range f.Indexes {
			attached = append(attached, ix.What)
		}
		switch {
		case len(attached) > 0:
			return fmt.Sprintf("column %s cannot be replaced, because of %s", quote(column.From.Name), strings.Join(attached, ", "))
		case f.Masked || f.Identity:
			return fmt.Sprintf("column %s has a mask or is an identity", quote(column.From.Name))
		case column.Zone != "":
			return "SQL Server has its own names for time zones: use --using, with AT TIME ZONE"
		}
	}
	return ""
}

// ConversionDDL implements sqlsink.Retyper. Each statement that names the new column is a batch of its own.
func (e engine) ConversionDDL(c retype.Conversion) (ddl []evolution.Statement) {
	table := e.QuoteTable(c.Seen.Name)
	alter := "ALTER TABLE " + table + " "
	add := func(statement string) {
		ddl = append(ddl, evolution.Statement{SQL: statement, Risk: evolution.Blocking})
	}
	for _, column := range c.Columns {
		twin := column.To
		twin.Name, twin.Nullable = "driftgate_converted", true
		add(alter + "ADD " + defineColumn(twin)) // This locks the table, so no row changes after the next check.
		add("IF EXISTS (SELECT 1 FROM " + table + " WHERE " + syntax.Unfit(column) + ") THROW 50000, " + text(retype.ErrUnfit.Error()) + ", 1")
		add(fmt.Sprintf("IF EXISTS (SELECT 1 FROM sys.database_permissions WHERE class = 1 AND major_id = OBJECT_ID(%s) "+
			"AND COL_NAME(major_id, minor_id) = %s) THROW 50000, %s, 1",
			text(table), text(column.From.Name), text(wouldLosePermissions)))
		add("UPDATE " + table + " SET " + quote(twin.Name) + " = " + syntax.Value(column))
		if !column.To.Nullable {
			twin.Nullable = false
			add(alter + "ALTER COLUMN " + defineColumn(twin))
		}
		if constraint := factsOf(column.From).Default; constraint != "" {
			add(alter + "DROP CONSTRAINT " + quote(constraint))
		}
		for _, name := range append(column.Dropped(), column.From.Name) {
			add(alter + "DROP COLUMN " + quote(name))
		}
		add(e.Rename(c.Seen, twin.Name, column.From.Name))
	}
	return ddl
}

// CountValues implements sqlsink.Retyper.
func (e engine) CountValues(ctx context.Context, c sqlsink.Conn, table schema.Name, column retype.Column) (count retype.Count, err error) {
	err = c.QueryRowContext(ctx, syntax.CountSQL(column, "COUNT_BIG", e.QuoteTable(table))).Scan(&count.Values, &count.Unfit)
	return count, err
}

const listViews = `
SELECT SCHEMA_NAME(v.schema_id), v.name, m.definition FROM sys.views v LEFT JOIN sys.sql_modules m ON m.object_id = v.object_id ORDER BY 1, 2`

// Readers implements sqlsink.Retyper. It sees only the views of this database.
func (engine) Readers(ctx context.Context, c sqlsink.Conn, table schema.Table, columns []string) ([][]readers.Reader, error) {
	var seesAll bool
	if err := c.QueryRowContext(ctx, seesAllGrants).Scan(&seesAll); err != nil {
		return nil, err
	}
	var views []readers.Definition
	var name schema.Name
	var definition sql.NullString
	err := c.Each(ctx, listViews, nil, []any{&name.Schema, &name.Table, &definition}, func() error {
		views, seesAll = append(views, readers.Definition{View: name, Kind: readers.View, SQL: definition.String}), seesAll && definition.Valid
		return nil
	})
	if err == nil && !seesAll {
		err = errors.New("some views are encrypted, or cannot be read without VIEW DEFINITION on the database")
	}
	return readers.FromDefinitions(views, table.Name, columns), err
}

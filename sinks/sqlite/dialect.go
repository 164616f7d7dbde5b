package sqlite

import (
	"encoding/hex"
	"fmt"
	"math"
	"strings"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// Dialect returns SQLite's dialect.
func Dialect() sinks.Dialect { return dialect{} }

type dialect struct{}

func (dialect) Name() string    { return "sqlite" }
func (dialect) FoldsCase() bool { return true }

func safeName(name string, taken bool) string {
	if !taken && name != "" && !strings.Contains(name, "\x00") {
		return name
	}
	return evolution.HashedName(name, "_"+strings.ReplaceAll(name, "\x00", "_"), math.MaxInt)
}

// TableName makes a schema a prefix, since a file has none.
func (dialect) TableName(name schema.Name) schema.Name {
	if name.Schema != "" && name.Schema != "main" {
		name.Table = name.Schema + "_" + name.Table
	}
	if strings.Contains(name.Table, "\x00") { // it keeps its prefix
		name.Table = evolution.HashedName(name.Table, strings.ReplaceAll(name.Table, "\x00", "_"), math.MaxInt)
	}
	folded := strings.ToLower(name.Table)
	return schema.Name{Table: safeName(name.Table, strings.HasPrefix(folded, "sqlite_") ||
		strings.HasPrefix(folded, "driftgate_"))}
}

func (dialect) QuoteTable(name schema.Name) string { return sqltext.Quote(name.Table) }

// ParseColumn sets Native to the start of the column's definition, as driftgate would have written it.
func (dialect) ParseColumn(name, typeName string, nullable bool) schema.Column {
	return schema.Column{Name: name, Type: parseType(typeName), TypeName: typeName, Nullable: nullable,
		Native: sqltext.Quote(name) + " " + typeName}
}

func (d dialect) Store(c schema.Column) schema.Column {
	c = sqltext.Stored(c, safeName(c.Name, false), storedType(c.Type), typeName)
	c.Native = sqltext.Quote(c.Name) + " " + c.TypeName
	return c
}

func (d dialect) Render(table schema.Table, c evolution.Change) ([]evolution.Statement, bool) {
	name := d.QuoteTable(table.Name)
	switch c.Type {
	case evolution.CreateTable:
		return []evolution.Statement{sqltext.CreateTable(name, table, defineColumn, sqltext.Quote, "")}, true
	case evolution.AddColumn, evolution.AddGeneratedColumn:
		return []evolution.Statement{sqltext.Quick("ALTER TABLE " + name + " ADD COLUMN " + defineColumn(*c.Wanted))}, true
	case evolution.NullabilityRelax:
		return []evolution.Statement{sqltext.Quick("ALTER TABLE " + name + " ALTER COLUMN " +
			sqltext.Quote(c.Wanted.Name) + " DROP NOT NULL")}, true
	case evolution.TypeWiden:
		return d.widen(table, *c.Target, *c.Wanted)
	default:
		return nil, false
	}
}

func isRowID(table schema.Table, c schema.Column) bool {
	return strings.EqualFold(c.TypeName, "INTEGER") && schema.SameNames(table.PrimaryKey, []string{c.Name})
}

// editType edits the table's stored definition, the way that SQLite's manual gives for changes which leave the rows
// valid. There is no ALTER for a type.
func editType(table schema.Table, from, to schema.Column) []evolution.Statement {
	head := from.Native[:len(from.Native)-len(from.TypeName)]
	return []evolution.Statement{
		sqltext.Quick("PRAGMA writable_schema = ON"),
		sqltext.Quick(fmt.Sprintf("UPDATE sqlite_schema SET sql = replace(sql, %s, %s) WHERE type = 'table' AND name = %s",
			quoteText(from.Native), quoteText(head+to.TypeName), quoteText(table.Name.Table))),
		sqltext.Quick("PRAGMA writable_schema = RESET"),
		// Any DDL makes other connections read the definitions again.
		sqltext.Quick("CREATE VIEW driftgate_reload AS SELECT 1"),
		sqltext.Quick("DROP VIEW driftgate_reload"),
	}
}

func (d dialect) widen(table schema.Table, from, to schema.Column) ([]evolution.Statement, bool) {
	before, after := affinityOf(from.TypeName), affinityOf(to.TypeName)
	converts := (before == integer && after == text) || (before == text && after == integer)
	if from.Native == "" || isRowID(table, from) || (before != after && !converts) {
		return nil, false
	}
	ddl := editType(table, from, to)
	if converts { // storing a value again gives it the new affinity, where that loses nothing
		column := sqltext.Quote(from.Name)
		ddl = append(ddl, evolution.Statement{
			SQL:  fmt.Sprintf("UPDATE %s SET %s = %s", d.QuoteTable(table.Name), column, column),
			Risk: evolution.LowLock,
		})
	}
	return ddl, true
}

func (d dialect) Swap(table, shadow, retired schema.Name) []evolution.Statement {
	return sqltext.SwapByRename(d.QuoteTable, table, shadow, retired)
}

func defineColumn(c schema.Column) string {
	return sqltext.DefineColumn(c, func(v *schema.Vector) string {
		switch value := valueOf(v, 0, c.Type.Kind, false).(type) {
		case string:
			return quoteText(value)
		case []byte:
			return "x'" + hex.EncodeToString(value) + "'"
		default:
			return strings.Replace(fmt.Sprint(value), "Inf", "9e999", 1)
		}
	})
}

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Package mssql plans for SQL Server. It has the dialect, and cannot load yet.
package mssql

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

const (
	maxNameUnits     = 128
	maxPrecision     = 38
	maxShortBytes    = 8000 // a longer string is (max)
	maxSecondsDigits = 7
	maxColumns       = 1024
)

// Dialect returns SQL Server's dialect.
func Dialect() evolution.Dialect { return dialect{} }

type dialect struct{}

func (dialect) Name() string    { return "mssql" }
func (dialect) FoldsCase() bool { return true }

func quote(name string) string { return "[" + strings.ReplaceAll(name, "]", "]]") + "]" }

// usable also maps a name that ends in a space, which SQL Server would take for the one without.
func usable(name string, taken bool) string {
	if !taken && name != "" && len(utf16.Encode([]rune(name))) <= maxNameUnits && !strings.Contains(name, "\x00") && !strings.HasSuffix(name, " ") {
		return name
	}
	return evolution.HashedName(name, "_"+strings.ReplaceAll(name, "\x00", "_"), maxNameUnits)
}

func (dialect) TableName(name schema.Name) schema.Name {
	if name.Schema == "" {
		name.Schema = "dbo"
	}
	taken := slices.Contains([]string{"driftgate", "sys", "information_schema"}, strings.ToLower(name.Schema))
	return schema.Name{Schema: usable(name.Schema, taken), Table: usable(name.Table, strings.HasPrefix(name.Table, "#"))}
}

func (dialect) ParseColumn(name, typeName string, nullable bool) schema.Column {
	return schema.System("mssql").Column(name, typeName, nullable)
}

func (dialect) Store(c schema.Column) schema.Column {
	return sqltext.Stored(c, usable(c.Name, false), storedType(c.Type), typeName)
}

func storedType(t schema.Type) schema.Type {
	if t.Kind == schema.Int && (t.Bits != 8 || !t.Unsigned) { // tinyint has no sign
		t = t.Signed(16, 32, 64)
	}
	switch t.Kind {
	case schema.Decimal:
		if t.Precision == 0 || t.Precision > maxPrecision {
			return schema.Type{Kind: schema.Text}
		}
	case schema.Text, schema.Bytes:
		if bytesOf(t) > maxShortBytes {
			t.Length, t.Padded = 0, false
		}
	case schema.Time, schema.Timestamp, schema.Instant:
		t.Precision = min(t.Precision, maxSecondsDigits)
	case schema.Interval, schema.JSON, schema.Array, schema.Struct, schema.Map:
		return schema.Type{Kind: schema.Text}
	default:
	}
	return t
}

func bytesOf(t schema.Type) int {
	if t.Kind == schema.Text && !t.CodePage {
		return 2 * t.Length
	}
	return t.Length
}

func typeName(t schema.Type) string {
	length := "(max)"
	if t.Length > 0 {
		length = fmt.Sprintf("(%d)", t.Length)
	}
	switch t.Kind {
	case schema.Int:
		return map[int]string{8: "tinyint", 16: "smallint", 32: "int", 64: "bigint"}[t.Bits]
	case schema.Float:
		return map[int]string{32: "real", 64: "float"}[t.Bits]
	case schema.Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case schema.Text:
		return map[bool]string{false: "n"}[t.CodePage] + map[bool]string{false: "var"}[t.Padded] + "char" + length
	case schema.Bytes:
		return "varbinary" + length
	case schema.Time, schema.Timestamp, schema.Instant:
		name := map[schema.Kind]string{schema.Time: "time", schema.Timestamp: "datetime2", schema.Instant: "datetimeoffset"}[t.Kind]
		return fmt.Sprintf("%s(%d)", name, t.Precision)
	default:
		return map[schema.Kind]string{schema.Bool: "bit", schema.Date: "date", schema.UUID: "uniqueidentifier"}[t.Kind]
	}
}

func (dialect) Render(table schema.Table, c evolution.Change) ([]evolution.Statement, bool) {
	name := quote(table.Name.Schema) + "." + quote(table.Name.Table)
	switch c.Type {
	case evolution.CreateTable:
		return []evolution.Statement{sqltext.CreateTable(name, table, defineColumn, quote, "")}, len(table.Columns) <= maxColumns
	case evolution.AddColumn, evolution.AddGeneratedColumn:
		statement := sqltext.Quick("ALTER TABLE " + name + " ADD " + defineColumn(*c.Wanted))
		if c.Wanted.DefaultValue() != nil { // only the Enterprise edition fills the rows without writing them
			statement.SQL, statement.Risk = statement.SQL+" WITH VALUES", evolution.Blocking
		}
		return []evolution.Statement{statement}, true
	case evolution.TypeWiden, evolution.NullabilityRelax:
		// ALTER COLUMN defines the column anew: what it leaves out is lost.
		wanted := *c.Wanted
		wanted.Default = nil
		statement := sqltext.Quick("ALTER TABLE " + name + " ALTER COLUMN " + defineColumn(wanted))
		if c.Type == evolution.TypeWiden && !onlyLonger(c.Target.Type, wanted.Type) {
			statement.Risk = evolution.Blocking
		}
		return []evolution.Statement{statement}, !slices.Contains(table.PrimaryKey, wanted.Name)
	default:
		return nil, false
	}
}

// onlyLonger reports whether a widening leaves the rows as they are stored.
func onlyLonger(from, to schema.Type) bool {
	return (from.Kind == schema.Text || from.Kind == schema.Bytes) && to.Length > 0 && !from.Padded && from.CodePage == to.CodePage
}

func defineColumn(c schema.Column) string {
	definition := quote(c.Name) + " " + c.TypeName
	if c.Collation != "" {
		definition += " COLLATE " + c.Collation
	}
	if !c.Nullable {
		definition += " NOT"
	}
	if definition += " NULL"; c.DefaultValue() != nil {
		definition += " DEFAULT " + literal(c.DefaultValue())
	}
	return definition
}

func literal(v *schema.Vector) string {
	switch v.Type().Kind {
	case schema.Bool:
		return fmt.Sprint(v.Int(0))
	case schema.Bytes:
		return "0x" + hex.EncodeToString(v.Bytes(0))
	default:
		// T-SQL drops a backslash that ends a line, with the line's end.
		return "N'" + strings.NewReplacer("'", "''", "\\\n", "\\' + N'\n", "\\\r", "\\' + N'\r").Replace(string(v.Format(nil, 0))) + "'"
	}
}

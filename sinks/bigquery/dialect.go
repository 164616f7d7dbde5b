// Package bigquery plans for BigQuery. It has the dialect, and cannot load yet.
package bigquery

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

const (
	maxNameBytes  = 300
	secondsDigits = 6
	maxNesting    = 15
	system        = schema.System("bigquery")
)

// Dialect returns BigQuery's dialect.
func Dialect() evolution.Dialect { return dialect{} }

type dialect struct{}

func (dialect) Name() string    { return "bigquery" }
func (dialect) FoldsCase() bool { return true }

func quote(name string) string { return sqltext.Escaped(name, '`') }

var (
	notInName = regexp.MustCompile(`[^A-Za-z0-9_]`)
	badStart  = regexp.MustCompile(`(?i)^([0-9]|$|_TABLE_|_FILE_|_PARTITION|_ROW_TIMESTAMP|__ROOT__|_COLIDENTIFIER|_CHANGE_|_FIELD_)`)
)

// usable keeps to the names that every BigQuery feature takes.
func usable(name string, taken bool) string {
	plain := notInName.ReplaceAllString(name, "_")
	if taken = taken || badStart.MatchString(plain); taken {
		plain = "x" + plain
	}
	if plain == name && len(name) <= maxNameBytes {
		return name
	}
	return evolution.HashedName(name, plain, maxNameBytes)
}

// TableName leaves an empty dataset empty, for the connection's default.
func (dialect) TableName(name schema.Name) schema.Name {
	if name.Schema != "" {
		name.Schema = usable(name.Schema, strings.EqualFold(name.Schema, "driftgate"))
	}
	return schema.Name{Schema: name.Schema, Table: usable(name.Table, false)}
}

func (dialect) ParseColumn(name, typeName string, nullable bool) schema.Column {
	return system.Column(name, typeName, nullable)
}

func (dialect) Store(c schema.Column) schema.Column {
	return sqltext.Stored(c, usable(c.Name, false), storedType(c.Type, 0), typeName)
}

var numeric, bigNumeric = system.Type("NUMERIC"), system.Type("BIGNUMERIC")

func storedType(t schema.Type, depth int) schema.Type {
	if t.Kind == schema.Int {
		t = t.Signed(64)
	}
	switch t.Kind {
	case schema.Decimal:
		// BIGNUMERIC's highest digit is only partly there, so no other type may count on it.
		if !t.Same(bigNumeric) && (!bigNumeric.Holds(t) || t.WholeDigits() == bigNumeric.WholeDigits()) {
			return schema.Type{Kind: schema.Text}
		}
	case schema.Float:
		t.Bits = 64
	case schema.Text:
		t.Padded, t.CodePage = false, false
	case schema.UUID:
		return schema.Type{Kind: schema.Text}
	case schema.Time, schema.Timestamp, schema.Instant, schema.Interval:
		t.Precision = secondsDigits
	case schema.Array, schema.Struct, schema.Map:
		misnamed := func(f schema.Field) bool { return t.Kind == schema.Struct && usable(f.Name, false) != f.Name }
		if t.Kind == schema.Map || depth == maxNesting || (t.Kind == schema.Array && t.Elem().Kind == schema.Array) || slices.ContainsFunc(t.Fields, misnamed) {
			return schema.Type{Kind: schema.JSON}
		}
		t.Fields = slices.Clone(t.Fields)
		for i, f := range t.Fields {
			t.Fields[i].Type = storedType(f.Type, depth+1)
		}
	default:
	}
	return t
}

var typeNames = map[schema.Kind]string{
	schema.Bool: "BOOL", schema.Int: "INT64", schema.Decimal: "BIGNUMERIC", schema.Float: "FLOAT64", schema.Text: "STRING", schema.Bytes: "BYTES",
	schema.Date: "DATE", schema.Time: "TIME", schema.Timestamp: "DATETIME", schema.Instant: "TIMESTAMP", schema.Interval: "INTERVAL",
	schema.JSON: "JSON", schema.Array: "ARRAY", schema.Struct: "STRUCT",
}

func typeName(t schema.Type) string {
	name := typeNames[t.Kind]
	if t.Kind == schema.Decimal && numeric.Holds(t) {
		name = "NUMERIC"
	}
	switch {
	case t.Kind == schema.Decimal && !t.Same(numeric) && !t.Same(bigNumeric):
		return fmt.Sprintf("%s(%d, %d)", name, t.Precision, t.Scale)
	case t.Length > 0:
		return fmt.Sprintf("%s(%d)", name, t.Length)
	case t.Nested():
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			if fields[i] = typeName(f.Type); t.Kind == schema.Struct {
				fields[i] = quote(f.Name) + " " + fields[i]
			}
		}
		return name + "<" + strings.Join(fields, ", ") + ">"
	}
	return name
}

func (dialect) Render(table schema.Table, c evolution.Change) ([]evolution.Statement, bool) {
	name := strings.TrimPrefix(quote(table.Name.Schema)+"."+quote(table.Name.Table), "``.")
	if c.Type == evolution.CreateTable {
		table.PrimaryKey = nil // BigQuery would not enforce it, and would then refuse to widen it
		return []evolution.Statement{sqltext.CreateTable(name, table, defineColumn, quote, "")}, true
	}
	column := quote(c.Wanted.Name)
	alter := "ALTER TABLE " + name + " ALTER COLUMN " + column
	switch c.Type {
	case evolution.AddColumn, evolution.AddGeneratedColumn:
		// A new column is always nullable, and its default does not reach the rows that are there.
		ddl := []evolution.Statement{sqltext.Quick("ALTER TABLE " + name + " ADD COLUMN " + column + " " + c.Wanted.TypeName)}
		if value := literal(*c.Wanted); value != "" {
			ddl = append(ddl, sqltext.Quick(alter+" SET DEFAULT "+value),
				evolution.Statement{SQL: "UPDATE " + name + " SET " + column + " = " + value + " WHERE " + column + " IS NULL", Risk: evolution.LowLock})
		}
		return ddl, c.Wanted.Nullable || len(ddl) > 1
	case evolution.NullabilityRelax:
		return []evolution.Statement{sqltext.Quick(alter + " DROP NOT NULL")}, c.Wanted.Type.Kind != schema.Array
	case evolution.TypeWiden:
		fromBig := strings.HasPrefix(strings.ToUpper(c.Target.TypeName), "BIG") && strings.HasPrefix(c.Wanted.TypeName, "NUMERIC")
		return []evolution.Statement{sqltext.Quick(alter + " SET DATA TYPE " + c.Wanted.TypeName)},
			alterable(c.Target.Type, c.Wanted.Type) && (c.Target.Type.Kind == schema.Int || !fromBig)
	default:
		return nil, false
	}
}

// alterable reports whether SET DATA TYPE can make a widening. It cannot add a field, reach into an array, or make an INT64.
func alterable(from, to schema.Type) bool {
	switch {
	case from.Same(to):
		return true
	case to.Kind == schema.Struct:
		return slices.EqualFunc(from.Fields, to.Fields, func(a, b schema.Field) bool { return a.Name == b.Name && alterable(a.Type, b.Type) })
	}
	return to.Kind != schema.Array && to.Kind != schema.Int
}

func defineColumn(c schema.Column) string {
	definition := quote(c.Name) + " " + c.TypeName
	if value := literal(c); value != "" {
		definition += " DEFAULT " + value
	}
	if !c.Nullable && c.Type.Kind != schema.Array { // an array is never NULL, and may not say so
		definition += " NOT NULL"
	}
	return definition
}

// literal is the column's default, or "" if it has none or a nested one.
func literal(c schema.Column) string {
	v := c.DefaultValue()
	if v == nil || c.Type.Nested() {
		return ""
	}
	text := sqltext.Escaped(string(v.Format(nil, 0)), '\'')
	switch c.Type.Kind {
	case schema.Text:
		return text
	case schema.JSON:
		return "JSON " + text
	case schema.Bytes:
		return "FROM_BASE64(" + text + ")"
	default:
		bare, _, _ := strings.Cut(c.TypeName, "(")
		return "CAST(" + text + " AS " + bare + ")"
	}
}

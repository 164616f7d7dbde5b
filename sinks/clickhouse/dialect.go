// Package clickhouse plans for ClickHouse. It has the dialect, and cannot load yet.
package clickhouse

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

const maxPrecision = 76

// Dialect returns ClickHouse's dialect.
func Dialect() evolution.Dialect { return dialect{} }

type dialect struct{}

func (dialect) Name() string    { return "clickhouse" }
func (dialect) FoldsCase() bool { return false }

func quote(name string) string { return sqltext.Escaped(name, '`') }

func usable(name string, taken bool) string {
	if name != "" && !taken {
		return name
	}
	return evolution.HashedName(name, "_"+strings.ReplaceAll(name, ".", "_"), math.MaxInt)
}

func (dialect) TableName(name schema.Name) schema.Name {
	if name.Schema == "" {
		name.Schema = "default"
	}
	taken := slices.Contains([]string{"driftgate", "system", "information_schema"}, strings.ToLower(name.Schema))
	return schema.Name{Schema: usable(name.Schema, taken), Table: usable(name.Table, false)}
}

func (dialect) ParseColumn(name, typeName string, nullable bool) schema.Column {
	c := schema.System("clickhouse").Column(name, typeName, nullable)
	if c.Type.Kind == schema.JSON {
		c.Type = storedType(c.Type)
	}
	return c
}

// Store maps a name with a dot, which ClickHouse would take for a part of a nested column.
func (dialect) Store(c schema.Column) schema.Column {
	taken := strings.Contains(c.Name, ".") || slices.Contains([]string{"_row_exists", "_block_number", "_block_offset"}, c.Name)
	return sqltext.Stored(c, usable(c.Name, taken), storedType(c.Type), typeName)
}

func storedType(t schema.Type) schema.Type {
	switch t.Kind {
	case schema.Int:
		if t.Bits == 24 {
			t.Bits = 32
		}
	case schema.Decimal:
		if t.Precision == 0 || t.Precision > maxPrecision {
			return schema.Type{Kind: schema.Text}
		}
	case schema.Timestamp, schema.Instant: // there is no type for a wall clock, so one is kept as if in UTC
		return schema.Type{Kind: schema.Instant, Precision: t.Precision, Zone: "UTC"}
	case schema.Text, schema.Bytes, schema.Time, schema.Interval, schema.JSON:
		return schema.Type{Kind: schema.Text}
	case schema.Array, schema.Struct, schema.Map:
		t.Fields = slices.Clone(t.Fields)
		for i, f := range t.Fields {
			t.Fields[i].Type = storedType(f.Type)
		}
	default:
	}
	return t
}

// typeName leaves out the column's own Nullable.
func typeName(t schema.Type) string {
	switch t.Kind {
	case schema.Int:
		return fmt.Sprintf("%sInt%d", map[bool]string{true: "U"}[t.Unsigned], t.Bits)
	case schema.Float:
		return fmt.Sprintf("Float%d", t.Bits)
	case schema.Decimal:
		return fmt.Sprintf("Decimal(%d, %d)", t.Precision, t.Scale)
	case schema.Instant:
		return fmt.Sprintf("DateTime64(%d, 'UTC')", t.Precision)
	case schema.Array:
		return "Array(" + orNull(t.Elem(), typeName(t.Elem())) + ")"
	case schema.Map:
		return "Map(" + typeName(t.Fields[0].Type) + ", " + orNull(t.Elem(), typeName(t.Elem())) + ")"
	case schema.Struct:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = quote(f.Name) + " " + orNull(f.Type, typeName(f.Type))
		}
		return "Tuple(" + strings.Join(fields, ", ") + ")"
	default:
		return map[schema.Kind]string{schema.Bool: "Bool", schema.Text: "String", schema.Date: "Date32", schema.UUID: "UUID"}[t.Kind]
	}
}

var lowCardinality = regexp.MustCompile(`(?is)^LowCardinality\s*\((.*)\)$`)

// orNull lets a type be NULL, if ClickHouse can: a nested one it cannot.
func orNull(t schema.Type, name string) string {
	if inner := lowCardinality.FindStringSubmatch(name); inner != nil {
		return "LowCardinality(" + orNull(t, strings.TrimSpace(inner[1])) + ")"
	}
	if t.Nested() || strings.HasPrefix(strings.ToLower(name), "nullable") {
		return name
	}
	return "Nullable(" + name + ")"
}

func (dialect) Render(table schema.Table, c evolution.Change) ([]evolution.Statement, bool) {
	name := quote(table.Name.Schema) + "." + quote(table.Name.Table)
	switch c.Type {
	case evolution.CreateTable:
		engine := " ENGINE = MergeTree ORDER BY tuple()"
		if len(table.PrimaryKey) > 0 {
			engine = " ENGINE = ReplacingMergeTree"
		}
		return []evolution.Statement{sqltext.CreateTable(name, table, defineColumn, quote, engine)}, true
	case evolution.AddColumn, evolution.AddGeneratedColumn:
		return []evolution.Statement{sqltext.Quick("ALTER TABLE " + name + " ADD COLUMN " + defineColumn(*c.Wanted))}, true
	case evolution.TypeWiden, evolution.NullabilityRelax:
		wanted := *c.Wanted
		wanted.Default = nil // the column keeps the one that it has
		// A mutation rewrites the column in the background, and readers go on.
		statement := evolution.Statement{SQL: "ALTER TABLE " + name + " MODIFY COLUMN " + defineColumn(wanted), Risk: evolution.LowLock}
		possible := !slices.Contains(table.PrimaryKey, wanted.Name) && (c.Type == evolution.TypeWiden || !wanted.Type.Nested())
		return []evolution.Statement{statement}, possible
	default:
		return nil, false
	}
}

func defineColumn(c schema.Column) string {
	if c.Nullable {
		c.TypeName = orNull(c.Type, c.TypeName)
	}
	definition := quote(c.Name) + " " + c.TypeName
	if v := c.DefaultValue(); v != nil {
		text := sqltext.Escaped(strings.TrimSuffix(string(v.Format(nil, 0)), map[bool]string{true: "+00:00"}[c.Type.Kind == schema.Instant]), '\'')
		if c.Type.Nested() {
			text = "JSONExtract(" + text + ", " + sqltext.Escaped(c.TypeName, '\'') + ")"
		}
		definition += " DEFAULT " + text
	}
	return definition
}

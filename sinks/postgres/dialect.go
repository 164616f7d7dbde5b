package postgres

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

const (
	maxNameBytes     = 63
	maxColumns       = 1600
	maxPrecision     = 1000
	maxLength        = 10_485_760
	maxSecondsDigits = 6
	stateSchema      = "driftgate"
	system           = schema.System("postgres")
)

var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

// Dialect returns PostgreSQL's dialect.
func Dialect() sinks.Dialect { return dialect{} }

type dialect struct{}

func (dialect) Name() string    { return "postgres" }
func (dialect) FoldsCase() bool { return false }

// safeName returns name unchanged, or a hashed replacement if it is reserved (taken) or PostgreSQL cannot store it
// whole.
func safeName(name string, taken bool) string {
	switch {
	case taken:
		return evolution.HashedName(name, "_"+strings.ReplaceAll(name, "\x00", "_"), maxNameBytes)
	case name == "" || len(name) > maxNameBytes || strings.Contains(name, "\x00"):
		return evolution.HashedName(name, strings.ReplaceAll(name, "\x00", "_"), maxNameBytes)
	}
	return name
}

func (dialect) TableName(name schema.Name) schema.Name {
	if name.Schema == "" {
		name.Schema = "public"
	}
	folded := strings.ToLower(name.Schema)
	taken := folded == stateSchema || folded == "information_schema" || strings.HasPrefix(folded, "pg_")
	return schema.Name{Schema: safeName(name.Schema, taken), Table: safeName(name.Table, false)}
}

func (dialect) QuoteTable(name schema.Name) string {
	return sqltext.Quote(name.Schema) + "." + sqltext.Quote(name.Table)
}

func (dialect) ParseColumn(name, typeName string, nullable bool) schema.Column {
	c := system.Column(name, typeName, nullable)
	if c.Type.Kind != schema.Unknown {
		c.Type = storedType(c.Type)
	}
	return c
}

func (dialect) Store(c schema.Column) schema.Column {
	return sqltext.Stored(c, safeName(c.Name, slices.Contains(systemColumns, c.Name)), storedType(c.Type), typeName)
}

// storedType is the narrowest type of PostgreSQL's for t. It loses nothing but fractions of a microsecond.
func storedType(t schema.Type) schema.Type {
	switch t.Kind {
	case schema.Int:
		return t.Signed(16, 32, 64)
	case schema.Decimal:
		if t.Precision > maxPrecision {
			return schema.Type{Kind: schema.Decimal}
		}
	case schema.Text:
		t.CodePage = false
		if t.Length > maxLength {
			return schema.Type{Kind: schema.Text}
		}
	case schema.Bytes:
		t.Length = 0
	case schema.Time, schema.Timestamp, schema.Instant, schema.Interval:
		t.Precision = min(t.Precision, maxSecondsDigits)
	case schema.Array, schema.Struct, schema.Map:
		if t.Kind == schema.Array && !t.Elem().Nested() {
			return schema.ArrayOf(storedType(t.Elem()))
		}
		return schema.Type{Kind: schema.JSON}
	default:
	}
	return t
}

// typeName spells a stored type as the catalog does.
func typeName(t schema.Type) string {
	precision := ""
	if t.Precision != maxSecondsDigits {
		precision = fmt.Sprintf("(%d)", t.Precision)
	}
	switch {
	case t.Kind == schema.Array:
		return typeName(t.Elem()) + "[]"
	case t.Kind == schema.Decimal && t.Precision > 0:
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	case t.Padded:
		return fmt.Sprintf("character(%d)", t.Length)
	case t.Length > 0:
		return fmt.Sprintf("character varying(%d)", t.Length)
	case t.Kind == schema.Time, t.Kind == schema.Timestamp:
		return t.Kind.String() + precision + " without time zone"
	case t.Kind == schema.Instant:
		return "timestamp" + precision + " with time zone"
	case t.Kind == schema.Interval:
		return "interval" + precision
	case t.Kind == schema.JSON:
		return "jsonb"
	}
	return wireTypeOf(t).name
}

func (d dialect) Render(table schema.Table, c evolution.Change) ([]evolution.Statement, bool) {
	name := d.QuoteTable(table.Name)
	if c.Type == evolution.CreateTable {
		var ddl script
		ddl.addIf(table.NoSchema, "CREATE SCHEMA IF NOT EXISTS "+sqltext.Quote(table.Name.Schema))
		return append(ddl, sqltext.CreateTable(name, table, defineColumn, sqltext.Quote, "")), true
	}
	alter := "ALTER TABLE " + name + " ALTER COLUMN " + sqltext.Quote(c.Wanted.Name)
	statement := evolution.Statement{Risk: evolution.MetadataOnly}
	switch c.Type {
	case evolution.AddColumn, evolution.AddGeneratedColumn:
		statement.SQL = "ALTER TABLE " + name + " ADD COLUMN " + defineColumn(*c.Wanted)
	case evolution.NullabilityRelax:
		statement.SQL = alter + " DROP NOT NULL"
	case evolution.NullabilityTighten:
		statement.SQL, statement.Risk = alter+" SET NOT NULL", evolution.Blocking
	case evolution.TypeWiden:
		statement.SQL = alter + " TYPE " + collated(*c.Wanted)
		if rewrites(*c.Target, c.Wanted.Type) {
			statement.Risk = evolution.Blocking
		}
		if c.RebuildsViews {
			statement.Operation = evolution.Operation{Kind: opUnderViews, Column: c.Target.Name}
		} else if views := c.Target.Views; len(views) > 0 {
			statement.Obstacle = fmt.Sprintf("cannot alter type of a column used by a view or rule: %s depends on column %s",
				strings.Join(views, ", "), sqltext.Quote(c.Target.Name))
		}
	default:
		return nil, false
	}
	return []evolution.Statement{statement}, true
}

func (d dialect) Swap(table, shadow, retired schema.Name) []evolution.Statement {
	return sqltext.SwapByRename(d.QuoteTable, table, shadow, retired)
}

// rewrites reports whether widening the column makes PostgreSQL write every row again.
func rewrites(from schema.Column, to schema.Type) bool {
	switch t := from.Type; {
	case t.Kind != to.Kind, from.Native != "":
		return true
	case t.Kind == schema.Text:
		return t.Padded
	case t.Kind == schema.Decimal:
		return to.Precision > 0 && to.Scale != t.Scale
	default:
		return !t.HasSeconds()
	}
}

// collated restates the collation, which a change of type would otherwise reset.
func collated(c schema.Column) string {
	if c.Collation == "" {
		return c.TypeName
	}
	return c.TypeName + " COLLATE " + c.Collation
}

func defineColumn(c schema.Column) string {
	return sqltext.DefineColumn(c, func(v *schema.Vector) string { return literal(string(inputText(v, 0))) })
}

// inputText spells a value as PostgreSQL reads it.
func inputText(v *schema.Vector, i int) []byte {
	switch v.Type().Kind {
	case schema.Bytes:
		return hex.AppendEncode([]byte(`\x`), v.Bytes(i))
	case schema.Interval:
		return intervalText(v, i)
	case schema.Array:
		elements, from, to := v.Elements(i)
		parts := make([]string, 0, to-from)
		for j := from; j < to; j++ {
			if elements.Null(j) {
				parts = append(parts, "NULL")
			} else {
				parts = append(parts, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(string(inputText(elements, j)))+`"`)
			}
		}
		return []byte("{" + strings.Join(parts, ",") + "}")
	default:
		return v.Format(nil, i)
	}
}

// intervalText gives a long interval in hours, because PostgreSQL 14 reads no field that is beyond 32 bits.
func intervalText(v *schema.Vector, i int) []byte {
	seconds, nanos := v.Clock(i)
	if seconds == int64(int32(seconds)) {
		return v.Format(nil, i)
	}
	sign := ""
	if seconds < 0 {
		sign, seconds, nanos = "-", -seconds, -nanos
	}
	months, days := v.Calendar(i)
	return fmt.Appendf(nil, "P%dM%dDT%s%dH%s%d.%09dS", months, days, sign, seconds/3600, sign, seconds%3600, nanos)
}

// literal quotes text so that it reads the same whatever standard_conforming_strings is.
// A NUL is spelled out, for the server to refuse by name.
func literal(text string) string {
	quoted := "'" + strings.NewReplacer(`'`, `''`, `\`, `\\`, "\x00", `\000`).Replace(text) + "'"
	if strings.Contains(quoted, `\`) {
		return "E" + quoted
	}
	return quoted
}

package postgres

import (
	"strings"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// BeginScan overrules the settings that change how values are spelled. Without row_security, a policy that would hide
// rows is an error, and does not make them look lost.
func (engine) BeginScan() []string {
	return []string{"BEGIN READ ONLY; SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; " +
		"SET LOCAL TimeZone = UTC; SET LOCAL extra_float_digits = 3; SET LOCAL statement_timeout = 0; " +
		"SET LOCAL row_security = off"}
}

// Select implements sqlsink.Selector.
func (engine) Select(c schema.Column) string {
	value := sqltext.Quote(c.Name)
	if c.Type.Kind != schema.Array {
		return asText(value, c.Type, c.Native)
	}
	element := asText("driftgate_element", c.Type.Elem(), strings.TrimSuffix(c.Native, "[]"))
	if c.Type.Elem().Kind == schema.JSON {
		element = "driftgate_element"
	}
	return "CASE WHEN " + value + " IS NOT NULL THEN (SELECT coalesce(json_agg(" + element + " ORDER BY driftgate_n), '[]') " +
		"FROM unnest(" + value + ") WITH ORDINALITY u(driftgate_element, driftgate_n))::text END"
}

// asText spells a scalar. cast is the column's Native.
func asText(value string, t schema.Type, cast string) string {
	switch {
	case t.Kind == schema.Bytes:
		return "encode(" + value + ", 'base64')"
	case cast == "money":
		return value + "::numeric::text"
	case t.Kind == schema.Text && cast != "": // A cast would add the mask to an inet, which its own output leaves out.
		return "CASE WHEN " + value + " IS NOT NULL THEN concat(" + value + ") END"
	}
	return value + "::text"
}

// Respells is true of the types that are loaded as text and are none, such as macaddr and tsvector. An enum, which
// keeps its labels as they are, has a name that PostgreSQL's own types do not.
func (dialect) Respells(c schema.Column) bool {
	scalar := system.Type(strings.TrimSuffix(c.Native, "[]"))
	return c.Native != "" && scalar.Kind == schema.Text
}

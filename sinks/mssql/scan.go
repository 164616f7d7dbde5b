package mssql

import (
	"slices"

	"github.com/driftgate/driftgate/schema"
)

// BeginScan implements sqlsink.Selector.
func (engine) BeginScan() []string { return nil }

// Select has the server spell text and UUIDs. The driver knows only some code pages, and gives a UUID's bytes in the
// order of the wire.
func (engine) Select(c schema.Column) string {
	if c.Type.Kind == schema.Text || c.Type.Kind == schema.UUID {
		return "CAST(" + quote(c.Name) + " AS nvarchar(max))"
	}
	return quote(c.Name)
}

// Respells is true of the types that are loaded as text, and parsed by the server.
func (dialect) Respells(c schema.Column) bool {
	return slices.Contains([]string{"xml", "hierarchyid", "geometry", "geography"}, factsOf(c).Base)
}

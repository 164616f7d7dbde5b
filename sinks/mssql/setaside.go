package mssql

import (
	"slices"
	"strings"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// SetAside renames a column whose name is needed again. The server refuses that if an object is bound to the column,
// and a mask would stay with the old values and leave the new ones open.
func (d dialect) SetAside(table schema.Table, column schema.Column, name string) []evolution.Statement {
	if f := factsOf(column); f.Masked || len(f.Frozen)+len(f.Fixed)+len(f.Bound) > 0 {
		return nil
	}
	return []evolution.Statement{sqltext.Quick(d.Rename(table, column.Name, name))}
}

// RenameColumn is refused where the server would refuse it. A view that is not schema-bound keeps the old name, and fails.
func (d dialect) RenameColumn(table schema.Table, column schema.Column, name string) (_ []evolution.Statement, obstacle string) {
	if f := factsOf(column); len(f.Frozen)+len(f.Bound) > 0 {
		return nil, "it is bound to " + strings.Join(slices.Concat(f.Frozen, f.Bound), ", ")
	}
	return []evolution.Statement{sqltext.Quick(d.Rename(table, column.Name, name))}, ""
}

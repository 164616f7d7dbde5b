package mssql

import (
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

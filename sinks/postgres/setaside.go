package postgres

import (
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
)

// opRename is the kind of evolution.Operation that must be an ALTER TABLE of its own.
const opRename = "rename"

// SetAside renames a column whose name is needed again. A view would follow it, and show its stale values.
func (d dialect) SetAside(table schema.Table, column schema.Column, name string) []evolution.Statement {
	if len(column.Views) > 0 {
		return nil
	}
	ddl, _ := d.RenameColumn(table, column, name)
	return ddl
}

// RenameColumn has no obstacle. A view follows the column, and goes on showing it under the old name.
func (d dialect) RenameColumn(table schema.Table, column schema.Column, name string) (_ []evolution.Statement, obstacle string) {
	var s script
	s.addAs(opRename, column.Name, engine{d}.Rename(table, column.Name, name))
	return s, ""
}

package sqlite

import (
	"slices"
	"strings"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// SetAside renames a column whose name is needed again. SQLite would rewrite a view or a trigger to follow it, and does
// not record which columns those read.
func (d dialect) SetAside(table schema.Table, column schema.Column, name string) []evolution.Statement {
	if slices.ContainsFunc(table.Referrers, func(referrer string) bool { return !strings.HasPrefix(referrer, "table ") }) {
		return nil
	}
	return []evolution.Statement{sqltext.Quick(engine{d}.Rename(table, column.Name, name))}
}

// RenameColumn has no obstacle. SQLite rewrites views and triggers to follow the column.
func (d dialect) RenameColumn(table schema.Table, column schema.Column, name string) (_ []evolution.Statement, obstacle string) {
	return []evolution.Statement{sqltext.Quick(engine{d}.Rename(table, column.Name, name))}, ""
}

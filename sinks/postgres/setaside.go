package postgres

import (
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// opRename is the kind of evolution.Operation that must be an ALTER TABLE of its own.
const opRename = "rename"

// SetAside renames a column whose name is needed again. A view would follow it, and show its stale values.
func (d dialect) SetAside(table schema.Table, column schema.Column, name string) []evolution.Statement {
	if len(column.Views) > 0 {
		return nil
	}
	statement := sqltext.Quick(engine{d}.Rename(table, column.Name, name))
	statement.Operation = evolution.Operation{Kind: opRename, Column: column.Name}
	return []evolution.Statement{statement}
}

// splitRenames separates the renames of a plan, which free names for the rest of it, from its other statements.
func splitRenames(ddl []evolution.Statement) (renames, others []evolution.Statement) {
	for _, statement := range ddl {
		if statement.Operation.Kind == opRename {
			renames = append(renames, statement)
		} else {
			others = append(others, statement)
		}
	}
	return renames, others
}

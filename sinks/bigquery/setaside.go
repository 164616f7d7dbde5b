package bigquery

import (
	"slices"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
)

// opRename is the kind of evolution.Operation that frees a name, and so must run before any column is added.
const opRename = "rename column"

// SetAside renames a column whose name is needed again. BigQuery cannot rename a record, and a policy tag would stay
// with the old values and leave the new ones open.
func (d dialect) SetAside(table schema.Table, column schema.Column, name string) []evolution.Statement {
	if column.Type.Nested() || slices.Contains(table.Referrers, "the policy tag on "+column.Name) {
		return nil
	}
	op := evolution.Operation{Kind: opRename, Column: column.Name}
	return []evolution.Statement{quick(d.Rename(table, column.Name, name), op)}
}

// RenameColumn is refused where BigQuery would refuse it. A view keeps the old name, and fails.
func (d dialect) RenameColumn(table schema.Table, column schema.Column, name string) (_ []evolution.Statement, obstacle string) {
	if obstacle := whyFixed(table, column); obstacle != "" {
		return nil, obstacle
	}
	return []evolution.Statement{quick(d.Rename(table, column.Name, name), evolution.Operation{Kind: opRename, Column: column.Name})}, ""
}

// whyFixed says why a column can be neither renamed nor dropped, or returns "".
func whyFixed(table schema.Table, column schema.Column) string {
	switch {
	case column.Type.Nested():
		return "it is nested"
	case inLayout(table, column.Name) || slices.Contains(table.PrimaryKey, column.Name):
		return "it is in the table's key, partitioning or clustering"
	}
	return ""
}

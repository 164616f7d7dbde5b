package clickhouse

import (
	"context"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
)

// renameColumn is the kind of evolution.Operation that frees a column's name.
const renameColumn = "RENAME COLUMN"

// SetAside renames a column whose name is needed again. A mutation renames its files in the background.
func (dialect) SetAside(table schema.Table, column schema.Column, name string) []evolution.Statement {
	clause := renameColumn + " " + quote(column.Name) + " TO " + quote(name)
	operation := evolution.Operation{Kind: renameColumn, Column: column.Name, Clause: clause}
	return []evolution.Statement{{SQL: alterTable(table.Name) + operation.Clause, Risk: evolution.LowLock, Operation: operation}}
}

// RenameColumn is refused where the server would refuse it, or where the next insert would fail.
func (d dialect) RenameColumn(table schema.Table, column schema.Column, name string) (_ []evolution.Statement, obstacle string) {
	switch {
	case column.InKey:
		return nil, "rows are sorted, partitioned or versioned by it"
	case len(column.Views) > 0:
		return nil, strings.Join(column.Views, ", ") + " would go on asking for its old name"
	}
	return d.SetAside(table, column, name), ""
}

// awaitRename waits until the files of a renamed column have their new name. Until then, a new column that has taken
// the old name reads them as its own, and a load would copy those values. Mutations run in order, so it waits for one
// that changes nothing. That needs no privilege on system.mutations.
func (s *sink) awaitRename(ctx context.Context, table schema.Name, column string) error {
	return s.server.exec(ctx, alterTable(table)+"UPDATE "+quote(column)+" = "+quote(column)+" WHERE 0",
		clickhouse.WithSettings(clickhouse.Settings{"mutations_sync": 1}))
}

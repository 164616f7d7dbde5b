package sqlsink

import (
	"context"
	"fmt"

	"github.com/driftgate/driftgate/sinks/internal/rows"
)

// This file applies rows through a Binder. Each step's rows are bound to its own statements.

// everyRow is the condition for statements whose source has one step only.
const everyRow = "1 = 1"

// readFrom makes statements read their rows from another source, until restore is called.
func (w *writer) readFrom(source string) (restore func()) {
	before := w.source
	w.source = source
	return func() { w.source = before }
}

// scans reports whether the load's statements may have to read the whole table.
func (w *writer) scans() bool {
	return len(w.load.ReplaceBy) > 0 || (len(w.load.Key) > 0 && !w.table.UniqueOn(w.load.Key))
}

// applyBound applies each step alone. The statements of first run before them, with all the rows.
func (w *writer) applyBound(ctx context.Context, staging Staging, first []string, steps []rows.Step) error {
	if len(first) > 0 {
		if err := w.binder.Run(ctx, w.conn, staging, first); err != nil {
			return err
		}
	}
	for _, step := range steps {
		staging.Rows = step.Rows
		var err error
		appends := len(w.load.Key) == 0 && len(step.Columns) == len(w.part.Columns)
		if appends && w.binder.Copies(w.table, staging.Columns) {
			err = w.binder.Copy(ctx, w.conn, w.table.Name, staging)
		} else {
			err = w.binder.Run(ctx, w.conn, staging, w.stepSQL(everyRow, step))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// storedSQL is a query for the column step of the source's rows whose keys are in the table.
func (w *writer) storedSQL() string {
	return fmt.Sprintf("SELECT s.step FROM %s AS s WHERE EXISTS (SELECT 1 FROM %s WHERE %s)", w.source, w.target(),
		w.sameKey())
}

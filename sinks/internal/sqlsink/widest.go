package sqlsink

import (
	"context"
	"fmt"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/rows"
)

// This file loads a part that has as many columns as a table may have. Its staging table has no room for the
// column step, so the rows that would be told apart by that are staged at different times.

func (w *writer) hasRoomForStep() bool {
	return w.phrases.MaxColumns == 0 || len(w.part.Columns) < w.phrases.MaxColumns
}

// applyStepByStep stages and applies each step alone. The statements of first run once, with all the rows staged.
func (w *writer) applyStepByStep(ctx context.Context, staging Staging, first []string, steps []rows.Step) error {
	stageAndRun := func(statements []string) error {
		if err := w.stager.Stage(ctx, w.conn, staging); err != nil {
			return err
		}
		return w.conn.Exec(ctx, append(statements, w.stager.Empty(staging.Table))...)
	}
	if len(first) > 0 {
		if err := stageAndRun(first); err != nil {
			return err
		}
	}
	for _, step := range steps {
		staging.Rows = step.Rows
		if err := stageAndRun(w.stepSQL(everyRow, step)); err != nil {
			return err
		}
	}
	return nil
}

// anyStored returns a fault if the key of any of the rows is in the table already. Bisect then finds out which.
func (w *writer) anyStored(ctx context.Context, staging Staging) (*sinks.RefusedRow, error) {
	query := fmt.Sprintf("SELECT count(*) FROM %s AS s WHERE EXISTS (SELECT 1 FROM %s WHERE %s)", staging.Table,
		w.target(), w.sameKey())
	var stored int
	err := w.withEmptyStage(ctx, func() error {
		if err := w.stager.Stage(ctx, w.conn, staging); err != nil {
			return err
		}
		return w.conn.QueryRowContext(ctx, query).Scan(&stored)
	})
	if err != nil {
		return w.explainFault(ctx, err)
	}
	if stored > 0 {
		return &sinks.RefusedRow{Reason: sinks.KeyIsStored}, nil
	}
	return nil, nil
}

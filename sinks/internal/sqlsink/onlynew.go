package sqlsink

import (
	"context"

	"github.com/driftgate/driftgate/sinks"
)

// refuseStored refuses the part's rows whose keys are in the table already. It sends each row with its index in the
// column step, so that one query finds them all.
func (w *writer) refuseStored(ctx context.Context) error {
	err := w.part.Bisect(w.part.Rows, func(some []int) (*sinks.RefusedRow, error) {
		staging := w.staging(some)
		if !w.hasRoomForStep() {
			return w.anyStored(ctx, staging)
		}
		for _, row := range some {
			staging.Steps = append(staging.Steps, int32(row))
		}
		var stored []int
		err := w.withEmptyStage(ctx, func() (err error) {
			stored, err = w.findStored(ctx, staging)
			return err
		})
		if err != nil {
			return w.explainFault(ctx, err)
		}
		for _, row := range stored {
			w.part.Refuse(sinks.RefusedRow{Row: row, Reason: sinks.KeyIsStored})
		}
		return nil, nil
	})
	if err != nil {
		return err
	}
	return w.part.Refusal()
}

func (w *writer) findStored(ctx context.Context, staging Staging) (stored []int, err error) {
	if w.binder != nil {
		defer w.readFrom(w.binder.Bound(staging))()
		return w.binder.Numbers(ctx, w.conn, staging, w.storedSQL())
	}
	if err := w.stager.Stage(ctx, w.conn, staging); err != nil {
		return nil, err
	}
	var row int
	err = w.conn.Each(ctx, w.storedSQL(), nil, []any{&row}, func() error {
		stored = append(stored, row)
		return nil
	})
	return stored, err
}

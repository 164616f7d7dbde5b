package sqlsink

import (
	"context"
	"fmt"

	"github.com/driftgate/driftgate/sinks"
)

// refuseStored refuses the part's rows whose keys are in the table already.
func (w *writer) refuseStored(ctx context.Context) error {
	// A row that is refused already must not be listed twice.
	if err := w.part.Refusal(); err != nil {
		return err
	}
	err := w.part.Bisect(w.part.Rows, func(some []int) (*sinks.RefusedRow, error) {
		found, err := w.ask(ctx, some, func(index string) string {
			return fmt.Sprintf("SELECT %s FROM %s AS s WHERE EXISTS (SELECT 1 FROM %s WHERE %s)", index, w.source,
				w.target(), w.sameKey())
		})
		if err != nil {
			return w.explainFault(ctx, err)
		}
		for _, a := range found {
			w.part.Refuse(sinks.RefusedRow{Row: a.row, Reason: sinks.KeyIsStored})
		}
		return nil, nil
	})
	if err != nil {
		return err
	}
	return w.part.Refusal()
}

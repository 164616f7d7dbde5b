package bigquery

import (
	"context"
	"fmt"

	"github.com/driftgate/driftgate/sinks"
)

// storedRowsSQL selects the place of each staged row whose key the table has.
func (ch *changes) storedRowsSQL() string {
	key := ch.columns.named(ch.rule.Key)
	return fmt.Sprintf("SELECT DISTINCT s.place FROM %s JOIN %s ON %s", ch.from(), ch.target(), sameKey(key))
}

// refuseStored refuses the rows of the latest part whose keys are already in the table, for Load.OnlyNew. Earlier parts
// have passed that check, so a match among their rows means that the table has changed.
func (w *loader) refuseStored(ctx context.Context) error {
	if err := w.sendAll(ctx); err != nil {
		return err
	}
	found, err := w.sink.read(ctx, w.staged().storedRowsSQL()+" ORDER BY place")
	if err != nil || len(found) == 0 {
		return err
	}
	refused, first := &sinks.Refused{}, int64(w.rows-len(w.order))
	for _, row := range found {
		place, _ := row[0].(int64)
		if place < first {
			return sinks.ErrStale
		}
		refused.Rows = append(refused.Rows, sinks.RefusedRow{Row: w.order[place-first], Reason: sinks.KeyIsStored})
	}
	return refused
}

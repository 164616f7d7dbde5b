package gate

import (
	"cmp"
	"context"

	"github.com/driftgate/driftgate/consumer/internal/gate/batch"
)

const overtakenReason = "an update that left out unchanged values loaded before an earlier change of its row, from " +
	"another partition, so those values may be stale"

// doubtsOf returns the reasons, by cause, for which a batch may leave its table different from the source.
func doubtsOf(b *batch.Batch) map[string]string {
	doubts := map[string]string{}
	if b.Overtaken {
		doubts["overtaken"] = overtakenReason
	}
	if b.Unmatched != nil {
		doubts["keyless"] = "the table has no key, and may have kept rows that the source has updated or deleted: " +
			cmp.Or(b.Mappings[0].CannotMatch, "a change came without all of its former row: "+
				"have the source log whole rows (REPLICA IDENTITY FULL), or set strategy.unique_key")
	}
	return doubts
}

// noteDoubts adds a batch's doubts to the commit that loads it. All of a table's lanes are likely to have them in
// every batch, and would keep fencing one another, so they take turns: the caller must call done after the commit.
func (c *commit) noteDoubts(ctx context.Context, b *batch.Batch) (done func(), err error) {
	doubts := doubtsOf(b)
	if len(doubts) == 0 {
		return func() {}, nil
	}
	if err := c.g.beginPlanning(ctx); err != nil {
		return nil, err
	}
	last := b.Events[len(b.Events)-1]
	for id, reason := range doubts {
		if err := c.needsSnapshot(ctx, last.From(last.End()-1), id, reason); err != nil {
			c.g.endPlanning()
			return nil, err
		}
	}
	return c.g.endPlanning, nil
}

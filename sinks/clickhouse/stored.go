package clickhouse

import (
	"context"
	"fmt"
)

// isStored is what a statement throws if a sent row has a key that is already in the table.
const isStored = "driftgate: stored"

// refuseStored refuses the part's rows whose keys are already in the table, for Load.OnlyNew.
func (s *stage) refuseStored(ctx context.Context) error {
	s.dependsOnTarget = true
	err := s.send(ctx, fmt.Sprintf("SELECT throwIf(count() > 0, %s) FROM %s WHERE %s",
		text(isStored), s.target.current(), s.hasSentKey()), s.load.Key, s.part.Rows)
	if err != nil {
		return err
	}
	return s.part.Refusal()
}

package gate

import (
	"testing"

	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/sinks/state"
)

func TestAReplicaThatGoesOnInANewTableNeedsASnapshot(t *testing.T) {
	for _, statements := range []string{"DROP TABLE t", "DROP TABLE t; CREATE TABLE t (id INT NOT NULL PRIMARY KEY, n INT)"} {
		m := newMigrating(t)
		m.load(0, m.change("n int32", "1, 10"))
		m.exec(statements)
		m.load(0, m.change("n int32", "2, 20"))
		lane := m.lane(0)
		hold := lane.Value.Hold
		hold.Approval = &state.Approval{As: plan.AsApply, Cause: hold.Cause, End: 2}
		m.must(m.sink.Record(t.Context(), state.Update{lane.Put()}))
		m.restart()
		m.load(0)
		m.check("n", "20", "target_replaced")
	}
}

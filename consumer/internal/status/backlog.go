package status

import (
	"context"
	"time"

	"github.com/driftgate/driftgate/internal/billing"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// Backlog is the changes that are safely in the target, and wait for its budget to be merged into the table.
type Backlog struct {
	Rows  int64     `json:"rows"`
	Since time.Time `json:"since"`
	// Until is when the budget is expected to allow that.
	Until time.Time `json:"until"`
}

// readBacklogs returns a target's backlogs, by state.TableID.
func readBacklogs(ctx context.Context, sink sinks.Sink) (map[string]billing.Backlog, error) {
	all, err := billing.Backlogs(ctx, sink)
	byTable := map[string]billing.Backlog{}
	for _, backlog := range all {
		byTable[state.TableID(backlog.Table)] = backlog
	}
	return byTable, err
}

// addBacklog shows a table's backlog, if it has one. One that the target refuses is a stall.
func (v *View) addBacklog(status *TableStatus, t Table) {
	backlog, waits := v.stored[t.Pipeline.Name].backlogs[state.TableID(t.TargetName())]
	switch {
	case !waits:
	case backlog.Refusal != "":
		status.Stalls = append(status.Stalls, Stall{Pipeline: t.Pipeline.Name, Reason: backlog.Refusal, Since: backlog.Since})
	default:
		status.Backlog = &Backlog{Rows: backlog.Rows, Since: backlog.Since, Until: backlog.Until}
	}
}

package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/sinks/state"
)

// DoubtsOfNewTable returns a doubt if a decision gives a replica a table that may lack the source's earlier rows.
func (p *Planner) DoubtsOfNewTable(ctx context.Context, d *Decision) ([]evolution.Doubt, error) {
	isReplica := d.input.Replica != nil || (d.Event.Change && d.Event.Merges())
	if isReplica && len(d.Record.Value.Feeders) > 0 && !d.Table().Adopted {
		return []evolution.Doubt{{ID: "target_replaced", Reason: "the table was dropped or made anew in the target, " +
			"and the changes that had loaded before do not load again"}}, nil
	}
	return p.doubtsOfRenamedSource(ctx, d)
}

// doubtsOfRenamedSource returns a doubt if a decision creates a replica whose source seems to be another table's under a
// new name, or one of its partitions. The rows from before are then in that other table's topic. The signs are a topic
// that begins by changing a row which it never had, and a table of the same database with the same columns.
func (p *Planner) doubtsOfRenamedSource(ctx context.Context, d *Decision) ([]evolution.Doubt, error) {
	e := d.Event
	if d.input.Replica == nil || d.Table().Exists || e.Offset > 0 || (e.Op != decode.Update && e.Op != decode.Delete) {
		return nil, nil
	}
	sameColumn := func(a, b evolution.Accepted) bool { return a.Source == b.Source && a.Type.Same(b.Type) }
	isTwin := func(f state.Feeder) bool {
		return f.Source != e.Source && f.Database == e.Database && slices.EqualFunc(f.History.Columns, d.Plan.History.Columns, sameColumn)
	}
	tables, err := state.List[state.Table](ctx, p.Target, state.Tables)
	for _, table := range tables {
		if i := slices.IndexFunc(table.Value.Feeders, isTwin); i >= 0 {
			return []evolution.Doubt{{ID: "renamed_table", Reason: fmt.Sprintf(
				"the first record of %s changes a row that it never sent: it may be %s under a new name, or a partition of that, "+
					"whose rows are in %s", e.Source, table.Value.Feeders[i].Source, table.Value.Name)}}, nil
		}
	}
	return nil, err
}

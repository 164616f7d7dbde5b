package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// A truncate and a full refresh remove all of a table's rows. This file decides whether they may.

// DecideTruncate says whether a truncate at the source empties the table, and gives the reason for the report.
// It returns a block instead if a person must decide. feeders are the table's sources. canSpareShards says that the
// rows of one shard can be removed alone.
func (l Lane) DecideTruncate(e *routing.Event, feeders []state.Feeder, canSpareShards bool) (empties bool, reason string, b *Block) {
	otherSources := e.Options.Shared || slices.ContainsFunc(feeders, func(f state.Feeder) bool {
		return !l.IsSourceOf(f, e)
	})
	setting, news := e.Options.OnTruncate, fmt.Sprintf("%s was truncated at the source", e.Source)
	switch {
	case canSpareShards && (setting == routing.TruncateApply || l.Approved(l.recordID(e), AsApply)):
		return true, fmt.Sprintf("%s was truncated at the source, and its rows are removed from the table", e.SourceID()), nil
	case e.Options.Shaping.SourceInKey && setting != routing.TruncateIgnore:
		b = l.recordBlock(Truncate, e, fmt.Sprintf("%s was truncated at the source", e.SourceID()))
		b.hitsOtherShards = !canSpareShards
		return false, "", b
	case e.Options.Shaping.SourceInKey:
		return false, fmt.Sprintf("%s was truncated at the source, and the table keeps its rows, since on_truncate is ignore",
			e.SourceID()), nil
	case l.Approved(l.recordID(e), AsApply), setting == routing.TruncateApply && !otherSources:
		return true, news + ", and so is the table", nil
	case setting == routing.TruncateIgnore:
		return false, news + ", and the table keeps its rows, since on_truncate is ignore", nil
	case setting == routing.TruncateApply:
		news += ", and the table has the rows of other sources too"
	}
	return false, "", l.recordBlock(Truncate, e, news)
}

// CheckRefresh returns a *Block for a full refresh that would remove more than its producer is likely to mean.
// first is the run's first event, rows counts the run's rows, and table is the table's name as it is stored.
func (p *Planner) CheckRefresh(ctx context.Context, lane Lane, table schema.Name, first *routing.Event, rows int) error {
	switch {
	case !first.Refreshes() || lane.Approved(lane.recordID(first), AsApply):
		return nil
	case first.Options.Shared:
		return lane.recordBlock(SharedRefresh, first,
			"a full refresh from one source would remove the rows of the others that share the table")
	case rows > 0:
		return nil
	}
	seen, err := p.Target.Inspect(ctx, table)
	if err != nil || !seen.Exists {
		return err
	}
	hasRows, err := p.Target.HasRows(ctx, seen.Name)
	if denied, ok := errors.AsType[*sinks.Denied](err); ok {
		return lane.RefusedBlock(first, seen, denied.Reason)
	}
	if err != nil || !hasRows {
		return err
	}
	b := lane.recordBlock(EmptyRefresh, first, "the full refresh has no rows, and would empty a table that has some")
	b.Seen, b.Recheck = seen, ByTrying
	return b
}

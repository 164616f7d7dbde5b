package plan

import (
	"context"
	"fmt"
	"strings"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/retype"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// DescribeRenames adds to a report the changes that some renames make.
func (p *Planner) DescribeRenames(ctx context.Context, r *events.DriftReport, table schema.Table, renames []state.Rename) {
	var columns []string
	for _, pair := range renames {
		columns = append(columns, pair.Old)
	}
	for i, impact := range p.Impacts(ctx, table, columns) {
		pair := renames[i]
		r.Changes = append(r.Changes, events.Change{
			ChangeType: string(evolution.RenameColumn), Column: pair.New, RiskLevel: string(evolution.MetadataOnly), Impact: impact,
			Reason: fmt.Sprintf("column '%s' was renamed to '%s', with its values", pair.Old, pair.New),
		})
	}
}

// DescribeConversion adds to a report the changes that a conversion makes.
func (p *Planner) DescribeConversion(ctx context.Context, r *events.DriftReport, c retype.Conversion) {
	add := func(t evolution.ChangeType, change events.Change) {
		change.ChangeType, change.RiskLevel = string(t), string(evolution.LowLock)
		if c.MayBlock {
			change.RiskLevel = string(evolution.Blocking)
		}
		r.Changes, r.Drift.TablesDrifted = append(r.Changes, change), 1
		r.Drift.ActionsTaken = append(r.Drift.ActionsTaken, events.Action{Table: r.Table, Action: "alter_column_types", Reason: change.Reason})
	}
	var columns []string
	for _, column := range c.Columns {
		columns = append(columns, column.From.Name)
	}
	for i, impact := range p.Impacts(ctx, c.Seen, columns) {
		column := c.Columns[i]
		reason := fmt.Sprintf("column '%s' changed %s -> %s, and its stored values %s", column.From.Name, column.From.TypeName,
			column.To.TypeName, howConverted(column))
		if column.Generated != "" {
			reason += fmt.Sprintf("; it has taken those of '%s', which is gone", column.Generated)
		}
		impact.Wanted = column.To.TypeName
		add(evolution.TypeChange, events.Change{
			Column: column.From.Name, Reason: reason, Impact: impact,
			Source: &events.ColumnType{Dtype: column.To.TypeName, Nullable: column.To.Nullable},
			Target: &events.ColumnType{Dtype: column.From.TypeName, Nullable: column.From.Nullable},
		})
	}
	if len(c.Key) > 0 {
		add(evolution.KeyChange, events.Change{Reason: "the table's key is now (" + strings.Join(c.Key, ", ") + ")"})
	}
}

func howConverted(c retype.Column) string {
	switch {
	case c.Using != "":
		return "were converted with --using"
	case c.Zone != "":
		return "were converted in the time zone " + c.Zone
	}
	return "were converted"
}

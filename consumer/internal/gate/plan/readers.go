package plan

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/readers"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// Lineage knows of readers that the target's catalog does not, as dbt's manifests do.
type Lineage interface {
	// Readers returns those of every column of the tables for which isTable holds. With an error, there may be more.
	Readers(isTable func(schema.Name) bool) ([]readers.Reader, error)
}

// Impacts returns who reads each of some columns. It cannot fail: a list that may not be whole says why.
func (p *Planner) Impacts(ctx context.Context, table schema.Table, columns []string) []*events.Impact {
	if len(columns) == 0 {
		return nil
	}
	views, failure := readers.List(ctx, p.Target, table, columns)
	var ofTable []readers.Reader
	if p.Lineage != nil {
		var err error
		ofTable, err = p.Lineage.Readers(func(name schema.Name) bool {
			return state.TableID(p.Target.Dialect().TableName(name)) == state.TableID(table.Name)
		})
		failure = errors.Join(failure, err)
	}
	impacts := make([]*events.Impact, len(columns))
	for i := range impacts {
		impacts[i] = &events.Impact{Readers: []events.Reader{}}
		found := ofTable
		if i < len(views) {
			found = slices.Concat(views[i], ofTable)
		}
		for _, reader := range found {
			if !slices.Contains(impacts[i].Readers, events.Reader(reader)) {
				impacts[i].Readers = append(impacts[i].Readers, events.Reader(reader))
			}
		}
		if failure != nil {
			impacts[i].ReadersError = strings.ReplaceAll(failure.Error(), "\n", "; ")
		}
	}
	return impacts
}

// affectsReaders lists the changes that drop, rename or retype a column.
var affectsReaders = []evolution.ChangeType{
	evolution.DropColumn, evolution.RenameColumn, evolution.ReturnedColumn, evolution.TypeWiden, evolution.TypeNarrow,
	evolution.TypeChange, evolution.KeyChange, evolution.AddGeneratedColumn, evolution.MapToGeneratedColumn,
	evolution.GeneratedColumnConflict,
}

// AddReaders adds to the changes that Decision.Describe has put into a report who reads their columns.
func (p *Planner) AddReaders(ctx context.Context, d *Decision, r *events.DriftReport) {
	var affected []int
	var columns []string
	for i, c := range d.Plan.Changes {
		if c.Target != nil && slices.Contains(affectsReaders, c.Type) {
			affected, columns = append(affected, i), append(columns, c.Target.Name)
		}
	}
	for n, impact := range p.Impacts(ctx, d.Table(), columns) {
		if wanted := d.Plan.Changes[affected[n]].Wanted; wanted != nil {
			impact.Wanted = wanted.TypeName
		}
		r.Changes[affected[n]].Impact = impact
	}
}

// withUnread plans again under on_removed_column: if_unread, once it is known which of the dropped columns nothing reads.
func (p *Planner) withUnread(ctx context.Context, d *Decision) *Decision {
	if d.input.Policy.OnRemovedColumn != evolution.IfUnread {
		return d
	}
	var dropped, unread []string
	for _, c := range d.Plan.Changes {
		if c.Type == evolution.DropColumn && c.Breaking && c.Target != nil {
			dropped = append(dropped, c.Column)
		}
	}
	for i, impact := range p.Impacts(ctx, d.Table(), dropped) {
		if len(impact.Readers) == 0 && impact.ReadersError == "" {
			unread = append(unread, dropped[i])
		}
	}
	if len(unread) == 0 {
		return d
	}
	return d.whatIf(func(d *Decision) { d.input.Unread = unread })
}

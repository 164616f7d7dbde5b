// Package status answers questions about the tables from what the targets and Kafka have: status, lag, stalls and
// history. It only reads, and works whether or not a daemon runs.
package status

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// Table is what one pipeline has stored of one table: a lane for each partition that it has had records in.
type Table struct {
	Pipeline session.Pipeline
	// Name is as it is shown, which for the records that name no table is "topic:" and their topic.
	Name  string
	Lanes []state.Record[state.Lane]
	// Repair is the table's, whichever pipeline has added to it.
	Repair state.Repair
}

// TargetName returns the table's name in the target.
func (t Table) TargetName() schema.Name { return t.Lanes[0].Value.Table }

// Tables returns the stored tables of the pipelines. It reads each target once.
func Tables(ctx context.Context, pipelines []session.Pipeline) (all []Table, err error) {
	lanesOf := map[sinks.Sink][]state.Record[state.Lane]{}
	repairsOf := map[sinks.Sink]map[string]state.Repair{}
	for _, p := range pipelines {
		if _, read := lanesOf[p.Sink]; !read {
			lanesOf[p.Sink], err = state.List[state.Lane](ctx, p.Sink, state.Lanes)
			if err == nil {
				repairsOf[p.Sink], err = readRepairs(ctx, p.Sink)
			}
		}
		if err != nil {
			return nil, err
		}
		for _, lane := range lanesOf[p.Sink] { // The lanes of a table are next to one another.
			if lane.Value.Pipeline != p.Name {
				continue
			}
			name, last := lane.Value.Name(), len(all)-1
			if last < 0 || all[last].Pipeline.Name != p.Name || !strings.EqualFold(all[last].Name, name) {
				repair := repairsOf[p.Sink][state.RepairKey(lane.Value.Table)]
				all, last = append(all, Table{Pipeline: p, Name: name, Repair: repair}), last+1
			}
			all[last].Lanes = append(all[last].Lanes, lane)
		}
	}
	return all, nil
}

// UnknownTable is the error of Find for a name that no stored table has.
type UnknownTable struct {
	name  string
	known []string
}

func (u UnknownTable) Error() string {
	const maxShown = 20
	if len(u.known) == 0 {
		return fmt.Sprintf("no table %s has been loaded, nor any other: check that the configuration is the daemon's", u.name)
	}
	return fmt.Sprintf("no table %s has been loaded: there are %s", u.name, strings.Join(u.known[:min(len(u.known), maxShown)], ", "))
}

// Find returns the table of that name, once for each pipeline that loads it. The name may lack the schema if only one
// table has the rest.
func Find(ctx context.Context, pipelines []session.Pipeline, name string) ([]Table, error) {
	all, err := Tables(ctx, pipelines)
	if err != nil {
		return nil, err
	}
	found := slices.DeleteFunc(slices.Clone(all), func(t Table) bool { return !strings.EqualFold(t.Name, name) })
	if len(found) > 0 {
		return found, nil
	}
	found = slices.DeleteFunc(slices.Clone(all), func(t Table) bool { return !strings.EqualFold(t.TargetName().Table, name) })
	if names := namesOf(found); len(names) > 1 {
		return nil, fmt.Errorf("%s may be any of %s: give its schema too", name, strings.Join(names, ", "))
	}
	if len(found) == 0 {
		return nil, UnknownTable{name, namesOf(all)}
	}
	return found, nil
}

func namesOf(tables []Table) (names []string) {
	for _, t := range tables {
		names = append(names, t.Name)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// LoadedTables lists the tables for which a pipeline has stored progress in a target.
func LoadedTables(ctx context.Context, pipeline string, target state.Source) (tables []schema.Name, err error) {
	lanes, err := state.List[state.Lane](ctx, target, state.Lanes)
	for _, lane := range lanes {
		if lane.Value.Pipeline == pipeline && lane.Value.Table.Table != "" {
			tables = append(tables, lane.Value.Table)
		}
	}
	return slices.Compact(tables), err
}

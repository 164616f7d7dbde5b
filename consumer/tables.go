package consumer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schema"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

type storedLane = state.Record[state.Lane]

// eachLane visits the stored lanes of the configured pipelines.
func (c Config) eachLane(ctx context.Context, visit func(Pipeline, storedLane)) error {
	read := map[sinks.Sink][]storedLane{}
	for _, p := range c.Pipelines {
		lanes, known := read[p.Sink]
		if !known {
			var err error
			if lanes, err = state.List[state.Lane](ctx, p.Sink, state.Lanes); err != nil {
				return err
			}
			read[p.Sink] = lanes
		}
		for _, lane := range lanes {
			if lane.Value.Pipeline == p.Name {
				visit(p, lane)
			}
		}
	}
	return nil
}

// table is what one pipeline has stored of one table.
type table struct {
	pipeline Pipeline
	name     string
	lanes    []storedLane
}

func (c Config) tables(ctx context.Context) (all []table, err error) {
	err = c.eachLane(ctx, func(p Pipeline, lane storedLane) {
		name := lane.Value.Name()
		if last := len(all) - 1; last < 0 || all[last].pipeline.Name != p.Name || !strings.EqualFold(all[last].name, name) {
			all = append(all, table{pipeline: p, name: name})
		}
		all[len(all)-1].lanes = append(all[len(all)-1].lanes, lane)
	})
	return all, err
}

type unknownTable struct {
	name  string
	known []string
}

func (u unknownTable) Error() string {
	const most = 20
	if len(u.known) == 0 {
		return fmt.Sprintf("no table %s has been loaded, nor any other: check that the configuration is the daemon's", u.name)
	}
	return fmt.Sprintf("no table %s has been loaded: there are %s", u.name, strings.Join(u.known[:min(len(u.known), most)], ", "))
}

// find returns the table of that name, once for each pipeline that loads it. The schema may be left out where that is clear.
func (c Config) find(ctx context.Context, name string) ([]table, error) {
	all, err := c.tables(ctx)
	if err != nil {
		return nil, err
	}
	names := func(tables []table) (names []string) {
		for _, t := range tables {
			names = append(names, t.name)
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	found := slices.DeleteFunc(slices.Clone(all), func(t table) bool { return !strings.EqualFold(t.name, name) })
	if len(found) == 0 {
		found = slices.DeleteFunc(slices.Clone(all), func(t table) bool { return !strings.EqualFold(t.lanes[0].Value.Table.Table, name) })
		if several := names(found); len(several) > 1 {
			return nil, fmt.Errorf("%s may be any of %s: give its schema too", name, strings.Join(several, ", "))
		}
	}
	if len(found) == 0 {
		return nil, unknownTable{name, names(all)}
	}
	return found, nil
}

// LoadedTables lists those that a pipeline has marks for.
func LoadedTables(ctx context.Context, pipeline string, target state.Source) (tables []schema.Name, err error) {
	lanes, err := state.List[state.Lane](ctx, target, state.Lanes)
	for _, lane := range lanes {
		if lane.Value.Pipeline == pipeline && lane.Value.Table.Table != "" {
			tables = append(tables, lane.Value.Table)
		}
	}
	return slices.Compact(tables), err
}

package consumer

import (
	"cmp"
	"maps"
	"sync"

	"github.com/driftgate/driftgate/sinks/state"
)

// usualMaxTables is a Pipeline's MaxTables unless that is set.
const usualMaxTables = 10_000

// roster is the tables that a pipeline may load. Once it is full it never changes, so that
// a partition's records go the same way however often, and by whichever reader, they are read.
type roster struct {
	most int

	mu  sync.Mutex
	ids map[string]bool
}

func newRoster(most int) *roster {
	return &roster{most: cmp.Or(most, usualMaxTables), ids: map[string]bool{}}
}

func (r *roster) admit(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.ids) < r.most {
		r.ids[id] = true
	}
	return r.ids[id]
}

// with returns the roster for partitions that start now. It has every table that the pipeline has loaded, however many.
func (r *roster) with(pipeline string, stored []storedLane) *roster {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r
	if len(r.ids) >= r.most {
		next = &roster{most: r.most, ids: maps.Clone(r.ids)}
	}
	for _, lane := range stored {
		if lane.Value.Pipeline == pipeline && lane.Value.Table.Table != "" {
			next.ids[state.TableID(lane.Value.Table)] = true
		}
	}
	return next
}

// admits reports whether the table of the record at an offset may have a lane.
func (p *partition) admits(to *destination, offset int64) bool {
	if to.table.Table == "" || p.roster.admit(to.id) {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	_, known := p.known[to.id]
	return known || p.lanes[to.id] != nil || (p.admitted.From <= offset && offset < p.admitted.Until)
}

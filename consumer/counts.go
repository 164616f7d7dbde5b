package consumer

import (
	"maps"
	"time"

	"github.com/driftgate/driftgate/events"
)

// Counts is what one instance has done to one table since it started.
type Counts struct {
	Pipeline, Table                       string
	Rows, Batches, DeadLetters, LockWaits int64
	Drift                                 map[Drift]int64
}

// Drift is a type of change, and what came of it.
type Drift struct{ ChangeType, Outcome string }

type tableName struct{ pipeline, name string }

func (t *tally) count(pipeline, table string, add func(*Counts)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	name := tableName{pipeline, table}
	if t.tables[name] == nil {
		t.tables[name] = &Counts{Pipeline: pipeline, Table: table, Drift: map[Drift]int64{}}
	}
	add(t.tables[name])
}

func (t *tally) Loaded(pipeline, table string, rows, deadLetters int) {
	t.count(pipeline, table, func(c *Counts) {
		c.Rows, c.DeadLetters, c.Batches = c.Rows+int64(rows), c.DeadLetters+int64(deadLetters), c.Batches+1
		t.rows, t.deadLetters, t.committed[pipeline] = t.rows+int64(rows), t.deadLetters+int64(deadLetters), time.Now()
	})
}

func (t *tally) Waited(pipeline, table string) {
	t.count(pipeline, table, func(c *Counts) { c.LockWaits++ })
}

func (t *tally) countDrift(r events.DriftReport) {
	if r.Drift.TablesDrifted == 0 {
		return
	}
	t.count(r.Pipeline, r.Table, func(c *Counts) {
		for _, change := range r.Changes {
			c.Drift[Drift{change.ChangeType, r.Outcome}]++
		}
	})
}

func (t *tally) counts() (all []Counts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.tables {
		all = append(all, *c)
		all[len(all)-1].Drift = maps.Clone(c.Drift)
	}
	return all
}

func (t *tally) lastCommit(pipeline string) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.committed[pipeline]
}

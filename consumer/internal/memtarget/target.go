// Package memtarget is a database in memory, for the simulation and for unit tests. It keeps the sink contract to the
// letter, and remembers all that was done to it. No part of the binary imports it.
package memtarget

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// RemedyScript is the format of the scripts that Remedy returns. Its number is an index in Target.Remedies.
const RemedyScript = "-- remedy %d"

// Target is the database. A write has two steps, so that a test can delay, drop or repeat the second: a method
// prepares it, and the Transaction that this returns commits it.
type Target struct {
	// Mu guards the fields. Nothing waits while it is held, because a simulated clock stands still while anything waits
	// for a mutex.
	Mu     sync.Mutex
	Tables map[string]*Table     // by name
	Lanes  map[string]state.Lane // the stored lanes, decoded, by key
	// Large has the tables whose rewrite overruns any lock budget.
	Large    map[string]bool
	Remedies []Remedy

	// DDL has every statement that has run, and Holds each held lane as it was stored.
	DDL   []string
	Holds []state.Lane
	// Defects has what a real database would have refused, or changed.
	Defects []string
	// Moved is the time of the latest write to a lane.
	Moved time.Time

	dialect sinks.Dialect
	entries map[string]state.Entry
}

// New returns an empty database that speaks a dialect.
func New(dialect sinks.Dialect) *Target {
	return &Target{
		Tables: map[string]*Table{}, Lanes: map[string]state.Lane{}, Large: map[string]bool{},
		dialect: dialect, entries: map[string]state.Entry{},
	}
}

// Remedy is a plan that a person was given a script for, and the table as it was then.
type Remedy struct {
	Seen schema.Table
	Plan evolution.Plan
}

// Transaction is the last step of a write. It may be run late, or twice.
type Transaction func() error

// Table returns the table of that name, which may not exist. The caller holds Mu.
func (t *Target) Table(name schema.Name) *Table {
	if t.Tables[name.Table] == nil {
		t.Tables[name.Table] = &Table{Table: schema.Table{Name: name}, Landed: map[string]int{}}
	}
	return t.Tables[name.Table]
}

// PrepareRecord returns the transaction of sinks.Sink.Record.
func (t *Target) PrepareRecord(u state.Update) Transaction { return t.write(u, schema.Table{}, nil) }

// PrepareAlter returns the transaction of sinks.Sink.Alter.
func (t *Target) PrepareAlter(a sinks.Alteration, u state.Update) Transaction {
	return t.write(u, a.Seen, func(to *Table) error {
		rewrites := slices.ContainsFunc(a.DDL, func(s evolution.Statement) bool { return s.Risk == evolution.Blocking })
		if rewrites && t.Large[to.Name.Table] && !a.MayBlock {
			return sinks.ErrOverrun
		}
		if !a.Seen.Exists {
			to.Remembered = nil
		}
		to.Become(a.After)
		t.DDL = append(t.DDL, evolution.SQL(a.DDL)...)
		return nil
	})
}

// write returns a transaction that stores u, and runs change, if there is one, on the table that was seen.
func (t *Target) write(u state.Update, seen schema.Table, change func(*Table) error) Transaction {
	return func() error {
		t.Mu.Lock()
		defer t.Mu.Unlock()
		for _, e := range u {
			if e.Version != state.AnyVersion && e.Version != t.entries[e.Key].Version {
				return sinks.ErrFenced
			}
		}
		if change != nil {
			if !t.Table(seen.Name).Equal(seen) {
				return sinks.ErrStale
			}
			if err := change(t.Table(seen.Name)); err != nil {
				return err
			}
		}
		for _, e := range u {
			t.store(e)
		}
		return nil
	}
}

func (t *Target) store(e state.Entry) {
	e.Version = t.entries[e.Key].Version + 1
	t.entries[e.Key] = e
	if e.Value == nil {
		delete(t.entries, e.Key)
	}
	if lane, ok := LaneIn(e); ok {
		t.Lanes[e.Key], t.Moved = lane, time.Now()
		if lane.Hold != nil {
			t.Holds = append(t.Holds, lane)
		}
	}
}

// LaneIn decodes an entry, if it is a lane.
func LaneIn(e state.Entry) (lane state.Lane, ok bool) {
	ok = strings.HasPrefix(e.Key, state.Lanes) && json.Unmarshal(e.Value, &lane) == nil
	return lane, ok
}

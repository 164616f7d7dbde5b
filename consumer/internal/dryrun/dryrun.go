// Package dryrun is a sink that reads a real target and keeps every change in memory, so that `driftgate plan` runs the
// same code as a real load.
package dryrun

import (
	"context"
	"sync"
	"time"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// Sink implements sinks.Sink over a sinks.Reader.
type Sink struct {
	sinks.Reader

	mu      sync.Mutex
	entries entryTree
	tables  map[string]*table // by state.TableID; only those that would have changed
}

type table struct {
	schema.Table
	hasRows *bool // nil if the target knows
	// latest has, by stream, the position of the last row that would have been added.
	latest map[string]string
}

// New takes a snapshot of the target's state. It leaves out the reports, which no decision reads.
func New(ctx context.Context, target sinks.Reader, pipelines []string) (*Sink, error) {
	s := &Sink{Reader: target, tables: map[string]*table{}}
	var prefixes []string
	for _, name := range pipelines {
		prefixes = append(prefixes, state.FloorsOf(name))
	}
	for _, prefix := range append(prefixes, state.Lanes, state.Tables) {
		entries, err := target.List(ctx, prefix)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			s.entries.put(e)
		}
	}
	return s, nil
}

// List implements state.Source.
func (s *Sink) List(_ context.Context, prefix string) ([]state.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entries.list(prefix), nil
}

func (s *Sink) changed(name schema.Name) (table, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tables[state.TableID(name)]; t != nil {
		return *t, true
	}
	return table{}, false
}

// Inspect implements sinks.Reader.
func (s *Sink) Inspect(ctx context.Context, name schema.Name) (schema.Table, error) {
	if t, ok := s.changed(name); ok {
		return t.Table, nil
	}
	return s.Reader.Inspect(ctx, name)
}

// HasRows implements sinks.Reader.
func (s *Sink) HasRows(ctx context.Context, name schema.Name) (bool, error) {
	if t, _ := s.changed(name); t.hasRows != nil {
		return *t.hasRows, nil
	}
	return s.Reader.HasRows(ctx, name)
}

// write applies u and change. It fails, as a real sink would, if the state or the table has changed since it was read.
func (s *Sink) write(seen *schema.Table, u state.Update, change func(*table)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range u {
		if e.Version != state.AnyVersion && e.Version != s.entries.version(e.Key) {
			return sinks.ErrFenced
		}
	}
	if seen != nil {
		id := state.TableID(seen.Name)
		if s.tables[id] == nil {
			s.tables[id] = &table{Table: *seen}
		}
		if !s.tables[id].Equal(*seen) {
			return sinks.ErrStale
		}
		change(s.tables[id])
	}
	for _, e := range u {
		e.Version = s.entries.version(e.Key) + 1
		s.entries.put(e)
	}
	return nil
}

// Record implements sinks.Sink.
func (s *Sink) Record(_ context.Context, u state.Update) error { return s.write(nil, u, nil) }

// Drop implements sinks.Sink.
func (s *Sink) Drop(ctx context.Context, _ schema.Name, _ time.Duration, u state.Update) error {
	return s.Record(ctx, u)
}

// Alter implements sinks.Sink.
func (s *Sink) Alter(_ context.Context, a sinks.Alteration, u state.Update) error {
	return s.write(&a.Seen, u, func(t *table) {
		t.Table = a.After
		if !a.Seen.Exists {
			t.hasRows = new(false)
		}
	})
}

// Package deadline says how long the consumer waits for a target. Its Sink gives every call a deadline, so that a
// connection which swallows everything and never breaks is an outage like any other.
package deadline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// ErrNoAnswer is the error of a call that overran its deadline.
var ErrNoAnswer = errors.New("the target has not answered")

// wholeTable is how many times longer a call may take if it reads or writes all of a table.
const wholeTable = 120

// Sink implements sinks.Sink, and the optional interfaces, over another.
type Sink struct {
	sinks.Sink
	timeout time.Duration

	mu      sync.Mutex
	history map[string]history // by kind of call; it has only the kinds that were slow or overran
}

// New gives calls timeout. One that overruns gets twice as long the next time, since it may only be slow.
func New(sink sinks.Sink, timeout time.Duration) *Sink {
	return &Sink{Sink: sink, timeout: timeout, history: map[string]history{}}
}

func (s *Sink) within(ctx context.Context, kind string, usual time.Duration, call func(context.Context) error) error {
	s.mu.Lock()
	limit := s.history[kind].limit(usual)
	s.mu.Unlock()
	start := time.Now()
	bounded, cancel := context.WithDeadline(ctx, start.Add(limit))
	defer cancel()
	err := call(bounded)
	took := time.Since(start)

	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.history[kind]
	if err == nil {
		h.succeeded(took, usual)
	} else if took >= limit && ctx.Err() == nil {
		h.overran()
		err = fmt.Errorf("%w within %s (target_timeout)", ErrNoAnswer, limit)
	}
	if h == (history{}) {
		delete(s.history, kind)
	} else {
		s.history[kind] = h
	}
	return err
}

func ask[T any](ctx context.Context, s *Sink, call func(context.Context) (T, error)) (answer T, err error) {
	err = s.within(ctx, "read", s.timeout, func(ctx context.Context) error {
		answer, err = call(ctx)
		return err
	})
	return answer, err
}

// List implements state.Source.
func (s *Sink) List(ctx context.Context, prefix string) ([]state.Entry, error) {
	return ask(ctx, s, func(ctx context.Context) ([]state.Entry, error) { return s.Sink.List(ctx, prefix) })
}

// Inspect implements sinks.Reader.
func (s *Sink) Inspect(ctx context.Context, name schema.Name) (schema.Table, error) {
	return ask(ctx, s, func(ctx context.Context) (schema.Table, error) { return s.Sink.Inspect(ctx, name) })
}

// HasRows implements sinks.Reader.
func (s *Sink) HasRows(ctx context.Context, name schema.Name) (bool, error) {
	return ask(ctx, s, func(ctx context.Context) (bool, error) { return s.Sink.HasRows(ctx, name) })
}

// Remedy implements sinks.Reader.
func (s *Sink) Remedy(ctx context.Context, table schema.Table, plan evolution.Plan) (string, error) {
	return ask(ctx, s, func(ctx context.Context) (string, error) { return s.Sink.Remedy(ctx, table, plan) })
}

// Record implements sinks.Sink.
func (s *Sink) Record(ctx context.Context, u state.Update) error {
	return s.within(ctx, "record", s.timeout, func(ctx context.Context) error { return s.Sink.Record(ctx, u) })
}

// Drop implements sinks.Sink.
func (s *Sink) Drop(ctx context.Context, retired schema.Name, budget time.Duration, u state.Update) error {
	return s.within(ctx, "drop", s.timeout+budget, func(ctx context.Context) error { return s.Sink.Drop(ctx, retired, budget, u) })
}

// Alter implements sinks.Sink. A rewrite that a person allowed takes as long as it takes.
func (s *Sink) Alter(ctx context.Context, a sinks.Alteration, u state.Update) error {
	if a.MayBlock {
		return s.Sink.Alter(ctx, a, u)
	}
	alter := func(ctx context.Context) error { return s.Sink.Alter(ctx, a, u) }
	return s.within(ctx, "alter "+a.Seen.Name.String(), s.timeout+a.Budget, alter)
}

// Load implements sinks.Sink.
func (s *Sink) Load(ctx context.Context, l sinks.Load, u state.Update) error {
	kind, limit := "load ", s.timeout+l.Budget
	if l.ReplaceAll || l.Rebuild != nil || len(l.ReplaceBy) > 0 || l.Truncate != "" || l.Sweep != nil || l.Forget != nil {
		kind, limit = "replace ", limit*wholeTable
	}
	return s.within(ctx, kind+l.Seen.Name.String(), limit, func(ctx context.Context) error { return s.Sink.Load(ctx, l, u) })
}

// Expand implements sinks.Expander. It resumes, so little is lost if it is cut short.
func (s *Sink) Expand(
	ctx context.Context, seen schema.Table, widenings []evolution.Change, budget time.Duration, progress sinks.Progress,
) (done sinks.Expansion, err error) {
	err = s.within(ctx, "expand "+seen.Name.String(), wholeTable*s.timeout, func(ctx context.Context) error {
		done, err = sinks.Expand(ctx, s.Sink, seen, widenings, budget, progress)
		return err
	})
	return done, err
}

// Finish implements sinks.Finisher.
func (s *Sink) Finish(ctx context.Context) error {
	if finisher, ok := s.Sink.(sinks.Finisher); ok {
		return s.within(ctx, "finish", s.timeout, finisher.Finish)
	}
	return nil
}

// Pace returns that of the wrapped sink.
func (s *Sink) Pace() sinks.Pace { return sinks.PaceOf(s.Sink) }

package simulation

import (
	"context"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/driftgate/driftgate/consumer/internal/memtarget"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// rewriting is a sink that changes each update before it is written.
type rewriting struct {
	sinks.Sink
	rewrite func(state.Update) state.Update
}

func (s rewriting) Alter(ctx context.Context, a sinks.Alteration, u state.Update) error {
	return s.Sink.Alter(ctx, a, s.rewrite(slices.Clone(u)))
}

func (s rewriting) Load(ctx context.Context, l sinks.Load, u state.Update) error {
	return s.Sink.Load(ctx, l, s.rewrite(slices.Clone(u)))
}

func (s rewriting) Record(ctx context.Context, u state.Update) error {
	return s.Sink.Record(ctx, s.rewrite(slices.Clone(u)))
}

func withoutCompareAndSet(sink sinks.Sink) sinks.Sink {
	return &rewriting{sink, func(u state.Update) state.Update {
		for i := range u {
			u[i].Version = state.AnyVersion
		}
		return u
	}}
}

func fencingOnlyLoneMarks(sink sinks.Sink) sinks.Sink {
	return &rewriting{sink, func(u state.Update) state.Update {
		if marks := marksIn(u); len(marks) > 1 {
			for _, i := range marks {
				u[i].Version = state.AnyVersion
			}
		}
		return u
	}}
}

func droppingTheSecondMark(sink sinks.Sink) sinks.Sink {
	return &rewriting{sink, func(u state.Update) state.Update {
		if marks := marksIn(u); len(marks) > 1 {
			return slices.Delete(u, marks[1], marks[1]+1)
		}
		return u
	}}
}

func withoutOutbox(sink sinks.Sink) sinks.Sink {
	return &rewriting{sink, func(u state.Update) state.Update {
		return slices.DeleteFunc(u, func(e state.Entry) bool { return strings.HasPrefix(e.Key, state.Outbox) })
	}}
}

// loading is a sink with a Load of its own.
type loading struct {
	sinks.Sink
	load func(context.Context, sinks.Load, state.Update) error
}

func (s loading) Load(ctx context.Context, l sinks.Load, u state.Update) error {
	return s.load(ctx, l, u)
}

func markBeforeRows(sink sinks.Sink) sinks.Sink {
	return &loading{sink, func(ctx context.Context, l sinks.Load, u state.Update) error {
		if err := sink.Record(ctx, u); err != nil {
			return err
		}
		return sink.Load(ctx, l, nil)
	}}
}

func markAfterRows(sink sinks.Sink) sinks.Sink {
	return &loading{sink, func(ctx context.Context, l sinks.Load, u state.Update) error {
		if err := sink.Load(ctx, l, nil); err != nil {
			return err
		}
		return sink.Record(ctx, u)
	}}
}

func ignoringVersions(sink sinks.Sink) sinks.Sink {
	return &loading{sink, func(ctx context.Context, l sinks.Load, u state.Update) error {
		l.Version = ""
		return sink.Load(ctx, l, u)
	}}
}

func ignoringPositions(sink sinks.Sink) sinks.Sink {
	return &loading{sink, func(ctx context.Context, l sinks.Load, u state.Update) error {
		if l.Truncate == "" {
			l.Position = ""
		}
		return sink.Load(ctx, l, u)
	}}
}

func forgettingDeletes(sink sinks.Sink) sinks.Sink {
	return &loading{sink, func(ctx context.Context, l sinks.Load, u state.Update) error {
		l.Forget = &sinks.Forget{All: true}
		return sink.Load(ctx, l, u)
	}}
}

func swallowingRefusals(sink sinks.Sink) sinks.Sink {
	return &loading{sink, func(ctx context.Context, l sinks.Load, u state.Update) error {
		parts := l.Parts
		l.Parts = func(yield func(sinks.Part, error) bool) {
			for part, err := range parts {
				part.Skip = map[int]bool{}
				for i := 0; err == nil && i < part.Batch.Len(); i++ {
					part.Skip[i] = memtarget.CellsOf(part, i).Refused()
				}
				if !yield(part, err) {
					return
				}
			}
		}
		return sink.Load(ctx, l, u)
	}}
}

// The scenarios are drawn as any others are. The one that shows a flaw must pass without it.
func TestAFlawedSinkIsFoundOut(t *testing.T) {
	drawn, crowded := scenarios(extracts, spread, oneRow), crowdedScenarios()
	for name, flaw := range map[string]struct {
		wrap    func(sinks.Sink) sinks.Sink
		promise string
		from    *rapid.Generator[scenario]
	}{
		"no compare-and-set":        {withoutCompareAndSet, once, drawn},
		"shared commits not fenced": {fencingOnlyLoneMarks, once, crowded},
		"a mark of two dropped":     {droppingTheSecondMark, once, crowded},
		"the mark before the rows":  {markBeforeRows, whole, drawn},
		"the mark after the rows":   {markAfterRows, once, drawn},
		"versions ignored":          {ignoringVersions, exact, drawn},
		"positions ignored":         {ignoringPositions, exact, changeScenarios()},
		"deletes forgotten":         {forgettingDeletes, exact, changeScenarios()},
		"refused rows swallowed":    {swallowingRefusals, lettered, drawn},
		"reports never relayed":     {withoutOutbox, published, drawn},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const seeds = 100
			for seed := range seeds {
				s := flaw.from.Example(seed)
				if _, broken := play(t, s, flaw.wrap); broken == nil || broken.promise != flaw.promise {
					continue
				}
				if w, broken := play(t, s, nil); broken != nil {
					t.Fatal(w.account(s, broken))
				}
				t.Logf("found by seed %d", seed)
				return
			}
			t.Errorf("%d scenarios have not broken the promise that %s", seeds, flaw.promise)
		})
	}
}

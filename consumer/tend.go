package consumer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

const (
	tendEvery     = time.Second
	tendIdleEvery = 3 * time.Second
	sweepEvery    = time.Hour
	// relayEvery finds the reports that a command or a killed instance left. Our own go at once.
	relayEvery = 2 * time.Second
)

// trouble tells of a failure that is being retried: when it starts, now and then while it lasts, and when it ends.
type trouble struct {
	log  *slog.Logger
	what string

	mu          sync.Mutex
	reason      string
	since, told time.Time
}

func newTrouble(log *slog.Logger, what string) *trouble { return &trouble{log: log, what: what} }

// note takes the result of an attempt, and pauses after a failure.
func (t *trouble) note(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	if t.record(err); err != nil {
		pause(ctx, tendEvery, nil)
	}
}

func (t *trouble) record(err error) {
	const remindEvery = 30 * time.Second
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		if t.reason != "" {
			t.log.Info(t.what + " no longer")
		}
		t.reason, t.since, t.told = "", time.Time{}, time.Time{}
		return
	}
	if t.reason, t.since = t.what+": "+err.Error(), cmp.Or(t.since, time.Now()); time.Since(t.told) > remindEvery {
		t.log.Warn(t.what, "reason", err, "since", t.since.Format(time.RFC3339))
		t.told = time.Now()
	}
}

// state returns "" while all is well.
func (t *trouble) state() (reason string, since time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reason, t.since
}

// pause reports whether ctx is still alive after the time has passed or wake has fired.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// paced is d, or longer if one of the targets wants to be called less often.
func paced(d time.Duration, targets ...sinks.Sink) time.Duration {
	for _, sink := range targets {
		d = max(d, sinks.PaceOf(sink).Poll)
	}
	return d
}

// lastCall is the context for one of the last writes to targets. One that has a pace is also slow to answer.
func lastCall(ctx context.Context, targets ...sinks.Sink) (context.Context, context.CancelFunc) {
	patience := shutdownPatience
	if paced(0, targets...) > 0 {
		patience = 30 * time.Second
	}
	return context.WithTimeout(context.WithoutCancel(ctx), patience)
}

// tend stores floors as they move, and follows resets. It fails only if a newer release has taken the state over.
func (p *pipeline) tend(ctx context.Context) error {
	var resets int64
	for tended := time.Now(); pause(ctx, paced(tendEvery, p.Sink), nil); {
		if reason, _ := p.tending.state(); reason == "" && time.Since(tended) < tendIdleEvery && !p.floorsMoved() {
			continue
		}
		tended = time.Now()
		_, err := state.CheckFormat(ctx, p.Sink)
		if isNewerFormat(err) {
			return err
		}
		if err == nil && !p.draining {
			resets, err = p.followResets(ctx, resets)
		}
		if err == nil {
			err = p.saveFloors(ctx, p.current())
		}
		p.tending.note(ctx, err)
	}
	return nil
}

func (p *pipeline) followResets(ctx context.Context, seen int64) (int64, error) {
	signal, err := state.Get[time.Time](ctx, p.Sink, state.ResetsKey)
	if err != nil || signal.Version == seen {
		return seen, err
	}
	lanes, err := state.List[state.Lane](ctx, p.Sink, state.Lanes)
	if err != nil {
		return seen, err
	}
	for _, part := range p.current() {
		part.follow(lanes)
	}
	return signal.Version, nil
}

// sweep drops the tables that a recreate set aside, once their time is up.
func sweep(ctx context.Context, sink sinks.Sink, log *slog.Logger) error {
	retired, err := state.List[state.Retired](ctx, sink, state.RetiredTables)
	for _, record := range retired {
		if err != nil || time.Now().Before(record.Value.Until) {
			continue
		}
		const budget = 200 * time.Millisecond
		err = sink.Drop(ctx, record.Value.Name, budget, state.Update{record.Delete()})
		switch {
		case err == nil:
			log.Info("dropped a table that was recreated a week ago", "table", record.Value.Name.String())
		case sinks.IsDenied(err) || errors.Is(err, sinks.ErrBusy):
			log.Warn("keeping an old table that is still in use", "table", record.Value.Name.String(), "reason", err)
			err = nil
		case errors.Is(err, sinks.ErrFenced):
			err = nil
		}
	}
	return err
}

func isNewerFormat(err error) bool {
	_, newer := errors.AsType[state.NewerFormat](err)
	return newer
}

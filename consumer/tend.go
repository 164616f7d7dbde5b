package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/driftgate/driftgate/sinks/state"
)

const (
	tendEvery     = time.Second
	tendIdleEvery = 3 * time.Second
	sweepEvery    = time.Hour
	// relayEvery finds the reports that a command or a killed instance left. Our own go at once.
	relayEvery = 2 * time.Second
)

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

func isNewerFormat(err error) bool {
	_, newer := errors.AsType[state.NewerFormat](err)
	return newer
}

package consumer

import (
	"context"
	"errors"
	"fmt"

	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/sinks"
)

func (s *session) eachTarget(do func(sinks.Sink) error) (err error) {
	for _, sink := range s.targets() {
		err = errors.Join(err, do(sink))
	}
	return err
}

func (s *session) relayOnce(ctx context.Context) error {
	if err := s.eachTarget(func(sink sinks.Sink) error { return s.outbox.Relay(ctx, sink) }); err != nil {
		return fmt.Errorf("relaying reports, which stay in the ledger: %w", err)
	}
	return nil
}

func (s *session) relay(ctx context.Context) {
	trouble := newTrouble(s.Log, "the reports topic is waiting")
	for pause(ctx, paced(relayEvery, s.targets()...), s.tally.reported) {
		// An attempt under way is finished, or its reports would be sent twice.
		attempt, done := gate.Lingering(ctx)
		trouble.note(ctx, s.relayOnce(attempt))
		done()
	}
}

func (s *session) finishLoads(ctx context.Context) error {
	return s.eachTarget(func(sink sinks.Sink) error {
		if finisher, ok := sink.(sinks.Finisher); ok {
			return finisher.Finish(ctx)
		}
		return nil
	})
}

func (s *session) finishOften(ctx context.Context) {
	trouble := newTrouble(s.Log, "committed rows are waiting")
	for alive := true; alive; alive = pause(ctx, paced(relayEvery, s.targets()...), nil) {
		trouble.note(ctx, s.finishLoads(ctx))
	}
}

func (s *session) sweep(ctx context.Context) error {
	err := s.eachTarget(func(sink sinks.Sink) error { return sweep(ctx, sink, s.Log) })
	for _, p := range s.Pipelines {
		err = errors.Join(err, s.forgetTopics(ctx, p))
	}
	return err
}

func (s *session) sweepOften(ctx context.Context) {
	trouble := newTrouble(s.Log, "clearing away old tables and marks is waiting")
	for alive := true; alive; alive = pause(ctx, sweepEvery, nil) {
		trouble.note(ctx, s.sweep(ctx))
	}
}

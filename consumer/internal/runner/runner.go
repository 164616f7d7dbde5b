// Package runner runs the ingest engine together with the work that belongs to no pipeline: relaying reports,
// finishing interrupted loads and resyncs, and cleaning up.
package runner

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/admin"
	"github.com/driftgate/driftgate/consumer/internal/deadline"
	"github.com/driftgate/driftgate/consumer/internal/ingest"
	"github.com/driftgate/driftgate/consumer/internal/resync"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/internal/retry"
)

const (
	// pollEvery is how soon the reports and the loads are found that a command or a killed instance has left.
	// This instance's own reports are relayed at once.
	pollEvery     = 2 * time.Second
	cleanUpEvery  = time.Hour
	progressEvery = 250 * time.Millisecond
)

// Progress is how far a drain has come.
type Progress struct {
	Rows      int64
	Remaining int64 // the offsets that are not yet loaded
}

// Run runs the engine of a session that has an outbox, until ctx ends or its drain is over. Then it relays the last
// reports. progress, if not nil, is called now and then, from one goroutine.
func Run(ctx context.Context, s *session.Session, engine *ingest.Engine, progress func(Progress)) error {
	if s.Mode == session.Drain {
		if err := admin.CleanUp(ctx, s); err != nil {
			return err
		}
	}
	background, stop := context.WithCancel(ctx)
	var loops sync.WaitGroup
	loops.Go(func() { relayLoop(background, s) })
	loops.Go(func() { finishLoop(background, s) })
	supervisor := resync.NewSupervisor(s)
	loops.Go(func() { resyncLoop(background, s, supervisor) })
	if s.Mode == session.Daemon {
		loops.Go(func() { cleanUpLoop(background, s) })
		loops.Go(func() { backlogLoop(background, s) })
	}
	if progress != nil {
		loops.Go(func() { progressLoop(background, s, engine, progress) })
	}
	err := engine.Run(ctx)
	stop()
	loops.Wait()
	if ingest.IsNewerFormat(err) {
		return err
	}
	if ctx.Err() == nil {
		return errors.Join(err, s.FinishLoads(ctx), supervisor.Settle(ctx), mergeOwnBacklogs(ctx, s), s.RelayReports(ctx))
	}
	// At a shutdown, unfinished loads are left to the partitions' next owner.
	last, cancel := deadline.ForLastWrite(ctx, session.Targets(s.Config)...)
	defer cancel()
	return errors.Join(err, s.RelayReports(last))
}

func pollInterval(s *session.Session) time.Duration {
	return deadline.Paced(pollEvery, session.Targets(s.Config)...)
}

func relayLoop(ctx context.Context, s *session.Session) {
	failures := session.NewRetryLog(s.Log, "the reports topic is waiting")
	for retry.SleepOrWake(ctx, pollInterval(s), s.Stats.NewReports()) == nil {
		// An attempt that is under way at shutdown is finished, or its reports would be sent twice.
		attempt, cancel := deadline.WithGrace(ctx)
		failures.RecordAndPause(ctx, s.RelayReports(attempt))
		cancel()
	}
}

func finishLoop(ctx context.Context, s *session.Session) {
	failures := session.NewRetryLog(s.Log, "committed rows are waiting")
	for {
		failures.RecordAndPause(ctx, s.FinishLoads(ctx))
		if retry.Sleep(ctx, pollInterval(s)) != nil {
			return
		}
	}
}

func resyncLoop(ctx context.Context, s *session.Session, supervisor *resync.Supervisor) {
	failures := session.NewRetryLog(s.Log, "a resync is waiting")
	for {
		failures.RecordAndPause(ctx, supervisor.Advance(ctx))
		if retry.Sleep(ctx, pollInterval(s)) != nil {
			return
		}
	}
}

func cleanUpLoop(ctx context.Context, s *session.Session) {
	failures := session.NewRetryLog(s.Log, "clearing away old tables and marks is waiting")
	for {
		failures.RecordAndPause(ctx, admin.CleanUp(ctx, s))
		if retry.Sleep(ctx, cleanUpEvery) != nil {
			return
		}
	}
}

func progressLoop(ctx context.Context, s *session.Session, engine *ingest.Engine, progress func(Progress)) {
	for retry.Sleep(ctx, progressEvery) == nil {
		rows, _ := s.Stats.Totals()
		progress(Progress{Rows: rows, Remaining: engine.Remaining()})
	}
}

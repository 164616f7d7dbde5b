package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// Readers queue behind DDL for as long as it waits for its lock or runs, even if it then fails. So after a failed
// attempt the whole table pauses its DDL. The pause is stored in the target, where every instance finds it.

const (
	// pauseFactor is how many times longer a pause is than the attempt before it. It keeps the time for which readers
	// wait under a tenth.
	pauseFactor = 12
	// maxPauseBudgets bounds a stored pause, in lock budgets. A longer one comes from a clock that is wrong.
	maxPauseBudgets = 10 * pauseFactor
)

var errOtherLaneAlters = fmt.Errorf("%w, while another partition changes it", sinks.ErrBusy)

// ddlPause is the stored record of a table whose last attempt at DDL has failed.
type ddlPause struct {
	// Until is when the next attempt may be made. An instance that makes it first moves this on, to keep the others out.
	Until time.Time `json:"until"`
	// Overran identifies the attempt if it has led to a lock_budget hold, and Reason is that hold's. Other lanes with
	// the same plan then hold without an attempt of their own.
	Overran string `json:"overran,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// pausedError stands for an attempt that was not made, because one has just failed to get the lock.
type pausedError struct{ until time.Time }

func (pausedError) Error() string { return sinks.ErrBusy.Error() }
func (pausedError) Unwrap() error { return sinks.ErrBusy }

// paceDDL calls attempt, which alters a table that has readers, unless the table's DDL is paused or already running.
func (g *Gate) paceDDL(ctx context.Context, d *plan.Decision, a sinks.Alteration, attempt func() error) error {
	if !g.writer.altering.TryLock() {
		return errOtherLaneAlters
	}
	defer g.writer.altering.Unlock()
	id := decode.Fingerprint(a)
	claimed, err := g.claimAttempt(ctx, d, a, id)
	if err != nil {
		return err
	}
	began := time.Now()
	failure := attempt()
	length := pauseFactor * min(time.Since(began), a.Budget)

	block, blocked := errors.AsType[*plan.Block](failure)
	switch {
	case errors.Is(failure, sinks.ErrBusy):
		err = g.storePause(ctx, claimed, length, ddlPause{})
	case blocked && block.Cause == plan.LockBudget:
		err = g.storePause(ctx, claimed, length, ddlPause{Overran: id, Reason: block.Reason})
	case claimed.Version > 0:
		err = g.Sink.Record(ctx, state.Update{{Key: claimed.Key, Version: state.AnyVersion}})
	}
	return cmp.Or(err, failure)
}

// claimAttempt returns the table's pause as this gate has left it, if the gate may make the attempt of that id now.
// A table with no stored pause needs no claim, so that DDL which gets its lock costs no further write.
func (g *Gate) claimAttempt(
	ctx context.Context, d *plan.Decision, a sinks.Alteration, id string,
) (state.Record[ddlPause], error) {
	stored, err := state.Get[ddlPause](ctx, g.Sink, "ddl-pause/"+state.TableID(g.name))
	if err != nil || stored.Version == 0 {
		return stored, err
	}
	pause, left := stored.Value, time.Until(stored.Value.Until)
	switch {
	case left <= 0 || left > maxPauseBudgets*a.Budget:
	case pause.Overran == id:
		return stored, d.Block(plan.LockBudget, pause.Reason, plan.ByInspecting)
	case pause.Overran == "":
		return stored, pausedError{pause.Until}
	}
	stored.Value = ddlPause{Until: time.Now().UTC().Add((1 + pauseFactor) * a.Budget)}
	err = g.Sink.Record(ctx, state.Update{stored.Put()})
	stored.Version++
	return stored, err
}

// storePause pauses the table's DDL for a length of time. If another instance has failed meanwhile, the pauses add up.
func (g *Gate) storePause(ctx context.Context, claimed state.Record[ddlPause], length time.Duration, pause ddlPause) error {
	for {
		stored, err := state.Get[ddlPause](ctx, g.Sink, claimed.Key)
		if err != nil {
			return err
		}
		pause.Until = time.Now().UTC().Add(length)
		if stored.Version != claimed.Version {
			pause.Until = pause.Until.Add(max(time.Until(stored.Value.Until), 0))
		}
		stored.Value = pause
		if err := g.Sink.Record(ctx, state.Update{stored.Put()}); !errors.Is(err, sinks.ErrFenced) {
			return err
		}
	}
}

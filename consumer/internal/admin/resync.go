package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/ledger"
	"github.com/driftgate/driftgate/consumer/internal/resync"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/status"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/sinks/state"
)

// Resync begins, finishes or cancels a table's resync. The daemon, or a drain, takes all the other steps.
func Resync(ctx context.Context, config session.Config, request resync.Request) (result resync.Result, err error) {
	err = intervene(ctx, config, func(s *session.Session) error {
		tables, err := status.Find(ctx, s.Pipelines, request.Table)
		if err != nil {
			return err
		}
		// A table of several pipelines cannot have a resync, and its doubts are the same for each.
		t := tables[max(slices.IndexFunc(tables, func(t status.Table) bool { return t.Resync() != nil }), 0)]
		err = retryConflicts(ctx, func() (err error) {
			result, err = resync.Do(ctx, s, t.Pipeline, t.TargetName(), request)
			return err
		})
		if err != nil || result.SignalTopic == "" {
			return err
		}
		if err := resync.SendSignals(ctx, s, t.Pipeline, t.TargetName()); err != nil {
			return fmt.Errorf("%w; the resync has begun, and a daemon tries again, as this command does if it is repeated", err)
		}
		return nil
	})
	return result, err
}

// resyncHold returns the hold of a table's resync if the approval is meant for it, or nil.
func resyncHold(t status.Table, approval Approval) *state.Hold {
	r := t.Resync()
	if r == nil || !approval.covers(r.Hold) {
		return nil
	}
	return r.Hold
}

// approveResync stores an approval with the hold of a table's resync, as long as that is the hold that was found.
func approveResync(ctx context.Context, t status.Table, approval Approval) (reports []events.DriftReport, err error) {
	held := ledger.HeldReport(t.Resync().Hold)
	err = retryConflicts(ctx, func() error {
		repair, err := state.Get[state.Repair](ctx, t.Pipeline.Sink, state.RepairKey(t.TargetName()))
		if err != nil {
			return err
		}
		r := repair.Value.Resync
		if r == nil || r.Hold == nil || ledger.HeldReport(r.Hold).ID != held.ID {
			return errHoldChanged
		}
		r.Hold.Approval = &state.Approval{As: approval.As, Cause: r.Hold.Cause, By: approval.By, At: time.Now().UTC()}
		reason := fmt.Sprintf("%s approved the hold of report %s as %s", approval.By, held.ID, approval.As)
		reports = []events.DriftReport{ledger.FollowUpReport(t.Lanes[0].Value, r.Hold, events.Noted, reason)}
		reports[0].Origin = held.Origin
		return storeWithReports(ctx, t, state.Update{repair.Put()}, reports)
	})
	if err != nil {
		return nil, err
	}
	return reports, nil
}

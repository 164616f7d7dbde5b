package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/ledger"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/status"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/sinks/state"
)

// Approval is a person's answer to the holds of some tables.
type Approval struct {
	Tables []string // None means every table that is held.
	As     string   // rename, convert, apply, new_column, ignore, recreate or skip
	Report string   // If set, only the holds that these reports announced are approved. Commas separate their ids.
	By     string
}

// How has the details of an Approval.
type How struct {
	Renames         []string // each is OLD=NEW
	Using, Timezone string
	DryRun          bool
}

// covers reports whether a hold, which may be nil, is one that the approval is meant for.
func (a Approval) covers(hold *state.Hold) bool {
	return hold != nil && (a.Report == "" || slices.Contains(strings.Split(a.Report, ","), ledger.HeldReport(hold).ID))
}

// answer is an Approval that has been checked against one table.
type answer struct {
	Approval
	// reworks has the rename or conversion for each hold, by the id of its plan.
	reworks map[string]*state.Rework
}

var errHoldChanged = errors.New("its hold has just changed: see `driftgate status`, and approve it again")

// Approve stores an approval with each hold, and returns the reports that say so. The gate acts on it at its next review.
func Approve(ctx context.Context, config session.Config, approval Approval, how How) (done Answered, err error) {
	connect := intervene
	if how.DryRun {
		connect = inspect
	}
	err = connect(ctx, config, func(s *session.Session) error {
		var tables, resyncs []status.Table
		err := retryConflicts(ctx, func() (err error) {
			tables, resyncs, err = findHeld(ctx, s.Pipelines, approval)
			return err
		})
		if err != nil {
			return err
		}
		answers, rehearsals, err := checkAnswers(ctx, tables, resyncs, approval, how)
		if how.DryRun {
			done.DryRun = rehearsals
		}
		if err != nil || how.DryRun {
			return err
		}
		done.Reports, err = storeAnswers(ctx, s, tables, resyncs, answers)
		return err
	})
	return done, err
}

func storeAnswers(
	ctx context.Context, s *session.Session, tables, resyncs []status.Table, answers []answer,
) (reports []events.DriftReport, err error) {
	ends, err := endsOfHeld(ctx, s, tables)
	if err != nil {
		return nil, err
	}
	var changed []error
	for i, t := range slices.Concat(tables, resyncs) {
		var made []events.DriftReport
		if i < len(tables) {
			made, err = approveTable(ctx, t, answers[i], ends)
		} else {
			made, err = approveResync(ctx, t, answers[i].Approval)
		}
		if errors.Is(err, errHoldChanged) {
			changed = append(changed, fmt.Errorf("%s was not approved: %w", t.Name, err))
		} else if err != nil {
			return reports, errors.Join(append(changed, fmt.Errorf("approving %s: %w", t.Name, err))...)
		}
		reports = append(reports, made...)
	}
	return reports, errors.Join(changed...)
}

// checkAnswers returns an answer for each table and then for each resync. It fails if one would not lift its holds.
func checkAnswers(
	ctx context.Context, tables, resyncs []status.Table, approval Approval, how How,
) (answers []answer, rehearsals []Rehearsal, _ error) {
	for i, t := range slices.Concat(tables, resyncs) {
		a := answer{Approval: approval, reworks: map[string]*state.Rework{}}
		holds := []*state.Hold{resyncHold(t, approval)}
		if i < len(tables) {
			holds = distinctHolds(t)
		}
		for _, hold := range holds {
			r, err := a.check(ctx, t, hold, how)
			if errors.Is(err, errNotAnAnswer) {
				return nil, nil, fmt.Errorf("--as %s would not lift the hold of %s (%s): use %s, or another of the next steps "+
					"in `driftgate status`; nothing was approved", approval.As, t.Name, hold.Reason, strings.Join(hold.Options, " or "))
			}
			if err == nil {
				rehearsals = append(rehearsals, r)
			}
			if err == nil && r.Refusal != "" {
				err = errors.New(r.Refusal)
			}
			if err != nil {
				return nil, rehearsals, fmt.Errorf("--as %s is refused for %s, and nothing was approved: %w", approval.As, t.Name, err)
			}
		}
		answers = append(answers, a)
	}
	return answers, rehearsals, nil
}

// distinctHolds returns the holds of a table's lanes, once for each report.
func distinctHolds(t status.Table) (holds []*state.Hold) {
	for _, lane := range t.Lanes {
		hold := lane.Value.Hold
		if !slices.ContainsFunc(holds, func(other *state.Hold) bool { return bytes.Equal(other.Report, hold.Report) }) {
			holds = append(holds, hold)
		}
	}
	return holds
}

// check returns what the answer would do about one hold, and adds any rework for that to the answer.
func (a answer) check(ctx context.Context, t status.Table, hold *state.Hold, how How) (Rehearsal, error) {
	if a.reworksTable() {
		rework, err := chooseRework(hold, a.Approval, how)
		if err != nil {
			return Rehearsal{}, err
		}
		a.reworks[hold.Plan] = rework
		return rehearseRework(ctx, t, *rework)
	}
	r, held := newRehearsal(t), ledger.HeldReport(hold)
	if !slices.Contains(hold.Options, a.As) {
		return r, errNotAnAnswer
	}
	if a.As != plan.AsSkip && a.As != plan.AsRecreate {
		r.SQL = append(r.SQL, held.DDL...)
	}
	for i, effect := range held.NextStepEffects {
		if strings.Contains(held.NextSteps[i], " --as "+a.As+" --report "+held.ID) {
			r.Effect = effect
		}
	}
	return r, nil
}

// findHeld returns the tables to approve, each with only the lanes concerned, and those whose resync is held.
func findHeld(ctx context.Context, pipelines []session.Pipeline, approval Approval) (held, resyncs []status.Table, err error) {
	tables, err := findNamed(ctx, pipelines, approval.Tables)
	if err != nil {
		return nil, nil, err
	}
	listed := map[string]bool{} // A table may have been named twice.
	found := map[string]bool{}  // by the report's id
	for _, t := range tables {
		if listed[t.Lanes[0].Key] {
			continue
		}
		listed[t.Lanes[0].Key] = true
		if hold := resyncHold(t, approval); hold != nil {
			resyncs, found[ledger.HeldReport(hold).ID] = append(resyncs, t), true
		}
		t.Lanes = slices.DeleteFunc(slices.Clone(t.Lanes), func(lane storedLane) bool { return !approval.covers(lane.Value.Hold) })
		for _, lane := range t.Lanes {
			found[ledger.HeldReport(lane.Value.Hold).ID] = true
		}
		if len(t.Lanes) > 0 {
			held = append(held, t)
		}
	}
	for id := range strings.SplitSeq(approval.Report, ",") {
		if approval.Report != "" && !found[id] {
			return nil, nil, fmt.Errorf("report %s is not what holds the table now: see `driftgate status`", id)
		}
	}
	return held, resyncs, nil
}

// findNamed returns the tables of these names, each of which must be held, or all tables if there are no names.
func findNamed(ctx context.Context, pipelines []session.Pipeline, names []string) (tables []status.Table, err error) {
	if len(names) == 0 {
		return status.Tables(ctx, pipelines)
	}
	isHeld := func(t status.Table) bool {
		return resyncHold(t, Approval{}) != nil ||
			slices.ContainsFunc(t.Lanes, func(lane storedLane) bool { return lane.Value.Hold != nil })
	}
	for _, name := range names {
		found, err := status.Find(ctx, pipelines, name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(found, isHeld) {
			return nil, fmt.Errorf("%s is not held", found[0].Name)
		}
		tables = append(tables, found...)
	}
	return tables, nil
}

// endsOfHeld returns where the partitions end now, for state.Approval.End.
func endsOfHeld(ctx context.Context, s *session.Session, held []status.Table) (map[state.Partition]int64, error) {
	partitions, err := status.ReadPartitions(ctx, s)
	if err != nil {
		return nil, err
	}
	for _, t := range held {
		for _, lane := range t.Lanes {
			if err := partitions.CheckEnd(lane.Value.Partition); err != nil {
				return nil, fmt.Errorf("nothing was approved, since the held record of %s cannot be read: %w", t.Name, err)
			}
		}
	}
	return partitions.Ends, nil
}

// approveTable approves the holds of t's lanes, once. If a daemon writes first, it reads the lanes anew and tries again.
func approveTable(
	ctx context.Context, t status.Table, approval answer, ends map[state.Partition]int64,
) (reports []events.DriftReport, err error) {
	first := true
	err = retryConflicts(ctx, func() (err error) {
		current := t
		if !first {
			current.Lanes, err = stillHeld(ctx, t, approval)
		}
		first = false
		if err != nil || len(current.Lanes) == 0 {
			return err
		}
		reports, err = storeApproval(ctx, current, approval, ends)
		return err
	})
	return reports, err
}

// stillHeld returns t's lanes as they are stored now, without those that have been released. An approval must not
// pass to a hold that the person has not seen, so any other change of a hold is errHoldChanged.
func stillHeld(ctx context.Context, t status.Table, approval answer) (lanes []storedLane, err error) {
	stored, err := state.List[state.Lane](ctx, t.Pipeline.Sink, state.LanesOf(t.TargetName()))
	if err != nil {
		return nil, err
	}
	for _, lane := range stored {
		i := slices.IndexFunc(t.Lanes, func(seen storedLane) bool { return seen.Key == lane.Key })
		if i < 0 || lane.Value.Hold == nil {
			continue
		}
		was, is := t.Lanes[i].Value.Hold, lane.Value.Hold
		sameHold := ledger.HeldReport(is).ID == ledger.HeldReport(was).ID && is.Refused == was.Refused
		if !sameHold || (!approval.reworksTable() && !slices.Contains(is.Options, approval.As)) {
			return nil, errHoldChanged
		}
		lanes = append(lanes, lane)
	}
	return lanes, nil
}

func storeApproval(
	ctx context.Context, t status.Table, approval answer, ends map[state.Partition]int64,
) (reports []events.DriftReport, err error) {
	var update state.Update
	answered := map[string]bool{} // Partitions that share a hold's report share the report of its approval too.
	for _, lane := range t.Lanes {
		hold := lane.Value.Hold
		hold.Approval = &state.Approval{
			As: approval.As, Cause: hold.Cause, Overrules: hold.Refused,
			By: approval.By, At: time.Now().UTC(), End: ends[lane.Value.Partition], Rework: approval.reworks[hold.Plan],
		}
		update = append(update, lane.Put())
		if held := ledger.HeldReport(hold); !answered[held.ID] {
			reason := fmt.Sprintf("%s approved the hold of report %s as %s", approval.By, held.ID, approval.As)
			r := ledger.FollowUpReport(lane.Value, hold, events.Noted, reason)
			r.Changes, r.RefreshRequired = held.Changes, approval.As == plan.AsRecreate
			answered[held.ID], reports = true, append(reports, r)
		}
	}
	if err := storeWithReports(ctx, t, update, reports); err != nil {
		return nil, err
	}
	return reports, nil
}

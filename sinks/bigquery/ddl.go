package bigquery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	bq "cloud.google.com/go/bigquery"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/journal"
	"github.com/driftgate/driftgate/sinks/internal/statestore"
	"github.com/driftgate/driftgate/sinks/state"
)

// work is what cannot be done in a transaction, as the journal stores it. The ids of its jobs are derived from its
// Name, so that each job runs once, whichever instance finishes the work and however late.
type work struct {
	Name  string      `json:"name"`
	Table schema.Name `json:"table"`
	// Revision, if set, is that of the table for which the work was meant.
	Revision string   `json:"revision,omitempty"`
	Steps    []step   `json:"steps"`
	Undo     []string `json:"undo,omitempty"` // runs if a step is refused
	Tidy     []string `json:"tidy,omitempty"` // runs either way
	// Backlog is set if the work is postponed, and is the merge of these rows.
	Backlog *backlog `json:"backlog,omitempty"`

	outcome *journal.Outcome // This is filled in once this process has finished the work.
}

// step is one step of the work. Exactly one of its fields is set.
type step struct {
	SQL      string      `json:"sql,omitempty"`
	Graft    bq.Schema   `json:"graft,omitempty"` // records, with all the fields that they are to have
	CopyFrom schema.Name `json:"copy_from,omitzero"`
}

// Alter implements sinks.Sink. No DDL makes a reader wait, so the budget does not matter.
func (s *sink) Alter(ctx context.Context, a sinks.Alteration, u state.Update) error {
	if len(a.DDL) == 0 {
		return s.adopt(ctx, a.Seen, u)
	}
	steps, err := s.forgetFormerTable(ctx, a.Seen)
	if err != nil {
		return err
	}
	return s.attempt(ctx, a.Seen, work{Revision: a.Seen.Revision, Steps: append(steps, stepsOf(a)...)}, u)
}

// adopt writes u, and the adoption of a table that is still as seen.
func (s *sink) adopt(ctx context.Context, seen schema.Table, u state.Update) error {
	unlock, err := s.lockTable(ctx, seen.Name)
	if err != nil {
		return err
	}
	defer unlock()
	u = append(slices.Clip(u), statestore.Adoption(seen.Name, seen.Revision))
	return s.journal.Write(ctx, u, func(ctx context.Context, u state.Update) error {
		if err := s.unchanged(ctx, seen); err != nil {
			return err
		}
		return s.Put(ctx, u)
	})
}

// lockTable makes this process's commits to one table run one at a time, since BigQuery would cancel concurrent ones.
func (s *sink) lockTable(ctx context.Context, name schema.Name) (unlock func(), err error) {
	return s.locks.Lock(ctx, ownTable(state.TableID(name)))
}

// stepsOf makes one statement of all new columns, and one patch of all new fields, since a table takes only five
// changes in ten seconds. A change of type goes first, as the likeliest to be refused. So does DROP NOT NULL, which may
// have to precede it, and a rename, which frees a name for a new column.
func stepsOf(a sinks.Alteration) (steps []step) {
	var retyping, added, others []string
	var records bq.Schema
	for _, statement := range a.DDL {
		op := statement.Operation
		existed := slices.ContainsFunc(a.Seen.Columns, func(c schema.Column) bool { return c.Name == op.Column })
		switch {
		case op.Kind == opAddColumn:
			added = append(added, op.Clause)
		case addsFields(statement):
			records = grownRecords(a)
		case existed && (op.Kind == opSetType || op.Kind == opDropNotNull || op.Kind == opRename):
			retyping = append(retyping, statement.SQL)
		default:
			others = append(others, statement.SQL)
		}
	}
	if len(added) > 0 {
		others = slices.Insert(others, 0, alterTable(a.Seen.Name)+strings.Join(added, ", "))
	}
	for _, sql := range append(retyping, others...) {
		steps = append(steps, step{SQL: sql})
	}
	if len(records) > 0 {
		steps = append(steps, step{Graft: records})
	}
	return steps
}

// grownRecords returns the record columns that the alteration widens, in their new shape.
func grownRecords(a sinks.Alteration) (records bq.Schema) {
	for _, after := range a.After.Columns {
		if before, ok := a.Seen.Column(after.Name); ok && after.Type.Nested() && !before.Type.Holds(after.Type) {
			records = append(records, fieldOfType(after.Name, after.Type))
		}
	}
	return records
}

// attempt does w on a table that is still as seen, and writes u if, and only if, all of w is done.
func (s *sink) attempt(ctx context.Context, seen schema.Table, w work, u state.Update) error {
	if err := s.mergeBacklog(ctx, seen.Name, beforeDDL); err != nil {
		return err
	}
	unlock, err := s.lockTable(ctx, seen.Name)
	if err != nil {
		return err
	}
	defer unlock()
	w.Name, w.Table, w.outcome = newName("ddl"), seen.Name, &journal.Outcome{}
	return s.journal.Do(ctx, seen.Name, func(turn *journal.Turn[work]) error {
		return turn.Retry(ctx, func() error {
			if err := s.unchanged(ctx, seen); err != nil {
				return err
			}
			return turn.Attempt(ctx, w, u, func() error { return s.perform(ctx, w, w.outcome) })
		})
	})
}

// ended reports whether perform has filled in the outcome.
func ended(o *journal.Outcome) bool { return o != nil && (o.Aborted || len(o.Entries) > 0) }

// finish is the journal's Finish.
func (s *sink) finish(ctx context.Context, w work, _ int64) (outcome journal.Outcome, err error) {
	if ended(w.outcome) {
		return *w.outcome, nil
	}
	err = s.perform(ctx, w, &outcome)
	if ended(&outcome) {
		return outcome, nil
	}
	return outcome, err
}

// perform runs the work and fills in the outcome, unless an outage interrupts it. If the work is aborted, it returns
// the reason.
func (s *sink) perform(ctx context.Context, w work, outcome *journal.Outcome) error {
	refusal := s.runSteps(ctx, w)
	if refusal != nil && !sinks.IsDenied(refusal) {
		return refusal
	}
	last := w.Tidy
	if refusal != nil {
		last = slices.Concat(w.Tidy, w.Undo)
	}
	for n, sql := range last {
		// A leftover table that may not be dropped does no harm, so a refusal does not change the outcome.
		_, err := s.run(ctx, fmt.Sprintf("%s_end%d", w.Name, n), s.query(sql))
		if err != nil && !sinks.IsDenied(classify(err)) {
			return classify(err)
		}
	}
	outcome.Aborted = refusal != nil
	if outcome.Aborted {
		return refusal
	}
	found, err := s.metadata(ctx, w.Table)
	if err != nil {
		return err
	}
	outcome.Aborted = found == nil || (w.Revision != "" && revisionOf(found) != w.Revision)
	if outcome.Aborted {
		return sinks.ErrStale
	}
	outcome.Entries = state.Update{statestore.Adoption(w.Table, revisionOf(found))}
	return nil
}

func (s *sink) runSteps(ctx context.Context, w work) error {
	for n, step := range w.Steps {
		var err error
		switch name := fmt.Sprintf("%s_step%d", w.Name, n); {
		case step.SQL != "":
			_, err = s.run(ctx, name, s.query(step.SQL))
		case step.Graft != nil:
			err = s.patch(ctx, w, step.Graft)
		default:
			_, err = s.run(ctx, name, s.copyOver(step.CopyFrom, w.Table))
		}
		err = classify(err)
		if denied, ok := errors.AsType[*sinks.Denied](err); ok && n > 0 && w.Revision != "" && step.SQL != "" {
			denied.Reason += "; the statements before this one have run, and stay: " + step.SQL
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Drop implements sinks.Sink.
func (s *sink) Drop(ctx context.Context, retired schema.Name, _ time.Duration, u state.Update) error {
	if err := s.deleteTable(ctx, retired); err != nil {
		return err
	}
	return s.Record(ctx, u)
}

func (s *sink) deleteTable(ctx context.Context, name schema.Name) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := s.table(name).Delete(ctx); !isMissing(err) {
		return classify(err)
	}
	return nil
}

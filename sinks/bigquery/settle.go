package bigquery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/driftgate/driftgate/internal/billing"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/statestore"
	"github.com/driftgate/driftgate/sinks/state"
)

// occasion is why a backlog is to be merged.
type occasion int

const (
	whenDue   occasion = iota // only if the budget allows it
	atDrain                   // whatever it costs
	atOnce                    // the same, for a load that has accepted the table as it is
	beforeDDL                 // the same, but a table that is gone is about to be created anew, and needs none of it
)

// backlogRefusal is the refusal of a backlog's merge.
type backlogRefusal struct{ *sinks.Denied }

func (b backlogRefusal) Unwrap() error { return b.Denied }

func blamesBacklog(err error) bool {
	_, ok := errors.AsType[backlogRefusal](err)
	return ok
}

// mergeBacklog merges a table's backlog, if it has one. If that is refused, it stores why, and the rows stay.
func (s *sink) mergeBacklog(ctx context.Context, name schema.Name, why occasion) error {
	unlock, err := s.lockTable(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	return s.amend(ctx, name, nil, func(h *head) error {
		waiting := h.postponed
		if waiting == nil || (why == whenDue && !s.budget.allows(h.read.Key(), h.Account)) {
			s.agenda.set(h)
			return nil
		}
		merged := *h
		merged.postponed = nil
		err := holdIfCancelled(s.commitBacklog(ctx, &merged, waiting, why))
		denied, ok := errors.AsType[*sinks.Denied](err)
		if !ok {
			return err
		}
		b := waiting.Backlog
		reason := fmt.Sprintf("%d committed rows wait in %s, and cannot be merged: %s. Make the table take them "+
			"(for a missing value, with DROP NOT NULL), or change them there", b.Rows, b.Table, denied.Reason)
		if b.Refusal != reason {
			b.Refusal = reason
			if _, err := s.commitHead(ctx, h, nil, script{}); err != nil {
				return err
			}
		}
		return backlogRefusal{&sinks.Denied{Reason: reason}}
	})
}

// commitBacklog commits a head together with the merge that it no longer postpones.
func (s *sink) commitBacklog(ctx context.Context, h *head, waiting *work, why occasion) error {
	found, err := s.metadata(ctx, waiting.Table)
	switch {
	case err != nil:
		return err
	case found == nil && why == beforeDDL:
		_, err := s.commitHead(ctx, h, nil, script{})
		return err
	case found == nil:
		return &sinks.Denied{Reason: "the table is gone"}
	case why == whenDue || why == atDrain:
		adopted, err := statestore.Adopted[string](ctx, s, waiting.Table)
		if err != nil {
			return err
		}
		if adopted != revisionOf(found) {
			return &sinks.Denied{Reason: "another table has taken this one's place, and has not been approved"}
		}
	}
	table := describe(waiting.Table, found)
	c, err := waiting.Backlog.script(table)
	if err != nil {
		return err
	}
	err = s.commitCharged(ctx, waiting.Table, found.NumBytes, h, nil, c)
	if retyped := waiting.Backlog.retyped(table); len(retyped) > 0 && sinks.IsDenied(err) {
		return &sinks.Denied{Reason: "BigQuery refuses them in words that may quote a value, which its job history has. " +
			"Some may not fit the new type of " + list(retyped, ", ", (*stagedColumn).targetName)}
	}
	return err
}

// agenda is the backlogs that this process knows of. It saves reading every table's head at each poll.
type agenda struct {
	mu       sync.Mutex
	waiting  map[string]agendaItem // by the key of the head
	surveyed time.Time
}

type agendaItem struct {
	table   schema.Name
	account account
}

func (a *agenda) set(h *head) {
	a.mu.Lock()
	defer a.mu.Unlock()
	// A backlog that was refused is tried again only at the next survey.
	if h.postponed == nil || h.postponed.Backlog.Refusal != "" {
		delete(a.waiting, h.read.Key())
	} else {
		a.waiting[h.read.Key()] = agendaItem{h.postponed.Table, h.Account}
	}
}

// backlogsUnder returns the heads under a prefix that have a backlog.
func (s *sink) backlogsUnder(ctx context.Context, prefix string) (waiting []*head, err error) {
	all, err := s.journal.ListResting(ctx, prefix)
	for _, read := range all {
		h, damaged := s.headOf(read)
		if damaged != nil {
			return nil, damaged
		}
		if h.postponed != nil {
			waiting = append(waiting, h)
		}
	}
	return waiting, err
}

// Backlogs implements billing.Budgeted. It runs no job.
func (s *sink) Backlogs(ctx context.Context) (all []billing.Backlog, err error) {
	waiting, err := s.backlogsUnder(ctx, state.Journals)
	for _, h := range waiting {
		b := h.postponed.Backlog
		all = append(all, billing.Backlog{
			Table: h.postponed.Table, Rows: int64(b.Rows), Since: b.Since, Refusal: b.Refusal,
			Until: s.budget.charge(h.read.Key(), h.Account, 0).Until,
		})
	}
	return all, err
}

// candidates returns the known backlogs. Now and then, or if fresh is set, it looks for those of other instances.
func (s *sink) candidates(ctx context.Context, fresh bool) (map[string]agendaItem, error) {
	const pollsPerSurvey = 10
	now, a := s.budget.now(), &s.agenda
	a.mu.Lock()
	known, recent := maps.Clone(a.waiting), now.Sub(a.surveyed) < pollsPerSurvey*s.poll
	a.mu.Unlock()
	if recent && !fresh {
		return known, nil
	}
	waiting, err := s.backlogsUnder(ctx, state.Journals)
	if err != nil {
		return nil, err
	}
	for _, h := range waiting {
		a.set(h)
		known[h.read.Key()] = agendaItem{h.postponed.Table, h.Account}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.surveyed = now
	return known, nil
}

// MergeBacklogs implements billing.Budgeted.
func (s *sink) MergeBacklogs(ctx context.Context, urgent []schema.Name) error {
	const maxMerges = maxJobs / 2
	known, err := s.candidates(ctx, len(urgent) > 0)
	if err != nil {
		return err
	}
	var merges errgroup.Group // It has no context, since one table's failure must not cancel the others' merges.
	merges.SetLimit(maxMerges)
	for key, item := range known {
		why := whenDue
		if slices.ContainsFunc(urgent, func(name schema.Name) bool { return state.TableID(name) == state.TableID(item.table) }) {
			why = atDrain
		} else if !s.budget.allows(key, item.account) {
			continue
		}
		merges.Go(func() error {
			if err := s.mergeBacklog(ctx, item.table, why); err != nil {
				return fmt.Errorf("%s: %w", item.table, err)
			}
			return nil
		})
	}
	return merges.Wait()
}

package bigquery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/journal"
	"github.com/driftgate/driftgate/sinks/state"
)

// memo is what the sink keeps in a table's head.
type memo struct {
	Account account `json:"account,omitzero"`
	// Serial rises with each load that changes what another may have read before its commit.
	Serial int64 `json:"serial,omitempty"`
	// BacklogTable is the table that the latest backlog was in. It stays, empty, for the next one.
	BacklogTable schema.Name `json:"backlog_table,omitzero"`
}

func memoOf(h journal.Resting[work]) (kept memo, err error) {
	if h.Memo() != nil && json.Unmarshal(h.Memo(), &kept) != nil {
		return kept, fmt.Errorf("the stored state under %q is damaged", h.Key())
	}
	return kept, nil
}

// head is a table's entry in the journal, as one commit reads and changes it.
type head struct {
	memo
	read      journal.Resting[work]
	postponed *work // the merge of the table's backlog, if it has one
}

func (s *sink) headOf(read journal.Resting[work]) (*head, error) {
	kept, err := memoOf(read)
	s.budget.observe(read.Key(), kept.Account)
	return &head{memo: kept, read: read, postponed: read.Work()}, err
}

// amend calls write with the table's head, and again whenever that was out of date. write must end in commitHead. The
// caller holds the table's lock.
func (s *sink) amend(ctx context.Context, table schema.Name, u state.Update, write func(*head) error) error {
	return s.journal.Amend(ctx, table, u, func(read journal.Resting[work]) error {
		h, err := s.headOf(read)
		if err != nil {
			return err
		}
		return write(h)
	})
}

// commitHead is commit, with the head.
func (s *sink) commitHead(ctx context.Context, h *head, u state.Update, rows script) (billed int64, err error) {
	kept, err := json.Marshal(h.memo)
	if err != nil {
		return 0, err
	}
	billed, err = s.commit(ctx, append(slices.Clip(u), h.read.Put(h.postponed, kept)), rows)
	if err == nil {
		s.budget.observe(h.read.Key(), h.Account)
		s.agenda.set(h)
	}
	return billed, err
}

// commitCharged is commitHead for a script that merges, and charges it to the table's account. The bill is known only
// afterwards, so the commit has an estimate: the last bill, or else the table's size. A second write then corrects that.
func (s *sink) commitCharged(
	ctx context.Context, table schema.Name, size int64, h *head, u state.Update, rows script,
) error {
	estimate := cmp.Or(h.Account.LastBill, size)
	h.Account = s.budget.charge(h.read.Key(), h.Account, estimate)
	billed, err := s.commitHead(ctx, h, u, rows)
	if err != nil || billed == 0 || max(billed-estimate, estimate-billed) <= minBill {
		return err
	}
	// The rows are committed, so no error may be returned. Without the correction, the estimate stands for this merge.
	_ = s.amend(ctx, table, nil, func(h *head) error {
		h.Account = s.budget.charge(h.read.Key(), h.Account, billed-estimate+minBill)
		h.Account.LastBill = billed
		_, err := s.commitHead(ctx, h, nil, script{})
		return err
	})
	return nil
}

// errBacklogFirst ends an attempt at a commit that has to come after the merge of the table's backlog.
var errBacklogFirst = errors.New("the table has a backlog")

// commit writes u together with the load's rows, which go into the table or into its backlog.
func (w *loader) commit(ctx context.Context, u state.Update) error {
	for {
		if err := w.tryCommit(ctx, u); !errors.Is(err, errBacklogFirst) {
			return err
		}
		if err := w.sink.mergeBacklog(ctx, w.Seen.Name, atOnce); err != nil {
			return err
		}
		w.urgent = true
	}
}

func (w *loader) tryCommit(ctx context.Context, u state.Update) error {
	s, name := w.sink, w.Seen.Name
	unlock, err := s.lockTable(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	return s.amend(ctx, name, u, func(h *head) error {
		size, err := s.sizeIfUnchanged(ctx, w.Seen)
		if err != nil {
			return err
		}
		if err := w.takeSerial(h); err != nil {
			return err
		}
		large := size > s.budget.exempt
		switch {
		case w.ReplaceAll:
			h.postponed = nil // The backlog's rows would be deleted anyway.
		case w.rows == 0 && w.Truncate == "" && w.Sweep == nil:
		case h.postponed != nil && !w.joins(h.postponed.Backlog):
			return errBacklogFirst
		case h.postponed != nil, large && w.mayWait() && !s.budget.allows(h.read.Key(), h.Account):
			return w.postpone(ctx, h, u)
		case large && len(w.Key) > 0 && w.rows > 0:
			return s.commitCharged(ctx, name, size, h, u, w.script(h.Serial))
		case large && w.searches() > 0:
			h.Account = s.budget.charge(h.read.Key(), h.Account, size*int64(w.searches()))
			return s.commitCharged(ctx, name, size, h, u, w.script(h.Serial))
		}
		_, err = s.commitHead(ctx, h, u, w.script(h.Serial))
		return err
	})
}

// takeSerial makes loads with notes take effect one after another. It returns sinks.ErrStale if another instance has
// changed what this load has read: the notes or, without a key, the rows.
func (w *loader) takeSerial(h *head) error {
	if w.readsFirst() && h.Serial != w.notes.serial {
		return sinks.ErrStale
	}
	if w.notes.changed || w.Forget != nil || w.Sweep != nil || w.Truncate != "" || len(w.Match) > 0 {
		h.Serial = max(h.Serial+1, time.Now().UnixMicro()) // The clock keeps it rising if the memo was dropped.
	}
	return nil
}

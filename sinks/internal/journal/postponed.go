package journal

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// Resting is a table's head while it has no work, or only work that is postponed on purpose. Such work lets other
// writes to the table's state pass. A Turn finishes it first, like any other.
//
// A release that knows nothing of postponing takes it for an Attempt whose owner has died. So that release finishes it
// before it writes anything, and cannot overtake it.
type Resting[W any] struct{ head state.Record[head[W]] }

// rests reports whether no work is under way.
func (h head[W]) rests() bool { return h.Work == nil || h.Postponed }

// Key returns the head's key.
func (r Resting[W]) Key() string { return r.head.Key }

// Work returns the postponed work, or nil.
func (r Resting[W]) Work() *W { return r.head.Value.Work }

// Memo returns what the sink last stored with Put, or nil. An older release that writes to the table drops it.
func (r Resting[W]) Memo() json.RawMessage { return r.head.Value.Memo }

// Put returns the entry that stores the memo, and postpones work in place of any other, or leaves none if work is nil.
// It is fenced if anything has been written to the table's state since the head was read.
func (r Resting[W]) Put(work *W, memo json.RawMessage) state.Entry {
	h := r.head
	h.Value = head[W]{Stamp: h.Value.Stamp, Memo: memo}
	if work != nil {
		// The new stamp keeps whoever is finishing the former work from recording this one as done.
		h.Value.Stamp = max(time.Now().UnixMicro(), h.Value.Stamp+1)
		h.Value.Work, h.Value.Postponed = work, true
		// Only a deferred update makes an older release wait. This one deletes a key that never exists.
		h.Value.Deferred = state.Update{{Key: h.Key + "postponed/", Version: state.AnyVersion}}
	}
	return h.Put()
}

// Rest returns a table's head, once no work is under way.
func (j *Journal[W]) Rest(ctx context.Context, table schema.Name) (Resting[W], error) {
	h, err := j.awaitHead(ctx, state.JournalKey(state.TableID(table)), head[W].rests)
	return Resting[W]{h}, err
}

// Amend is Write for an update u of one table, by a writer that looks at the head or changes it. write must store u
// together with an entry from Put. It is called again if only the head was out of date.
func (j *Journal[W]) Amend(ctx context.Context, table schema.Name, u state.Update, write func(Resting[W]) error) error {
	var fenced *Resting[W]
	for {
		r, err := j.Rest(ctx, table)
		if err != nil {
			return err
		}
		if fenced != nil && fenced.head.Version == r.head.Version {
			return sinks.ErrFenced
		}
		if err := write(r); !errors.Is(err, sinks.ErrFenced) {
			return err
		}
		if err := j.checkVersions(ctx, u); err != nil {
			return err
		}
		fenced = &r
	}
}

// ListResting returns the heads under a prefix that have no work under way. It neither waits nor writes.
func (j *Journal[W]) ListResting(ctx context.Context, prefix string) (all []Resting[W], err error) {
	heads, err := state.List[head[W]](ctx, j.Store, prefix)
	for _, h := range heads {
		if h.Value.rests() {
			all = append(all, Resting[W]{h})
		}
	}
	return all, err
}

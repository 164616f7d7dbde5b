package gate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/deadline"
)

// gatherTimeout is how long a commit waits for lanes that are still preparing their rows. One that takes longer, as
// when it asks the registry, joins a later commit.
const gatherTimeout = 250 * time.Millisecond

// Writer is what the gates of one table share within an instance. It commits the rows of all their partitions
// together, and has them plan and alter the table one at a time. It is safe for concurrent use.
//
// It has no goroutine. Each gate queues its share and waits. The first to get the turn commits for all that fit.
type Writer struct {
	env      *Env
	mappings sharedMappings
	keys     keySample
	keyless  keylessMemory
	// planning is held by the gate that plans a schema, and altering by the one that runs DDL.
	planning chan struct{}
	altering sync.Mutex

	// turn is held by the gate that gathers and makes a commit.
	turn chan struct{}
	// changed tells that gate that queue or expected has changed.
	changed chan struct{}

	mu    sync.Mutex
	queue []*share
	// expected has the gates that have been given events, and are likely to queue a share soon.
	expected map[*Gate]bool
}

// NewWriter returns the writer of one table.
func NewWriter(env *Env) *Writer {
	return &Writer{
		env: env, planning: make(chan struct{}, 1), turn: make(chan struct{}, 1), changed: make(chan struct{}, 1),
		expected: map[*Gate]bool{},
	}
}

// Expect makes the next commit wait a moment for these gates, which are about to be given events.
func (w *Writer) Expect(gates ...*Gate) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, g := range gates {
		w.expected[g] = true
	}
}

// Dismiss says that a gate has nothing more for the next commit.
func (w *Writer) Dismiss(g *Gate) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopExpecting(g)
}

// stopExpecting needs the caller to hold mu.
func (w *Writer) stopExpecting(g *Gate) {
	delete(w.expected, g)
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// load commits a share, with those of other lanes if there are any. Its result is that of Sink.Load for the share
// alone: the failure of another lane's share is never returned.
func (w *Writer) load(s *share) error {
	for {
		if err := w.attempt(s); !errors.Is(err, errAgain) {
			return err
		}
	}
}

func (w *Writer) attempt(s *share) error {
	w.mu.Lock()
	w.queue = append(w.queue, s)
	w.stopExpecting(s.gate)
	w.mu.Unlock()
	select {
	case err := <-s.result:
		return err
	case w.turn <- struct{}{}:
		w.lead(s)
	case <-s.ctx.Done():
		if w.withdraw(s) {
			return s.ctx.Err()
		}
	}
	return <-s.result // The share is in a commit, which ends when the share's context does.
}

// withdraw takes a share out of the queue. It returns false if a commit has already taken it.
func (w *Writer) withdraw(s *share) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.Index(w.queue, s)
	if i >= 0 {
		w.queue = slices.Delete(w.queue, i, i+1)
	}
	return i >= 0
}

// lead makes a commit that begins with a share, unless another commit has taken that. It gives up the turn.
func (w *Writer) lead(first *share) {
	endTurn := sync.OnceFunc(func() { <-w.turn })
	defer endTurn()
	if !w.withdraw(first) {
		return
	}
	group := newGroup(first)
	w.gather(first.ctx, group)
	if group.mayOverlap() {
		endTurn()
	}
	results := group.commit(w.env.Sink)
	for i, s := range group.shares {
		if goesOn(results[i]) {
			w.Expect(s.gate)
		}
	}
	for i, s := range group.shares {
		s.result <- results[i]
	}
}

// gather moves the shares that fit from the queue to the group, until it is large enough or no more are expected.
func (w *Writer) gather(ctx context.Context, group *group) {
	timeout := time.NewTimer(deadline.Paced(gatherTimeout, w.env.Sink))
	defer timeout.Stop()
	for {
		w.mu.Lock()
		w.queue = slices.DeleteFunc(w.queue, group.add)
		complete := len(w.expected) == 0 || !group.wantsMore()
		w.mu.Unlock()
		if complete {
			return
		}
		select {
		case <-w.changed:
		case <-ctx.Done():
			return
		case <-timeout.C:
			w.mu.Lock()
			clear(w.expected) // A lane that is stuck must not delay the later commits too.
			w.queue = slices.DeleteFunc(w.queue, group.add)
			w.mu.Unlock()
			return
		}
	}
}

package ingest

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/internal/retry"
)

// table decides when a table's lanes load. It calls all those that have events at the same time, in a round, so that
// its writer commits their rows together. It has a goroutine only while lanes are waiting.
type table struct {
	pipeline *pipeline
	writer   *gate.Writer
	woken    chan struct{}

	mu sync.Mutex
	// waiting has the lanes that have offered a batch, in the order in which they came.
	waiting []*lane
	// size is that of all their offers, and dueAt the earliest of their times.
	size    queueSize
	dueAt   time.Time
	running bool
}

// offer is what a lane has told its table of its queue. It is under table.mu.
type offer struct {
	// options is nil unless the lane is among those waiting.
	options *routing.Options
	size    queueSize
	// dueAt is when the events have waited long enough for others.
	dueAt time.Time
}

// takeOffer adds a lane to those waiting, or updates its offer.
func (t *table) takeOffer(l *lane, o offer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	earlier := len(t.waiting) == 0 || o.dueAt.Before(t.dueAt)
	if earlier {
		t.dueAt = o.dueAt
	}
	if l.offered.options == nil {
		t.waiting = append(t.waiting, l)
	}
	t.size, l.offered = t.size.minus(l.offered.size).add(o.size), o
	switch {
	case !t.running:
		t.running = true
		t.pipeline.tables.start(t)
	case earlier || t.mustLoadNow():
		notify(t.woken)
	}
}

// mustLoadNow reports whether the waiting lanes fill a batch, or have memory that a reader is waiting for.
// The caller holds mu.
func (t *table) mustLoadNow() bool {
	if len(t.waiting) == 0 {
		return false
	}
	p, bytes := t.pipeline, t.size.bytes
	return t.size.fills(t.waiting[0].offered.options) || p.liveMemory.MustFlush(bytes) || p.catchUpMemory.MustFlush(bytes)
}

// run calls rounds until no lane is waiting.
func (t *table) run(ctx context.Context) {
	for {
		wait, more := t.nextRoundIn()
		if !more {
			return
		}
		var err error
		if wait > 0 {
			err = retry.SleepOrWake(ctx, wait, t.woken)
		} else {
			err = t.callRound(ctx)
		}
		if err != nil {
			return // The pipeline has stopped.
		}
	}
}

// nextRoundIn returns how long to wait for more events. If no lane is waiting it returns false, and run must end.
func (t *table) nextRoundIn() (wait time.Duration, more bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running = len(t.waiting) > 0
	if t.mustLoadNow() {
		return 0, true
	}
	return time.Until(t.dueAt), t.running
}

// callRound waits for a load slot, and only then chooses the lanes, whose queues may have grown meanwhile.
func (t *table) callRound(ctx context.Context) error {
	release, err := t.pipeline.slots.Acquire(ctx)
	if err != nil {
		return err
	}
	r := &round{releaseSlot: release}
	r.join()
	defer r.leave()
	lanes := t.takeWaiting()
	for _, l := range lanes {
		t.writer.Expect(l.gate) // All come first, or the quickest lane would commit by itself.
	}
	for _, l := range lanes {
		l.call(r)
	}
	return nil
}

// takeWaiting removes and returns the lanes that have waited longest, as many as fit in one batch, and at least one
// unless all have withdrawn.
func (t *table) takeWaiting() (lanes []*lane) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var size queueSize
	for i, l := range t.waiting {
		size = size.add(l.offered.size)
		if i > 0 && !size.fits(t.waiting[0].offered.options) {
			break
		}
		lanes = append(lanes, l)
	}
	t.remove(0, len(lanes))
	return lanes
}

// withdraw takes back a lane's offer, if it has made one.
func (t *table) withdraw(l *lane) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.offered.options != nil {
		i := slices.Index(t.waiting, l)
		t.remove(i, i+1)
		notify(t.woken)
	}
}

// remove takes the lanes from one index up to another out of those waiting. The caller holds mu.
func (t *table) remove(from, to int) {
	for _, l := range t.waiting[from:to] {
		t.size, l.offered = t.size.minus(l.offered.size), offer{}
	}
	t.waiting = slices.Delete(t.waiting, from, to)
	for i, l := range t.waiting {
		if i == 0 || l.offered.dueAt.Before(t.dueAt) {
			t.dueAt = l.offered.dueAt
		}
	}
}

// round is the lanes that a table has called together. They share one load slot until the last has finished.
type round struct {
	members     atomic.Int32
	releaseSlot func()
}

func (r *round) join() { r.members.Add(1) }

func (r *round) leave() {
	if r.members.Add(-1) == 0 {
		r.releaseSlot()
	}
}

// tables has all the tables that a pipeline has met, and owns their goroutines. It implements flow.Queues.
type tables struct {
	pipeline   *pipeline
	ctx        context.Context //nolint:containedctx // It is the lifetime of goroutines that start on demand.
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	mu   sync.Mutex
	byID map[string]*table
}

func newTables(p *pipeline) *tables {
	all := &tables{pipeline: p, byID: map[string]*table{}}
	all.ctx, all.cancel = context.WithCancel(context.Background())
	return all
}

func (all *tables) get(id string) *table {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID[id] == nil {
		p := all.pipeline
		all.byID[id] = &table{pipeline: p, writer: gate.NewWriter(p.env), woken: make(chan struct{}, 1)}
	}
	return all.byID[id]
}

func (all *tables) list() []*table {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Values(all.byID))
}

func (all *tables) start(t *table) {
	all.pipeline.startWorker(&all.goroutines, func() { t.run(all.ctx) })
}

// stop returns once the tables' goroutines have. All the partitions must have stopped.
func (all *tables) stop() {
	all.cancel()
	all.goroutines.Wait()
}

func (all *tables) Count() int {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.byID)
}

func (all *tables) WakeFull() {
	for _, t := range all.list() {
		t.mu.Lock()
		if t.mustLoadNow() {
			notify(t.woken)
		}
		t.mu.Unlock()
	}
}

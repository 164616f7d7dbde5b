package simulation

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/memtarget"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/postgres"
	"github.com/driftgate/driftgate/sinks/state"
)

// The kinds of call. Each has its own queue of faults, so that frequent calls do not use up those of rare ones.
const (
	loads       = "load"
	alters      = "alter"
	laneWrites  = "write a lane"
	floorWrites = "write a floor" // or empty the outbox
	reads       = "read"          // of a table, its record or its lanes
	polls       = "poll"          // any other read
)

// What a fault does to a call.
const (
	fails       = "fails"
	busy        = "busy"
	denied      = "denied"
	replyLost   = "reply lost"   // it takes effect, and seems to fail
	late        = "late"         // it seems to fail, and arrives after the delay
	twice       = "twice"        // it succeeds, and arrives again after the delay
	slowRequest = "slow request" // as if its instance froze before the commit
	slowReply   = "slow reply"   // or after it
	crashBefore = "crash before"
	crashAfter  = "crash after"
)

var (
	dialect   = postgres.Dialect()
	errOutage = errors.New("a simulated outage")
)

// weather hands out a scenario's faults and latencies.
type weather struct {
	seed    uint64
	delayed sync.WaitGroup // calls that are still on their way

	mu     sync.Mutex
	faults []fault
	calls  map[string]int
	struck []fault
	calm   time.Time // when the faults so far are over
}

// next gives each call a latency of its own, so that the simulated clock orders calls, and not the scheduler.
func (w *weather) next(instance, call, about string) (f fault, latency time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	id, hash := instance+call+about, fnv.New64a()
	w.calls[id]++
	fmt.Fprint(hash, w.calls[id], w.seed, id)
	latency = time.Duration(hash.Sum64() % uint64(20*time.Millisecond))
	i := slices.IndexFunc(w.faults, func(f fault) bool { return f.Call == call })
	if i < 0 || instance == person {
		return f, latency
	}
	w.faults[i].Healthy--
	if w.faults[i].Healthy < 0 {
		f = w.faults[i]
		w.faults = slices.Delete(w.faults, i, i+1)
		w.struck, w.calm = append(w.struck, f), time.Now().Add(milliseconds(f.Delay))
	}
	return f, latency
}

// link is one instance's sinks.Sink: the target, through the weather.
type link struct {
	*world
	name string
	stop context.CancelFunc
	dead atomic.Bool
	// loaded says that the instance has got as far as trying a load.
	loaded atomic.Bool
}

// kill keeps the instance from doing anything more to the target. Calls that it has sent may still arrive.
func (l *link) kill() {
	l.dead.Store(true)
	l.stop()
}

// call has the weather's way with the transaction that prepare returns.
func (l *link) call(ctx context.Context, kind, about string, prepare func() (memtarget.Transaction, error)) error {
	f, latency := l.weather.next(l.name, kind, about)
	if !sleep(ctx, latency) || l.dead.Load() {
		return errOutage
	}
	commit, err := prepare()
	if err == nil {
		err = l.deliver(ctx, f, commit)
	}
	if f.Effect != "" || (kind != reads && kind != polls) {
		l.log.Debug(kind, "instance", l.name, "of", about, "fault", f.Effect, "result", err)
	}
	return err
}

func (l *link) deliver(ctx context.Context, f fault, commit memtarget.Transaction) error {
	later := func() {
		l.weather.delayed.Go(func() {
			time.Sleep(milliseconds(f.Delay))
			l.log.Debug("a late call arrives", "instance", l.name, "result", commit())
		})
	}
	if f.Effect == crashBefore {
		l.kill()
	}
	switch {
	case f.Effect == slowRequest && !sleep(ctx, milliseconds(f.Delay)), l.dead.Load():
		return errOutage
	case f.Effect == denied && (f.Call == loads || f.Call == alters):
		return &sinks.Denied{Reason: "permission denied"}
	case f.Effect == fails, f.Effect == denied:
		return errOutage
	case f.Effect == busy:
		return sinks.ErrBusy
	case f.Effect == late:
		later()
		return errOutage
	}
	err := commit()
	switch f.Effect {
	case twice:
		later()
	case slowReply:
		if !sleep(ctx, milliseconds(f.Delay)) {
			return errOutage
		}
	case crashAfter:
		l.kill()
		return errOutage
	case replyLost:
		return errOutage
	}
	return err
}

// read answers with what was so when the call was made, however long the answer takes.
func read[T any](ctx context.Context, l *link, kind, about string, look func() T) (answer T, err error) {
	var seen T
	err = l.call(ctx, kind, about, func() (memtarget.Transaction, error) {
		seen = look()
		return func() error { return nil }, nil
	})
	if err != nil {
		return answer, err
	}
	return seen, nil
}

func (l *link) Dialect() sinks.Dialect { return dialect }
func (l *link) Close() error           { return nil }

func (l *link) List(ctx context.Context, prefix string) ([]state.Entry, error) {
	kind := polls
	if state.Owner(prefix) != "" {
		kind = reads
	}
	return read(ctx, l, kind, prefix, func() []state.Entry {
		entries, _ := l.target.List(ctx, prefix)
		return entries
	})
}

func (l *link) Inspect(ctx context.Context, name schema.Name) (schema.Table, error) {
	return read(ctx, l, reads, name.Table, func() schema.Table {
		table, _ := l.target.Inspect(ctx, name)
		return table
	})
}

func (l *link) HasRows(ctx context.Context, name schema.Name) (bool, error) {
	return read(ctx, l, reads, name.Table, func() bool {
		has, _ := l.target.HasRows(ctx, name)
		return has
	})
}

func (l *link) Remedy(ctx context.Context, seen schema.Table, plan evolution.Plan) (string, error) {
	return read(ctx, l, reads, seen.Name.Table, func() string {
		script, _ := l.target.Remedy(ctx, seen, plan)
		return script
	})
}

func (l *link) Alter(ctx context.Context, a sinks.Alteration, u state.Update) error {
	return l.call(ctx, alters, describe(u), func() (memtarget.Transaction, error) { return l.target.PrepareAlter(a, u), nil })
}

func (l *link) Load(ctx context.Context, load sinks.Load, u state.Update) error {
	l.loaded.Store(true)
	err := l.call(ctx, loads, describe(u), func() (memtarget.Transaction, error) { return l.target.PrepareLoad(load, u) })
	if err == nil && len(marksIn(u)) > 1 {
		l.sharedCommits.Add(1)
	}
	return err
}

func (l *link) Drop(ctx context.Context, _ schema.Name, _ time.Duration, u state.Update) error {
	return l.Record(ctx, u)
}

func (l *link) Record(ctx context.Context, u state.Update) error {
	kind := floorWrites
	if describe(u) != "" {
		kind = laneWrites
	}
	return l.call(ctx, kind, describe(u), func() (memtarget.Transaction, error) { return l.target.PrepareRecord(u), nil })
}

// marksIn returns the indexes of an update's lanes.
func marksIn(u state.Update) (indexes []int) {
	for i, e := range u {
		if _, ok := memtarget.LaneIn(e); ok {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// describe says where an update leaves its lanes, if it has any.
func describe(u state.Update) string {
	var all []string
	for _, e := range u {
		if lane, ok := memtarget.LaneIn(e); ok {
			all = append(all, fmt.Sprintf("%s[%d] at %d", lane.Name(), lane.Number, lane.Mark))
			if lane.Hold != nil {
				all = append(all, "held by "+lane.Hold.Cause)
			}
		}
	}
	return strings.Join(all, " ")
}

func milliseconds(n int) time.Duration { return time.Duration(n) * time.Millisecond }

// sleep reports whether ctx has outlasted d.
func sleep(ctx context.Context, d time.Duration) bool { return retry.Sleep(ctx, d) == nil }

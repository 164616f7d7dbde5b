package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/sinks/state"
)

// wait is a lane that cannot get past one event: it is held there, or needs the
// rest of that event's run. It passes over later events, and looks only for whole runs among them.
type wait struct {
	from, next int64  // the offset owed, and the one after the last passed over
	head       *Event // nil if the records are lost
	block      *block // nil while only parts are missing

	own     *run            // head's, if it is replacing
	runs    map[string]*run // nil for one that was whole
	latest  *run            // of the last event passed over
	ready   *run            // whole, and not yet dealt with
	refresh *run            // the latest whole full refresh that could not supersede the hold
	// refreshBlock is what stood in its way.
	refreshBlock *block
	// passed is the lane's runs as they would be had the events passed over loaded.
	passed []state.Run

	reviewed, retryAt time.Time
	delay             time.Duration
	reviews           int
}

func newWait(from int64, head *Event) *wait {
	w := &wait{from: from, next: from + 1, runs: map[string]*run{}, reviewed: time.Now()}
	if head != nil {
		w.head = head.header()
	}
	return w
}

func (w *wait) blocked() bool { return w.block != nil }

// blockedBy lets more time pass after each attempt, from one period of review to five.
func (w *wait) blockedBy(b *block, period time.Duration) {
	w.block, w.delay = b.light(), min(max(2*w.delay, period), 5*period)
	w.retryAt = time.Now().Add(w.delay)
}

// light returns the block without what would keep a message in memory.
func (b *block) light() *block {
	light := *b
	if light.decision = nil; b.event != nil {
		light.event = b.event.header()
	}
	return &light
}

// pass looks at one more event.
func (w *wait) pass(e *Event, done []state.Run) {
	if w.next = e.End(); w.passed == nil {
		w.passed = slices.Clone(done)
	}
	defer func() { w.passed = withPassed(w.passed, e) }()
	id := runID(e)
	r, known := w.runs[id]
	previous := w.latest
	w.latest = r
	switch {
	case known && r == nil, !known && (!e.replaces() || loaded(done, e)):
		return
	case known:
		r.interleaved = r.interleaved || previous != r
	case len(w.runs) >= 10*mostRuns:
		return // a producer that never ends its runs must not fill our memory
	default:
		r = &run{parts: map[int]int64{}, final: -1, before: slices.Clone(w.passed)}
		if w.latest = r; e.Offset == w.from {
			w.own = r
		}
	}
	if r.add(e) {
		w.ready, r = r, nil
	}
	if id != "" {
		w.runs[id] = r
	}
}

// watch is flow for a stopped lane.
func (g *Gate) watch(ctx context.Context) error {
	w := g.wait
	for w.ready == nil && len(g.pending) > 0 {
		w.pass(g.pending[0], g.lane.Value.Runs)
		g.pending = g.pending[1:]
	}
	if r := w.ready; r != nil {
		err := g.finish(ctx, r)
		if r.only = nil; err == nil {
			w.ready = nil
		}
		return err
	}
	if err := g.noteOpen(ctx); err != nil || time.Since(w.reviewed) < g.reviewPeriod() {
		return err
	}
	return g.review(ctx)
}

// finish deals with a run that has become whole.
func (g *Gate) finish(ctx context.Context, r *run) error {
	switch w := g.wait; {
	case r == w.own:
		return g.attempt(ctx)
	case !w.blocked() && r.first().Source != w.head.Source:
		// Another source of a shared table says nothing about this one's run, and waits its turn.
	case !w.blocked():
		return g.abandon(ctx, fmt.Sprintf("a newer run is whole at offset %d", r.last.Offset))
	case r.first().refreshes():
		return g.supersede(ctx, r)
	}
	return nil
}

// attempt tries to get past the head.
func (g *Gate) attempt(ctx context.Context) error {
	w, started := g.wait, time.Now()
	var err error
	if w.own != nil {
		err = g.replace(ctx, w.own)
	} else {
		err = g.retake(ctx)
	}
	err = g.settle(ctx, w.head, err)
	const leisure = 10 // an attempt that fails may take this small a part of the time
	w.retryAt = w.retryAt.Add(leisure * time.Since(started))
	return err
}

// supersede loads a full refresh in place of the held event and all after it, if the policy accepts that.
func (g *Gate) supersede(ctx context.Context, r *run) error {
	err := g.replace(ctx, r)
	if b, blocked := errors.AsType[*block](err); blocked {
		g.wait.refresh, g.wait.refreshBlock = r, b.light()
		return g.noteObstacle(ctx, r.first(), b)
	}
	if err == nil {
		g.resume()
	}
	return err
}

// noteObstacle tells, once, why a full refresh has not lifted the hold.
func (g *Gate) noteObstacle(ctx context.Context, refresh *Event, b *block) error {
	hold := *g.lane.Value.Hold
	if b.is(&hold) || (hold.Obstacle != "" && refresh.Offset <= hold.Tried) {
		return nil
	}
	c := g.begin()
	if err := c.withTable(ctx); err != nil {
		return err
	}
	hold.Tried = refresh.Offset
	hold.Obstacle, hold.Refused = b.reason, hold.Refused || (b.byRegistry() && b.id == hold.Plan)
	r := g.newReport(refresh, refresh.Offset, events.Noted)
	r.Reason = "this full refresh cannot lift the hold: " + b.reason
	c.report(r)
	c.lane.Value.Hold = &hold
	return c.record(ctx)
}

// noteOpen stores that the lane waits for parts, and since when, so that run_timeout outlasts a restart.
func (g *Gate) noteOpen(ctx context.Context) error {
	r, open, hold := g.wait.own, g.lane.Value.Open, g.lane.Value.Hold
	// A hold whose records were skipped stays until the run is known to lack parts: a whole one may meet the same plan.
	if r == nil || g.wait.blocked() || (hold != nil && (hold.Offset >= g.wait.from || !g.log.AtEnd())) {
		return nil
	}
	id := r.first().Run.ID
	if open != nil && open.ID == id && open.Parts >= len(r.parts) {
		return nil
	}
	c := g.begin()
	if err := c.release(ctx, nil, ""); err != nil {
		return err
	}
	c.lane.Value.Open = &state.OpenRun{ID: id, Parts: len(r.parts), Since: time.Now().UTC()}
	if open == nil {
		g.logger().Info("waiting for the other parts of a run", "run", id)
	}
	return c.record(ctx)
}

// abandon gives up on the head's run. The ordinary events that waited behind it then load.
func (g *Gate) abandon(ctx context.Context, why string) error {
	run := g.wait.own
	c := g.begin()
	if err := c.withTable(ctx); err != nil {
		return err
	}
	r := g.newReport(run.first(), run.first().Offset, events.Noted)
	r.Reason = fmt.Sprintf("run %s is abandoned without its part %d, because %s; none of its rows load", run.first().Run.ID, run.missing(), why)
	r.Skipped = &events.Range{From: run.first().Offset, To: run.last.Offset}
	c.report(r)
	runs := closed(c.lane.Value.Runs, run.first(), g.wait.next-1)
	runs[len(runs)-1].TimedOut, c.lane.Value.Runs = g.wait.ready == nil, runs
	if err := c.recordAt(ctx, g.wait.from+1, ""); err != nil {
		return err
	}
	g.resume()
	return nil
}

// review looks at whether the lane can go on.
func (g *Gate) review(ctx context.Context) error {
	moves := g.moves
	if err := g.reload(ctx); err != nil || g.moves != moves {
		return err
	}
	w := g.wait
	if w == nil {
		return g.clear(ctx)
	}
	w.reviewed = time.Now()
	if !w.blocked() {
		timeout, open := w.head.Options.RunTimeout, g.lane.Value.Open
		if open != nil && time.Since(open.Since) > timeout && g.log.AtEnd() {
			return g.abandon(ctx, fmt.Sprintf("no part has come for run_timeout (%s)", timeout))
		}
		return g.noteOpen(ctx)
	}
	// An approval is seen at every review. Planning again costs more, and an old hold can do with less of it.
	const fresh, seldom = 15, 3
	if w.reviews++; w.reviews > fresh && w.reviews%seldom != 0 {
		return nil
	}
	if worth, err := g.mayHaveGone(ctx, w.block, w.retryAt); err != nil {
		return err
	} else if worth {
		if err := g.attempt(ctx); err != nil || g.wait != w {
			return err
		}
	}
	if w.refresh == nil {
		return nil
	}
	if worth, err := g.mayHaveGone(ctx, w.refreshBlock, time.Now().Add(time.Hour)); err != nil || !worth {
		return err
	}
	return g.supersede(ctx, w.refresh)
}

func (g *Gate) mayHaveGone(ctx context.Context, b *block, retryAt time.Time) (bool, error) {
	switch b.recheck {
	case byDeciding:
		_, err := g.decide(ctx, b.event)
		if now, ok := errors.AsType[*block](err); ok {
			return now.id != b.id || now.reason != b.reason, nil
		}
		return true, err
	case byInspecting, byTrying:
		table, err := g.Sink.Inspect(ctx, b.seen.Name)
		return !table.Equal(b.seen) || (b.recheck == byTrying && time.Now().After(retryAt)), err
	default:
		return false, nil
	}
}

// clear ends a hold whose events were skipped, or no longer belong to the table, when none follows them.
func (g *Gate) clear(ctx context.Context) error {
	if !g.stopped() || !g.log.AtEnd() {
		return nil
	}
	c := g.begin()
	var reason string
	if hold := c.lane.Value.Hold; hold != nil && hold.Offset == c.lane.Value.Mark && hold.Approval == nil {
		reason = "the held record no longer comes to this table: the configuration sends it to another, or passes it over"
	}
	return c.recordAt(ctx, c.lane.Value.Mark, reason)
}

package gate

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// replacement is a whole replacing run on its way in. It streams from Kafka into one commit.
type replacement struct {
	*run
	routes  []*route // for each of heads
	rebuild *rebuild
	// refused has the rows that the target would not take, by the offset of their batch's first event.
	refused map[int64][]sinks.RefusedRow

	current *batch
	rows    int
	bad     [][]decode.BadRow
}

// replace loads a whole run. If it is not the run that the lane waits at, it supersedes all before it.
func (g *Gate) replace(ctx context.Context, r *run) error {
	if err := g.checkRefresh(ctx, r); err != nil {
		return err
	}
	x := &replacement{run: r, refused: map[int64][]sinks.RefusedRow{}}
	for _, head := range r.heads {
		before := g.table
		route, err := g.prepare(ctx, head)
		if b, ok := errors.AsType[*block](err); ok && r.first().refreshes() && g.recreates(b) {
			if x.rebuild, err = g.planRebuild(ctx, r, b); err != nil {
				return err
			}
			x.routes = x.rebuild.routes
			break
		}
		if err != nil {
			return err
		}
		if len(x.routes) > 0 && !extends(g.table, before) {
			return sinks.ErrStale // the earlier routes may lead to a column that a person has since dropped or narrowed
		}
		x.routes = append(x.routes, route)
	}
	for {
		err := g.stream(ctx, x)
		refused, ok := errors.AsType[*sinks.Refused](err)
		if !ok {
			if err == nil {
				g.count(x.rows, x.bad)
			}
			return g.denial(r.first(), err)
		}
		offset := x.current.events[0].Offset
		x.refused[offset] = append(x.refused[offset], refused.Rows...)
		if x.current.setAside(refused.Rows); !g.excused(r.first()) {
			b := g.badPart(x)
			b.seen, b.recheck = g.table, byTrying
			return b
		}
	}
}

// extends reports whether a table takes all that it took before.
func extends(now, before schema.Table) bool {
	return !slices.ContainsFunc(before.Columns, func(was schema.Column) bool {
		is, ok := now.Column(was.Name)
		return !ok || (!is.Type.Same(was.Type) && !is.Type.Accepts(was.Type)) || (was.Nullable && !is.Nullable)
	})
}

// checkRefresh stops a full refresh that would take away more than it is likely to mean to.
func (g *Gate) checkRefresh(ctx context.Context, r *run) error {
	e := r.first()
	b := &block{id: g.rowsID(e), event: e}
	switch {
	case !e.refreshes() || g.approved(b.id, AsApply):
		return nil
	case e.Options.Shared:
		b.cause, b.reason = causeSharedRefresh, "a full refresh from one source would remove the rows of the others that share the table"
		return b
	case r.rows > 0:
		return nil
	}
	var err error
	if b.seen, err = g.Sink.Inspect(ctx, g.lane.Value.Table); err != nil || !b.seen.Exists {
		return err
	}
	if has, err := g.Sink.HasRows(ctx, b.seen.Name); err != nil || !has {
		return g.denial(e, err)
	}
	b.cause, b.reason, b.recheck = causeEmptyRefresh, "the full refresh has no rows, and would empty a table that has some", byTrying
	return b
}

// badPart returns the block for the current batch's first bad row, or nil.
func (g *Gate) badPart(x *replacement) *block {
	for i, bad := range x.current.bad {
		if len(bad) > 0 {
			b := g.badRow(x.current.events[i], bad[0], causeBadRecord, "a replacing run loads whole or not at all")
			b.id = g.rowsID(x.first())
			return b
		}
	}
	return nil
}

func (g *Gate) stream(ctx context.Context, x *replacement) error {
	if x.only != nil {
		return g.commitRun(ctx, x, func(yield func(*Event, error) bool) { yield(x.only, nil) })
	}
	g.log.Detach()
	g.activity.describe("a whole run is loading, and shows when it commits")
	return g.log.Reread(ctx, x.first().Offset, x.last.Offset+1, func(all iter.Seq2[*Event, error]) error {
		return g.commitRun(ctx, x, all)
	})
}

func (g *Gate) commitRun(ctx context.Context, x *replacement, all iter.Seq2[*Event, error]) error {
	first := x.first()
	load := x.routes[0].load
	load.Seen, load.Parts = g.table, g.parts(ctx, x, all)
	if first.refreshes() {
		load.ReplaceAll, load.ReplaceBy = true, nil
	}
	c := g.begin()
	if x.rebuild != nil {
		x.rebuild.addTo(c, &load)
	}
	if first.refreshes() {
		if err := c.withTable(ctx); err != nil {
			return err
		}
		c.table.Value.Refreshed = g.position(first)
	}
	// The events that waited among its parts come after it, so the mark stays before them.
	mark := x.last.Offset + 1
	if x.interleaved {
		mark = first.Offset + 1
	}
	var skipped *events.Range
	var reason string
	if from := g.wait.from; from < first.Offset {
		skipped = &events.Range{From: from, To: first.Offset - 1}
		c.lane.Value.Runs = slices.Clone(x.before)
		reason = fmt.Sprintf("the full refresh at offset %d supersedes the hold and the events before it", first.Offset)
	}
	if err := c.advance(ctx, mark, skipped, reason); err != nil {
		return err
	}
	if x.state != nil {
		c.keepState(x.state)
	}
	for _, other := range g.wait.runs {
		if other != nil && other.first().Offset < first.Offset {
			c.lane.Value.Runs = closed(c.lane.Value.Runs, other.first(), other.last.Offset)
		}
	}
	c.lane.Value.Runs = closed(c.lane.Value.Runs, first, x.last.Offset)
	c.loads(x.run.rows)
	err := c.apply(func(u state.Update) error { return g.Sink.Load(ctx, load, u) })
	if x.rebuild != nil {
		g.routes = nil
	}
	return err
}

// parts reads the run's events into batches.
func (g *Gate) parts(ctx context.Context, x *replacement, all iter.Seq2[*Event, error]) iter.Seq2[sinks.Part, error] {
	return func(yield func(sinks.Part, error) bool) {
		x.rows, x.bad = 0, nil
		var gathered []*Event
		var size batchSize
		flush := func() bool {
			excused := g.excused(x.first())
			x.current = g.newBatch(slices.Repeat([]*route{x.routeOf(gathered[0])}, len(gathered)), gathered, excused)
			x.current.setAside(x.refused[gathered[0].Offset])
			if b := g.badPart(x); b != nil && !excused {
				yield(sinks.Part{}, b)
				return false
			}
			x.rows, x.bad = x.rows+x.current.rows(), append(x.bad, x.current.bad...)
			gathered, size = nil, batchSize{}
			return g.offer(ctx, x.current, yield)
		}
		found := 0
		for e, err := range all {
			if err != nil {
				yield(sinks.Part{}, err)
				return
			}
			if !x.has(e) {
				continue
			}
			if len(gathered) > 0 && (!sameRoute(gathered[0], e) || !size.plus(e).within(e.Options)) && !flush() {
				return
			}
			gathered, size, found = append(gathered, e), size.plus(e), found+1
		}
		if found < len(x.parts) { // compacted away since it was seen
			yield(sinks.Part{}, &Lost{From: x.first().Offset, To: x.last.Offset + 1})
			return
		}
		flush()
	}
}

func (x *replacement) routeOf(e *Event) *route {
	i := 0
	for !sameRoute(x.heads[i], e) {
		i++
	}
	return x.routes[i]
}

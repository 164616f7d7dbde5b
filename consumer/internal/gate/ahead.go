package gate

import (
	"context"
	"slices"
	"sync"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
)

// readAhead decodes the events from an offset on while those before it load. Until
// the function that it returns has been called, nothing of the gate may change.
func (g *Gate) readAhead(ctx context.Context, from int64) (finish func()) {
	if g.wait != nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var reading sync.WaitGroup
	b := &batch{}
	reading.Go(func() {
		if left := since(g.pending, from); len(left) > 0 {
			g.extend(b, left)
			return
		}
		for more := g.log.Peek(ctx, 0); more != nil && g.extend(b, more) && ctx.Err() == nil; {
			more = g.log.Peek(ctx, len(b.given))
		}
	})
	return func() {
		cancel()
		if reading.Wait(); len(b.events) > 0 {
			g.ahead = b
		}
	}
}

// extend reads as many more events as it can without the target, and reports whether that was all.
func (g *Gate) extend(b *batch, more []*Event) bool {
	events := append(slices.Clip(b.given), more...)
	head := events[0]
	if !head.readable() || head.replaces() {
		return false
	}
	r := g.routes[head.routeKey()]
	if r == nil && b.guess == nil {
		b.guess = g.guess(head)
	}
	var routes []*route
	switch {
	case r != nil && !r.idle:
		routes = g.routesOf(r, events)
	case r == nil && b.guess != nil:
		routes = slices.Repeat([]*route{b.guess}, len(g.group(events)))
	default:
		return false
	}
	g.read(b, routes, events[:len(routes)], false)
	return !b.cut && len(routes) == len(events)
}

// guess returns a route that can read a new schema's rows, and does not say where they land. It is nil if reading needs the table.
func (g *Gate) guess(e *Event) *route {
	if e.Schema.Inferred || e.Op == decode.Tombstone {
		return nil
	}
	d := &decision{event: e, schema: e.Schema, input: evolution.Input{Dialect: g.Sink.Dialect()}}
	shape := e.Schema.Shape(d.shaping())
	if len(shape.Columns) == 0 || slices.ContainsFunc(shape.Columns, func(c schema.Column) bool { return c.Type.Kind == schema.Unknown }) {
		return nil
	}
	return &route{shape: shape}
}

// begins reports whether the batch is how these events begin. A guess then gives way to their route.
func (b *batch) begins(routes []*route, events []*Event) bool {
	if b == nil || b.cut || len(b.given) > len(events) || !slices.Equal(b.given, events[:len(b.given)]) {
		return false
	}
	if b.guess != nil {
		b.ways, b.routes = slices.Repeat(routes[:1], len(b.ways)), slices.Repeat(routes[:1], len(b.routes))
		b.piles[0].route = routes[0]
	}
	return slices.Equal(b.ways, routes[:len(b.ways)])
}

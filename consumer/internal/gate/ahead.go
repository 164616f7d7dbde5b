package gate

import (
	"context"
	"slices"
	"sync"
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

// extend reads as many more events as need no decision, and reports whether that was all.
func (g *Gate) extend(b *batch, more []*Event) bool {
	events := append(slices.Clip(b.given), more...)
	head := events[0]
	if !head.readable() || head.replaces() {
		return false
	}
	r := g.routes[head.routeKey()]
	if r == nil || r.idle {
		return false
	}
	routes := g.routesOf(r, events)
	g.read(b, routes, events[:len(routes)], false)
	return !b.cut && len(routes) == len(events)
}

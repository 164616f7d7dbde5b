package consumer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate"
)

// tenure is how long a second reader goes on before other lanes, and other partitions, get a turn.
const tenure = 3 * time.Second

// A partition's lanes that are behind share one second reader. A lane boards it where the reader
// reaches its place, and rides until it is level with the main reader, detaches, or the tenure is over.

// hail has the lane read for. It needs partition.mu.
func (l *lane) hail() {
	if p := l.partition; l.hailed.IsZero() && p.ctx.Err() == nil {
		if l.hailed = time.Now(); !p.catchingUp {
			p.catchingUp = true
			p.running.Go(p.catchUp)
		}
	}
}

// alight ends the second reader's feed. It needs partition.mu.
func (l *lane) alight() { l.hailed, l.riding = time.Time{}, false }

// behind lists the lanes that wait for the second reader. It needs mu.
func (p *partition) behind() (lanes []*lane) {
	for _, l := range p.lanes {
		if !l.hailed.IsZero() {
			lanes = append(lanes, l)
		}
	}
	return lanes
}

func (p *partition) catchUp() {
	for {
		p.mu.Lock()
		p.catchingUp = p.ctx.Err() == nil && len(p.behind()) > 0
		more := p.catchingUp
		p.mu.Unlock()
		// A reader is not worth opening until there is room for what it brings.
		const room = 256 << 10
		if !more || p.pipeline.reserve(p.ctx, p.pipeline.rear, room) != nil {
			return
		}
		p.pipeline.rear.release(room)
		at := int64(gate.Nothing)
		err := p.withReader(p.ctx, func(r *reader) error {
			defer func() { at = r.position }()
			return p.ferry(r)
		})
		p.disembark(at, err)
	}
}

// departure is where to read from: the place of the lane that has waited longest, or that
// of an earlier one if that at most doubles the way. It needs mu.
func (p *partition) departure(waiting []*lane) int64 {
	first := slices.MinFunc(waiting, func(a, b *lane) int { return a.hailed.Compare(b.hailed) })
	from := first.next
	for _, l := range waiting {
		if first.next-l.next <= p.position-first.next {
			from = min(from, l.next)
		}
	}
	return from
}

// ferry reads for one tenure, or until no lane is aboard.
func (p *partition) ferry(r *reader) error {
	p.mu.Lock()
	waiting, limit := p.behind(), p.position
	if len(waiting) > 0 {
		r.start(p.departure(waiting))
	}
	p.mu.Unlock()
	// A lane that has all the memory may be waiting for this very reader's place.
	tenured, cancel := context.WithTimeout(p.ctx, tenure)
	defer cancel()
	for aboard := len(waiting) > 0; aboard && (tenured.Err() == nil || len(r.buffered) > 0); {
		from := r.position
		some, err := r.read(p.ctx, limit)
		if err != nil {
			return err
		}
		p.mu.Lock()
		some, bytes := p.board(from, r.position, some)
		p.mu.Unlock()
		if p.pipeline.reserve(tenured, p.pipeline.rear, bytes) != nil {
			break
		}
		p.mu.Lock()
		aboard, limit = p.deliver(some, r.position), p.position
		p.mu.Unlock()
	}
	return nil
}

// board takes on the lanes whose place is between two offsets, and keeps the events that are theirs. It needs mu.
func (p *partition) board(from, until int64, some []routed) (kept []routed, bytes int64) {
	var heirs []*lane
	for _, l := range p.lanes {
		if l.riding = !l.hailed.IsZero() && from <= l.next && l.next <= until; l.riding && l.next < l.inherited {
			heirs = append(heirs, l)
		}
	}
	for _, each := range some {
		l := p.lanes[each.to.id]
		if l != nil && l.riding && each.End() > l.next {
			each.Event = each.From(l.next)
			kept, bytes = append(kept, each), bytes+cost(each.Event)
		}
		for i := 0; l == nil && i < len(heirs); i++ {
			if each.End() > heirs[i].next {
				p.bequeath(heirs[i], routed{each.From(heirs[i].next), each.to})
			}
		}
	}
	return kept, bytes
}

// deliver queues the events of the lanes that are still aboard, moves those on to an offset, and reports whether any has further to go. It needs mu.
func (p *partition) deliver(some []routed, until int64) (aboard bool) {
	for _, each := range some {
		if l, bytes := p.lanes[each.to.id], cost(each.Event); l.riding {
			l.borrowed += bytes
			l.enqueue(each.Event, bytes)
		} else {
			p.pipeline.rear.release(bytes)
		}
	}
	for _, l := range p.lanes {
		if !l.riding {
			continue
		}
		if l.next, l.hailed = until, time.Now(); until >= p.position {
			l.alight()
			l.live = l.lost == nil
			l.signal()
		}
		aboard = aboard || l.riding
	}
	return aboard
}

// disembark ends a tenure, and tells the lanes that an error at an offset concerns.
func (p *partition) disembark(at int64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	lost, _ := errors.AsType[*gate.Lost](err)
	for _, l := range p.behind() {
		l.riding = false
		switch gone := lost != nil && at <= l.next && l.next < lost.To; {
		case err == nil || p.ctx.Err() != nil:
			continue
		case gone && lost.To <= l.surely: // the gap lies before the table's first known record
			l.next = lost.To
		case gone:
			l.failure = &gate.Lost{From: l.next, To: lost.To}
		case l.next == at || at == gate.Nothing:
			l.failure = err
		default:
			continue
		}
		l.alight()
		l.signal()
	}
}

package consumer

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate"
)

// catchUpBytes is how much a lane reads on its own before its gate loads it.
const catchUpBytes = 8 << 20

func (l *lane) catchUp(ctx context.Context) (events []*gate.Event, err error) {
	p := l.partition
	if l.reader != nil && time.Since(l.reader.opened) > tenure {
		l.closeReader()
	}
	p.mu.Lock()
	from, limit := l.next, p.position
	p.mu.Unlock()
	if l.reader == nil {
		if l.reader, err = l.openReader(ctx, from); err != nil {
			return nil, err
		}
	}
	for size, started, level := 0, time.Now(), false; !level && size < catchUpBytes && time.Since(started) < time.Second; {
		more, err := l.reader.read(ctx, limit)
		if err != nil {
			if l.closeReader(); len(events) > 0 {
				return events, nil // the error will come again after them
			}
			return nil, l.unlessOthers(err)
		}
		for _, e := range more {
			events, size = append(events, e), size+int(p.pipeline.cost(e))
		}
		p.mu.Lock()
		l.give(more, l.reader.position)
		limit = p.position
		l.live = l.next >= limit && l.lost == nil
		level = l.next >= limit
		p.mu.Unlock()
		if level {
			l.closeReader()
		}
	}
	return events, nil
}

// unlessOthers steps over a gap that lies before the table's first known record.
func (l *lane) unlessOthers(err error) error {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	if lost, ok := errors.AsType[*gate.Lost](err); ok && lost.From < lost.To && lost.To <= l.surely {
		l.next = lost.To
		return nil
	}
	return err
}

func (l *lane) Reread(ctx context.Context, from, to int64, use func(iter.Seq2[*gate.Event, error]) error) error {
	l.closeReader()
	r, err := l.openReader(ctx, from)
	if err != nil {
		return err
	}
	defer r.close()
	r.mustStart = true
	return use(func(yield func(*gate.Event, error) bool) {
		for r.position < to {
			events, err := r.read(ctx, to)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, e := range events {
				if !yield(e, nil) {
					return
				}
			}
		}
	})
}

package consumer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate"
)

const (
	// secondReaders is how many of a pipeline's lanes may read on their own at a time.
	secondReaders = 3
	// tenure is how long a lane that is catching up keeps its reader before others get a turn.
	tenure = 10 * time.Second
	// silence is how long a reader waits for records that it knows to be there.
	silence = 30 * time.Second
)

// reader is one lane's own view of its partition, for records that the main reader has gone past.
type reader struct {
	fetcher
	lane     *lane
	sorter   *sorter
	opened   time.Time
	position int64 // all of the lane's events below it have been returned
	// mustStart says that a record has been at position, and is yet to be seen.
	mustStart bool
	buffered  []decode.Record
	fetched   int64 // the offset after those
}

// openReader waits for a free place. A lane takes one before a connection to the target, never after.
func (l *lane) openReader(ctx context.Context, from int64) (*reader, error) {
	p := l.partition.pipeline
	select {
	case p.readers <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	f, err := p.config.newFetcher(p.admin)
	if err != nil {
		<-p.readers
		return nil, err
	}
	f.add(l.partition.id, from)
	return &reader{fetcher: f, lane: l, sorter: l.partition.newSorter(0), opened: time.Now(), position: from, fetched: from}, nil
}

func (r *reader) close() {
	r.client.Close()
	<-r.lane.partition.pipeline.readers
}

// read goes through one fetch, up to the offset limit, and returns the lane's events in it.
func (r *reader) read(ctx context.Context, limit int64) (events []*gate.Event, err error) {
	if len(r.buffered) == 0 && r.fetched < limit {
		if err := r.fetch(ctx); err != nil {
			return nil, err
		}
	}
	if r.mustStart && r.fetched > r.position {
		if !slices.ContainsFunc(r.buffered, func(record decode.Record) bool { return record.Offset == r.position }) {
			return nil, &gate.Lost{From: r.position, To: r.position + 1, Compacted: true}
		}
		r.mustStart = false
	}
	defer r.sorter.rest()
	for ; ctx.Err() == nil && len(r.buffered) > 0 && r.buffered[0].Offset < limit; r.buffered = r.buffered[1:] {
		if r.buffered[0].Offset < r.position {
			continue
		}
		switch e, to, err := r.sorter.sort(ctx, r.buffered); {
		case err != nil:
			return nil, err
		case e != nil && to.id == r.lane.id:
			events = append(events, e)
			r.sorter.keep()
		case e != nil:
			r.lane.partition.bequeath(r.lane, to, e.Offset)
		}
	}
	r.position = min(r.fetched, limit)
	return events, ctx.Err()
}

func (r *reader) fetch(ctx context.Context) error {
	id := r.lane.partition.id
	polled := r.poll(ctx, silence)
	if len(polled) == 0 {
		return fmt.Errorf("Kafka has sent nothing of %s from offset %d", id.Topic, r.fetched) //nolint:staticcheck // a name
	}
	for _, f := range polled {
		if !f.isOf(id) {
			return fmt.Errorf("topic %s was made again", id.Topic)
		}
		r.buffered, r.fetched = append(r.buffered, f.records...), max(r.fetched, f.next)
		if f.err != nil {
			return r.explain(ctx, id, r.fetched, f.err)
		}
	}
	return nil
}

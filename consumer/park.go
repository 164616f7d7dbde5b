package consumer

import (
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
)

// registryPatience is how long all of a pipeline's partitions wait while one of them asks for a schema.
const registryPatience = 500 * time.Millisecond

// park stops reading the partition at a record whose schema the registry has not given. Any table's record
// may be that one, so none after it can pass; the other partitions go on. It needs mu.
func (p *partition) park(record decode.Record, err error) {
	if p.parked = true; p.ctx.Err() != nil {
		return
	}
	p.running.Go(func() {
		for stream := p.pipeline.decoder.Stream(p.id.Topic); err != nil && p.ctx.Err() == nil; {
			err = stream.Decode(p.ctx, &decode.Event{Record: record})
			p.parking.note(p.ctx, err)
		}
		p.pipeline.mu.Lock()
		defer p.pipeline.mu.Unlock()
		p.pipeline.unparked = append(p.pipeline.unparked, p)
	})
}

// unpark reads on in the partitions whose schemas have come.
func (p *pipeline) unpark() {
	p.mu.Lock()
	partitions := p.unparked
	p.unparked = nil
	p.mu.Unlock()
	for _, part := range partitions {
		if part.parked = false; part.ctx.Err() == nil {
			p.main.add(part.id, part.position)
		}
	}
}

package batch

import (
	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/routing"
)

// Change is one row that a change stream adds or removes.
type Change struct {
	decode.Occurrence
	Event *routing.Event
	// Row stands for the row's values. It is valid until the next Change is yielded.
	Row []byte
}

// Changes yields, in order, those of a finished batch's rows that are to load and have a place at their source.
func (b *Batch) Changes(yield func(Change) bool) {
	var text []byte
	for _, s := range b.spans {
		for row := s.from; row < s.to; row++ {
			added, member := s.builder.Origin(row)
			event := s.events[added]
			if b.Part.Skip[s.start+row-s.from] {
				continue
			}
			at, placed := b.Events[event].Occurrence(member)
			if !placed {
				continue
			}
			text = s.builder.AppendRow(text[:0], row)
			if !yield(Change{Occurrence: at, Event: b.Events[event], Row: text}) {
				return
			}
		}
	}
}

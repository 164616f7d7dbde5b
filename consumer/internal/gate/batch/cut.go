package batch

import (
	"slices"

	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/gate/runs"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// maxCells bounds a batch of many columns, as max_rows bounds one of few.
const maxCells = 2 << 20

// Size measures the data in some events.
type Size struct{ rows, bytes, cells int }

// Plus returns the size with one more event.
func (s Size) Plus(e *routing.Event) Size {
	return Size{s.rows + e.Rows + e.Deletes, s.bytes + e.Bytes(), s.cells + e.Cells()}
}

// Fits reports whether one batch may be that large.
func (s Size) Fits(o *routing.Options) bool {
	return s.rows <= o.MaxRows && s.bytes <= o.MaxBytes && s.cells <= maxCells
}

// large reports whether it is a quarter or more of what one batch may be.
func (s Size) large(o *routing.Options) bool {
	const parts = 4
	return s.rows*parts >= o.MaxRows || s.bytes*parts >= o.MaxBytes || s.cells*parts >= maxCells
}

// CutAlike returns the first event and those right after it that are like it, as far as they fit in a batch: events
// of the same schema, or else bad records. history is the lane's stored runs.
func CutAlike(events []*routing.Event, history []state.Run) []*routing.Event {
	head := events[0]
	history = slices.Clone(history)
	var size Size
	for i, e := range events {
		size = size.Plus(e)
		alike := e.Fault != "" && head.Fault != "" && !e.OverTableLimit
		if head.Readable() {
			alike = e.Readable() && routing.SameSchema(head, e) && !e.Replaces() && !runs.IsDone(history, e)
		}
		if i > 0 && (!alike || !size.Fits(head.Options)) {
			return events[:i]
		}
		history = runs.WithPart(history, e)
	}
	return events
}

// CutRows is like CutAlike for records of one row, and returns the mapping of each event that joins the batch.
// first is that of the first event. Bad records join, and so do records of any schema that is in ready.
func CutRows(
	events []*routing.Event, first *plan.Mapping, ready map[routing.SchemaKey]*plan.Mapping, table schema.Table,
) []*plan.Mapping {
	var merged mergedColumns
	merged.add(first, table)
	mappings := make([]*plan.Mapping, 0, len(events))
	previous, m, size := events[0], first, Size{}
	for i, e := range events {
		size = size.Plus(e)
		size.cells = max(size.rows, i+1) * merged.cellsPerRow
		switch {
		case i > 0 && !size.Fits(events[0].Options), e.Fault == "" && !e.OneRow():
			return mappings
		case e.Fault != "":
			mappings = append(mappings, nil)
			continue
		case e.Schema != previous.Schema || e.SourceID() != previous.SourceID():
			m = ready[e.SchemaKey()]
			if m == nil || !merged.add(m, table) {
				return mappings
			}
		}
		if i > 0 && !m.Covers(e) {
			return mappings
		}
		previous, mappings = e, append(mappings, m)
	}
	return mappings
}

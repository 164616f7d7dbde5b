package sqlsink

import (
	"slices"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

// A step is one set-based statement: the even ones delete, and the odd ones upsert.
func deletes(step int32) bool { return step%2 == 0 }

// schedule drops the rows that later ones make pointless, and gives each of the
// others a step, so that no step touches a key twice and running the steps in
// order equals applying the rows one by one.
func schedule(l sinks.Load, part sinks.Part, rows []int) (kept []int, steps []int32) {
	vector := func(name string) *schema.Vector { return part.Batch.Vectors[slices.Index(part.Columns, name)] }
	keys := make([]*schema.Vector, len(l.Key))
	for i, name := range l.Key {
		keys[i] = vector(name)
	}
	s := scheduler{isDelete: part.Batch.Deletes, soft: len(l.OnDelete) > 0, slots: make([]slot, 0, len(rows))}
	if l.Version != "" {
		s.version = vector(l.Version)
	}
	latest := make(map[string]int, len(rows))
	var key []byte
	for _, row := range rows {
		key = key[:0]
		for _, v := range keys {
			key = v.AppendKey(key, row)
		}
		previous, seen := latest[string(key)]
		if !seen {
			previous = none
		}
		latest[string(key)] = s.add(row, previous)
	}
	for _, slot := range s.slots {
		if slot.row != none {
			kept, steps = append(kept, slot.row), append(steps, slot.step)
		}
	}
	return kept, steps
}

const none = -1

// slot is a row that is still to be applied, unless row is none.
type slot struct {
	row, previous int // previous is the slot before it with the same key
	step          int32
}

type scheduler struct {
	isDelete []bool
	version  *schema.Vector
	soft     bool
	slots    []slot
}

// add puts row after the slot previous, and returns the key's latest slot.
func (s *scheduler) add(row, previous int) int {
	if previous != none && !s.isDelete[row] && !s.isDelete[s.slots[previous].row] {
		if s.version != nil && s.version.Compare(row, s.slots[previous].row) < 0 {
			return previous
		}
		s.slots[previous].row, previous = none, s.slots[previous].previous
	}
	if s.erasesThePast(row) {
		for ; previous != none; previous = s.slots[previous].previous {
			s.slots[previous].row = none
		}
	}
	var step int32
	if previous != none {
		step = s.slots[previous].step + 1
	}
	if deletes(step) != s.isDelete[row] {
		step++
	}
	s.slots = append(s.slots, slot{row: row, previous: previous, step: step})
	return len(s.slots) - 1
}

// erasesThePast reports whether the result of row is the same whatever came before it.
func (s *scheduler) erasesThePast(row int) bool {
	unconditional := s.version == nil || s.version.Null(row)
	return unconditional && s.isDelete[row] != s.soft
}

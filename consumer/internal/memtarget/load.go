package memtarget

import (
	"fmt"
	"maps"
	"slices"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// loading is a load whose parts have been read.
type loading struct {
	sinks.Load
	rows  []row
	types map[string][]schema.Type // those that were sent for each column
	marks Cells                    // what a soft sweep writes
}

// PrepareLoad reads a load's rows, and returns the transaction that applies them.
func (t *Target) PrepareLoad(l sinks.Load, u state.Update) (Transaction, error) {
	x := &loading{Load: l, types: map[string][]schema.Type{}}
	if l.Sweep != nil && len(l.OnDelete) > 0 {
		x.marks = CellsOf(l.Sweep.Marks, 0)
	}
	if l.Parts != nil {
		for part, err := range l.Parts {
			if err == nil {
				err = x.read(part)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return t.write(u, l.Seen, func(to *Table) error {
		changed := to
		if l.Position != "" { // Only such a load can fail half way.
			changed = to.clone()
		}
		defects, err := x.applyTo(changed)
		if err != nil {
			return err
		}
		*to, t.Defects = *changed, append(t.Defects, defects...)
		if l.Rebuild != nil {
			swap := t.dialect.Swap(to.Name, l.Rebuild.Shadow.Name, l.Rebuild.Retired)
			t.DDL = append(t.DDL, evolution.SQL(slices.Concat(l.Rebuild.DDL, swap))...)
		}
		return nil
	}), nil
}

// read takes a part's rows. It names only one refused row at a time, as the contract allows.
func (x *loading) read(part sinks.Part) error {
	var refused []sinks.RefusedRow
	for i, deletes := range part.Batch.Deletes {
		cells := CellsOf(part, i)
		switch {
		case part.Skip[i]:
		case cells.Refused():
			refused = []sinks.RefusedRow{{Row: i, Column: SerialColumn, Reason: "a check refuses it"}}
		case x.Position != "" && len(cells[x.Position]) != position.Length:
			refused = []sinks.RefusedRow{{Row: i, Column: x.Position, Reason: "the change has no position"}}
		default:
			x.rows = append(x.rows, row{cells: cells, delete: deletes, sparse: len(cells) < len(part.Columns)})
		}
	}
	if refused != nil {
		return &sinks.Refused{Rows: refused}
	}
	for i, name := range part.Columns {
		x.types[name] = append(x.types[name], part.Batch.Vectors[i].Type())
	}
	return nil
}

// applyTo changes a table, and returns what a real database would have objected to.
func (x *loading) applyTo(to *Table) (defects []string, err error) {
	if x.Forget != nil {
		to.Remembered.forget(*x.Forget)
	}
	x.removeReplaced(to)
	for _, name := range slices.Sorted(maps.Keys(x.types)) {
		c, ok := to.Column(name)
		if !ok || slices.ContainsFunc(x.types[name], func(t schema.Type) bool { return !c.Type.Accepts(t) }) {
			defects = append(defects, fmt.Sprintf("%s has no column %s that takes %v", to.Name, name, x.types[name]))
		}
	}
	for _, r := range x.rows {
		found, err := to.apply(x.Load, r)
		if err != nil {
			return nil, err
		}
		defects = append(defects, found...)
	}
	if x.Truncate != "" {
		to.truncate(x.Load)
	}
	if x.Sweep != nil {
		err = to.sweep(x.Load, x.marks)
	}
	return defects, err
}

func (x *loading) removeReplaced(to *Table) {
	if x.Rebuild != nil {
		to.Table = x.Rebuild.Shadow
		to.Name, to.Revision = x.Seen.Name, x.Seen.Revision+"'"
	}
	to.Rows = slices.DeleteFunc(to.Rows, func(old Cells) bool {
		replaces := func(r row) bool { return old.matches(r.cells, x.ReplaceBy) }
		return x.ReplaceAll || x.Rebuild != nil || slices.ContainsFunc(x.rows, replaces)
	})
}

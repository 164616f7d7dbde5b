package batch

import (
	"slices"
	"sort"

	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

// Union is the finished batches of several partitions of one table, which go to the sink as one part.
// Each batch keeps the order of its rows.
type Union struct {
	table   schema.Table
	options *routing.Options
	batches []*Batch
	// starts has the index in the part of each batch's first row.
	starts  []int
	columns mergedColumns
	size    Size
}

// NewUnion returns the union of one batch, whatever its size.
func NewUnion(first *Batch, table schema.Table) *Union {
	u := &Union{table: table, options: first.Events[0].Options}
	u.columns.addPart(first.Part, table)
	u.batches, u.starts, u.size = []*Batch{first}, []int{0}, u.sizeWith(first, u.columns)
	return u
}

// Add adds a batch, unless the union would be too large or their columns have no common types. It reports whether
// it did.
func (u *Union) Add(b *Batch) bool {
	columns := u.columns
	if !columns.addPart(b.Part, u.table) {
		return false
	}
	size := u.sizeWith(b, columns)
	if !size.Fits(u.options) {
		return false
	}
	u.batches, u.starts = append(u.batches, b), append(u.starts, u.size.rows)
	u.columns, u.size = columns, size
	return true
}

func (u *Union) sizeWith(b *Batch, columns mergedColumns) Size {
	rows := u.size.rows + b.Part.Batch.Len()
	return Size{rows, u.size.bytes + b.size.bytes, rows * columns.cellsPerRow}
}

// Large is like Batch.Large.
func (u *Union) Large() bool { return u.size.large(u.options) }

// OnlyAppends reports whether no row replaces or deletes another.
func (u *Union) OnlyAppends() bool {
	return !slices.ContainsFunc(u.batches, func(b *Batch) bool {
		keyed := slices.ContainsFunc(b.groups, func(g *schemaRows) bool { return len(g.Load.Key) > 0 })
		return keyed || slices.Contains(b.Part.Batch.Deletes, true)
	})
}

// Part returns the rows of all the batches, and those of them with a value that a common type cannot hold.
// A column that a batch lacks is absent from its rows. A single batch is not copied.
func (u *Union) Part() (part sinks.Part, refused []sinks.RefusedRow) {
	if len(u.batches) == 1 {
		return u.batches[0].Part, nil
	}
	part = u.columns.emptyPart(u.size.rows)
	for i, b := range u.batches {
		for row := range b.Part.Skip {
			part.Skip[u.starts[i]+row] = true
		}
		aligned := u.columns.align(b.Part.Batch, b.Part.Columns)
		refused = append(refused, appendRows(part, aligned, 0, aligned.Len())...)
	}
	return part, slices.DeleteFunc(refused, func(r sinks.RefusedRow) bool { return part.Skip[r.Row] })
}

// Split sorts refused rows of the part by batch, and numbers them as their own batch does.
func (u *Union) Split(refused []sinks.RefusedRow) [][]sinks.RefusedRow {
	byBatch := make([][]sinks.RefusedRow, len(u.batches))
	for _, r := range refused {
		i := sort.SearchInts(u.starts, r.Row+1) - 1
		r.Row -= u.starts[i]
		byBatch[i] = append(byBatch[i], r)
	}
	return byBatch
}

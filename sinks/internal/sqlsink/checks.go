package sqlsink

import (
	"math"
	"slices"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

// Refusing is the Check that gives reason for the values that are bad.
func Refusing(reason string, bad func(v *schema.Vector, i int) bool) Check {
	return func(v *schema.Vector, i int) string {
		if bad(v, i) {
			return reason
		}
		return ""
	}
}

// WholeNumbers is the Check for decimals that go into an integer column.
var WholeNumbers = Refusing("an integer column cannot hold NaN", func(v *schema.Vector, i int) bool { return !v.Finite(i) })

// acceptableRows sets aside the rows with a value that the target would change or choke on.
func (w *writer) acceptableRows() []int {
	batch := w.part.Batch
	out := make([]bool, batch.Len())
	for row := range w.part.Skip {
		out[row] = true
	}
	for i, v := range batch.Vectors {
		column := w.columns[i]
		refuse := func(row int, reason string) {
			if reason != "" && !out[row] {
				out[row], w.refused = true, append(w.refused, sinks.RefusedRow{Row: row, Column: column.Name, Reason: reason})
			}
		}
		if slices.Contains(w.table.PrimaryKey, column.Name) {
			for row, deletes := range batch.Deletes {
				if v.Null(row) && !deletes {
					refuse(row, "NULL in a column of the primary key") // SQLite would make up a value
				}
			}
		}
		for _, check := range []Check{w.wholeKey(column), w.engine.Check(v.Type(), column)} {
			for row := 0; check != nil && row < len(out); row++ {
				if !v.Null(row) {
					refuse(row, check(v, row))
				}
			}
		}
	}
	rows := make([]int, 0, len(out))
	for row := range out {
		if !out[row] {
			rows = append(rows, row)
		}
	}
	return rows
}

// wholeKey keeps the loss of a second's fraction from making two keys one.
func (w *writer) wholeKey(column schema.Column) Check {
	if !column.Type.HasSeconds() || !slices.Contains(w.load.Key, column.Name) {
		return nil
	}
	unit := int32(math.Pow10(9 - column.Type.Precision))
	return Refusing("the key has more digits of a second than the table keeps: make it text in columns.types", func(v *schema.Vector, i int) bool {
		_, nanos := v.Clock(i)
		return nanos%unit != 0
	})
}

// Package rows is what every sink does with a part's rows before its target sees them.
package rows

import (
	"fmt"
	"math"
	"slices"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

// A Check says why value i, which is not NULL, is refused, or "".
type Check func(v *schema.Vector, i int) string

// Checker returns the test of whether a column keeps a value of source exactly, or nil if it keeps them all.
type Checker func(source schema.Type, target schema.Column) Check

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

// Deep is the Check that applies leaf's to a value, or to all that is inside a nested one which the target keeps nested.
func Deep(source, target schema.Type, leaf func(source, target schema.Type) Check) Check {
	if !source.Nested() || source.Kind != target.Kind {
		return leaf(source, target)
	}
	checks := make([]Check, len(source.Fields))
	for n, f := range source.Fields {
		at := n
		if source.Kind == schema.Struct {
			at = slices.IndexFunc(target.Fields, func(t schema.Field) bool { return t.Name == f.Name })
		}
		checks[n] = Deep(f.Type, target.Fields[at].Type, leaf)
	}
	if !slices.ContainsFunc(checks, func(c Check) bool { return c != nil }) {
		return nil
	}
	return func(v *schema.Vector, i int) (reason string) {
		from, to := i, i+1
		if source.Kind != schema.Struct {
			_, from, to = v.Elements(i)
		}
		for n, check := range checks {
			for j := from; check != nil && j < to && reason == ""; j++ {
				if inner := v.Field(n); !inner.Null(j) {
					reason = check(inner, j)
				}
			}
		}
		return reason
	}
}

// Sieve parts the rows of a Part into those that load and those that are refused.
type Sieve struct {
	sinks.Part
	Targets []schema.Column // for each of its vectors
	Rows    []int           // those that passed the checks
	refused []sinks.RefusedRow
}

// Screen sets aside the rows with a value that the table would change or choke on.
func Screen(l sinks.Load, table schema.Table, part sinks.Part, checker Checker) (*Sieve, error) {
	s := &Sieve{Part: part, Targets: make([]schema.Column, len(part.Columns))}
	out := make([]bool, part.Batch.Len())
	for row := range part.Skip {
		out[row] = true
	}
	for i, v := range part.Batch.Vectors {
		column, ok := table.Column(part.Columns[i])
		if !ok {
			return nil, fmt.Errorf("table %s has no column %q", table.Name, part.Columns[i])
		}
		s.Targets[i] = column
		refuse := func(row int, reason string) {
			if reason != "" && !out[row] {
				out[row], s.refused = true, append(s.refused, sinks.RefusedRow{Row: row, Column: column.Name, Reason: reason})
			}
		}
		if slices.Contains(table.PrimaryKey, column.Name) || (column.InKey && !column.Nullable) {
			for row, deletes := range part.Batch.Deletes {
				if v.Null(row) && !deletes && !v.Absent(row) {
					refuse(row, "NULL in a column of the table's key") // SQLite would make up a value
				}
			}
		}
		for _, check := range []Check{wholeKey(l.Key, column), checker(v.Type(), column)} {
			for row := 0; check != nil && row < len(out); row++ {
				if !v.Null(row) {
					refuse(row, check(v, row))
				}
			}
		}
	}
	s.Rows = make([]int, 0, len(out))
	for row := range out {
		if !out[row] {
			s.Rows = append(s.Rows, row)
		}
	}
	return s, nil
}

// wholeKey keeps the loss of a second's fraction from making two keys one.
func wholeKey(key []string, column schema.Column) Check {
	if !column.Type.HasSeconds() || !slices.Contains(key, column.Name) {
		return nil
	}
	unit := int32(math.Pow10(9 - column.Type.Precision))
	return Refusing("the key has more digits of a second than the table keeps: make it text in columns.types", func(v *schema.Vector, i int) bool {
		_, nanos := v.Clock(i)
		return nanos%unit != 0
	})
}

// Vector returns the vector that lands in a column, which the part must name.
func (s *Sieve) Vector(column string) *schema.Vector {
	return s.Batch.Vectors[slices.Index(s.Columns, column)]
}

// Refuse sets a row aside.
func (s *Sieve) Refuse(row sinks.RefusedRow) { s.refused = append(s.refused, row) }

// mostRefused ends the search for bad rows: this many are enough to tell a flood.
const mostRefused = 1000

// Bisect gives rows to try, which returns a fault if one of them is why the target took none.
// It halves such rows until those at fault stand alone, and sets these aside.
func (s *Sieve) Bisect(rows []int, try func(rows []int) (fault *sinks.RefusedRow, err error)) error {
	if len(rows) == 0 || len(s.refused) >= mostRefused {
		return nil
	}
	fault, err := try(rows)
	switch {
	case err != nil || fault == nil:
		return err
	case len(rows) == 1:
		fault.Row = rows[0]
		s.Refuse(*fault)
		return nil
	}
	if err := s.Bisect(rows[:len(rows)/2], try); err != nil {
		return err
	}
	return s.Bisect(rows[len(rows)/2:], try)
}

// Refusal is the *sinks.Refused for the rows set aside, or nil.
func (s *Sieve) Refusal() error {
	if len(s.refused) == 0 {
		return nil
	}
	slices.SortFunc(s.refused, func(a, b sinks.RefusedRow) int { return a.Row - b.Row })
	return &sinks.Refused{Rows: s.refused}
}

package schema

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// cellsOf spells each cell, with NULL and absent ones told apart.
func cellsOf(v *Vector, from, to int) (cells []string) {
	for i := from; i < to; i++ {
		switch {
		case v.Absent(i):
			cells = append(cells, "absent")
		case v.Null(i):
			cells = append(cells, "NULL")
		default:
			cells = append(cells, "="+string(v.Format(nil, i)))
		}
	}
	return cells
}

func drawVector(t *rapid.T, typeName string, least, most int) *Vector {
	choices := []string{"NULL", "absent"}
	for _, raw := range slices.Sorted(maps.Keys(values[typeName])) {
		if !strings.HasPrefix(values[typeName][raw], "!") {
			choices = append(choices, raw)
		}
	}
	v := NewVector(typeNamed(typeName))
	for _, raw := range rapid.SliceOfN(rapid.SampledFrom(choices), least, most).Draw(t, "cells") {
		switch raw {
		case "NULL":
			v.AppendNull()
		case "absent":
			v.AppendAbsent()
		default:
			if err := v.AppendJSON([]byte(raw)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return v
}

func TestCopiedValuesEqualTheirOriginals(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom(slices.Sorted(maps.Keys(values))).Draw(t, "type")
		to, from := drawVector(t, name, 0, 5), drawVector(t, name, 24, 40)
		start, end := rapid.IntRange(0, 4).Draw(t, "start"), rapid.IntRange(20, from.Len()).Draw(t, "end")
		want := cellsOf(to, 0, to.Len())
		copied := to.CopyFrom(from, start, end)
		if copied {
			want = append(want, cellsOf(from, start, end)...)
		}
		to.AppendNull()
		if got := cellsOf(to, 0, to.Len()); copied == to.typ.Nested() || !slices.Equal(got, append(want, "NULL")) {
			t.Fatalf("copied: %t; got %q, want %q and a NULL", copied, got, want)
		}
	})
}

func TestValuesOfAnotherTypeAreNotCopied(t *testing.T) {
	from, to := NewVector(typeNamed("bigint")), NewVector(typeNamed("int"))
	for range 100 {
		from.AppendNull()
	}
	if to.CopyFrom(from, 0, from.Len()) || to.Len() != 0 {
		t.Errorf("%d values were copied unchecked", to.Len())
	}
}

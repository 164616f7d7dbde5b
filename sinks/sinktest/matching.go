package sinktest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/sinks"
)

// testMatching deletes from tables without a key.
func testMatching(t *testing.T, target Target) {
	x := NewTable(t, target, "matching").Evolve("id int; note text; extra int")
	x.Add(`[1, "a", 7]`, `[1, "a", 7]`, `[1, "a", 7]`, `[2, null, 7]`, `[2, null, 7]`, `[3, "A", 7]`, `[4, "", 7]`)
	load := sinks.Load{Match: []string{"id", "note"}}
	part := x.Part(`-[1, "a", 0]`, `-[2, null, 0]`, `[5, "b", 7]`, `-[1, "a", 0]`, `-[3, "a", 0]`, `-[4, null, 0]`,
		`[6, "c", 7]`, `[6, "c", 7]`, `-[6, "c", 0]`, `-[7, "d", 0]`, `[7, "d", 7]`)
	if x.denies(Matching, load, part) {
		return
	}
	must(t, x.Load(load, nil, part))
	x.Expect("id", "1 2 3 4 5 6 7")
	must(t, x.Load(load, nil, x.Part(`[8, "e", 7]`, `-[1, "a", 0]`), x.Part(`-[8, "e", 0]`, `-[1, "a", 0]`, `[1, "a", 7]`)))
	x.Expect("id", "1 2 3 4 5 6 7")
	if target.lacks(t, Ordering) {
		return
	}
	t.Run("types", func(t *testing.T) { testMatchingTypes(t, target) })
	t.Run("truncate and sweep", func(t *testing.T) { testMatchingSweep(t, target) })
	t.Run("overtaking", func(t *testing.T) { testMatchingOrder(t, target) })
}

// testMatchingTypes has the types that SQL cannot compare, or that a target stores in a form of its own.
func testMatchingTypes(t *testing.T, target Target) {
	x := NewTable(t, target, "matching_types").
		Evolve("id int; doc json; amount decimal(6,2); ratio real; made timestamptz; raw bytea; tags int[]")
	const row = `[1, {"b": 1, "a": [2]}, 1.5, 0.1, "2026-03-01T10:00:00.123456Z", "AP8=", [1, 2]]`
	const nulls = `[2, null, null, null, null, null, null]`
	x.Add(row, row, nulls).apply(sinks.Load{Match: x.plan.Mapping}, "-"+row, "-"+nulls)
	x.Expect("id", "1")
}

var matchingInOrder = sinks.Load{Position: "at", Match: []string{"id"}}

func keyless(id int, at string) string { return fmt.Sprintf(`[%d, %q]`, id, at) }

func testMatchingSweep(t *testing.T, target Target) {
	x, l := NewTable(t, target, "matching_sweep").Evolve("id int; at text"), matchingInOrder
	x.Add(`[1, null]`, `[1, null]`, `[2, null]`)
	x.apply(l, "-"+keyless(1, at(1, 0, 0)), "-"+keyless(3, at(2, 0, 1)), keyless(3, at(3, 0, 2)), keyless(4, at(6, 1, 0)))
	x.Expect("id", "1 2 3 4")
	x.apply(truncating(l, at(5, 0, 3)))
	x.apply(l, keyless(5, at(4, 2, 0)), "-"+keyless(4, at(4, 2, 1)), keyless(6, at(7, 2, 2)), keyless(7, at(8, 2, 3)))
	x.Expect("id", "4 6 7")
	// A delete during a resync must take the snapshot's row, and not the old one.
	x.apply(l, keyless(4, at(9, 0, 4)), keyless(6, at(9, 0, 5)))
	x.apply(l, "-"+keyless(6, at(10, 1, 1)))
	x.apply(x.sweeping(l, offsets(4, 1, 4)))
	x.Expect("id", "4")
}

// testMatchingOrder spreads a source's history over partitions, as happens to records without a key, and loads those in
// any order.
func testMatchingOrder(t *testing.T, target Target) {
	x, random := NewTable(t, target, "matching_order").Evolve("id int; at text"), rand.New(rand.NewPCG(1, 4))
	var source []int
	var partitions [3][]string
	for time := range 90 {
		id, partition := random.IntN(4), random.IntN(len(partitions))
		row := keyless(id, at(time, partition, time))
		if i := slices.Index(source, id); i >= 0 && random.IntN(4) > 0 {
			source, row = slices.Delete(source, i, i+1), "-"+row
		} else {
			source = append(source, id)
		}
		partitions[partition] = append(partitions[partition], row)
	}
	for len(slices.Concat(partitions[:]...)) > 0 {
		var rows []string
		for _, i := range random.Perm(len(partitions)) {
			n := min(random.IntN(8*(i+1)), len(partitions[i]))
			rows, partitions[i] = append(rows, partitions[i][:n]...), partitions[i][n:]
		}
		x.apply(matchingInOrder, rows...)
	}
	slices.Sort(source)
	x.Expect("id", strings.Trim(fmt.Sprint(source), "[]"))
}

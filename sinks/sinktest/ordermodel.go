package sinktest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/sinks"
)

// orderedChange is a change, or the row that it left. A version of 0 is NULL, a note of 0 is absent or NULL, and a gone
// that is not 0 marks a delete.
type orderedChange struct {
	id, n, gone, version, note int
	at                         string
}

func orNull(n int) string {
	if n == 0 {
		return "null"
	}
	return fmt.Sprint(n)
}

func (c orderedChange) String() string {
	if c.gone != 0 {
		return fmt.Sprintf(`-[%d, null, 1, %q, %s, null]`, c.id, c.at, orNull(c.version))
	}
	note := strings.Replace(orNull(c.note), "null", `"~"`, 1)
	return fmt.Sprintf(`[%d, %d, null, %q, %s, %s]`, c.id, c.n, c.at, orNull(c.version), note)
}

// orderModel applies changes one by one, as the comment of package sinks says.
type orderModel struct {
	soft      bool
	rows      map[int]orderedChange
	deleted   map[int]string
	truncated string
}

func (m *orderModel) apply(c orderedChange) {
	old, exists := m.rows[c.id]
	wins := position.Wins(c.at, m.truncated) && position.Wins(c.at, m.deleted[c.id])
	if wins && c.gone != 0 {
		m.deleted[c.id] = max(m.deleted[c.id], c.at)
	}
	if c.version != 0 && old.version != 0 && c.version != old.version {
		wins = wins && c.version > old.version
	} else {
		wins = wins && position.Wins(c.at, old.at)
	}
	switch {
	case !exists && (!wins || c.gone != 0):
	case !wins:
		old.at = position.Lost(c.at, old.at)
		m.rows[c.id] = old
	case c.gone == 0:
		c.note, c.at = cmp.Or(c.note, old.note), position.Won(c.at, old.at)
		m.rows[c.id] = c
	case m.soft:
		old.gone, old.version, old.at = 1, cmp.Or(c.version, old.version), position.Won(c.at, old.at)
		m.rows[c.id] = old
	default:
		delete(m.rows, c.id)
	}
}

func (m *orderModel) truncate(at string) {
	m.truncated = max(m.truncated, at)
	maps.DeleteFunc(m.rows, func(_ int, row orderedChange) bool { return position.Wins(at, row.at) })
}

func (m *orderModel) sweep(from map[string]int64) {
	for id, row := range m.rows {
		switch {
		case position.Touched(row.at, from):
		case !m.soft:
			delete(m.rows, id)
		case row.gone == 0:
			row.gone = 2
			m.rows[id] = row
		}
	}
}

func (m *orderModel) expect(x *Table) {
	x.t.Helper()
	var ns, notes, gone []string
	for _, id := range slices.Sorted(maps.Keys(m.rows)) {
		row := m.rows[id]
		ns, notes, gone = append(ns, orNull(row.n)), append(notes, orNull(row.note)), append(gone, orNull(row.gone))
	}
	x.Expect("n", strings.Join(ns, " "))
	x.Expect("note", strings.Join(notes, " "))
	x.Expect("gone", strings.Join(gone, " "))
}

// testOrderModel draws changes from three streams whose clocks wander, also backwards.
func testOrderModel(t *testing.T, target Target) {
	if target.lacks(t, Ordering) {
		return
	}
	for seed := range uint64(8) {
		if target.Stride >= samplingStride && seed%7 != 0 { // every setting off, and every setting on
			continue
		}
		soft, versioned, sparse := seed&1 != 0, seed&2 != 0, seed&4 != 0
		t.Run(fmt.Sprintf("soft %v versioned %v sparse %v", soft, versioned, sparse), func(t *testing.T) {
			x := NewTable(t, target, fmt.Sprint("order", seed), "id").Evolve(orderedColumns + "; version int; note int")
			model := &orderModel{soft: soft, rows: map[int]orderedChange{}, deleted: map[int]string{}}
			load := sinks.Load{Position: "at", MayOvertake: sparse}
			if soft {
				load.OnDelete = []string{"gone"}
			}
			if versioned {
				load.Version = "version"
			}
			draw := changeDrawer{Rand: rand.New(rand.NewPCG(seed, 2)), versioned: versioned, sparse: sparse}
			for round := range max(9/max(target.Stride, 1), 4) {
				from := offsets(draw.next[:]...)
				var rows []string
				for range 1 + draw.IntN(14) {
					c := draw.change(round)
					model.apply(c)
					rows = append(rows, c.String())
				}
				sweeps := round%4 == 3
				load.NoResync = !sweeps
				x.apply(load, rows...)
				switch {
				case round%4 == 1:
					truncate := draw.position(round)
					model.truncate(truncate)
					x.apply(truncating(load, truncate))
				case sweeps:
					model.sweep(from)
					sweep := x.sweeping(load, from)
					sweep.Sweep.EvenAll = true
					x.apply(sweep)
				}
				model.expect(x)
				if t.Failed() {
					t.Fatalf("after round %d:\n%s", round, strings.Join(rows, "\n"))
				}
			}
		})
	}
}

type changeDrawer struct {
	*rand.Rand
	versioned, sparse bool
	next              [3]int // each partition's next offset
	partition, serial int
}

func (d *changeDrawer) position(round int) string {
	if d.IntN(3) == 0 {
		d.partition = d.IntN(len(d.next))
	}
	d.next[d.partition]++
	return at(4*round+d.IntN(10), d.partition, d.next[d.partition]-1)
}

func (d *changeDrawer) change(round int) orderedChange {
	d.serial++
	c := orderedChange{id: d.IntN(6), n: d.serial, note: -d.serial, at: d.position(round)}
	if d.IntN(4) == 0 {
		c.gone = 1
	}
	if d.versioned && (c.gone == 0 || d.IntN(2) == 0) {
		c.version = 1 + round/3 + d.IntN(2)
	}
	if d.sparse && d.IntN(2) == 0 {
		c.note = 0
	}
	return c
}

// testConcurrentOrder gives each partition its own loader. In every round they all load the same keys at once, and the
// change that the source made last must win, be it a delete of a row that another loader is just inserting.
func testConcurrentOrder(t *testing.T, target Target) {
	if target.lacks(t, Ordering) {
		return
	}
	const loaders, keys = 3, 12
	x := NewTable(t, target, "concurrent_order", "id").Evolve(orderedColumns)
	random, source := rand.New(rand.NewPCG(1, 3)), map[int]int{}
	var parts [loaders][]sinks.Part
	time := 0
	for round := range max(6/max(target.Stride, 1), 2) {
		var rows [loaders][]string
		for range 4 * keys {
			time++
			id, partition := round*keys+random.IntN(keys), random.IntN(loaders)
			row := put(id, time, at(time, partition, time))
			source[id] = time
			if random.IntN(2) == 0 {
				row = del(id, at(time, partition, time))
				delete(source, id)
			}
			rows[partition] = append(rows[partition], row)
		}
		for partition := range loaders {
			parts[partition] = append(parts[partition], x.Part(rows[partition]...))
		}
	}
	load := ordered
	load.Seen, load.NoResync = x.inspect(), true
	for round := range parts[0] {
		var running sync.WaitGroup
		for partition := range loaders {
			running.Go(func() {
				if err := x.loadPatiently(load, parts[partition][round]); err != nil {
					t.Error(err)
				}
			})
		}
		running.Wait()
	}
	var want []string
	for _, id := range slices.Sorted(maps.Keys(source)) {
		want = append(want, fmt.Sprint(source[id]))
	}
	x.Expect("n", strings.Join(want, " "))
}

// loadPatiently loads again where another loader was in the way.
func (x *Table) loadPatiently(l sinks.Load, part sinks.Part) (err error) {
	for range 20 {
		err = x.Load(l, nil, part)
		if !errors.Is(err, sinks.ErrBusy) && !errors.Is(err, sinks.ErrStale) {
			break
		}
	}
	return err
}

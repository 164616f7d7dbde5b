package bigquery

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/rows"
)

const modelColumns = "id int!; a int; b int=7; version int; gone int; at text"

// modelRow is a change, or the row that it left. Its cells are a, b, version and gone, as JSON.
type modelRow struct {
	id      int
	cells   [4]string
	at      string
	deletes bool
}

const (
	absent, null          = `"~"`, "null"
	versionCell, goneCell = 2, 3
)

func (r modelRow) String() string {
	line := fmt.Sprintf("[%d, %s, %q]", r.id, strings.Join(r.cells[:], ", "), r.at)
	if r.deletes {
		return "-" + line
	}
	return line
}

// model applies changes one by one. Its versions have one digit, so they compare as text.
type model struct {
	load    sinks.Load
	rows    map[int]modelRow
	deleted map[int]string
}

func newModel(l sinks.Load) *model { return &model{l, map[int]modelRow{}, map[int]string{}} }

func (m *model) apply(c modelRow) {
	row, exists := m.rows[c.id]
	ordered := m.load.Position != ""
	wins := !ordered || position.Wins(c.at, m.deleted[c.id])
	if wins && c.deletes {
		m.deleted[c.id] = max(m.deleted[c.id], c.at)
	}
	incoming, existing := c.cells[versionCell], row.cells[versionCell]
	if m.load.Version != "" && len(incoming) == 1 && len(existing) == 1 && incoming != existing {
		wins = wins && incoming > existing
	} else {
		wins = wins && (!ordered || position.Wins(c.at, row.at))
	}
	switch {
	case !exists && (!wins || c.deletes):
		return
	case !wins:
	case c.deletes && len(m.load.OnDelete) == 0:
		delete(m.rows, c.id)
		return
	case c.deletes:
		row.cells[goneCell] = c.cells[goneCell]
		if m.load.Version != "" && len(incoming) == 1 {
			row.cells[versionCell] = incoming
		}
	default:
		if !exists {
			row.cells = [4]string{null, "7", null, null}
		}
		for i, cell := range c.cells {
			if cell != absent {
				row.cells[i] = cell
			}
		}
	}
	if ordered && wins {
		row.at = position.Won(c.at, row.at)
	} else if ordered {
		row.at = position.Lost(c.at, row.at)
	}
	m.rows[c.id] = row
}

// table has a word for each row. It leaves out a position's second origin, which a change that was dropped before
// the upload does not set.
func (m *model) table() (words []string) {
	for _, id := range slices.Sorted(maps.Keys(m.rows)) {
		row := m.rows[id]
		words = append(words, fmt.Sprintf(`"%d,%s,%.*s"`, id, strings.Join(row.cells[:], ","), position.Length, row.at))
	}
	return words
}

func (o *orders) expectModel(m *model) {
	o.t.Helper()
	expression := "CAST(id AS STRING)"
	for _, column := range []string{"a", "b", "version", "gone"} {
		expression += " || ',' || IFNULL(CAST(" + column + " AS STRING), 'null')"
	}
	expression += " || ','"
	if m.load.Position != "" {
		expression += fmt.Sprintf(" || IFNULL(SUBSTR(`at`, 1, %d), '')", position.Length)
	}
	got, want := strings.Fields(o.query("SELECT "+expression+" FROM orders ORDER BY id")), m.table()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			o.t.Fatalf("from row %d on, the table has %.200s, want %.200s", i, strings.Join(got[min(i, len(got)):], " "),
				strings.Join(want[min(i, len(want)):], " "))
		}
	}
}

// drawChanges returns changes whose times and versions mostly rise, and sometimes fall or are missing.
func drawChanges(random *rand.Rand, keys, count, round int) (changes []modelRow) {
	oneOf := func(values ...string) string { return values[random.IntN(len(values))] }
	for i := range count {
		value, progress := fmt.Sprint(round*count+i), float64(round)+float64(i)/float64(count)
		version := fmt.Sprint(int(progress * 2))
		c := modelRow{id: random.IntN(keys), deletes: random.IntN(4) == 0, cells: [4]string{
			oneOf(value, value, null, absent), oneOf(value, null, absent),
			oneOf(version, version, version, version, version, fmt.Sprint(random.IntN(9)), null, absent), oneOf(null, absent),
		}}
		if c.deletes {
			c.cells[goneCell] = value
		}
		at := position.Position{Micros: int64(progress * 100), Offset: int64(round*count + i)}
		at.Stream = position.Stream("t", "", int32(c.id%2*random.IntN(3)))
		if random.IntN(5) == 0 {
			at.Micros = random.Int64N(400)
		}
		c.at = at.String()
		changes = append(changes, c)
	}
	return changes
}

// everyRule has each combination of versions, soft deletes and positions.
func everyRule() (loads []sinks.Load) {
	for bits := range 8 {
		l := sinks.Load{Key: []string{"id"}, MayOvertake: true}
		if bits&1 != 0 {
			l.Version = "version"
		}
		if bits&2 != 0 {
			l.OnDelete = []string{"gone"}
		}
		if bits&4 != 0 {
			l.Position = "at"
		}
		loads = append(loads, l)
	}
	return loads
}

func texts(changes []modelRow) (lines []string) {
	for _, c := range changes {
		lines = append(lines, c.String())
	}
	return lines
}

// The first batch is folded from its stage. The others wait, and are folded together from the backlog.
func TestAFoldEqualsOneByOne(t *testing.T) {
	for seed, l := range everyRule() {
		t.Run(fmt.Sprint(l.Version, l.OnDelete, l.Position), func(t *testing.T) {
			o := scriptedMerges(t, modelColumns)
			random, m := rand.New(rand.NewPCG(uint64(seed), 1)), newModel(l)
			o.add(`[-1, 1, 1, 1, 1, null]`)
			m.rows[-1] = modelRow{cells: [4]string{"1", "1", "1", "1"}}
			for round := range 3 {
				changes := drawChanges(random, 400, 1200, round)
				for _, c := range changes {
					m.apply(c)
				}
				must(t, o.load(t.Context(), l, nil, texts(changes)))
			}
			must(t, o.sink.MergeBacklogs(t.Context(), []schema.Name{o.name}))
			o.expectModel(m)
			if merges := o.merges(); merges != 3 {
				t.Errorf("there were %d merges, want one for each of the first two loads, and one for the backlog", merges)
			}
		})
	}
}

func thinned(t *testing.T, l sinks.Load, changes []modelRow) (kept []modelRow) {
	plan := planFor(modelColumns, schema.Table{}, schema.Layout{})
	sieve, err := rows.Screen(l, plan.After, partOf(t, columns(modelColumns), plan.Mapping, texts(changes)...), checker(l))
	must(t, err)
	order, _ := rows.Numbered(sieve.Schedule(l, sieve.Rows))
	order, _ = thin(l, sieve, order, make([]bool, len(changes)))
	for _, row := range order {
		kept = append(kept, changes[row])
	}
	return kept
}

// It also covers rows.Schedule, which drops changes before thin does.
func TestThinningChangesNoResult(t *testing.T) {
	for seed, l := range everyRule() {
		random := rand.New(rand.NewPCG(uint64(seed), 2))
		before, changes := drawChanges(random, 2000, 3000, 1), drawChanges(random, 2000, 12_000, 1)
		kept := thinned(t, l, changes)
		var results [2][]string
		for i, batch := range [][]modelRow{changes, kept} {
			m := newModel(l)
			for _, c := range slices.Concat(before, batch) {
				m.apply(c)
				clear(m.deleted) // Notes are made before thinning.
			}
			results[i] = m.table()
		}
		if !slices.Equal(results[0], results[1]) || len(kept) == len(changes) {
			t.Errorf("under %+v, %d of %d changes give another result, or none was left out", l, len(kept), len(changes))
		}
	}
}

func TestABusyKeyLeavesFewChanges(t *testing.T) {
	for _, l := range everyRule() {
		var changes []modelRow
		for i := range 1000 {
			c := modelRow{cells: [4]string{absent, absent, fmt.Sprint(i), null}, deletes: i%7 == 0}
			c.cells[i%2], c.at = "1", position.Position{Micros: int64(i), Stream: position.Stream("t", "", 0)}.String()
			changes = append(changes, c)
		}
		if kept := thinned(t, l, changes); len(kept) > 3 {
			t.Errorf("under %+v, %d changes are left", l, len(kept))
		}
	}
}

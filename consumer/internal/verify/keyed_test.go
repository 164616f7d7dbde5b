package verify

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/driftgate/driftgate/internal/readback"
	"github.com/driftgate/driftgate/schema"
)

// These are the columns of the tests' table.
const keyColumn, versionColumn, firstValue, secondValue, deletedColumn, columnCount = 0, 1, 2, 3, 4, 5

func newTable(versioned, soft bool, lanes int) *table {
	t := &table{key: []int{keyColumn}, version: none, deletedAt: none, startKnown: true, complete: true}
	for i := range columnCount {
		c := schema.Column{Name: fmt.Sprint("c", i), Type: schema.Type{Kind: schema.Int, Bits: 64}}
		t.columns = append(t.columns, &column{Column: c, form: readback.NewForm(nil, c, nil)})
		t.compared, t.blank = append(t.compared, i), append(t.blank, null)
	}
	for range lanes {
		t.lanes = append(t.lanes, &lane{})
	}
	if versioned {
		t.version = versionColumn
	}
	if soft {
		t.deletedAt = deletedColumn
	}
	return t
}

func number(n int) cell { return valueOf([]byte(strconv.Itoa(n))) }

func randomChange(random *rand.Rand, t *table, offset int) change {
	c := change{kind: upsert, offset: int64(offset), at: int64(offset), cells: row{number(1), number(random.IntN(12)), unchanged, unsent, null}}
	if random.IntN(4) == 0 {
		c.kind, c.cells[deletedColumn] = deletion, unchanged
		if t.deletedAt != none {
			c.cells[deletedColumn] = deleted
		}
		if t.version == none || random.IntN(2) == 0 {
			c.cells[versionColumn] = unchanged
		}
		return c
	}
	for _, i := range []int{firstValue, secondValue} {
		if random.IntN(3) > 0 {
			c.cells[i] = number(offset)
		}
	}
	return c
}

// load applies changes one by one, as sinks.Load says, and shares no code with the judge.
func load(t *table, changes []change) row {
	var stored map[int]cell
	for _, c := range changes {
		incoming, unknownIncoming := strconv.Atoi(string(c.cells[versionColumn][1:]))
		if stored != nil && t.version != none && unknownIncoming == nil {
			if has, _ := strconv.Atoi(string(stored[versionColumn][1:])); incoming < has {
				continue
			}
		}
		if c.kind == deletion && (stored == nil || t.deletedAt == none) {
			stored = nil
			continue
		}
		next := map[int]cell{firstValue: null, secondValue: null}
		maps.Copy(next, stored)
		for i, value := range c.cells {
			if value != unchanged && value != unsent {
				next[i] = value
			}
		}
		stored = next
	}
	if stored == nil {
		return nil
	}
	return row{stored[0], stored[1], stored[2], stored[3], stored[4]}
}

func judged(t *table, changes []change, stored ...row) tally {
	t.tally = tally{}
	k := (&keyedRows{options: &Options{}}).begin(t)
	for _, r := range stored {
		if r != nil {
			k.add(change{kind: storedRow, cells: r})
		}
	}
	for _, c := range changes {
		k.add(c)
	}
	k.finish()
	return t.tally
}

func (t tally) wrong() int64 { return t.missing + t.different + t.extra + t.doubled }

func TestARowIsRightAtAnyMarkOfTheScanAndWrongOtherwise(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		x := newTable(seed&1 != 0, seed&2 != 0, 1)
		changes := make([]change, 1+random.IntN(14))
		settled := random.IntN(len(changes) + 1)
		for i := range changes {
			changes[i] = randomChange(random, x, i)
			if i >= settled {
				changes[i].flags = inFlight
			}
		}
		stored := load(x, changes[:settled+random.IntN(len(changes)-settled+1)])
		if got := judged(x, changes, stored); got.wrong() > 0 || (got.unjudged > 0 && x.version == none) {
			t.Fatalf("seed %d: %v is right after %v, and the tally is %+v", seed, stored, changes, got)
		}
		if stored != nil && judged(x, changes, stored, stored).doubled != 1 {
			t.Fatalf("seed %d: a doubled row is not counted", seed)
		}
		forged := row{number(1), number(0), number(99), null, null}
		if got := judged(x, changes, forged); got.wrong()+got.unjudged != 1 || (got.unjudged > 0 && x.version == none) {
			t.Fatalf("seed %d: %v is wrong after %v, and the tally is %+v", seed, forged, changes, got)
		}
		for i := range changes {
			changes[i].flags = 0
		}
		if right := load(x, changes); (judged(x, changes, stored).wrong() == 0) != slices.Equal(stored, right) {
			t.Fatalf("seed %d: %v is misjudged after %v, which give %v", seed, stored, changes, right)
		}
	}
}

func TestARowIsNotBlamedForRecordsThatAreGoneOrForTheOrderOfPartitions(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 1))
		x := newTable(seed&1 != 0, seed&2 != 0, 1+int(seed>>2&1))
		changes := make([]change, 2+random.IntN(10))
		for i := range changes {
			changes[i] = randomChange(random, x, i)
			changes[i].lane, changes[i].millis = random.IntN(len(x.lanes)), random.Int64N(100)
		}
		stored := load(x, changes)
		if len(x.lanes) == 1 {
			changes, x.startKnown, x.complete = changes[1+random.IntN(len(changes)-1):], false, false
		}
		slices.SortStableFunc(changes, func(a, b change) int { return a.lane - b.lane })
		if got := judged(x, changes, stored); got.wrong() > 0 {
			t.Fatalf("seed %d: %v may be right after %v, and the tally is %+v", seed, stored, changes, got)
		}
	}
}

func TestAKeyThatChangesAllTheTimeTakesLittleMemory(t *testing.T) {
	k := &keyedRows{options: &Options{}}
	k.begin(newTable(true, false, 1))
	for n := range 10_000 {
		k.add(change{kind: upsert, cells: row{number(1), number(n), number(n), unchanged, null}})
	}
	if len(k.changes) != 1 {
		t.Errorf("%d changes are kept", len(k.changes))
	}
}

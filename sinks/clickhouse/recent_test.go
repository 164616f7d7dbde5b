package clickhouse

import (
	"fmt"
	"testing"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/rows"
)

// addChanges adds so many keys from first on, each changed at the time that is its value.
func addChanges(t *testing.T, k *recentKeys, first, count int64, partition int32) (moved bool) {
	t.Helper()
	keys, positions := schema.NewVector(schema.Type{Kind: schema.Int, Bits: 64}), schema.NewVector(schema.Type{Kind: schema.Text})
	var changes []int
	for i := range count {
		if keys.AppendInt(first+i) != nil || positions.AppendText([]byte(at(first+i, partition))) != nil {
			t.Fatal("a value does not fit")
		}
		changes = append(changes, int(i))
	}
	return k.add([]*schema.Vector{keys}, positions, changes)
}

func TestRecentKeysAreKnownOrBelowTheFloor(t *testing.T) {
	const n = keysPerGeneration
	k := newRecentKeys("", nil)
	for generation := range int64(3) {
		if addChanges(t, k, generation*n, n, 0) {
			t.Fatal("a new key has moved")
		}
	}
	if k.floor != at(n-1, 0) {
		t.Errorf("the floor is %s, and not the last position that was dropped", k.floor)
	}
	if addChanges(t, k, 2*n, 1, 0) || !addChanges(t, k, 2*n+1, 1, 1) || !addChanges(t, k, 2*n, 1, 1) || !addChanges(t, k, 2*n, 1, 1) {
		t.Error("a key must count as moved exactly if another stream has had it")
	}
}

func TestRecentNotesAreWholeOrNotGiven(t *testing.T) {
	const count = maxRecentNotes + 1
	n := &recentNotes{byKey: map[string]rows.Note{}}
	for i := range int64(count) {
		n.add([]rows.Note{{Key: fmt.Sprint(i), Position: at(i, 0)}})
	}
	const kept = maxRecentNotes / 2
	if notes, ok := n.since(at(count-kept, 0)); !ok || len(notes) != kept || len(n.byKey) != kept {
		t.Errorf("it gives %d of the %d latest notes, and has %d", len(notes), kept, len(n.byKey))
	}
	if _, ok := n.since(at(count-kept-1, 0)); ok {
		t.Error("it answers for notes that it has dropped")
	}
}

func TestRecentsOfManyTablesStayWithinTheirLimit(t *testing.T) {
	var all recents
	keys := newRecentKeys("", nil)
	addChanges(t, keys, 0, keysPerGeneration, 0)
	for i := range 20 {
		all.put(&table{Table: schema.Table{Name: schema.Name{Table: fmt.Sprint(i)}}}, 1, &recent{keys: keys})
	}
	if want := maxRecentWeight / keysPerGeneration; len(all.byTable) != want {
		t.Errorf("%d tables are kept, want %d", len(all.byTable), want)
	}
}

package ingest

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/sinks/state"
)

func TestAFloorIsHeldBackByLanesThatKeepUpAndListsTheOthers(t *testing.T) {
	f := newFixture(t)
	idle, loading, held := f.lane("idle", 0, 1), f.lane("loading", 0, 1), f.lane("held", 0, 1)
	f.readMain(held, 10, 11, 12)
	f.next(held, gate.NoOffset)
	f.next(held, 11)
	f.readMain(loading, 50, 51)
	f.partition.position = 100
	behind := f.lane("behind", 20, 1)

	floor := f.partition.floor()
	for l, want := range map[*lane]int64{idle: 50, loading: 50, held: 11, behind: 20} {
		if got := floor.Resume(state.Lane{Table: l.table}); got != want {
			t.Errorf("%s would resume at %d, want %d", l.name(), got, want)
		}
	}
	if len(floor.Tables) != 2 {
		t.Errorf("the floor lists %v, want only the two tables that are behind it", floor.Tables)
	}
}

// save stores the floor with the main reader at a position, and returns the stored floor.
func (f *fixture) save(position int64) storedFloor {
	f.t.Helper()
	p := f.partition
	p.position = position
	err := p.pipeline.checkpointer.save(f.t.Context(), []*partition{p})
	stored, reading := state.Get[state.Floor](f.t.Context(), f.target, state.FloorKey(p.id))
	if err := errors.Join(err, reading); err != nil {
		f.t.Fatal(err)
	}
	return stored
}

func TestAFloorIsWrittenOnlyWhenItHasMoved(t *testing.T) {
	f := newFixture(t)
	first, same, moved := f.save(10), f.save(10), f.save(20)
	if same.Version != first.Version || moved.Version != first.Version+1 || moved.Value.Offset != 20 {
		t.Errorf("got %+v, %+v and %+v", first, same, moved)
	}
}

func TestNoFloorIsStoredOverWhatARestoreHasLost(t *testing.T) {
	for name, lose := range map[string]func(*fixture){
		"a lane's commit": func(f *fixture) { f.lane("a", 10, 3) },
		"the floor":       func(f *fixture) { f.partition.saved.version++ },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.save(10)
			lose(f)
			if stored := f.save(20); stored.Value.Offset != 10 || !f.partition.rewound.Load() || !f.partition.cancelled() {
				t.Errorf("the floor is at %d, and the partition is rewound: %t", stored.Value.Offset, f.partition.rewound.Load())
			}
		})
	}
}

func TestAShutdownKeepsThePartitionsForTheirLastCheckpoint(t *testing.T) {
	f := newFixture(t)
	ctx, shutDown := context.WithCancel(t.Context())
	shutDown()
	f.partition.requestStop()
	f.partition.pipeline.reader.removeUnwanted(ctx)
	if len(f.partition.pipeline.current()) != 1 {
		t.Error("the partition has been removed")
	}
}

func TestAPartitionThatFailedToStartLeavesItsFloorAlone(t *testing.T) {
	f := newFixture(t)
	f.partition.setState(failedToStart)
	if stored := f.save(10); stored.Version != 0 {
		t.Errorf("it has stored %+v, which lists none of its tables", stored.Value)
	}
}

func TestManyFloorsTakeTurns(t *testing.T) {
	for partitions, want := range map[int][]int{24: {24, 24}, 60: {24, 48, 60}, 1000: {200, 400, 600, 800, 1000}} {
		f := newFixture(t)
		pipeline, c := f.partition.pipeline, f.partition.pipeline.checkpointer
		for number := range partitions {
			floor := state.Floor{Partition: f.partition.id}
			floor.Number = int32(number)
			p := pipeline.reader.newPartition(t.Context(), &topic{}, storedFloor{Value: floor})
			pipeline.partitions[p.key()] = p
		}
		var stored []int
		for range want {
			for _, p := range pipeline.current() {
				p.position++
			}
			moved, err := c.moved(t.Context())
			if err == nil {
				err = c.save(t.Context(), withoutLaterTurns(pipeline.current(), moved))
			}
			floors, failure := f.target.List(t.Context(), state.FloorsOf("p"))
			if err != nil || failure != nil {
				t.Fatal(err, failure)
			}
			stored = append(stored, len(floors))
		}
		if !slices.Equal(stored, want) {
			t.Errorf("of %d floors, %v were stored after each turn, want %v", partitions, stored, want)
		}
	}
}

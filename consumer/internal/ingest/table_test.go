package ingest

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/sinks/state"
)

// lanesOfOneTable returns a table's lanes in so many partitions. Their gates have found nothing to load.
func lanesOfOneTable(t *testing.T, partitions int) (lanes []*lane) {
	f := newFixture(t)
	first := f.partition
	for number := range partitions {
		floor := state.Floor{Partition: first.id}
		floor.Number = int32(number)
		f.partition = first.pipeline.reader.newPartition(t.Context(), &topic{}, storedFloor{Value: floor})
		l := f.lane("a", 0, 1)
		if _, err := l.Next(t.Context(), gate.NoOffset, 0); !errors.Is(err, gate.ErrIdle) {
			t.Fatalf("a lane without events gives %v", err)
		}
		lanes = append(lanes, l)
	}
	return lanes
}

func queue(l *lane, offsets ...int64) { l.partition.offer(eventsOf(l, offsets...)) }

func expectCalled(t *testing.T, lanes []*lane, want ...bool) {
	t.Helper()
	synctest.Wait()
	var got []bool
	for _, l := range lanes {
		got = append(got, l.calledTo != nil)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the lanes that are called are %v, want %v", got, want)
	}
}

func TestATableCallsItsLanesWhenTheOldestEventIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lanes := lanesOfOneTable(t, 3)
		queue(lanes[0], 0)
		time.Sleep(options.MaxWait - time.Second)
		queue(lanes[2], 0)
		expectCalled(t, lanes, false, false, false)
		time.Sleep(time.Second)
		expectCalled(t, lanes, true, false, true)
	})
}

func TestLanesThatFillABatchTogetherAreCalledAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lanes := lanesOfOneTable(t, 3)
		queue(lanes[0], 0, 1)
		expectCalled(t, lanes, false, false, false)
		queue(lanes[1], 0)
		expectCalled(t, lanes, true, true, false)
		queue(lanes[2], 0)
		expectCalled(t, lanes, true, true, false)
	})
}

func TestALaneThatHasDetachedIsNotCalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lanes := lanesOfOneTable(t, 2)
		queue(lanes[0], 0)
		queue(lanes[1], 0)
		lanes[0].Detach()
		time.Sleep(options.MaxWait)
		expectCalled(t, lanes, false, true)
	})
}

func TestAnIdleTableHasNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := lanesOfOneTable(t, 1)[0]
		queue(l, 0)
		time.Sleep(options.MaxWait)
		synctest.Wait()
		if events, err := l.Next(t.Context(), gate.NoOffset, 0); err != nil || len(events) != 1 {
			t.Fatalf("got %d events and %v", len(events), err)
		}
		_, err := l.Next(t.Context(), gate.NoOffset, 0)
		synctest.Wait()
		if workers := l.partition.pipeline.workers.Load(); !errors.Is(err, gate.ErrIdle) || !l.goIdle() || workers != 0 {
			t.Errorf("the lane gives %v, and %d goroutines are left", err, workers)
		}
	})
}

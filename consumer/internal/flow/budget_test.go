package flow

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// someQueues is a number of tables that do nothing but call wake, if that is set.
type someQueues struct {
	count int
	wake  func()
}

func (l someQueues) Count() int { return l.count }

func (l someQueues) WakeFull() {
	if l.wake != nil {
		l.wake()
	}
}

func TestAStalledPoolLeavesTheOthersTheirShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(400, 2)
		stalled, other := b.NewPool(0), b.NewPool(0)
		gets := func(p *Pool, bytes int64) bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			return p.Reserve(ctx, bytes, someQueues{}) == nil
		}
		for _, step := range []struct {
			what  string
			by    *Pool
			bytes int64
			want  bool
		}{
			{"its share", stalled, 100, true}, {"all that is common", stalled, 200, true}, {"more", stalled, 1, false},
			{"half of the other share", other, 50, true}, {"the other half", other, 50, true},
			{"more than the budget", other, 1, false},
		} {
			if gets(step.by, step.bytes) != step.want {
				t.Fatalf("asking for %s does not give %t", step.what, step.want)
			}
		}
		time.AfterFunc(time.Second, func() { stalled.Release(300) })
		if !gets(other, 200) || gets(other, 1) {
			t.Error("what one pool has given back is not exactly what the other can borrow")
		}
		if !gets(stalled, 5000) {
			t.Error("an empty pool cannot take a message larger than the budget")
		}
	})
}

func TestOnlyTablesAboveAnEvenShareFlushForAReaderThatWaits(t *testing.T) {
	p := NewBudget(0, 1).NewPool(1000)
	if err := p.Reserve(t.Context(), 1000, someQueues{}); err != nil || p.MustFlush(1000) {
		t.Fatalf("with no reader waiting: %v, and must flush: %t", err, p.MustFlush(1000))
	}
	woken := false
	err := p.Reserve(t.Context(), 200, someQueues{4, func() {
		_, waiting := p.WaitingSince()
		woken = waiting && p.MustFlush(200) && !p.MustFlush(199)
		p.Release(1000)
	}})
	if _, waiting := p.WaitingSince(); err != nil || !woken || waiting {
		t.Errorf("got %v; woken at the right size: %t; still waiting: %t", err, woken, waiting)
	}
}

func TestTheBudgetGrowsForManyTablesAndNoFurther(t *testing.T) {
	b := NewBudget(0, 1)
	for _, step := range []struct{ tables, want int64 }{
		{10, 10 * bytesPerTable}, {10, 10 * bytesPerTable}, {1, 10 * bytesPerTable}, {1_000_000, maxGrowth},
	} {
		b.growFor(step.tables)
		if b.common != step.want {
			t.Errorf("at %d tables there are %d bytes to borrow, want %d", step.tables, b.common, step.want)
		}
	}
}

func TestASlotLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		one, began := NewSlots(1), time.Now()
		releaseFirst, _ := one.Acquire(t.Context())
		releaseSecond, _ := one.Acquire(t.Context())
		releaseFirst()
		if time.Since(began) != slotLease || len(one.taken) != 1 {
			t.Errorf("the second slot came after %s, and %d are taken", time.Since(began), len(one.taken))
		}
		releaseSecond()
	})
}

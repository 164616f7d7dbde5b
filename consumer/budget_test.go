package consumer

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAStalledAccountLeavesTheOthersTheirShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(400, 2)
		stalled, other := b.open(0), b.open(0)
		gets := func(a *account, bytes int64) bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			return a.take(ctx, bytes, func() func() { return func() {} }) == nil
		}
		for _, step := range []struct {
			what  string
			by    *account
			bytes int64
			want  bool
		}{
			{"its share", stalled, 100, true}, {"all that is common", stalled, 200, true}, {"more", stalled, 1, false},
			{"half of the other share", other, 50, true}, {"the other half", other, 50, true}, {"more than the budget", other, 1, false},
		} {
			if gets(step.by, step.bytes) != step.want {
				t.Fatalf("asking for %s does not give %t", step.what, step.want)
			}
		}
		time.AfterFunc(time.Second, func() { stalled.release(300) })
		if !gets(other, 200) || gets(other, 1) {
			t.Error("what one account has given back is not exactly what the other can borrow")
		}
		if !gets(stalled, 5000) {
			t.Error("an empty account cannot take a message larger than the budget")
		}
	})
}

func TestTheBudgetStretchesForManyLanesAndNoFurther(t *testing.T) {
	b := newBudget(0, 1)
	for _, step := range []struct{ lanes, want int64 }{{10, 10 * laneBytes}, {10, 10 * laneBytes}, {1, 10 * laneBytes}, {1_000_000, mostStretch}} {
		if b.stretch(step.lanes); b.common != step.want {
			t.Errorf("at %d lanes there are %d bytes to borrow, want %d", step.lanes, b.common, step.want)
		}
	}
}

func TestATurnLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		one, began := make(turns, 1), time.Now()
		endFirst := one.take(t.Context())
		endSecond := one.take(t.Context())
		if endFirst(); time.Since(began) != lease || len(one) != 1 {
			t.Errorf("the second turn came after %s, and %d are taken", time.Since(began), len(one))
		}
		endSecond()
	})
}

package journal

import (
	"context"
	"slices"
	"testing"
	"time"
)

func TestAReservationEndsInItsWorkOrItsUndo(t *testing.T) {
	for _, c := range []struct {
		name     string
		prepare  func(other *instance) error
		want     error
		finished []string
		mark     int64
	}{
		{name: "it is committed", prepare: func(*instance) error { return nil }, finished: []string{"exchange"}, mark: 1},
		{name: "it fails", prepare: func(*instance) error { return errDenied }, want: errDenied, finished: []string{"undo"}},
		{
			name: "another instance takes its owner for dead", want: ErrOvertaken, finished: []string{"undo"},
			prepare: func(other *instance) error {
				other.turn()
				return nil
			},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			owner, other := newInstances(t)
			owner.TakeoverTimeout = time.Hour
			turn := owner.turn()
			err := turn.Reserve(t.Context(), "undo", func(context.Context) error { return c.prepare(other) })
			if err == nil {
				err = turn.CommitReserved(t.Context(), "exchange", mark(0))
			}
			owner.expect(err, c.want)
			owner.expect(turn.Release(t.Context()), nil)
			owner.expectMark(c.mark)
			if got := slices.Concat(owner.finished, other.finished); !slices.Equal(got, c.finished) {
				t.Errorf("finished %v, want %v", got, c.finished)
			}
		})
	}
}

package gate

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/consumer/internal/source/landmark"
)

// NoOffset stands where there is no offset, as for the first uncommitted event of a gate that has committed all.
const NoOffset = -1

// Log is one lane's events, in order of offset. Only that lane's gate calls it.
type Log interface {
	// Next waits for the next events. It returns none if timeout, unless that is 0, has passed, or if the stored lane
	// may have changed. It returns ErrEndOfLog at the end of a drain, and *landmark.Lost if records are gone.
	// With a timeout of 0 it may return ErrIdle instead of waiting.
	// The gate has finished with all the events that it was given before, except from the offset uncommitted on.
	Next(ctx context.Context, uncommitted int64, timeout time.Duration) ([]*routing.Event, error)
	// Peek waits until Next would return more than seen events, and returns those after the first seen. It returns
	// none if ctx ends, if no more fit in the batch, or if decoding ahead would not pay. Another goroutine may call
	// it while the gate makes no other call.
	Peek(ctx context.Context, seen int) []*routing.Event
	// MoveTo makes Next go on from an offset. resets is the stored lane's count of resets, which this move reflects.
	MoveTo(offset int64, resets int)
	// Detach gives up the lane's queued events, so that a gate which will be busy for long does not hold up other
	// lanes. The events are read again later.
	Detach()
	// Reread passes use the events from one offset up to another, and leaves Next where it is.
	// There has been a record at the first offset, so it is *landmark.Lost if there is none now.
	Reread(ctx context.Context, from, to int64, use func(iter.Seq2[*routing.Event, error]) error) error
	// AtEnd reports whether Next has returned all that the partition has.
	AtEnd() bool
	// FollowsOtherTopic reports whether an earlier topic of the same name may have left lanes in the target.
	FollowsOtherTopic() bool
	// Landmarks identify the log that all the events so far have come from.
	Landmarks() landmark.List
	// Generation counts how often Kafka has replaced the record at an offset.
	Generation(offset int64) int
}

// These errors of a Log end the gate's Run.
var (
	// ErrIdle says that there are no events now, and that the Log will run the gate again when there are.
	ErrIdle = errors.New("the lane has nothing to load")
	// ErrEndOfLog says that a drain has given the lane all its events. It is not io.EOF, because a connection that
	// closes without an answer returns that too.
	ErrEndOfLog = errors.New("the lane has been given every event of the drain")
	// ErrGivenUp ends a lane short of the end of a drain. The Log sees to it that the drain fails.
	ErrGivenUp = errors.New("the drain has given up on a record")
)

// emptyLog is the Log of a gate that is handed its events directly, for a replay or a proposed schema.
type emptyLog struct{ generation int }

func (*emptyLog) Peek(context.Context, int) []*routing.Event { return nil }
func (*emptyLog) MoveTo(int64, int)                          {}
func (*emptyLog) Detach()                                    {}
func (*emptyLog) AtEnd() bool                                { return true }
func (*emptyLog) FollowsOtherTopic() bool                    { return true }
func (*emptyLog) Landmarks() landmark.List                   { return nil }
func (l *emptyLog) Generation(int64) int                     { return l.generation }

func (*emptyLog) Next(context.Context, int64, time.Duration) ([]*routing.Event, error) {
	return nil, ErrEndOfLog
}

func (*emptyLog) Reread(context.Context, int64, int64, func(iter.Seq2[*routing.Event, error]) error) error {
	return ErrEndOfLog
}

package gate

import (
	"context"
	"errors"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/sinks/state"
)

// ProposedOffset is the offset in the reports on a schema that no record has carried.
const ProposedOffset = -1

// Propose treats an event's schema as its table's newest, with no rows, so that env's observer gets the report.
// env's sink must be one that changes nothing.
func Propose(ctx context.Context, env *Env, partition state.Partition, e *routing.Event) error {
	name := evolution.TableFor(env.Sink.Dialect(), e.Configured)
	g := New(NewWriter(env), NewLane(name, partition), &emptyLog{})
	e.Offset, e.Time = ProposedOffset, time.Now()
	_, err := g.prepareTable(ctx, e)
	if b, blocked := errors.AsType[*plan.Block](err); blocked {
		b.Proposed = true
		return g.storeHold(ctx, ProposedOffset, time.Time{}, b)
	}
	return err
}

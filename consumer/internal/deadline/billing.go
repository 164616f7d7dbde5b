package deadline

import (
	"context"

	"github.com/driftgate/driftgate/internal/billing"
	"github.com/driftgate/driftgate/schema"
)

// Backlogs implements billing.Budgeted.
func (s *Sink) Backlogs(ctx context.Context) ([]billing.Backlog, error) {
	return ask(ctx, s, func(ctx context.Context) ([]billing.Backlog, error) { return billing.Backlogs(ctx, s.Sink) })
}

// MergeBacklogs implements billing.Budgeted.
func (s *Sink) MergeBacklogs(ctx context.Context, urgent []schema.Name) error {
	return s.within(ctx, "merge backlogs", wholeTable*s.timeout, func(ctx context.Context) error {
		return billing.MergeBacklogs(ctx, s.Sink, urgent)
	})
}

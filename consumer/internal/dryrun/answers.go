package dryrun

import (
	"context"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/readers"
	"github.com/driftgate/driftgate/internal/retype"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// Readers implements readers.Lister.
func (s *Sink) Readers(ctx context.Context, table schema.Table, columns []string) ([][]readers.Reader, error) {
	return readers.List(ctx, s.Reader, table, columns)
}

// AroundViews implements readers.Rebuilder.
func (s *Sink) AroundViews(ctx context.Context, a sinks.Alteration) ([]evolution.Statement, error) {
	return readers.AroundViews(ctx, s.Reader, a)
}

// Survey implements retype.Converter. It reads no row, and so finds none unfit: `approve` has done that.
func (s *Sink) Survey(context.Context, retype.Conversion) (retype.Survey, error) {
	return retype.Survey{}, nil
}

// Convert implements retype.Converter. The SQL depends on the table's size, and is left out.
func (s *Sink) Convert(_ context.Context, c retype.Conversion, _ sinks.Progress, commit retype.Commit) error {
	return commit(nil, func(u state.Update) error { return s.write(&c.Seen, u, func(t *table) { t.Table = c.After() }) })
}

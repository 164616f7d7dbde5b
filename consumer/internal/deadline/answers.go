package deadline

import (
	"context"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/readers"
	"github.com/driftgate/driftgate/internal/retype"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

// Readers implements readers.Lister.
func (s *Sink) Readers(ctx context.Context, table schema.Table, columns []string) ([][]readers.Reader, error) {
	return ask(ctx, s, func(ctx context.Context) ([][]readers.Reader, error) {
		return readers.List(ctx, s.Sink, table, columns)
	})
}

// AroundViews implements readers.Rebuilder.
func (s *Sink) AroundViews(ctx context.Context, a sinks.Alteration) ([]evolution.Statement, error) {
	return ask(ctx, s, func(ctx context.Context) ([]evolution.Statement, error) { return readers.AroundViews(ctx, s.Sink, a) })
}

// Survey implements retype.Converter.
func (s *Sink) Survey(ctx context.Context, c retype.Conversion) (survey retype.Survey, err error) {
	err = s.within(ctx, "survey "+c.Seen.Name.String(), wholeTable*s.timeout, func(ctx context.Context) error {
		survey, err = retype.Of(s.Sink).Survey(ctx, c)
		return err
	})
	return survey, err
}

// Convert implements retype.Converter.
func (s *Sink) Convert(ctx context.Context, c retype.Conversion, progress sinks.Progress, commit retype.Commit) error {
	return s.within(ctx, "convert "+c.Seen.Name.String(), wholeTable*s.timeout, func(ctx context.Context) error {
		return retype.Of(s.Sink).Convert(ctx, c, progress, commit)
	})
}

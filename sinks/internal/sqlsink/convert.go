package sqlsink

import (
	"context"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/readers"
	"github.com/driftgate/driftgate/internal/retype"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// Retyper converts stored values, and knows who reads them.
type Retyper interface {
	retype.Dialect
	// ConversionDDL converts in one transaction, which fails if a value is unfit.
	ConversionDDL(retype.Conversion) []evolution.Statement
	// CountValues fills in a Count's numbers.
	CountValues(context.Context, Conn, schema.Name, retype.Column) (retype.Count, error)
	Readers(ctx context.Context, c Conn, table schema.Table, columns []string) ([][]readers.Reader, error)
}

// Survey implements retype.Converter.
func (s *Sink) Survey(ctx context.Context, conversion retype.Conversion) (survey retype.Survey, err error) {
	survey.SQL = evolution.SQL(s.engine.ConversionDDL(conversion))
	err = s.Connected(ctx, func(c Conn) error {
		for _, column := range conversion.Columns {
			count, err := s.engine.CountValues(ctx, c, conversion.Seen.Name, column)
			if err != nil {
				return err
			}
			count.Column = column.From.Name
			survey.Counts = append(survey.Counts, count)
		}
		return nil
	})
	return survey, err
}

// Convert implements retype.Converter.
func (s *Sink) Convert(ctx context.Context, c retype.Conversion, progress sinks.Progress, commit retype.Commit) error {
	a := sinks.Alteration{Seen: c.Seen, After: c.After(), DDL: s.engine.ConversionDDL(c), Budget: c.Budget, MayBlock: c.MayBlock}
	progress("rewriting the table", 0)
	return commit(evolution.SQL(a.DDL), func(u state.Update) error { return s.Alter(ctx, a, u) })
}

// Readers implements readers.Lister.
func (s *Sink) Readers(ctx context.Context, table schema.Table, columns []string) (all [][]readers.Reader, err error) {
	err = s.Connected(ctx, func(c Conn) error {
		all, err = s.engine.Readers(ctx, c, table, columns)
		return err
	})
	return all, err
}

package sqlsink

import (
	"context"
	"errors"
	"slices"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/rows"
	"github.com/driftgate/driftgate/sinks/state"
)

// Load implements sinks.Sink.
func (s *Sink) Load(ctx context.Context, l sinks.Load, u state.Update) error {
	return s.write(ctx, Usable(l.Budget), u, func(c Conn) error {
		access := Write
		if l.ReplaceAll || l.Rebuild != nil || len(l.ReplaceBy) > 0 || (len(l.Key) > 0 && !l.Seen.UniqueOn(l.Key)) {
			access = WriteAlone
		}
		if err := s.lock(ctx, c, l.Seen, access); err != nil {
			return err
		}
		w := &writer{engine: s.engine, conn: c, load: l, table: l.Seen}
		var err error
		switch {
		case l.Rebuild != nil:
			w.table = l.Rebuild.Shadow
			err = s.run(ctx, c, l.Rebuild.DDL)
		case l.ReplaceAll:
			// Not TRUNCATE, which would make readers wait.
			err = c.Exec(ctx, "DELETE FROM "+s.engine.QuoteTable(l.Seen.Name))
		case len(l.ReplaceBy) == 0:
			err = c.Exec(ctx, s.engine.CheckAtOnce()...)
		}
		if err == nil {
			err = w.writeAll(ctx)
		}
		if err == nil && l.Rebuild != nil {
			err = s.swap(ctx, c, l)
		}
		return err
	})
}

// writer takes one Load's parts through the staging table.
type writer struct {
	engine Engine
	conn   Conn
	load   sinks.Load
	table  schema.Table

	part      *rows.Sieve
	stepped   bool     // whether the staging table has the column step
	temporary []string // tables to drop at the end
}

func (w *writer) writeAll(ctx context.Context) error {
	for part, err := range w.load.Parts {
		if err == nil {
			err = w.write(ctx, part)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range w.temporary {
		if err := w.conn.Exec(ctx, "DROP TABLE "+name); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) write(ctx context.Context, part sinks.Part) error {
	sieve, err := rows.Screen(w.load, w.table, part, w.engine.Check)
	if err != nil {
		return err
	}
	stepped := len(w.load.Key) > 0 || slices.ContainsFunc(part.Batch.Vectors, (*schema.Vector).MayHaveAbsent)
	reshaped := w.part == nil || !slices.Equal(part.Columns, w.part.Columns) || stepped != w.stepped
	w.part, w.stepped = sieve, stepped
	if reshaped {
		if err := w.createStage(ctx); err != nil {
			return err
		}
	}
	if err := sieve.Bisect(sieve.Rows, func(some []int) (*sinks.RefusedRow, error) { return w.try(ctx, some) }); err != nil {
		return err
	}
	return sieve.Refusal()
}

func (w *writer) createStage(ctx context.Context) error {
	var statements []string
	if len(w.temporary) > 0 {
		statements = append(statements, "DROP TABLE "+stageTable)
	} else if w.temporary = []string{stageTable}; len(w.load.ReplaceBy) > 0 {
		w.temporary = append(w.temporary, replacedTable)
		statements = append(statements, w.createReplacedSQL())
	}
	return w.conn.Exec(ctx, append(statements, w.createStageSQL())...)
}

// try applies some rows, or else none and says what is wrong with one of them.
func (w *writer) try(ctx context.Context, some []int) (*sinks.RefusedRow, error) {
	err := savepoint(ctx, w.conn, func() error { return w.apply(ctx, some) })
	if errors.Is(err, errLostTransaction) {
		return nil, err
	}
	var fault *sinks.RefusedRow
	if err != nil {
		row, ok := w.engine.RowFault(ctx, w.conn, err)
		if fault = &row; !ok {
			return nil, err
		}
	}
	return fault, w.conn.Exec(ctx, w.engine.Empty(stageTable))
}

func (w *writer) apply(ctx context.Context, some []int) error {
	staging := Staging{Table: stageTable, Vectors: w.part.Batch.Vectors, Columns: w.part.Targets, Rows: some}
	for _, name := range w.part.Columns {
		staging.Matched = append(staging.Matched, slices.Contains(w.load.Key, name) || slices.Contains(w.load.ReplaceBy, name))
	}
	var statements []string
	if len(w.load.ReplaceBy) > 0 {
		statements = w.replaceSQL(some)
	}
	if w.stepped {
		steps := w.part.Schedule(w.load, some)
		staging.Rows, staging.Steps = rows.Numbered(steps)
		for n, step := range steps {
			statements = append(statements, w.stepSQL(n, step)...)
		}
	} else {
		statements = append(statements, w.insertSQL(w.part.Columns, "true"))
	}
	if err := w.engine.Stage(ctx, w.conn, staging); err != nil {
		return err
	}
	return w.conn.Exec(ctx, statements...)
}

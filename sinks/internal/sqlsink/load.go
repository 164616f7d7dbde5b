package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// mostRefused ends the search for bad rows: this many are enough to tell a flood.
const mostRefused = 1000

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

	part      sinks.Part
	columns   []schema.Column // of the staging table, by their targets
	temporary []string        // tables to drop at the end
	refused   []sinks.RefusedRow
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
	reshaped := !slices.Equal(part.Columns, w.part.Columns)
	w.part = part
	if reshaped {
		if err := w.createStage(ctx); err != nil {
			return err
		}
	}
	if err := w.try(ctx, w.acceptableRows()); err != nil {
		return err
	}
	if len(w.refused) > 0 {
		slices.SortFunc(w.refused, func(a, b sinks.RefusedRow) int { return a.Row - b.Row })
		return &sinks.Refused{Rows: w.refused}
	}
	return nil
}

func (w *writer) createStage(ctx context.Context) error {
	w.columns = make([]schema.Column, len(w.part.Columns))
	for i, name := range w.part.Columns {
		var ok bool
		if w.columns[i], ok = w.table.Column(name); !ok {
			return fmt.Errorf("table %s has no column %q", w.table.Name, name)
		}
	}
	var statements []string
	if len(w.temporary) > 0 {
		statements = append(statements, "DROP TABLE "+stageTable)
	} else if w.temporary = []string{stageTable}; len(w.load.ReplaceBy) > 0 {
		w.temporary = append(w.temporary, replacedTable)
		statements = append(statements, w.createReplacedSQL())
	}
	return w.conn.Exec(ctx, append(statements, w.createStageSQL())...)
}

// try applies rows. If the database refuses them, it halves them until those at fault stand alone.
func (w *writer) try(ctx context.Context, rows []int) error {
	if len(rows) == 0 || len(w.refused) >= mostRefused {
		return nil
	}
	err := savepoint(ctx, w.conn, func() error { return w.apply(ctx, rows) })
	if errors.Is(err, errLostTransaction) {
		return err
	}
	var fault sinks.RefusedRow
	if err != nil {
		var ok bool
		if fault, ok = w.engine.RowFault(ctx, w.conn, err); !ok {
			return err
		}
	}
	if emptying := w.conn.Exec(ctx, w.engine.Empty(stageTable)); emptying != nil || err == nil {
		return emptying
	}
	if len(rows) == 1 {
		fault.Row = rows[0]
		w.refused = append(w.refused, fault)
		return nil
	}
	if err := w.try(ctx, rows[:len(rows)/2]); err != nil {
		return err
	}
	return w.try(ctx, rows[len(rows)/2:])
}

func (w *writer) apply(ctx context.Context, rows []int) error {
	staging := Staging{Table: stageTable, Vectors: w.part.Batch.Vectors, Columns: w.columns, Rows: rows}
	for _, c := range w.columns {
		staging.Matched = append(staging.Matched, slices.Contains(w.load.Key, c.Name) || slices.Contains(w.load.ReplaceBy, c.Name))
	}
	var statements []string
	if len(w.load.ReplaceBy) > 0 {
		statements = w.replaceSQL(rows)
	}
	if len(w.load.Key) == 0 {
		statements = append(statements, w.insertSQL("true"))
	} else {
		staging.Rows, staging.Steps = schedule(w.load, w.part, rows)
		for _, step := range slices.Compact(slices.Sorted(slices.Values(staging.Steps))) {
			statements = append(statements, w.stepSQL(step)...)
		}
	}
	if err := w.engine.Stage(ctx, w.conn, staging); err != nil {
		return err
	}
	return w.conn.Exec(ctx, statements...)
}

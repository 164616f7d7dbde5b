package bigquery

import (
	"context"
	"slices"
	"time"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/rows"
	"github.com/driftgate/driftgate/sinks/state"
)

// loader puts the parts of one Load into staging tables, and writes the SQL that moves them into the target.
type loader struct {
	sinks.Load
	// changes describes the rows that have been staged so far. Its table is Seen, or the one that takes its place.
	changes
	sink    *sink
	stages  []*stage // those that have changes or notes
	created []*stage // those, and all others
	parts   int
	order   []int // the rows of the last part, as they were staged
	urgent  bool  // The backlog has just been merged for this load, which therefore begins no new one.

	notes    *notebook
	memory   *rows.Memory
	pairings []pairing // for each part of a load with Match
	marks    *changes  // the one row of a soft sweep
}

func (s *sink) newLoader(l sinks.Load, table schema.Table) *loader {
	w := &loader{Load: l, sink: s, notes: s.notebookOf(l.Seen.Name)}
	w.changes = changes{
		table: table, columns: columnsFor(table),
		rule: mergeRule{Key: l.Key, Version: l.Version, OnDelete: l.OnDelete, Position: l.Position},
	}
	return w
}

// Load implements sinks.Sink.
func (s *sink) Load(ctx context.Context, l sinks.Load, u state.Update) (err error) {
	// This is checked first, so that no row is refused by a schema that the table no longer has.
	if err := s.unchanged(ctx, l.Seen); err != nil {
		return err
	}
	table := l.Seen
	if l.Rebuild != nil {
		table, err = s.shadowOf(ctx, l)
		if err != nil {
			return err
		}
	}
	s.pacer.markBusy(state.TableID(l.Seen.Name), time.Now())
	w := s.newLoader(l, table)
	defer w.dropStages(ctx)
	return holdIfCancelled(w.run(ctx, u))
}

func (w *loader) run(ctx context.Context, u state.Update) error {
	if w.readsFirst() {
		// Another instance's commit would make this one stale. This process's own can simply wait.
		unlock, err := w.sink.locks.Lock(ctx, "ordering "+w.notes.name.Table)
		if err != nil {
			return err
		}
		defer unlock()
		if err := w.notes.open(ctx); err != nil {
			return err
		}
	}
	if w.OnlyNew || len(w.Match) > 0 { // These look at the table's rows before they commit.
		if err := w.sink.mergeBacklog(ctx, w.Seen.Name, atOnce); err != nil {
			return err
		}
	}
	if err := w.stageAll(ctx); err != nil {
		return err
	}
	if w.Rebuild != nil {
		return w.sink.attempt(ctx, w.Seen, w.sink.rebuildWork(w.Load, w.table, w.script(time.Now().UnixMicro())), u)
	}
	err := w.commit(ctx, u)
	if sinks.IsDenied(err) {
		return w.explain(ctx, err)
	}
	return err
}

// readsFirst reports whether what the load commits depends on what it reads before that.
func (w *loader) readsFirst() bool { return w.Position != "" || len(w.Match) > 0 || w.Forget != nil }

// stageAll uploads all that the commit needs.
func (w *loader) stageAll(ctx context.Context) error {
	w.memory = rows.NewMemory(w.Load, func(since string, keys []string, limit int) ([]rows.Note, error) {
		return w.notes.recall(ctx, since, keys, limit)
	})
	err := rows.EachScreened(w.Load, w.table, checker(w.Load), func(sieve *rows.Sieve) error { return w.add(ctx, sieve) })
	if err != nil {
		return err
	}
	if err := w.stageNotes(ctx); err != nil {
		return err
	}
	if err := w.stageMarks(); err != nil {
		return err
	}
	return w.sendAll(ctx)
}

func (w *loader) sendAll(ctx context.Context) error {
	for _, s := range w.created {
		if err := w.sink.send(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// add stages one screened part.
func (w *loader) add(ctx context.Context, sieve *rows.Sieve) error {
	w.parts++
	refuseIncomplete(w.Load, sieve)
	if err := w.memory.Sift(sieve); err != nil {
		return err
	}
	if err := sieve.Refusal(); err != nil {
		return err
	}
	if len(w.Match) > 0 {
		return w.addWithoutKey(ctx, sieve)
	}
	encode := w.arrange(sieve)
	if len(w.order) == 0 {
		return nil
	}
	if err := w.fill(ctx, w.openStage(), sieve, w.order, encode); err != nil || !w.OnlyNew {
		return err
	}
	return w.refuseStored(ctx)
}

// arrange puts a part's rows in order, and counts them as staged. It returns the encoder that fill takes.
func (w *loader) arrange(sieve *rows.Sieve) func(from, to int) []byte {
	steps := sieve.Schedule(w.Load, sieve.Rows)
	loses := make([]bool, sieve.Batch.Len())
	for _, step := range steps {
		w.loses, w.deletes = w.loses || step.Loses, w.deletes || step.Deletes
		for _, row := range step.Rows {
			loses[row] = step.Loses
		}
	}
	order, _ := rows.Numbered(steps)
	if len(w.Key) > 0 && len(steps) > 1 {
		var repeats bool
		order, repeats = thin(w.Load, sieve, order, loses)
		w.repeats = w.repeats || repeats
	}
	w.order = order
	if len(order) == 0 {
		return nil
	}
	inexact := func(c *stagedColumn) bool { return !c.comparesExactly() }
	w.repeats = w.repeats || w.rows > 0 || slices.ContainsFunc(w.columns.named(w.Key), inexact)
	if w.Version != "" && numberAsText(sieve.Vector(w.Version).Type(), w.columns.column(w.Version).target.Type) {
		w.rule.VersionIsNumber = true
	}
	lines, first := newLineWriter(w.columns, sieve, slices.Concat(w.Key, w.ReplaceBy)), w.rows
	w.rows += len(order)
	return func(from, to int) (out []byte) {
		for i, row := range order[from:to] {
			out = lines.open(out, row, first+from+i)
			if len(w.Key) > 0 {
				out = appendKind(out, sieve.Batch.Deletes[row] && !loses[row], loses[row])
			}
			out = closeLine(out)
		}
		return out
	}
}

func (w *loader) newStage() *stage {
	s := &stage{name: w.sink.inStateDataset(newName("stage")), fields: w.columns.schema()}
	w.created = append(w.created, s)
	return s
}

// openStage returns the stage that takes the next changes or notes.
func (w *loader) openStage() *stage {
	if len(w.stages) == 0 || w.stages[len(w.stages)-1].loads >= maxLoads {
		w.stages = append(w.stages, w.newStage())
	}
	return w.stages[len(w.stages)-1]
}

// staged returns all the changes that have been staged.
func (w *loader) staged() *changes {
	all := w.changes
	all.source = rowsOf(w.stages...)
	return &all
}

// dropStages drops the staging tables. Any that it cannot drop will expire.
func (w *loader) dropStages(ctx context.Context) {
	const timeout = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout+time.Duration(len(w.created))*time.Second)
	defer cancel()
	for _, s := range w.created {
		if s.loads > 0 {
			_ = w.sink.deleteTable(ctx, s.name)
		}
	}
}

// script moves the staged rows into the table, and stores the notes under a serial number.
func (w *loader) script(serial int64) (c script) {
	w.writeNotes(&c, serial)
	if w.ReplaceAll || w.Rebuild != nil {
		c.add("TRUNCATE TABLE " + quoteTable(w.table.Name))
	} else if len(w.ReplaceBy) > 0 && w.rows > 0 {
		w.staged().deleteReplaced(&c, w.ReplaceBy)
	}
	switch {
	case w.Truncate != "":
		w.truncate(&c)
	case w.Sweep != nil:
		w.sweep(&c)
	case len(w.Match) > 0:
		w.applyPairings(&c)
	case w.rows == 0:
	case len(w.Key) == 0:
		c.add(w.staged().insert())
	default:
		if w.OnlyNew { // A key may have been stored since refuseStored looked for it.
			c.raiseIf("EXISTS ("+w.staged().storedRowsSQL()+")", fencedMessage)
		}
		w.staged().merge(&c)
	}
	return c
}

// explain looks for a more precise cause of a refused commit: that the table has changed, or that some new rows lack a
// required value. If it finds neither, it returns the refusal.
func (w *loader) explain(ctx context.Context, refusal error) error {
	if err := w.sink.unchanged(ctx, w.Seen); err != nil {
		return err
	}
	needed := w.columns.written().where(func(c *stagedColumn) bool {
		return c.sparse && c.field.Required && c.field.DefaultValueExpression == ""
	})
	if w.parts != 1 || w.rows == 0 || len(w.Key) == 0 || w.ReplaceAll || len(needed) == 0 || blamesBacklog(refusal) {
		return refusal
	}
	found, err := w.sink.read(ctx, w.staged().incompleteRowsSQL(needed))
	if err != nil && !sinks.IsDenied(err) {
		return err
	}
	if len(found) == 0 {
		return refusal
	}
	refused := &sinks.Refused{}
	for _, row := range found {
		place, _ := row[0].(int64)
		column, _ := row[1].(int64)
		refused.Rows = append(refused.Rows, sinks.RefusedRow{
			Row: w.order[place], Column: needed[column].target.Name, Reason: requiredReason,
		})
	}
	slices.SortFunc(refused.Rows, func(a, b sinks.RefusedRow) int { return a.Row - b.Row })
	return refused
}

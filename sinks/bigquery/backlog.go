package bigquery

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	bq "cloud.google.com/go/bigquery"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
	"github.com/driftgate/driftgate/sinks/state"
)

// backlog describes a table's changes that are committed and wait for the budget. They are in a table of the state
// dataset that has a stage's schema and does not expire. One MERGE later applies them all.
type backlog struct {
	Table   schema.Name     `json:"table"`
	Rule    mergeRule       `json:"rule"`
	Columns []backlogColumn `json:"columns"`
	Deletes bool            `json:"deletes,omitempty"`
	Rows    int             `json:"rows"`
	Since   time.Time       `json:"since"`
	Refusal string          `json:"refusal,omitempty"` // of the latest attempt to merge it
}

// backlogColumn is the stored form of a stagedColumn.
type backlogColumn struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Written bool   `json:"written,omitempty"`
	Sparse  bool   `json:"sparse,omitempty"`
}

// mayWait reports whether the load is a plain merge, which is the only kind that a backlog takes.
func (w *loader) mayWait() bool {
	return len(w.Key) > 0 && w.rows > 0 && !w.OnlyNew && len(w.ReplaceBy) == 0 && !w.urgent
}

// backlogTable returns the name of the table for the load's backlog, which depends on the columns.
func (w *loader) backlogTable() schema.Name {
	shape := sha256.Sum256([]byte(list(w.columns, ", ", func(c *stagedColumn) string {
		return c.targetName() + " " + sqlType(c.field, true)
	})))
	name := w.sink.ownTableFor("backlog", w.Seen.Name)
	name.Table += fmt.Sprintf("_%x", shape[:6])
	return name
}

// joins reports whether the load's rows can be added to a backlog.
func (w *loader) joins(b *backlog) bool {
	return w.mayWait() && b.Refusal == "" && b.Table == w.backlogTable() && b.Rule.equal(w.rule)
}

// postpone commits the load's rows to the table's backlog.
func (w *loader) postpone(ctx context.Context, h *head, u state.Update) error {
	s, former := w.sink, h.BacklogTable
	if h.postponed == nil {
		table := &bq.TableMetadata{
			Schema: w.columns.schema(), Description: "Rows that wait to be merged into " + w.Seen.Name.String() + ".",
		}
		if err := s.createInState(ctx, w.backlogTable(), table); err != nil {
			return err
		}
	}
	var c script
	w.writeNotes(&c, h.Serial)
	b := w.addToBacklog(&c, h.postponed)
	postponed, err := s.mergeWork(w.table, b)
	if err != nil {
		return err
	}
	h.postponed, h.BacklogTable, h.Account = postponed, b.Table, s.budget.charge(h.read.Key(), h.Account, 0)
	if _, err := s.commitHead(ctx, h, u, c); err != nil {
		return err
	}
	if former != b.Table && former.Table != "" {
		_ = s.deleteTable(ctx, former) // It has no rows that count, so it does no harm if it stays.
	}
	return nil
}

// addToBacklog adds the statements that append the staged rows to a backlog, or begin one, and returns it as they
// leave it.
func (w *loader) addToBacklog(c *script, postponed *work) *backlog {
	b := backlog{Table: w.backlogTable(), Rule: w.rule, Since: w.sink.budget.now()}
	b.Columns = make([]backlogColumn, len(w.columns))
	if postponed != nil {
		b = *postponed.Backlog
		b.Columns = slices.Clone(b.Columns)
	} else {
		c.add("TRUNCATE TABLE " + quoteTable(b.Table)) // A backlog that was given up leaves its rows.
	}
	for i, column := range w.columns {
		before := b.Columns[i]
		b.Columns[i] = backlogColumn{
			Name: column.target.Name, Type: bareType(column.field),
			Written: before.Written || column.written, Sparse: before.Sparse || column.sparse,
		}
	}
	c.add(fmt.Sprintf("INSERT INTO %s SELECT * REPLACE (s.place + %d AS place) FROM %s",
		quoteTable(b.Table), b.Rows, w.staged().from()))
	b.Rows, b.Deletes = b.Rows+w.rows, b.Deletes || w.deletes
	return &b
}

// changesTo returns the backlog's rows as changes to the table, which a person may have altered since they were
// committed. A column that has another type now gets its values by CAST, as the scripts of Remedy convert it.
func (b *backlog) changesTo(table schema.Table) (*changes, error) {
	ch := &changes{table: table, rule: b.Rule, source: quoteTable(b.Table), deletes: b.Deletes, repeats: true}
	for n, kept := range b.Columns {
		if !kept.Written {
			continue
		}
		target, ok := table.Column(kept.Name)
		if !ok {
			return nil, &sinks.Denied{Reason: fmt.Sprintf("the table no longer has the column %s", quote(kept.Name))}
		}
		column := &stagedColumn{number: n, target: target, field: fieldOf(target), written: true, sparse: kept.Sparse}
		ch.columns = append(ch.columns, column)
	}
	if retyped := b.retyped(table); len(retyped) > 0 {
		ch.source = "(SELECT * REPLACE (" + list(retyped, ", ", func(c *stagedColumn) string {
			return fmt.Sprintf("CAST(%[1]s AS %[2]s) AS %[1]s", c.name(), bareType(c.field))
		}) + ") FROM " + ch.source + ")"
	}
	return ch, nil
}

// retyped returns the backlog's columns that now have another scalar type in the table.
func (b *backlog) retyped(table schema.Table) (columns stagedColumns) {
	for n, kept := range b.Columns {
		target, ok := table.Column(kept.Name)
		if ok && kept.Written && !target.Type.Nested() && bareType(fieldOf(target)) != kept.Type {
			columns = append(columns, &stagedColumn{number: n, target: target, field: fieldOf(target)})
		}
	}
	return columns
}

// script merges the backlog into the table, and empties it.
func (b *backlog) script(table schema.Table) (c script, err error) {
	ch, err := b.changesTo(table)
	if err != nil {
		return c, err
	}
	ch.merge(&c)
	c.add("TRUNCATE TABLE " + quoteTable(b.Table))
	return c, nil
}

// mergeWork returns the merge of a backlog as the journal's work. This release merges with mergeBacklog. The work's SQL
// is for one that knows nothing of backlogs, and runs it before it writes to the table.
func (s *sink) mergeWork(table schema.Table, b *backlog) (*work, error) {
	c, err := b.script(table)
	if err != nil {
		return nil, err
	}
	name, id := newName("backlog"), state.TableID(table.Name)
	// The SQL fits only this state of the backlog. The update also makes it conflict with any commit that adds rows.
	var fence script
	fence.add(fmt.Sprintf("UPDATE %s SET version = version WHERE key = %s AND STRPOS(value, '%s') > 0",
		quoteTable(s.inStateDataset(ownTable(id))), sqltext.Escaped(state.JournalKey(id), '\''), name))
	fence.raiseIf("@@row_count != 1", fencedMessage)
	c.statements = append(fence.statements, c.statements...)
	// Work that is refused would be given up, and the rows lost. An Undo that fails like an outage prevents that.
	stuck := fmt.Sprintf("BigQuery refuses to merge the rows that wait in %s: upgrade this instance to see why. %s",
		b.Table, retryAdvice)
	return &work{
		Name: name, Table: table.Name, Revision: table.Revision, Backlog: b,
		Steps: []step{{SQL: c.String()}}, Undo: []string{"SELECT ERROR(" + sqltext.Escaped(stuck, '\'') + ")"},
	}, nil
}

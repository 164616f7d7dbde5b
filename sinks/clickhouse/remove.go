package clickhouse

import (
	"context"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// prepareRemoval returns the work of a load with a Truncate or a Sweep.
func (x *loading) prepareRemoval(ctx context.Context) (work, error) {
	s := &x.stage
	affected, err := x.removedRows(ctx)
	if err != nil {
		return work{}, err
	}
	soft := s.load.Sweep != nil && len(s.load.OnDelete) > 0
	_, deleted := s.target.engine.mergeColumns()
	if deleted == "" && (!soft || !s.target.engine.replacing()) {
		w := work{Move: x.moveSQL(s.target.Name, quoteTable(s.name)), From: s.name.Table}
		var marked string
		if soft {
			marked = s.selectAffected(s.target.physical(), affected, soft)
		}
		err := x.rewrite(ctx, &w, affected, marked)
		return w, err
	}
	// The rows are selected only after the commit, while the table's other loads wait, so that those cannot make a long
	// scan start again. A repeat finds only what is left. The stage is empty, and is read so that a late repeat fails.
	from := fmt.Sprintf("(SELECT *, toUInt32(1) AS %s, toUInt8(%t) AS %s FROM (%s) UNION ALL SELECT %s, %[1]s, %[3]s FROM %[6]s)",
		sequenceColumn, !soft, removedColumn, s.selectAffected(s.target.stored, affected, soft), quoteAll(s.target.stored),
		quoteTable(s.name))
	return work{Move: x.moveSQL(s.target.Name, from), From: s.name.Table, Idempotent: true}, nil
}

// removedRows returns the condition that selects the rows which the load deletes. It may return sinks.ErrUntouched.
func (x *loading) removedRows(ctx context.Context) (string, error) {
	l := x.stage.load
	stored := positionOrNull(quote(l.Position))
	if l.TruncatedShard != "" {
		ofShard := quote(evolution.SourceColumn) + " = " + text(l.TruncatedShard)
		return "(" + orderSQL.Wins(text(l.Truncate), stored) + " AND " + ofShard + ")", nil
	}
	if l.Sweep == nil {
		return orderSQL.Wins(text(l.Truncate), stored), nil
	}
	touched := orderSQL.Touched(stored, l.Sweep.From)
	if !l.Sweep.EvenAll {
		found, err := x.server.hasRow(ctx, "SELECT 1 FROM "+x.live.current()+" WHERE "+touched)
		if err != nil {
			return "", err
		}
		if !found {
			return "", sinks.ErrUntouched
		}
	}
	if len(l.OnDelete) > 0 {
		return "(NOT " + touched + " AND " + quote(l.Sweep.DeletedAt) + " IS NULL)", nil
	}
	return "(NOT " + touched + ")", nil
}

// selectAffected selects columns of the target's rows that meet a condition. With marks, those that a soft sweep writes
// have their new values.
func (s *stage) selectAffected(columns []string, affected string, marks bool) string {
	values := sqltext.Each(columns, ", ", func(name string) string {
		if !marks || !slices.Contains(s.load.Sweep.Marks.Columns, name) {
			return quote(name)
		}
		part := s.load.Sweep.Marks
		c, _ := s.target.Column(name)
		value := literal(part.Batch.Vectors[slices.Index(part.Columns, name)], 0, storedType(c.Type))
		return cast(value, c.TypeName) + " AS " + quote(name)
	})
	return "SELECT " + values + " FROM (SELECT " + quoteAll(columns) + " FROM " + s.target.current() + " WHERE " + affected + ")"
}

// rewrite is for an engine that cannot mark a row as deleted. It adds to w the step that replaces the partitions which
// have affected rows by copies without them. instead, unless it is "", selects rows to take their place. w's Move
// must end with its FROM clause.
func (x *loading) rewrite(ctx context.Context, w *work, affected, instead string) error {
	shadow, err := x.createShadow(ctx)
	if err != nil {
		return err
	}
	if instead != "" {
		if err := x.fillShadow(ctx, insertInto(shadow, x.live.physical())+instead); err != nil {
			return err
		}
	}
	partitions, err := x.copyKeptRows(ctx, shadow, affected)
	if err != nil || len(partitions) == 0 {
		return err
	}
	w.First = append(w.First, firstStep{From: shadow.Table, SQL: x.replacePartitionsSQL(shadow, partitions)})
	// A release that knows no first steps must fail to finish this work, or it would leave the deleted rows in place.
	w.Move += " WHERE (SELECT throwIf(count() > 0) FROM system.tables WHERE " + whereName(shadow, "name") + ") = 0"
	return nil
}

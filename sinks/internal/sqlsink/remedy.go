package sqlsink

import (
	"context"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
)

// Remedy implements sinks.Reader. It never offers to drop a column or to narrow one.
func (s *Sink) Remedy(ctx context.Context, table schema.Table, plan evolution.Plan) (string, error) {
	var script, viewed []string
	for _, change := range plan.Changes {
		statements, ok := s.byHand(table, plan, change)
		if !ok {
			return "", nil
		}
		script = append(script, statements...)
		if len(statements) > 0 && change.Target != nil && change.Wanted != nil && len(change.Target.Views) > 0 {
			viewed = append(viewed, change.Target.Name)
		}
	}
	if len(viewed) > 0 {
		err := s.Connected(ctx, func(c Conn) error {
			drop, create, err := s.engine.Views(ctx, c, table.Name, viewed)
			script = slices.Concat(drop, script, create)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	switch len(script) {
	case 0:
		return "", nil
	case 1:
		return script[0] + ";", nil
	}
	return "BEGIN; " + strings.Join(script, "; ") + "; COMMIT;", nil
}

func (s *Sink) byHand(table schema.Table, plan evolution.Plan, c evolution.Change) (statements []string, ok bool) {
	renamedTo := func(other evolution.Change) bool { return other.Breaking && other.RenamedTo == c.Column }
	switch {
	case c.Type == evolution.AddColumn && slices.ContainsFunc(plan.Changes, renamedTo):
		return nil, true
	case !c.Breaking:
		return evolution.SQL(c.DDL), true
	}
	switch c.Type {
	case evolution.AddColumn, evolution.AddGeneratedColumn, evolution.TypeWiden, evolution.NullabilityRelax, evolution.NullabilityTighten:
		if c.Target == nil && !c.Wanted.Filled {
			nullable := *c.Wanted
			nullable.Nullable, c.Wanted = true, &nullable
		}
		ddl, ok := s.engine.Render(table, c)
		return evolution.SQL(ddl), ok
	case evolution.DropColumn:
		i := slices.IndexFunc(plan.History.Columns, func(a evolution.Accepted) bool { return a.Source == c.RenamedTo })
		if c.RenamedTo != "" && i >= 0 {
			statements = []string{"ALTER TABLE " + s.engine.QuoteTable(table.Name) + " RENAME COLUMN " + Quote(c.Column) + " TO " + Quote(plan.History.Columns[i].Target)}
		}
	case evolution.TypeChange, evolution.GeneratedColumnConflict, evolution.KeyChange:
		if c.Column == "" && table.Exists {
			statements = s.engine.Rekey(table, plan.Key)
		} else if c.Target != nil && !c.Target.Computed {
			statements = s.engine.Convert(table, *c.Target, s.holdingBoth(c))
		}
	default:
	}
	return statements, len(statements) > 0
}

// holdingBoth is the column to convert to. Between numbers, it is one that loses nothing of either.
func (s *Sink) holdingBoth(c evolution.Change) schema.Column {
	to := *c.Wanted
	a, b := c.Target.Type, to.Type
	unbounded := schema.Type{Kind: schema.Decimal}
	if c.Type == evolution.GeneratedColumnConflict || !unbounded.Holds(a) || !unbounded.Holds(b) || a.Holds(b) || b.Holds(a) {
		return to
	}
	scale := max(a.Scale, b.Scale)
	to.Type = schema.Type{Kind: schema.Decimal, Precision: max(a.WholeDigits(), b.WholeDigits()) + scale, Scale: scale}
	return s.engine.Store(to)
}

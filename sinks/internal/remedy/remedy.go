// Package remedy writes the SQL that a person can run to fix a held table.
package remedy

import (
	"slices"
	"strings"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/retype"
	"github.com/driftgate/driftgate/schema"
)

// Adviser is a dialect that can also write what driftgate never runs itself.
type Adviser interface {
	evolution.Dialect
	// Convert returns SQL that forces a column to another type, or nil.
	Convert(table schema.Table, from, to schema.Column) []string
	// Rekey returns SQL that makes key the table's key, or nil.
	Rekey(table schema.Table, key []string) []string
	// Rename returns SQL that gives a column another name.
	Rename(table schema.Table, from, to string) string
}

// Statements returns SQL that makes the table fit the plan's source, or nothing if no SQL can. It never drops or
// narrows a column. viewed lists the altered columns that views read.
func Statements(a Adviser, table schema.Table, plan evolution.Plan) (script, viewed []string) {
	for _, change := range plan.Changes {
		statements, ok := manualSQL(a, table, plan, change)
		if !ok {
			return nil, nil
		}
		script = append(script, statements...)
		if len(statements) > 0 && change.Target != nil && change.Wanted != nil && len(change.Target.Views) > 0 {
			viewed = append(viewed, change.Target.Name)
		}
	}
	return script, viewed
}

// Script joins statements, between begin and commit if there are several and the target has those words.
func Script(statements []string, begin, commit string) string {
	if len(statements) == 0 {
		return ""
	}
	if len(statements) > 1 && begin != "" {
		statements = slices.Concat([]string{begin}, statements, []string{commit})
	}
	return strings.Join(statements, "; ") + ";"
}

func manualSQL(a Adviser, table schema.Table, plan evolution.Plan, c evolution.Change) (statements []string, ok bool) {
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
		ddl, ok := a.Render(table, c)
		return evolution.SQL(ddl), ok
	case evolution.DropColumn:
		i := slices.IndexFunc(plan.History.Columns, func(x evolution.Accepted) bool { return x.Source == c.RenamedTo })
		if c.RenamedTo != "" && i >= 0 {
			statements = []string{a.Rename(table, c.Column, plan.History.Columns[i].Target)}
		}
	case evolution.TypeChange, evolution.GeneratedColumnConflict, evolution.KeyChange:
		if c.Column == "" && table.Exists {
			statements = a.Rekey(table, plan.Key)
		} else if c.Target != nil && !c.Target.Computed && !retype.NeedsZone(c.Target.Type, c.Wanted.Type) { // Only a person knows the zone.
			statements = a.Convert(table, *c.Target, conversionTarget(a, c))
		}
	default:
	}
	return statements, len(statements) > 0
}

// conversionTarget returns the column to convert to. Between two numeric types, it is one that holds every value of
// both.
func conversionTarget(dialect evolution.Dialect, c evolution.Change) schema.Column {
	to := *c.Wanted
	a, b := c.Target.Type, to.Type
	unbounded := schema.Type{Kind: schema.Decimal}
	if c.Type == evolution.GeneratedColumnConflict || !unbounded.Holds(a) || !unbounded.Holds(b) || a.Holds(b) ||
		b.Holds(a) {
		return to
	}
	scale := max(a.Scale, b.Scale)
	to.Type = schema.Type{Kind: schema.Decimal, Precision: max(a.WholeDigits(), b.WholeDigits()) + scale, Scale: scale}
	return dialect.Store(to)
}

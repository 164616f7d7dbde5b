package sqlsink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/sinks/internal/rows"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// In these statements t is the target and s is the staging table, whose columns are named by position.
const (
	stageTable    = "driftgate_stage"
	replacedTable = "driftgate_replaced" // the replace_by values whose old rows are already gone
)

func (w *writer) index(name string) int { return slices.Index(w.part.Columns, name) }

func (w *writer) target() string { return w.engine.QuoteTable(w.table.Name) + " AS t" }

func stored(name string) string { return "t." + sqltext.Quote(name) }

func (w *writer) staged(name string) string {
	i := w.index(name)
	return w.engine.FromStage(fmt.Sprintf("s.c%d", i), w.part.Targets[i])
}

func (w *writer) createStageSQL() string {
	columns := make([]string, len(w.part.Targets))
	for i, c := range w.part.Targets {
		columns[i] = fmt.Sprintf("c%d %s", i, w.engine.StageType(c))
	}
	if w.stepped {
		columns = append(columns, "step integer")
	}
	return "CREATE TEMPORARY TABLE " + stageTable + " (" + strings.Join(columns, ", ") + ")"
}

func (w *writer) insertSQL(columns []string, where string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) %s SELECT %s FROM %s AS s WHERE %s",
		w.target(), sqltext.QuoteAll(columns), w.engine.InsertOptions(), sqltext.Each(columns, ", ", w.staged), stageTable, where)
}

func (w *writer) sameKey() string {
	return sqltext.Each(w.load.Key, " AND ", func(name string) string { return stored(name) + " = " + w.staged(name) })
}

// notOlder is the condition that a version, given by incoming, may replace the stored one.
func (w *writer) notOlder(incoming func(string) string) string {
	name := w.load.Version
	if name == "" {
		return "true"
	}
	return fmt.Sprintf("(%[1]s IS NULL OR %[2]s IS NULL OR %[3]s >= %[2]s)",
		incoming(name), stored(name), w.engine.Ordered(incoming(name), w.part.Targets[w.index(name)]))
}

func (w *writer) updateSQL(set, inStep string) string {
	return fmt.Sprintf("UPDATE %s SET %s FROM %s AS s WHERE %s AND %s AND %s", w.target(), set, stageTable, inStep, w.sameKey(), w.notOlder(w.staged))
}

func assign(names []string, value func(string) string) string {
	return sqltext.Each(names, ", ", func(name string) string { return sqltext.Quote(name) + " = " + value(name) })
}

func (w *writer) stepSQL(n int, step rows.Step) (statements []string) {
	inStep := fmt.Sprintf("s.step = %d", n)
	switch {
	case step.Deletes:
		return []string{w.deleteSQL(inStep)}
	case len(w.load.Key) == 0:
		return []string{w.insertSQL(step.Columns, inStep)}
	}
	values := slices.DeleteFunc(slices.Clone(step.Columns), func(name string) bool { return slices.Contains(w.load.Key, name) })
	unique, isNew := w.table.UniqueOn(w.load.Key), inStep
	// ON CONFLICT checks the row as if it were new, which one with absent cells need not pass.
	if !unique || len(step.Columns) < len(w.part.Columns) {
		if isNew += fmt.Sprintf(" AND NOT EXISTS (SELECT 1 FROM %s WHERE %s)", w.target(), w.sameKey()); len(values) > 0 {
			statements = append(statements, w.updateSQL(assign(values, w.staged), inStep))
		}
	}
	insert := w.insertSQL(step.Columns, isNew)
	if unique {
		action := "NOTHING"
		if excluded := func(name string) string { return "excluded." + sqltext.Quote(name) }; len(values) > 0 {
			action = "UPDATE SET " + assign(values, excluded) + " WHERE " + w.notOlder(excluded)
		}
		insert += " ON CONFLICT (" + sqltext.QuoteAll(w.load.Key) + ") DO " + action
	}
	return append(statements, insert)
}

func (w *writer) deleteSQL(inStep string) string {
	version := w.load.Version
	if len(w.load.OnDelete) > 0 {
		set := assign(w.load.OnDelete, w.staged)
		if version != "" {
			set += fmt.Sprintf(", %s = coalesce(%s, %s)", sqltext.Quote(version), w.staged(version), stored(version))
		}
		return w.updateSQL(set, inStep)
	}
	statement := fmt.Sprintf("DELETE FROM %s WHERE (%s) IN (SELECT %s FROM %s AS s WHERE %s)",
		w.target(), sqltext.Each(w.load.Key, ", ", stored), sqltext.Each(w.load.Key, ", ", w.staged), stageTable, inStep)
	if version != "" {
		statement += fmt.Sprintf(" AND EXISTS (SELECT 1 FROM %s AS s WHERE %s AND %s AND %s)", stageTable, inStep, w.sameKey(), w.notOlder(w.staged))
	}
	return statement
}

func (w *writer) createReplacedSQL() string {
	return fmt.Sprintf("CREATE TEMPORARY TABLE %s AS SELECT %s FROM %s WHERE false", replacedTable, sqltext.Each(w.load.ReplaceBy, ", ", stored), w.target())
}

// replaceSQL deletes the rows whose replace_by values are staged for the first time in this load.
func (w *writer) replaceSQL(some []int) []string {
	by := w.load.ReplaceBy
	fresh := fmt.Sprintf("SELECT %s FROM %s AS s EXCEPT SELECT * FROM %s",
		sqltext.Each(by, ", ", func(name string) string { return w.staged(name) + " AS " + sqltext.Quote(name) }), stageTable, replacedTable)
	matches := fmt.Sprintf("(%s) IN (%s)", sqltext.Each(by, ", ", stored), fresh)
	hasNull := func(name string) bool { return slices.ContainsFunc(some, w.part.Vector(name).Null) }
	if slices.ContainsFunc(by, hasNull) { // no index serves this form, so it is kept for when it is needed
		same := sqltext.Each(by, " AND ", func(name string) string { return stored(name) + " IS NOT DISTINCT FROM f." + sqltext.Quote(name) })
		matches = fmt.Sprintf("EXISTS (SELECT 1 FROM (%s) AS f WHERE %s)", fresh, same)
	}
	return []string{"DELETE FROM " + w.target() + " WHERE " + matches, "INSERT INTO " + replacedTable + " " + fresh}
}

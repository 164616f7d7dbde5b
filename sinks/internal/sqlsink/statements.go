package sqlsink

import (
	"fmt"
	"slices"
	"strings"
)

// In these statements t is the target and s is the staging table, whose columns are named by position.
const (
	stageTable    = "driftgate_stage"
	replacedTable = "driftgate_replaced" // the replace_by values whose old rows are already gone
)

func each(names []string, separator string, render func(name string) string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = render(name)
	}
	return strings.Join(parts, separator)
}

func (w *writer) index(name string) int { return slices.Index(w.part.Columns, name) }

func (w *writer) target() string { return w.engine.QuoteTable(w.table.Name) + " AS t" }

func stored(name string) string { return "t." + Quote(name) }

func (w *writer) staged(name string) string {
	i := w.index(name)
	return w.engine.FromStage(fmt.Sprintf("s.c%d", i), w.columns[i])
}

func (w *writer) createStageSQL() string {
	columns := make([]string, len(w.columns))
	for i, c := range w.columns {
		columns[i] = fmt.Sprintf("c%d %s", i, w.engine.StageType(c))
	}
	if len(w.load.Key) > 0 {
		columns = append(columns, "step integer")
	}
	return "CREATE TEMPORARY TABLE " + stageTable + " (" + strings.Join(columns, ", ") + ")"
}

func (w *writer) insertSQL(where string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) %s SELECT %s FROM %s AS s WHERE %s",
		w.target(), QuoteAll(w.part.Columns), w.engine.InsertOptions(), each(w.part.Columns, ", ", w.staged), stageTable, where)
}

func (w *writer) sameKey() string {
	return each(w.load.Key, " AND ", func(name string) string { return stored(name) + " = " + w.staged(name) })
}

// notOlder is the condition that a version, given by incoming, may replace the stored one.
func (w *writer) notOlder(incoming func(string) string) string {
	name := w.load.Version
	if name == "" {
		return "true"
	}
	return fmt.Sprintf("(%[1]s IS NULL OR %[2]s IS NULL OR %[3]s >= %[2]s)",
		incoming(name), stored(name), w.engine.Ordered(incoming(name), w.columns[w.index(name)]))
}

func (w *writer) updateSQL(set, inStep string) string {
	return fmt.Sprintf("UPDATE %s SET %s FROM %s AS s WHERE %s AND %s AND %s", w.target(), set, stageTable, inStep, w.sameKey(), w.notOlder(w.staged))
}

func assign(names []string, value func(string) string) string {
	return each(names, ", ", func(name string) string { return Quote(name) + " = " + value(name) })
}

func (w *writer) stepSQL(step int32) []string {
	inStep := fmt.Sprintf("s.step = %d", step)
	if deletes(step) {
		return []string{w.deleteSQL(inStep)}
	}
	values := slices.DeleteFunc(slices.Clone(w.part.Columns), func(name string) bool { return slices.Contains(w.load.Key, name) })
	if w.table.UniqueOn(w.load.Key) {
		action := "NOTHING"
		if excluded := func(name string) string { return "excluded." + Quote(name) }; len(values) > 0 {
			action = "UPDATE SET " + assign(values, excluded) + " WHERE " + w.notOlder(excluded)
		}
		return []string{w.insertSQL(inStep) + " ON CONFLICT (" + QuoteAll(w.load.Key) + ") DO " + action}
	}
	insert := w.insertSQL(fmt.Sprintf("%s AND NOT EXISTS (SELECT 1 FROM %s WHERE %s)", inStep, w.target(), w.sameKey()))
	if len(values) == 0 {
		return []string{insert}
	}
	return []string{w.updateSQL(assign(values, w.staged), inStep), insert}
}

func (w *writer) deleteSQL(inStep string) string {
	version := w.load.Version
	if len(w.load.OnDelete) > 0 {
		set := assign(w.load.OnDelete, w.staged)
		if version != "" {
			set += fmt.Sprintf(", %s = coalesce(%s, %s)", Quote(version), w.staged(version), stored(version))
		}
		return w.updateSQL(set, inStep)
	}
	statement := fmt.Sprintf("DELETE FROM %s WHERE (%s) IN (SELECT %s FROM %s AS s WHERE %s)",
		w.target(), each(w.load.Key, ", ", stored), each(w.load.Key, ", ", w.staged), stageTable, inStep)
	if version != "" {
		statement += fmt.Sprintf(" AND EXISTS (SELECT 1 FROM %s AS s WHERE %s AND %s AND %s)", stageTable, inStep, w.sameKey(), w.notOlder(w.staged))
	}
	return statement
}

func (w *writer) createReplacedSQL() string {
	return fmt.Sprintf("CREATE TEMPORARY TABLE %s AS SELECT %s FROM %s WHERE false", replacedTable, each(w.load.ReplaceBy, ", ", stored), w.target())
}

// replaceSQL deletes the rows whose replace_by values are staged for the first time in this load.
func (w *writer) replaceSQL(rows []int) []string {
	by := w.load.ReplaceBy
	fresh := fmt.Sprintf("SELECT %s FROM %s AS s EXCEPT SELECT * FROM %s",
		each(by, ", ", func(name string) string { return w.staged(name) + " AS " + Quote(name) }), stageTable, replacedTable)
	matches := fmt.Sprintf("(%s) IN (%s)", each(by, ", ", stored), fresh)
	hasNull := func(name string) bool { return slices.ContainsFunc(rows, w.part.Batch.Vectors[w.index(name)].Null) }
	if slices.ContainsFunc(by, hasNull) { // no index serves this form, so it is kept for when it is needed
		same := each(by, " AND ", func(name string) string { return stored(name) + " IS NOT DISTINCT FROM f." + Quote(name) })
		matches = fmt.Sprintf("EXISTS (SELECT 1 FROM (%s) AS f WHERE %s)", fresh, same)
	}
	return []string{"DELETE FROM " + w.target() + " WHERE " + matches, "INSERT INTO " + replacedTable + " " + fresh}
}

package sqlsink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

func (w *writer) createReplacedSQL() string {
	if w.phrases.RowValues {
		return fmt.Sprintf("CREATE TEMPORARY TABLE %s AS SELECT %s FROM %s WHERE false", w.replacedTable(),
			sqltext.Each(w.load.ReplaceBy, ", ", stored), w.target())
	}
	return fmt.Sprintf(w.phrases.CreateTemporary, w.replacedTable(),
		sqltext.Each(w.load.ReplaceBy, ", ", func(name string) string {
			return sqltext.Quote(name) + " " + w.stager.StageType(w.part.Targets[w.index(name)])
		}))
}

// replaceSQL deletes the rows whose replace_by values are staged for the first time in this load.
// No index serves a comparison that lets NULL equal NULL, so that form is kept for when it is needed.
func (w *writer) replaceSQL(some []int) []string {
	by := w.load.ReplaceBy
	hasNull := func(name string) bool { return slices.ContainsFunc(some, w.part.Vector(name).Null) }
	if !w.phrases.RowValues {
		return w.replaceByExistsSQL(hasNull)
	}
	fresh := fmt.Sprintf("SELECT %s FROM %s AS s EXCEPT SELECT * FROM %s",
		sqltext.Each(by, ", ", func(name string) string { return w.staged(name) + " AS " + sqltext.Quote(name) }), w.source, w.replacedTable())
	matches := fmt.Sprintf("(%s) IN (%s)", sqltext.Each(by, ", ", stored), fresh)
	if slices.ContainsFunc(by, hasNull) {
		same := sqltext.Each(by, " AND ",
			func(name string) string { return stored(name) + " IS NOT DISTINCT FROM f." + sqltext.Quote(name) })
		matches = fmt.Sprintf("EXISTS (SELECT 1 FROM (%s) AS f WHERE %s)", fresh, same)
	}
	return []string{fmt.Sprintf(w.phrases.Delete, w.target(), matches), "INSERT INTO " + w.replacedTable() + " " + fresh}
}

func (w *writer) replaceByExistsSQL(hasNull func(name string) bool) []string {
	by := w.load.ReplaceBy
	listedIn := func(table string, value func(name string) string) string {
		return fmt.Sprintf("EXISTS (SELECT 1 FROM %s WHERE %s)", table, sqltext.Each(by, " AND ", func(name string) string {
			if hasNull(name) {
				return fmt.Sprintf("(%s OR %s IS NULL AND %s IS NULL)", w.same(name, value(name)), stored(name),
					value(name))
			}
			return w.same(name, value(name))
		}))
	}
	replaced := func(name string) string {
		return w.engine.FromStage("r."+sqltext.Quote(name), w.part.Targets[w.index(name)])
	}
	distinct := sqltext.Each(by, ", ", func(name string) string {
		return strings.TrimSuffix(w.inStage(name)+", "+w.exact(name, w.inStage(name)), ", ")
	})
	return []string{
		fmt.Sprintf(w.phrases.Delete, w.target(),
			listedIn(w.source+" AS s", w.staged)+" AND NOT "+listedIn(w.replacedTable()+" AS r", replaced)),
		fmt.Sprintf("INSERT INTO %s SELECT %s FROM %s AS s GROUP BY %s", w.replacedTable(),
			sqltext.Each(by, ", ", w.inStage), w.source, distinct),
	}
}

package bigquery

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// A MERGE takes only one row for each key, and each MERGE is billed for the table. So a key's changes are folded into
// one row that has the effect of applying them one by one. That is done in BigQuery, because it depends on the stored
// row, and because a backlog does not fit in memory.
//
// Whether a change wins depends on which one won before it, which no window function can follow. So fold.js walks
// through each key's changes, without their cells. SQL then takes each cell from the latest winner that has it.

//go:embed fold.js
var foldBody string

const foldName = evolution.ReservedPrefix + "fold"

// foldFunction declares the function. JavaScript takes no INT64, so a place is a float, and a version is its rank among
// the key's versions. In the result, anew says that no cell of a stored row is left, gone that no row is, and writes
// that some change has taken effect on that row.
var foldFunction = "CREATE TEMP FUNCTION " + foldName + "(changes ARRAY<STRUCT<place FLOAT64, deletes BOOL, " +
	"loses BOOL, version FLOAT64, keeps_version BOOL, position STRING>>, soft BOOL) " +
	"RETURNS ARRAY<STRUCT<place INT64, anew BOOL, gone BOOL, writes BOOL, position STRING>> LANGUAGE js AS " +
	sqltext.Escaped(fmt.Sprintf("const streamAt = %d, offsetAt = %d, length = %d, maxLength = %d\n%s",
		position.StreamAt, position.OffsetAt, position.Length, position.MaxLength, foldBody), '\'')

// outcomes returns a WITH clause that ends in the query outcomes, which has the results of the function. Its column k
// identifies a key by the place of that key's first change.
func (ch *changes) outcomes(bounds string) string {
	version, storedVersion, keepsVersion := "CAST(NULL AS INT64)", "NULL", "FALSE"
	if ch.rule.Version != "" {
		version, storedVersion = ch.versions()
		storedVersion = "MAX(" + storedVersion + ")" // BigQuery does not enforce a key, so the table may have it twice.
		keepsVersion = "(s.deletes OR " + ch.columns.column(ch.rule.Version).absent() + ")"
	}
	at, storedAt := "CAST(NULL AS STRING)", "NULL"
	if ch.rule.Position != "" {
		at, storedAt = ch.columns.column(ch.rule.Position).value(), "MAX("+stored(ch.rule.Position)+")"
	}
	key := ch.columns.named(ch.rule.Key)
	return strings.Join([]string{
		fmt.Sprintf("WITH staged AS (SELECT MIN(s.place) OVER (PARTITION BY %s) AS k, s.place, s.deletes, s.loses, "+
			"%s AS version, %s AS keeps_version, %s AS position, %s FROM %s),",
			list(key, ", ", (*stagedColumn).identity), version, keepsVersion, at, list(key, ", ", (*stagedColumn).value),
			ch.from()),
		"history AS (SELECT s.k, s.place, s.deletes, s.loses, s.version, s.keeps_version, s.position FROM staged AS s",
		fmt.Sprintf("UNION ALL SELECT s.k, -1, FALSE, FALSE, %s, FALSE, %s FROM staged AS s JOIN %s ON %s%s "+
			"WHERE s.place = s.k GROUP BY s.k),", storedVersion, storedAt, ch.target(), sameKey(key), bounds),
		"ranked AS (SELECT *, IF(s.version IS NULL, NULL, DENSE_RANK() OVER (PARTITION BY s.k ORDER BY s.version)) " +
			"AS version_rank FROM history AS s),",
		fmt.Sprintf("folded AS (SELECT s.k, %s(ARRAY_AGG(STRUCT(CAST(s.place AS FLOAT64) AS place, s.deletes AS deletes, "+
			"s.loses AS loses, CAST(s.version_rank AS FLOAT64) AS version, s.keeps_version AS keeps_version, "+
			"s.position AS position) ORDER BY s.place), %s) AS results FROM ranked AS s GROUP BY s.k),",
			foldName, strings.ToUpper(fmt.Sprint(ch.rule.soft()))),
		"outcomes AS (SELECT s.k, r.place, r.anew, r.gone, r.writes, r.position " +
			"FROM folded AS s CROSS JOIN UNNEST(s.results) AS r)",
	}, "\n")
}

// withOutcomes joins the changes that may count to their outcomes, as o.
func (ch *changes) withOutcomes() string {
	return ch.from() + " JOIN outcomes AS o ON o.place = s.place"
}

// leavesOut returns the condition under which a change that wins does not write a column.
func (ch *changes) leavesOut(c *stagedColumn) string {
	switch {
	case !ch.rule.soft() || slices.Contains(ch.rule.OnDelete, c.target.Name):
		return c.absent()
	case c.target.Name == ch.rule.Version:
		return c.absent() + " OR (s.deletes AND " + c.value() + " IS NULL)"
	default:
		return c.absent() + " OR s.deletes"
	}
}

// fold returns the changes as a query that has one row for each key, with that key's anew, gone and writes.
func (ch *changes) fold(bounds string) *changes {
	folded := &changes{table: ch.table, rule: ch.rule, deletes: ch.deletes}
	var latest, cells []string
	for _, original := range ch.columns.written() {
		c := &stagedColumn{number: original.number, target: original.target, field: original.field, written: true, folded: true}
		folded.columns = append(folded.columns, c)
		switch {
		case c.target.Name == ch.rule.Position:
			latest, cells = append(latest, "o.position AS "+c.name()), append(cells, c.value())
		case slices.Contains(ch.rule.Key, c.target.Name), !original.sparse && (!ch.rule.soft() || !ch.deletes):
			latest, cells = append(latest, c.value()), append(cells, c.value()) // The last winner has this cell.
		default:
			// The struct tells a NULL that was written from a cell that was not.
			c.sparse = true
			latest = append(latest, fmt.Sprintf(
				"LAST_VALUE(IF(%s, NULL, STRUCT(%s AS cell)) IGNORE NULLS) OVER (PARTITION BY o.k ORDER BY s.place) AS %s",
				ch.leavesOut(original), c.value(), c.name()))
			cells = append(cells, fmt.Sprintf("%[1]s.cell AS %[2]s, %[1]s IS NULL AS %[3]s", c.value(), c.name(), c.flagName()))
		}
	}
	folded.source = fmt.Sprintf("(%s,\nlatest AS (SELECT o.anew, o.gone, o.writes, %s FROM %s WHERE TRUE "+
		"QUALIFY o.place = MAX(o.place) OVER (PARTITION BY o.k))\nSELECT s.anew, s.gone, s.writes, %s FROM latest AS s)",
		ch.outcomes(bounds), strings.Join(latest, ", "), ch.withOutcomes(), strings.Join(cells, ", "))
	return folded
}

// incompleteRowsSQL selects the place of each change that goes into a new row which lacks one of the needed cells, and
// which of them it lacks.
func (ch *changes) incompleteRowsSQL(needed stagedColumns) string {
	var which string
	for i, c := range needed {
		which += fmt.Sprintf(" WHEN LOGICAL_AND(%s) OVER (PARTITION BY o.k) THEN %d", ch.leavesOut(c), i)
	}
	return fmt.Sprintf("%s;\n%s,\nlacking AS (SELECT s.place, s.deletes, CASE%s END AS cell FROM %s WHERE o.anew AND o.writes)\n"+
		"SELECT s.place, s.cell FROM lacking AS s WHERE s.cell IS NOT NULL AND NOT s.deletes",
		foldFunction, ch.outcomes(""), which, ch.withOutcomes())
}

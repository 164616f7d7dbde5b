package bigquery

import (
	"fmt"
	"strings"

	bq "cloud.google.com/go/bigquery"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
)

// changes is rows that are to be applied to a table, from a load's stages or from the table's backlog. In its
// statements t is the table and s is the source. A column would hide a script variable of the same name, so variables
// have reserved names.
type changes struct {
	table   schema.Table
	rule    mergeRule
	source  string // a table or a subquery, with a stage's columns
	columns stagedColumns

	rows    int
	deletes bool // Some row is a delete.
	loses   bool // Some row has lost against a note.
	repeats bool // A key may be in several rows.
}

// stored returns the SQL for a column of the target.
func stored(column string) string { return "t." + quote(column) }

func (c *stagedColumn) value() string { return "s." + c.name() }

// absent returns the condition that the cell is absent.
func (c *stagedColumn) absent() string {
	switch {
	case !c.sparse:
		return "FALSE"
	case c.folded:
		return "s." + c.flagName()
	}
	return fmt.Sprintf("SUBSTR(s.absent, %d, 1) = '1'", c.number+1)
}

// or returns the SQL for the cell's value, or for other if the cell is absent.
func (c *stagedColumn) or(other string) string {
	if !c.sparse || other == "" {
		return c.value()
	}
	return fmt.Sprintf("IF(%s, %s, %s)", c.absent(), other, c.value())
}

func (c *stagedColumn) inserted() string { return c.or(c.field.DefaultValueExpression) }

func (c *stagedColumn) targetName() string { return quote(c.target.Name) }

// byText reports whether values must be matched by their JSON text, since = and GROUP BY either refuse the type or do
// not compare it as a key needs.
func (c *stagedColumn) byText() bool {
	t := c.target.Type
	return t.Nested() || t.Kind == schema.JSON || t.Kind == schema.Float || t.Kind == schema.Interval ||
		c.field.Type == bq.GeographyFieldType
}

// comparesExactly reports whether BigQuery tells values apart exactly as a vector does.
func (c *stagedColumn) comparesExactly() bool { return !c.byText() && c.field.Collation == "" }

func (c *stagedColumn) comparable(expression string) string {
	if c.byText() {
		return "TO_JSON_STRING(" + expression + ")"
	}
	return expression
}

func (c *stagedColumn) identity() string { return c.comparable(c.value()) }

func list(columns stagedColumns, separator string, render func(*stagedColumn) string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = render(c)
	}
	return strings.Join(parts, separator)
}

func (ch *changes) from() string { return ch.source + " AS s" }

func (ch *changes) target() string { return quoteTable(ch.table.Name) + " AS t" }

func (ch *changes) insert() string {
	columns := ch.columns.written()
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s", quoteTable(ch.table.Name),
		list(columns, ", ", (*stagedColumn).targetName), list(columns, ", ", (*stagedColumn).inserted), ch.from())
}

// bounds returns conditions that keep a statement from scanning partitions and blocks in which no staged row has a
// match. BigQuery prunes by variables, and not by a join or a subquery.
func (ch *changes) bounds(c *script, matched stagedColumns) (conditions string) {
	var variables, extremes []string
	for _, column := range matched {
		if !inLayout(ch.table, column.target.Name) || !column.comparesExactly() || column.hasNull {
			continue
		}
		n := len(c.declarations)
		low, high := fmt.Sprint(evolution.ReservedPrefix, "low", n), fmt.Sprint(evolution.ReservedPrefix, "high", n)
		c.declarations = append(c.declarations, "DECLARE "+low+", "+high+" "+bareType(column.field))
		variables = append(variables, low, high)
		extremes = append(extremes, "MIN("+column.value()+")", "MAX("+column.value()+")")
		conditions += fmt.Sprintf(" AND %s BETWEEN %s AND %s", stored(column.target.Name), low, high)
	}
	if len(variables) > 0 {
		c.add(fmt.Sprintf("SET (%s) = (SELECT AS STRUCT %s FROM %s)", strings.Join(variables, ", "),
			strings.Join(extremes, ", "), ch.from()))
	}
	return conditions
}

func (ch *changes) deleteReplaced(c *script, replaceBy []string) {
	by := ch.columns.named(replaceBy)
	same := list(by, " AND ", func(column *stagedColumn) string {
		existing := column.comparable(stored(column.target.Name))
		if column.hasNull {
			return fmt.Sprintf("(%[1]s = %[2]s OR (%[1]s IS NULL AND %[2]s IS NULL))", existing, column.value())
		}
		return existing + " = " + column.value()
	})
	bounds := ch.bounds(c, by)
	values := list(by, ", ", func(column *stagedColumn) string { return column.identity() + " AS " + column.name() })
	c.add(fmt.Sprintf("MERGE %s USING (SELECT DISTINCT %s FROM %s) AS s ON %s%s\nWHEN MATCHED THEN DELETE", ch.target(),
		values, ch.from(), same, bounds))
}

func sameKey(key stagedColumns) string {
	return list(key, " AND ", func(c *stagedColumn) string {
		return c.comparable(stored(c.target.Name)) + " = " + c.identity()
	})
}

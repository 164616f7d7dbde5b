package bigquery

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/readers"
	"github.com/driftgate/driftgate/internal/retype"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
	"github.com/driftgate/driftgate/sinks/state"
)

var syntax = retype.Syntax{Column: stored, True: "TRUE", Convert: func(c retype.Column) (value, unfit string) {
	old := stored(c.From.Name)
	if c.Using != "" {
		old = c.UsingSQL()
		value = safeCast(old, c.To.Type, "")
		return value, old + " IS NOT NULL AND " + value + " IS NULL"
	}
	value = safeCast(old, c.To.Type, c.Zone)
	return value, safeCast(value, c.From.Type, c.Zone) + " IS DISTINCT FROM " + old
}}

// safeCast gives NULL for a value that the type does not have. It rounds a decimal, as an assignment would do unseen.
func safeCast(value string, to schema.Type, zone string) string {
	name := bareType(fieldOfType("", to))
	if zone != "" {
		return name + "(" + value + ", " + sqltext.Escaped(zone, '\'') + ")" // TIMESTAMP, DATETIME and DATE each take a zone.
	}
	value = "SAFE_CAST(" + value + " AS " + name + ")"
	switch { // A cast takes no parameters.
	case to.Kind == schema.Decimal && to.Precision > 0:
		return fmt.Sprintf("IF(ABS(ROUND(%[1]s, %[2]d)) < BIGNUMERIC '1%[3]s', ROUND(%[1]s, %[2]d), NULL)",
			value, to.Scale, strings.Repeat("0", to.Precision-to.Scale))
	case (to.Kind == schema.Text || to.Kind == schema.Bytes) && to.Length > 0:
		return fmt.Sprintf("IF(LENGTH(%[1]s) <= %[2]d, %[1]s, NULL)", value, to.Length)
	}
	return value
}

// ConversionObstacle implements retype.Dialect.
func (dialect) ConversionObstacle(c retype.Conversion) string {
	if len(c.Key) > 0 {
		return "driftgate does not change a key in BigQuery, which would not check it"
	}
	for _, column := range c.Columns {
		from, to := column.From, column.To
		if obstacle := whyFixed(c.Seen, from); obstacle != "" {
			return "column '" + from.Name + "' cannot be replaced: " + obstacle
		}
		if slices.Contains(c.Seen.Referrers, "the policy tag on "+from.Name) {
			return "column '" + from.Name + "' would lose its policy tag"
		}
		if to.Type.Nested() || (column.Using == "" && !castable(from.Type.Kind, to.Type.Kind)) {
			return "BigQuery has no cast from " + from.TypeName + " to " + to.TypeName
		}
	}
	return ""
}

// conversionWork fills a new column for each, and swaps the names. No load comes between the steps of a journal's work.
func conversionWork(c retype.Conversion) (w work, sql []string) {
	alter, table := alterTable(c.Seen.Name), quoteTable(c.Seen.Name)+" AS t"
	var added, sets, renames, dropped []string
	for i, column := range c.Columns {
		twin, old := fmt.Sprint(evolution.ReservedPrefix, "converted_", i), fmt.Sprint(evolution.ReservedPrefix, "unconverted_", i)
		added = append(added, "ADD COLUMN "+quote(twin)+" "+column.To.TypeName)
		sets = append(sets, stored(twin)+" = "+syntax.Value(column))
		renames = append(renames, renameClause(column.From.Name, old), renameClause(twin, column.From.Name))
		dropped = append(append(dropped, old), column.Dropped()...)
		w.Undo = append(w.Undo, alter+"DROP COLUMN IF EXISTS "+quote(twin))
	}
	sql = []string{
		"ASSERT NOT EXISTS (SELECT 1 FROM " + table + " WHERE " + syntax.Unfit(c.Columns...) + ") AS " + sqltext.Escaped(retype.ErrUnfit.Error(), '\''),
		alter + strings.Join(added, ", "),
		"UPDATE " + table + " SET " + strings.Join(sets, ", ") + " WHERE TRUE",
		alter + strings.Join(renames, ", "),
		alter + sqltext.Each(dropped, ", ", func(name string) string { return "DROP COLUMN " + quote(name) }),
	}
	w.Revision = c.Seen.Revision
	for _, statement := range sql {
		w.Steps = append(w.Steps, step{SQL: statement})
	}
	return w, sql
}

// Survey implements retype.Converter. It leaves out the rows of a backlog, which Convert checks once they are merged.
func (s *sink) Survey(ctx context.Context, c retype.Conversion) (survey retype.Survey, err error) {
	_, survey.SQL = conversionWork(c)
	for _, column := range c.Columns {
		rows, err := s.read(ctx, syntax.CountSQL(column, "COUNT", quoteTable(c.Seen.Name)+" AS t"))
		if err != nil {
			return survey, err
		}
		count := retype.Count{Column: column.From.Name}
		for _, row := range rows {
			count.Values, _ = row[0].(int64)
			count.Unfit, _ = row[1].(int64)
		}
		survey.Counts = append(survey.Counts, count)
	}
	return survey, nil
}

// Convert implements retype.Converter.
func (s *sink) Convert(ctx context.Context, c retype.Conversion, progress sinks.Progress, commit retype.Commit) error {
	w, sql := conversionWork(c)
	progress("rewriting the column", 0)
	return commit(sql, func(u state.Update) error { return s.attempt(ctx, c.Seen, w, u) })
}

func viewsSQL(location string) string {
	return "SELECT table_schema, table_name, table_type, ddl FROM " + quote("region-"+strings.ToLower(location)) +
		".INFORMATION_SCHEMA.TABLES WHERE table_type IN ('VIEW', 'MATERIALIZED VIEW') ORDER BY 1, 2"
}

// Readers implements readers.Lister. It sees the views of this project and location.
func (s *sink) Readers(ctx context.Context, table schema.Table, columns []string) ([][]readers.Reader, error) {
	rows, err := s.read(ctx, viewsSQL(s.location))
	views := make([]readers.Definition, len(rows))
	for i, row := range rows {
		views[i] = readers.Definition{View: schema.Name{Schema: fmt.Sprint(row[0]), Table: fmt.Sprint(row[1])}, Kind: readers.View, SQL: fmt.Sprint(row[3])}
		if row[2] != "VIEW" {
			views[i].Kind = readers.MaterializedView
		}
	}
	return readers.FromDefinitions(views, table.Name, columns), err
}

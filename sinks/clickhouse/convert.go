package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/driftgate/driftgate/internal/retype"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/journal"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
	"github.com/driftgate/driftgate/sinks/state"
)

// A key cannot change in place, and a MODIFY COLUMN that fails on one value leaves its column unreadable. So a
// conversion copies the table's rows into a new one, while the journal keeps loads off it, and exchanges the two.

var syntax = retype.Syntax{Column: quote, True: "true", Convert: func(c retype.Column) (value, unfit string) {
	old := quote(c.From.Name)
	if c.Using != "" {
		old = c.UsingSQL()
		value = castOrNull(old, c.To, "")
		return value, fmt.Sprintf("%s IS NULL AND (%s IS NOT NULL OR %t)", value, old, !c.To.Nullable)
	}
	value = castOrNull(old, c.To, c.Zone)
	return value, fmt.Sprintf("%s IS NOT NULL AND NOT ifNull(toString(%s) = toString(%[1]s), false)", old, castOrNull(value, c.From, c.Zone))
}}

var notNullable = regexp.MustCompile(`^(?:LowCardinality\()?(?:Nullable\()?([A-Za-z0-9]+(?:\(.*?\))?)\)*$`)

func castOrNull(value string, to schema.Column, zone string) string {
	switch {
	case to.Type.Nested():
		return cast(value, to.TypeName)
	case zone != "" && to.Type.Kind == schema.Instant:
		value = "toDateTime64(toString(" + value + "), 0, " + text(zone) + ")"
	case zone != "":
		value = "toDate32(" + value + ", " + text(zone) + ")"
	}
	value = "accurateCastOrNull(" + value + ", " + text(notNullable.ReplaceAllString(to.TypeName, "$1")) + ")"
	if to.Type.Kind == schema.Decimal { // The cast takes as many digits as the type's integer has room for.
		return fmt.Sprintf("if(isDecimalOverflow(%[1]s), NULL, %[1]s)", value)
	}
	return value
}

// ConversionObstacle implements retype.Dialect.
func (dialect) ConversionObstacle(c retype.Conversion) string {
	name, _, _ := strings.Cut(c.Seen.Native, " ")
	switch e := (engine{name: name}); {
	case e.replicated():
		return "a replicated table cannot be rebuilt on one server"
	case name != "" && !e.mergeTree():
		return "driftgate rebuilds only tables of the MergeTree family, and this one's engine is " + name
	case len(c.Key) > 0 && len(c.Seen.Unique) == 0:
		return "only a ReplacingMergeTree that is sorted by plain columns can be given another key"
	}
	return c.ViewOnDropped()
}

// rebuilding is the statements of one conversion.
type rebuilding struct {
	retype.Conversion
	live         *table
	shadow       schema.Name
	create, copy string
}

func (s *sink) planRebuild(ctx context.Context, c retype.Conversion) (r rebuilding, err error) {
	r.Conversion, r.shadow = c, s.scratchTable(scratchPrefix+randomName())
	r.live, err = s.unchanged(ctx, c.Seen)
	if err != nil {
		return r, err
	}
	var definition string
	query := "SELECT formatQuery(create_table_query) FROM system.tables WHERE " + whereName(c.Seen.Name, "name")
	if err := s.server.each(ctx, query, nil, &definition); err != nil {
		return r, err
	}
	r.create, r.copy = r.createSQL(definition), r.copySQL()
	return r, nil
}

// These match a column's line in a formatted definition, and the comment at its end.
var (
	columnLine    = regexp.MustCompile("^    (`(?:[^`\\\\]|\\\\.)*`) ")
	columnComment = regexp.MustCompile(` COMMENT '(?:[^'\\]|\\.)*'`)
)

// createSQL edits the table's own definition, so that the new one keeps its indexes, projections, codecs and settings.
func (r rebuilding) createSQL(definition string) string {
	lines := []string{"CREATE TABLE " + quoteTable(r.shadow)}
	for _, line := range strings.Split(definition, "\n")[1:] {
		switch found := columnLine.FindStringSubmatch(line); {
		case found != nil:
			line = r.editColumn(unquote(found[1]), line)
		case strings.HasPrefix(line, "COMMENT "), len(r.Key) > 0 && strings.HasPrefix(line, "PRIMARY KEY "):
			line = ""
		case len(r.Key) > 0 && strings.HasPrefix(line, "ORDER BY "):
			line = "ORDER BY (" + quoteAll(r.sortingKey()) + ")"
		}
		if line != "" {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return strings.Join(lines, " ")
}

// editColumn returns "" for a column that is dropped. The server takes a comma after the last column that stays.
func (r rebuilding) editColumn(name, line string) string {
	for _, c := range r.Columns {
		switch {
		case slices.Contains(c.Dropped(), name):
			return ""
		case c.From.Name == name:
			return defineColumn(c.To) + columnComment.FindString(line) + ","
		}
	}
	return line
}

// sortingKey keeps the columns of order_by before those of the new key.
func (r rebuilding) sortingKey() []string {
	var orderBy []string
	for _, expression := range r.live.engine.sortingExpressions() {
		if name := unquote(expression); !slices.Contains(r.FormerKey, name) || slices.Contains(r.Key, name) {
			orderBy = append(orderBy, name)
		}
	}
	return sortingKey(schema.Table{Layout: schema.Layout{OrderBy: orderBy}, PrimaryKey: r.Key})
}

func (r rebuilding) copySQL() string {
	columns := slices.Clone(r.live.physical())
	values := map[string]string{}
	for _, c := range r.Columns {
		values[c.From.Name] = syntax.Value(c)
		columns = slices.DeleteFunc(columns, func(name string) bool { return slices.Contains(c.Dropped(), name) })
	}
	statement := insertInto(r.shadow, columns) + "SELECT " + sqltext.Each(columns, ", ", func(name string) string {
		if value, converted := values[name]; converted {
			return value
		}
		return quote(name)
	}) + " FROM " + r.live.current()
	if len(r.Columns) > 0 { // The rows are checked after FINAL has left out those that were replaced.
		statement += " WHERE NOT throwIf(" + syntax.Unfit(r.Columns...) + ") SETTINGS optimize_move_to_prewhere = 0"
	}
	return statement
}

func (r rebuilding) sql() []string {
	return []string{r.create, r.copy, exchangeTables(r.shadow, r.live.Name), "DROP TABLE " + quoteTable(r.shadow)}
}

// Survey implements retype.Converter.
func (s *sink) Survey(ctx context.Context, c retype.Conversion) (survey retype.Survey, err error) {
	r, err := s.planRebuild(ctx, c)
	if err != nil {
		return survey, err
	}
	survey.SQL = r.sql()
	for _, column := range c.Columns {
		var values, unfit uint64
		if err := s.server.each(ctx, syntax.CountSQL(column, "count", r.live.current()), nil, &values, &unfit); err != nil {
			return survey, err
		}
		survey.Counts = append(survey.Counts, retype.Count{Column: column.From.Name, Values: int64(values), Unfit: int64(unfit)})
	}
	return survey, nil
}

// Convert implements retype.Converter. No reader waits for it. After a crash it begins again.
func (s *sink) Convert(ctx context.Context, c retype.Conversion, progress sinks.Progress, commit retype.Commit) error {
	return s.journal.Do(ctx, c.Seen.Name, func(turn *journal.Turn[work]) error {
		r, err := s.planRebuild(ctx, c)
		if err != nil {
			return err
		}
		w := work{Table: r.live.Name, From: r.shadow.Table, Exchange: &exchange{Comment: r.live.comment}}
		err = turn.Reserve(ctx, work{Table: w.Table, Scratch: []string{w.From}}, func(ctx context.Context) (err error) {
			w.Exchange.UUID, err = s.fillRebuilt(ctx, r, progress)
			return err
		})
		if err == nil {
			err = commit(r.sql(), func(u state.Update) error {
				return turn.CommitReserved(ctx, w, append(slices.Clip(u), adoption(w.Table, r.live.uuid, w.Exchange.UUID)))
			})
		}
		return errors.Join(err, turn.Release(ctx))
	})
}

// fillRebuilt makes the new table, gives it the rows and the remembered positions, and returns its uuid.
func (s *sink) fillRebuilt(ctx context.Context, r rebuilding, progress sinks.Progress) (uuid string, err error) {
	settings, err := s.settings.filter(ctx, noDeduplication)
	if err != nil {
		return "", err
	}
	if err := s.server.exec(ctx, r.create+ownerComment(r.live.Name)); err != nil {
		return "", err
	}
	var read, total uint64
	progress("copying the rows", 0)
	err = s.server.exec(ctx, r.copy, settings, clickhouse.WithProgress(func(p *clickhouse.Progress) {
		read, total = read+p.Rows, total+p.TotalRows
		progress("copying the rows", float64(read)/float64(max(total, read, 1)))
	}))
	if codeOf(err) == thrown {
		return "", &sinks.Denied{Reason: retype.ErrUnfit.Error()}
	} else if err != nil {
		return "", err
	}
	shadow, err := s.describe(ctx, r.shadow)
	if err == nil && shadow.engine.replacing() {
		err = s.checkNoRowsCollapse(ctx, r.live, shadow)
	}
	if err == nil {
		err = (&loading{sink: s, live: r.live}).copyNotesTo(ctx, shadow.uuid)
	}
	if err == nil {
		_, err = s.unchanged(ctx, r.Seen)
	}
	return shadow.uuid, err
}

func (s *sink) checkNoRowsCollapse(ctx context.Context, live, shadow *table) error {
	var lost int64
	query := "SELECT assumeNotNull(toInt64((SELECT count() FROM " + live.current() + ")) - toInt64((SELECT count() FROM " + shadow.current() + ")))"
	if err := s.server.each(ctx, query, nil, &lost); err != nil || lost <= 0 {
		return err
	}
	return &sinks.Denied{Reason: fmt.Sprintf("%d rows would have the same key as another, and be lost", lost)}
}

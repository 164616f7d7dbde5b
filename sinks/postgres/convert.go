package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/retype"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
	"github.com/driftgate/driftgate/sinks/state"
)

// conversionSettings keep the text of a value, and so its conversion, from depending on the session.
var conversionSettings = []string{"TimeZone = 'UTC'", "DateStyle = 'ISO, MDY'", "IntervalStyle = 'iso_8601'", "extra_float_digits = 3"}

func setLocally() string { return "SET LOCAL " + strings.Join(conversionSettings, "; SET LOCAL ") }

// raiseUnfit has a SQLSTATE of our own.
const unfitCode, raiseUnfit = "DG001", "RAISE SQLSTATE '" + unfitCode + "'"

var syntax = retype.Syntax{Column: sqltext.Quote, True: "true", Convert: convertValue}

func convertValue(c retype.Column) (value, unfit string) {
	old := sqltext.Quote(c.From.Name)
	if c.Using != "" {
		// The cast has no length, since it would cut a text that is too long. The assignment refuses one instead.
		value, unfit = c.UsingSQL()+"::"+unmodified(c.To.Type), "false"
		if c.To.Type.Kind == schema.Text && c.To.Type.Length > 0 {
			unfit = fmt.Sprintf("length(%s) > %d", value, c.To.Type.Length)
		}
		// This also has the server work out each value.
		return value, fmt.Sprintf("(%s::%s IS NULL AND %t) OR %s", value, c.To.TypeName, !c.To.Nullable, unfit)
	}
	value = cast(old, c.From, c.To, c.Zone)
	comparable := "::text COLLATE \"C\""
	switch c.From.Type.Kind {
	case schema.Decimal:
		comparable = "::numeric"
	case schema.JSON:
		comparable = "::jsonb"
	default:
	}
	return value, cast(value, c.To, c.From, c.Zone) + comparable + " IS DISTINCT FROM " + old + comparable
}

// cast goes through text, except where that would fail on a value which the other type has.
func cast(value string, from, to schema.Column, zone string) string {
	isNumber := func(k schema.Kind) bool { return k == schema.Int || k == schema.Decimal || k == schema.Float }
	switch a, b := from.Type.Kind, to.Type.Kind; {
	case zone != "" && b == schema.Instant:
		value = "(" + value + "::timestamp AT TIME ZONE " + literal(zone) + ")"
	case zone != "":
		value = "(" + value + " AT TIME ZONE " + literal(zone) + ")"
	case b == schema.JSON && a != schema.Text:
		value = "to_jsonb(" + value + ")"
	case a == schema.JSON && b != schema.Text:
		value = "(" + value + " #>> '{}')"
	case a == schema.Bool && isNumber(b):
		value += "::integer"
	case isNumber(a) && b == schema.Bool:
		value += "::numeric::integer::text"
	case isNumber(a) && isNumber(b):
		value += "::text::numeric"
	case a == schema.Bytes && b == schema.Text:
		value = "convert_from(" + value + ", 'UTF8')"
	case a == schema.Text && b == schema.Bytes:
		value = "convert_to(" + value + "::text, 'UTF8')"
	default:
		value += "::text"
	}
	return value + "::" + to.TypeName
}

// ConversionObstacle implements retype.Dialect.
func (dialect) ConversionObstacle(c retype.Conversion) string {
	return c.ViewOnDropped()
}

// ConversionDDL implements sqlsink.Retyper.
func (e engine) ConversionDDL(c retype.Conversion) []evolution.Statement {
	var s script
	table := e.QuoteTable(c.Seen.Name)
	s.add(setLocally())
	for _, column := range c.Columns {
		alter := "ALTER TABLE " + table + " ALTER COLUMN " + sqltext.Quote(column.From.Name)
		s.add("DO " + literal("BEGIN IF EXISTS (SELECT FROM "+table+" WHERE "+syntax.Unfit(column)+") THEN "+raiseUnfit+"; END IF; END"))
		s.addIf(column.From.Filled, alter+" DROP DEFAULT")
		s.addAs(opUnderViews, column.From.Name, alter+" TYPE "+column.To.TypeName+" USING "+syntax.Value(column))
		for _, name := range column.Dropped() {
			s.add("ALTER TABLE " + table + " DROP COLUMN " + sqltext.Quote(name))
		}
	}
	if len(c.Key) > 0 {
		for _, statement := range e.Rekey(c.Seen, c.Key) {
			s.add(statement)
		}
	}
	for i := range s {
		s[i].Risk = evolution.Blocking
	}
	return s
}

// CountValues implements sqlsink.Retyper. A cast that fails ends a query, so the rows are then tried one by one.
func (e engine) CountValues(ctx context.Context, c sqlsink.Conn, name schema.Name, column retype.Column) (count retype.Count, err error) {
	table := e.QuoteTable(name)
	query := func(prelude, statement string) error {
		err := c.Exec(ctx, "BEGIN READ ONLY; SET LOCAL statement_timeout = 0; SET LOCAL row_security = off; "+setLocally()+prelude)
		if err == nil {
			err = c.QueryRowContext(ctx, statement).Scan(&count.Values, &count.Unfit)
		}
		if c.Exec(ctx, "ROLLBACK") != nil {
			c.Discard()
		}
		return err
	}
	err = query("", syntax.CountSQL(column, "count", table))
	if !strings.HasPrefix(codeOf(err), "22") {
		return count, err
	}
	oneByOne := fmt.Sprintf(`#variable_conflict use_column
DECLARE driftgate_row %[1]s; driftgate_unfit bigint := 0; BEGIN
  FOR driftgate_row IN SELECT * FROM %[1]s LOOP BEGIN
    driftgate_unfit := driftgate_unfit + (SELECT count(*) FROM (SELECT driftgate_row.*) %[2]s WHERE %[3]s);
    EXCEPTION WHEN data_exception THEN driftgate_unfit := driftgate_unfit + 1;
  END; END LOOP;
  PERFORM set_config('driftgate.unfit', driftgate_unfit::text, true);
END`, table, sqltext.Quote(name.Table), syntax.Unfit(column))
	err = query("; DO "+literal(oneByOne), "SELECT count("+syntax.OldValue(column)+"), current_setting('driftgate.unfit')::bigint FROM "+table)
	return count, err
}

// Survey adds the SQL for the views, and so fails as the conversion would if a privilege for them is missing.
func (s *sink) Survey(ctx context.Context, c retype.Conversion) (retype.Survey, error) {
	ddl, err := s.AroundViews(ctx, sinks.Alteration{Seen: c.Seen, DDL: engine{}.ConversionDDL(c)})
	if err != nil {
		return retype.Survey{}, err
	}
	survey, err := s.Sink.Survey(ctx, c)
	survey.SQL = evolution.SQL(ddl)
	return survey, err
}

// Convert implements retype.Converter. It rewrites the table in place if that fits in the budget, and else works beside
// the table's users, as a widening does.
func (s *sink) Convert(ctx context.Context, c retype.Conversion, progress sinks.Progress, commit retype.Commit) error {
	alter := func(a sinks.Alteration, done []string) (err error) {
		a.DDL, err = s.AroundViews(ctx, a)
		if err != nil {
			return err
		}
		return commit(append(done, evolution.SQL(a.DDL)...), func(u state.Update) error { return s.evictIfBusy(ctx, s.Sink.Alter(ctx, a, u)) })
	}
	a := sinks.Alteration{Seen: c.Seen, After: c.After(), DDL: engine{}.ConversionDDL(c), Budget: c.Budget, MayBlock: c.MayBlock}
	if !slices.ContainsFunc(c.Seen.Columns, isTwin) {
		progress("rewriting the table", 0)
		if err := alter(a, nil); !errors.Is(err, sinks.ErrOverrun) {
			return err
		}
	}
	if len(c.Key) > 0 {
		return fmt.Errorf("%w, and a key cannot be changed online", sinks.ErrOverrun)
	}
	x := s.newConversion(c, progress)
	expansion, err := x.prepare(ctx)
	if _, obstructed := errors.AsType[obstruction](err); obstructed {
		return fmt.Errorf("%w, and %s", sinks.ErrOverrun, err.Error())
	} else if err != nil {
		return err
	}
	a.Seen, a.DDL = expansion.Seen, expansion.Contract
	err = alter(a, expansion.Done)
	switch {
	case errors.Is(err, sinks.ErrOverrun):
		return fmt.Errorf("%w, because of its materialized views", err)
	case sinks.IsDenied(err): // The trigger must not stay, since it refuses unfit values.
		return errors.Join(err, s.Connected(ctx, func(conn sqlsink.Conn) error {
			x.conn, x.guard = conn, conn
			return x.undo(ctx)
		}))
	}
	return err
}

// newConversion returns the expansion that makes a conversion. NULL may be a converted value, so a further column says
// which rows are done. Its name depends on the expressions, so that only the same conversion is resumed.
func (s *sink) newConversion(c retype.Conversion, progress sinks.Progress) *expansion {
	var widenings []evolution.Change
	var values, twins []string
	var dropped []string
	for _, column := range c.Columns {
		widenings = append(widenings, evolution.Change{Target: &column.From, Wanted: &column.To, RebuildsViews: true})
		values, twins = append(values, syntax.Value(column)), append(twins, "NEW."+sqltext.Quote(twinOf(column.From.Name)))
		dropped = append(dropped, column.Dropped()...)
	}
	x := s.newExpansion(c.Seen, widenings, c.Budget, progress)
	x.doneColumn = evolution.HashedName(strings.Join(values, ", "), donePrefix, maxNameBytes)
	x.dropped = append(dropped, x.doneColumn)
	x.triggerBody = fmt.Sprintf("#variable_conflict use_column DECLARE driftgate_unfit boolean; BEGIN "+
		"SELECT %s, %s INTO %s, driftgate_unfit FROM (SELECT NEW.*) %s; IF driftgate_unfit THEN %s; END IF; NEW.%s := true; RETURN NEW; END",
		strings.Join(values, ", "), syntax.Unfit(c.Columns...), strings.Join(twins, ", "), sqltext.Quote(c.Seen.Name.Table),
		raiseUnfit, sqltext.Quote(x.doneColumn))
	return x
}

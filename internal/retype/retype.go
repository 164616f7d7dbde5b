// Package retype is the contract for converting a table's stored values to another type, which only a person can ask
// for. It is apart from package sinks, so that it adds nothing to what other programs can import.
package retype

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// Conversion changes the types of some of a table's columns, or its key, or both.
type Conversion struct {
	Seen    schema.Table // if the table is no longer so, Convert returns sinks.ErrStale
	Columns []Column
	// Key, if set, takes the place of FormerKey.
	Key, FormerKey []string
	// Budget and MayBlock are as in sinks.Alteration.
	Budget   time.Duration
	MayBlock bool
}

// Column is the conversion of one column, which keeps its name and its nullability, and loses any default.
type Column struct {
	From, To schema.Column
	// Using is an operator's SQL expression for the new value. Without it, each value must convert back unchanged.
	Using string
	// Zone is the time zone of the local side, between a local time or a date and an instant.
	Zone string
	// Generated, if set, is the column that has had the values of the new type so far. It is dropped, with its Marker.
	Generated string
	// Marker, if set, is a boolean column that says whether a row's latest value is in Generated. Where it is NULL or
	// missing, any value there is the latest.
	Marker string
}

// UsingSQL returns Using in parentheses. A line break before the closing one ends any comment in it.
func (c Column) UsingSQL() string { return "(" + c.Using + "\n)" }

// Dropped lists the columns that go when c has been converted.
func (c Column) Dropped() []string {
	return slices.DeleteFunc([]string{c.Generated, c.Marker}, func(name string) bool { return name == "" })
}

// NeedsZone reports whether a value of one type means nothing in the other without a time zone.
func NeedsZone(from, to schema.Type) bool {
	local := func(t schema.Type) bool { return t.Kind == schema.Timestamp || t.Kind == schema.Date }
	return (local(from) && to.Kind == schema.Instant) || (from.Kind == schema.Instant && local(to))
}

// After returns the table as the conversion leaves it.
func (c Conversion) After() schema.Table {
	after := c.Seen
	after.Columns = slices.Clone(after.Columns)
	for _, column := range c.Columns {
		after.Columns[schema.Find(after.Columns, column.From.Name)] = column.To
		after.Columns = slices.DeleteFunc(after.Columns, func(other schema.Column) bool {
			return slices.Contains(column.Dropped(), other.Name)
		})
	}
	if len(c.Key) > 0 {
		after.PrimaryKey, after.Unique = c.Key, [][]string{c.Key}
	}
	return after
}

// ViewOnDropped returns the obstacle that a view reads a column which would be dropped, or "".
func (c Conversion) ViewOnDropped() string {
	for _, column := range c.Columns {
		for _, name := range column.Dropped() {
			if dropped, _ := c.Seen.Column(name); len(dropped.Views) > 0 {
				return fmt.Sprintf("column '%s' would be dropped, and is read by %s: have that read '%s' instead",
					name, strings.Join(dropped.Views, ", "), column.From.Name)
			}
		}
	}
	return ""
}

// Dialect is that of a target which can convert.
type Dialect interface {
	// ConversionObstacle says why the target cannot make the conversion, whatever the table's values are, or returns "".
	ConversionObstacle(Conversion) string
}

// Supported reports whether a target can convert at all.
func Supported(dialect evolution.Dialect) bool {
	_, ok := dialect.(Dialect)
	return ok
}

// Obstacle is like the method of Dialect, for any dialect.
func Obstacle(dialect evolution.Dialect, c Conversion) string {
	converting, ok := dialect.(Dialect)
	if !ok {
		return dialect.Name() + " cannot convert stored values"
	}
	for _, column := range c.Columns {
		if column.From.Computed {
			return fmt.Sprintf("column '%s' is computed by the table", column.From.Name)
		}
	}
	return converting.ConversionObstacle(c)
}

// Converter is a sink whose dialect is a Dialect. Its methods take only a Conversion that has no Obstacle.
type Converter interface {
	// Survey reads the whole table, and changes nothing.
	Survey(context.Context, Conversion) (Survey, error)
	// Convert takes effect whole and together with commit's update, or not at all. It returns a *sinks.Denied if a value
	// is unfit, and sinks.ErrOverrun, perhaps wrapped, if it cannot keep to the budget. It clears away, or goes on from,
	// whatever an attempt that was cut short has left.
	Convert(ctx context.Context, c Conversion, progress sinks.Progress, commit Commit) error
}

// Commit passes write the update that is to be stored with a conversion, and returns its result. sql is for the report.
// A Converter calls it again if it goes on in another way after write has failed.
type Commit func(sql []string, write func(state.Update) error) error

// Of returns the sink as a Converter. One that is none denies every call.
func Of(sink sinks.Reader) Converter {
	if converter, ok := sink.(Converter); ok {
		return converter
	}
	return unable{&sinks.Denied{Reason: Obstacle(sink.Dialect(), Conversion{})}}
}

type unable struct{ why error }

func (u unable) Survey(context.Context, Conversion) (Survey, error)                { return Survey{}, u.why }
func (u unable) Convert(context.Context, Conversion, sinks.Progress, Commit) error { return u.why }

// Survey is what a conversion would do.
type Survey struct {
	SQL    []string `json:"sql"`
	Counts []Count  `json:"counts"`
}

// Count is what a conversion would meet in one column.
type Count struct {
	Column string `json:"column"`
	// Values are those of the old type that are not NULL, and are still their row's latest.
	Values int64 `json:"values"`
	// Unfit values would not come back unchanged or, under Using, would not fit the new type.
	Unfit int64 `json:"unfit"`
}

// Refusal returns a *sinks.Denied that counts the unfit values, or nil if there are none.
func (s Survey) Refusal(c Conversion) error {
	var reasons []string
	for i, count := range s.Counts {
		column := c.Columns[i]
		reason := "would not come back unchanged from %s: say how to convert them with --using, or use new_column"
		if column.Using != "" {
			reason = "do not become a value of %s by --using"
		}
		if count.Unfit > 0 {
			reasons = append(reasons, fmt.Sprintf("in column '%s', %s of %s values "+reason, count.Column,
				humanize.Comma(count.Unfit), humanize.Comma(max(count.Values, count.Unfit)), column.To.TypeName))
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	return &sinks.Denied{Reason: strings.Join(reasons, "; ")}
}

// ErrUnfit is the cause of a conversion's failure at a value that was written after its survey.
var ErrUnfit = errors.New("a value would not come back unchanged from its column's conversion")

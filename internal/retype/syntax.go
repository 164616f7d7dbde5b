package retype

import (
	"fmt"
	"strings"
)

// Syntax writes the expressions of a conversion in one SQL dialect.
type Syntax struct {
	// Column refers to a column of the table.
	Column func(name string) string
	// True is the literal that a boolean column is compared with.
	True string
	// Convert returns the new value for a row's old one, and the condition that the row is unfit. That may be NULL for
	// a row that is fit.
	Convert func(Column) (value, unfit string)
}

// unlessGenerated picks one expression for the rows whose latest value is in the generated column, and another for the rest.
func (s Syntax) unlessGenerated(c Column, generated, other string) string {
	if c.Generated == "" {
		return other
	}
	condition := s.Column(c.Generated) + " IS NOT NULL"
	if c.Marker != "" {
		// It must never be NULL: ClickHouse counts the other branch's rows by negating it.
		condition = fmt.Sprintf("(%[1]s IS NOT NULL AND %[1]s = %[2]s) OR (%[1]s IS NULL AND %[3]s)", s.Column(c.Marker), s.True, condition)
	}
	return "CASE WHEN " + condition + " THEN " + generated + " ELSE " + other + " END"
}

// Value returns what a row has in the column afterwards.
func (s Syntax) Value(c Column) string {
	value, _ := s.Convert(c)
	return s.unlessGenerated(c, s.Column(c.Generated), value)
}

// oneIfUnfit is 1 for an unfit row, and NULL for any other.
func (s Syntax) oneIfUnfit(c Column) string {
	_, unfit := s.Convert(c)
	return s.unlessGenerated(c, "NULL", "CASE WHEN "+unfit+" THEN 1 END")
}

// Unfit returns the condition that a row is unfit in any of the columns. It is never NULL.
func (s Syntax) Unfit(columns ...Column) string {
	conditions := make([]string, len(columns))
	for i, c := range columns {
		conditions[i] = s.oneIfUnfit(c) + " IS NOT NULL"
	}
	return strings.Join(conditions, " OR ")
}

// OldValue returns a row's value of the old type, or NULL if it has a later one.
func (s Syntax) OldValue(c Column) string { return s.unlessGenerated(c, "NULL", s.Column(c.From.Name)) }

// CountSQL returns the query for a Count's Values and Unfit. count is the function that counts, and from the table.
func (s Syntax) CountSQL(c Column, count, from string) string {
	return fmt.Sprintf("SELECT %[1]s(%[2]s), %[1]s(%[3]s) FROM %[4]s", count, s.OldValue(c), s.oneIfUnfit(c), from)
}

package sqlite

import (
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// BeginScan implements sqlsink.Selector.
func (engine) BeginScan() []string { return nil }

// Select hides the column's declared type behind a plus sign, which changes no value. The driver would otherwise parse
// the text in a column of type DATE or TIMESTAMP by rules of its own.
func (engine) Select(c schema.Column) string { return "+" + sqltext.Quote(c.Name) }

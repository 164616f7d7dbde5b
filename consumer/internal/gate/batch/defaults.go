package batch

import (
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/schema"
)

// finish returns a group's rows, and the table's column for each of their vectors. A change from before its source
// added a column gets that column's default.
func (g *schemaRows) finish(now time.Time) (*schema.Batch, []string) {
	rows := g.builder.Batch(now)
	if len(g.Defaults) == 0 {
		return rows, g.Columns
	}
	filled := &schema.Batch{Vectors: slices.Clone(rows.Vectors), Deletes: rows.Deletes}
	for _, c := range g.Defaults {
		value, v := c.DefaultValue(), schema.NewVector(c.Type)
		for _, deleted := range rows.Deletes {
			if deleted || v.AppendFrom(value, 0) != nil { // A vector takes any value of its own type.
				v.AppendNull()
			}
		}
		filled.Vectors = append(filled.Vectors, v)
	}
	return filled, columnsOf(g.Mapping)
}

// columnsOf returns the table's column for each of a shape's, and then for each default.
func columnsOf(m *plan.Mapping) []string {
	columns := slices.Clip(m.Columns)
	for _, c := range m.Defaults {
		columns = append(columns, c.Name)
	}
	return columns
}

package bigquery

import (
	"slices"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/retype"
	"github.com/driftgate/driftgate/schema"
)

func conversionSamples() (samples []sample) {
	for _, c := range []struct{ from, to, using, zone, generated string }{
		{from: "text", to: "decimal(5,2)"}, {from: "text", to: "bigint", using: "LENGTH(v)"},
		{from: "timestamp", to: "timestamptz", zone: "Europe/Berlin"}, {from: "bigint", to: "text", generated: "nc"},
	} {
		table := planFor("v "+c.from+"; nc "+c.to+"; has boolean", schema.Table{}, schema.Layout{}).After
		column := retype.Column{From: table.Columns[0], To: table.Columns[1], Using: c.using, Zone: c.zone, Generated: c.generated}
		if c.generated != "" {
			column.Marker = "has"
		}
		_, sql := conversionWork(retype.Conversion{Seen: table, Columns: []retype.Column{column}})
		twin, filling := column.To, table
		twin.Name = evolution.ReservedPrefix + "converted_0"
		filling.Columns = append(slices.Clone(table.Columns), twin)
		samples = append(samples,
			sample{name: "convert " + c.from + " to " + c.to, SQL: syntax.CountSQL(column, "COUNT", quoteTable(table.Name)+" AS t"), Tables: catalogOf(table)},
			sample{SQL: sql[0] + ";\n" + sql[1], Tables: catalogOf(table)}, sample{SQL: sql[2] + ";\n" + sql[3], Tables: catalogOf(filling)})
	}
	return samples
}

package mssql

import (
	"testing"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/retype"
)

func TestConversionSQL(t *testing.T) {
	s := newScript(catalogColumn("at", "datetime2", 8, with{atNullable: false}), catalogColumn("n", "int", 4, nil), catalogColumn("f", "float", 8, nil))
	table, _ := s.subject(t).plan("n int")
	var lines []string
	for _, c := range []struct{ to, using, generated, marker string }{
		{to: "at text!"}, {to: "f text"}, {to: "n varchar(3)", using: "n * 2"}, {to: "n float8", generated: "f", marker: "has"},
	} {
		to := dialect{}.Store(source(c.to)[0])
		from, _ := table.Column(to.Name)
		column := retype.Column{From: from, To: to, Using: c.using, Generated: c.generated, Marker: c.marker}
		conversion := retype.Conversion{Seen: table, Columns: []retype.Column{column}}
		if obstacle := retype.Obstacle(Dialect(), conversion); obstacle != "" {
			t.Fatal(obstacle)
		}
		statements := append(evolution.SQL(engine{}.ConversionDDL(conversion)), syntax.CountSQL(column, "COUNT_BIG", "[dbo].[t]"))
		for _, statement := range append(statements, listViews) {
			if prepared != nil {
				prepared(statement)
			}
		}
		lines = append(append(append(lines, "-- to "+c.to), statements...), "")
	}
	golden(t, "converting.sql", lines)
}

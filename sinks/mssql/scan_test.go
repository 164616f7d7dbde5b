package mssql

import (
	"database/sql/driver"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/driftgate/driftgate/internal/readback"
	"github.com/driftgate/driftgate/schema"
)

// The values are of the Go types that the driver documents for each column. No server has given them.
func TestRowsAreReadBackFromTheDriversValues(t *testing.T) {
	at := time.Date(2026, 3, 1, 10, 0, 0, 999_999_900, time.FixedZone("", 3600))
	cases := []struct {
		source, sent, other string
		scanned             driver.Value
	}{
		{"boolean", `true`, `false`, true},
		{"bigint", `-9223372036854775808`, `0`, int64(-9223372036854775808)},
		{"numeric(10,2)", `12.5`, `12.51`, []byte("12.50")},
		{"numeric", `1.50`, `15`, "1.5"},
		{"real", `0.1`, `0.10000001`, float64(float32(0.1))},
		{"text", `"é "`, `"é"`, "é "},
		{"bytea", `"AP8="`, `"AP4="`, []byte{0, 255}},
		{"date", `"2026-03-01"`, `"2026-03-02"`, at},
		{"mssql:time(7)", `"10:00:00.9999999"`, `"10:00:00.9999998"`, at},
		{"mssql:datetime2(7)", `"2026-03-01 10:00:00.9999999"`, `"2026-03-01 09:00:00.9999999"`, at},
		{"mssql:datetimeoffset(7)", `"2026-03-01T09:00:00.9999999Z"`, `"2026-03-01T10:00:00.9999999Z"`, at},
		{"uuid", `"abcdef00-0000-0000-0000-000000000001"`, `"00efcdab-0000-0000-0000-000000000001"`,
			"ABCDEF00-0000-0000-0000-000000000001"},
		{"int[]", `[1, null]`, `[1]`, "[1,null]"},
	}
	for _, c := range cases {
		sent := source("v " + c.source)[0]
		column, s := Dialect().Store(sent), newScript()
		scanner := s.subject(t).sink.(readback.Scanner)
		s.overrule = func(query string, _ []driver.Value) []driver.Value {
			if !strings.HasSuffix(query, " FROM [dbo].[t]") {
				t.Errorf("the query is %s", query)
			}
			return []driver.Value{c.scanned, nil}
		}
		form := readback.NewForm(Dialect(), column, []schema.Type{sent.Type})
		var got []string
		must(t, scanner.ScanRows(t.Context(), tableT, []schema.Column{column, column}, func(cells [][]byte) error {
			spelled, _ := form.Append(nil, cells[0])
			got = append(got, string(spelled))
			if cells[1] != nil {
				t.Errorf("%s: NULL reads back as %q", c.source, cells[1])
			}
			return nil
		}))
		for value, equal := range map[string]bool{c.sent: true, c.other: false} {
			v := schema.NewVector(sent.Type)
			must(t, v.AppendJSON([]byte(value)))
			want, _ := form.Append(nil, readback.Spell(nil, v, 0, &column.Type))
			if slices.Equal(got, []string{string(want)}) != equal {
				t.Errorf("%s: %v reads back as %q, and %s is %q", c.source, c.scanned, got, value, want)
			}
		}
	}
}

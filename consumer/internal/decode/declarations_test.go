package decode

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestWhatASourceGaveItsOldRows(t *testing.T) {
	const (
		micros  = `"type": "int64", "name": "io.debezium.time.MicroTimestamp"`
		zoned   = `"type": "string", "name": "io.debezium.time.ZonedTimestamp"`
		uuid    = `"type": "string", "name": "io.debezium.data.Uuid"`
		decimal = `"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}`
		array   = `"type": "array", "optional": true, "items": {"type": "int32"}`
	)
	for _, c := range []struct {
		field, first, want string
		shaping            Shaping
	}{
		{field: `"type": "string", "default": "basic"`, first: `"gold"`, want: `"basic"`},
		{field: `"type": "boolean", "default": true`, first: "false", want: "true"},
		{field: decimal + `, "default": "APo="`, first: `"AA=="`, want: "2.50"},
		{field: micros + `, "default": 1772359200000000`, first: "1", want: `"2026-03-01 10:00:00"`},
		{field: `"type": "int32", "optional": true`, first: "1", want: ""},

		{field: `"type": "int32", "default": 0`, first: "1", want: "0 assumed"},
		{field: `"type": "double", "default": 0.0`, first: "1", want: "0 assumed"},
		{field: `"type": "boolean", "default": false`, first: "true", want: "false assumed"},
		{field: `"type": "string", "name": "io.debezium.data.Json", "default": "{}"`, first: `"[]"`, want: "{} assumed"},
		{field: `"type": "string", "default": ""`, first: `""`, want: `"" assumed doubted`},
		{field: `"type": "string", "default": ""`, first: `"a3f"`, want: `"" assumed doubted`},

		{field: `"type": "int64", "default": 0, "parameters": {"__debezium.source.column.type": "BIGSERIAL"}`, first: "1", want: "doubted"},
		{field: micros + `, "default": 0`, first: "1", want: "doubted"},
		{field: zoned + `, "default": "1970-01-01T00:00:00.000000Z"`, first: "null", want: "doubted"},
		{field: zoned + `, "default": "1969-12-31T18:30:00Z"`, first: "null", want: "doubted"},
		{field: `"type": "int32", "name": "io.debezium.time.Date", "default": 0`, first: "1", want: "doubted"},
		{field: `"type": "int64", "name": "io.debezium.time.MicroTime", "default": 0`, first: "1", want: "doubted"},
		{field: uuid + `, "default": "00000000-0000-0000-0000-000000000000"`, first: "null", want: "doubted"},
		{field: `"type": "string", "default": "CURRENT_USER"`, first: `"app"`, want: "doubted"},
		{field: `"type": "int32"`, first: "1", want: "doubted"},
		{field: array, first: "[]", want: "doubted"},
		{field: array, first: "null", want: ""},

		{`"type": "int32", "default": 7`, "1", `"7"`, Shaping{Types: map[string]string{"c": "text"}}},
		{`"type": "string", "default": "x"`, `"1"`, "doubted", Shaping{Types: map[string]string{"c": "integer"}}},
		{
			zoned + `, "default": "2026-03-01T10:00:00Z"`, "null", `"2026-03-01 12:00:00"`,
			Shaping{Offsets: FixedTimezone, Zone: time.FixedZone("", 2*3600)},
		},
	} {
		e := &Event{Record: Record{Value: fmt.Appendf(nil,
			`{"schema": {"type": "struct", "name": "db.t.Value", "fields": [{"field": "c", %s}]}, "payload": {"c": %s}}`, c.field, c.first)}}
		if err := new(Decoder).Stream("t").Decode(t.Context(), e); err != nil || e.Fault != "" || !e.Schema.FromDebezium() {
			t.Fatalf("%s is not read as Debezium's: %v %s", c.field, err, e.Fault)
		}
		backfill := e.Schema.Shape(c.shaping, nil).Declarations(e)["c"].Backfill
		got := string(backfill.Value)
		if backfill.Assumed {
			got += " assumed"
		}
		if backfill.Doubt != "" {
			got += " doubted"
		}
		if strings.TrimSpace(got) != c.want {
			t.Errorf("%s with a first value of %s gives %q, want %q", c.field, c.first, got, c.want)
		}
	}
}

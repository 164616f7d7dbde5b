package sinktest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

// edges has, for each type, values at its limits, as JSON. A target may refuse one that starts with "?", by name.
var edges = map[string][]string{
	"boolean":  {`true`, `false`},
	"tinyint":  {`-128`, `127`},
	"uint8":    {`0`, `255`},
	"smallint": {`-32768`, `32767`},
	"uint16":   {`65535`},
	"int":      {`-2147483648`, `2147483647`, `0`},
	"uint32":   {`4294967295`},
	"bigint":   {`-9223372036854775808`, `9223372036854775807`, `9007199254740993`},
	"uint64":   {`18446744073709551615`, `0`},
	"int128":   {`-170141183460469231731687303715884105728`, `170141183460469231731687303715884105727`},
	"uint256":  {`115792089237316195423570985008687907853269984665640564039457584007913129639935`},

	"decimal(4,0)":   {`9999`, `-9999`, `1000`, `?"NaN"`},
	"decimal(18,0)":  {`999999999999999999`, `-999999999999999999`},
	"decimal(5,5)":   {`0.99999`, `-0.00001`, `0`},
	"decimal(10,2)":  {`99999999.99`, `-0.01`, `"12.50"`, `10000`, `1e3`},
	"decimal(38,9)":  {`99999999999999999999999999999.999999999`, `-0.000000001`, `100000000.0001`},
	"decimal":        {`1e300`, `-1e-300`, `123456789012345678901234567890.123456789012345678901234567890`, `?"Infinity"`, `?"-Infinity"`},
	"real":           {`0.1`, `3.4028235e38`, `1e-45`, `16777216`, `"-Infinity"`, `?"NaN"`, `?-0`},
	"double":         {`0.1`, `1.7976931348623157e308`, `5e-324`, `0.30000000000000004`, `"Infinity"`, `?"NaN"`, `?-0`},
	"char(3)":        {`"abc"`, `"é😀é"`, `"a"`},
	"char(40)":       {`"a"`},
	"varchar(3)":     {`""`, `"é😀é"`, `"a  "`, `" "`, `"007"`, `?"a\u0000"`},
	"varchar(40)":    {`"'; DROP TABLE x; --"`, `"\\N"`, `"1e5"`},
	"text":           {`"tab\t line\n return\r quote\" slash\\"`, `"\ufeff\u2028"`, `"NULL"`, `"` + strings.Repeat("long ", 20_000) + `"`},
	"varbinary(4)":   {`""`, `"AAAAAA=="`, `"/////w=="`},
	"bytes":          {`"XHgwMA=="`},
	"date":           {`"0001-01-01"`, `"9999-12-31"`, `"1969-12-31"`, `"1582-10-10"`, `"2024-02-29"`, `?"infinity"`, `?"-infinity"`},
	"time(0)":        {`"00:00:00"`, `"23:59:59"`, `?"24:00:00"`},
	"time(6)":        {`"23:59:59.999999"`},
	"time(9)":        {`"23:59:59.999999999"`},
	"timestamp(0)":   {`"0001-01-01T00:00:00"`, `"9999-12-31 23:59:59"`, `?"infinity"`},
	"timestamp(3)":   {`"1969-12-31T23:59:59.999"`, `"2026-03-29T02:30:00.5"`},
	"timestamp(6)":   {`"1999-12-31T23:59:59.999999"`, `"2000-01-01T00:00:00.000001"`},
	"timestamp(9)":   {`"1969-12-31T23:59:59.999999999"`, `"9999-12-31T23:59:59.9999999"`},
	"timestamptz(3)": {`"2026-03-01 10:00:00.120 +05:45"`, `"0001-01-01T00:00:00Z"`, `?"-infinity"`},
	"timestamptz(7)": {`"2026-03-01T10:00:00.9999999-03:30"`},
	"interval(0)":    {`"P1Y2M3DT4H5M6S"`, `"-1 days +02:00:00"`, `"PT0S"`, `"P-178000000Y"`},
	"interval(9)":    {`"PT-0.000001999S"`, `"PT2000000H0.5S"`},
	"uuid":           {`"00000000-0000-0000-0000-000000000000"`, `"FFFFFFFF-ffff-ffff-ffff-ffffffffffff"`},
	"json":           {`{"a":[1,null,{"b":"é"}]}`, `12345678901234567890.123456789`, `"text"`, `[]`, `"\\u0000"`, `?"\u0000"`},

	"int[]":                      {`[]`, `[null]`, `[-2147483648,null,2147483647]`},
	"bigint[]":                   {`[9223372036854775807]`},
	"decimal(20,1)[]":            {`[0.1,-9999999999999999999.9]`},
	"text[]":                     {`["","NULL",null,"a,b","\"{}\\"]`, `?["\u0000"]`},
	"timestamp(3)[]":             {`["2026-01-01T00:00:00.123"]`},
	"json[]":                     {`[{"a":1},null,[2]]`},
	"int[][]":                    {`[[1],[2,3],null,[]]`},
	"struct<a int, b text[]>":    {`{"a":1,"b":["x"]}`, `{}`},
	"map(int, decimal(30,10))":   {`{"1":12345678901234567890.0123456789,"-2":null}`, `{}`},
	"array<struct<at datetime>>": {`[{"at":"2026-01-01T00:00:00.000001"}]`},
}

// loadEdges loads a type's edge values into column v, which is or will be of the type into, and returns those that went
// in.
func loadEdges(x *Table, typeName, into string) (loaded []string) {
	x.t.Helper()
	values := append(slices.Clone(edges[typeName]), "null")
	for i, value := range values {
		if slices.Contains(x.Refuses[typeName], value) || slices.Contains(x.Refuses[into], value) {
			values[i] = "?" + value
		}
	}
	rows := make([]string, len(values))
	for i, value := range values {
		rows[i] = fmt.Sprintf("[%d, %s]", i, strings.TrimPrefix(value, "?"))
	}
	part := x.Part(rows...)
	err := x.Load(sinks.Load{}, nil, part)
	if refused, ok := errors.AsType[*sinks.Refused](err); ok {
		for _, r := range refused.Rows {
			part.Skip[r.Row] = true
			if r.Column != "v" || r.Reason == "" || values[r.Row][0] != '?' {
				x.t.Errorf("%s %.40s was refused as %+v", typeName, values[r.Row], r)
			}
		}
		err = x.Load(sinks.Load{}, nil, part)
	}
	must(x.t, err)
	for i, value := range values {
		if !part.Skip[i] {
			loaded = append(loaded, strings.TrimPrefix(value, "?"))
		}
	}
	return loaded
}

// expectValues checks that column v has the values, which are of type sent.
func expectValues(x *Table, sent schema.Type, values []string, lossy bool) {
	x.t.Helper()
	column, _ := x.inspect().Column("v")
	got := x.read("v")
	if len(got) != len(values) {
		x.t.Fatalf("%d rows came back, want %d", len(got), len(values))
	}
	for i, value := range values {
		if why := Differs(sent, value, column.Type, got[i], lossy); why != "" {
			x.t.Errorf("%s %.60s came back from %s as %.60s: %s", sent, value, column.TypeName, got[i], why)
		}
	}
	expectReadBack(x, sent, values, got)
}

// edgeTypes lists the types to try, and says in the test's log which are left out.
func (target Target) edgeTypes(t *testing.T) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(edges)), func(typeName string) bool {
		why, untried := target.Untried[typeName]
		if untried {
			t.Logf("%s is not tried: %s", typeName, why)
		}
		return untried
	})
}

func valueColumns(typeName string) []schema.Column { return Columns("id int!; v " + typeName) }

func testEdgeValues(t *testing.T, target Target) {
	for i, typeName := range target.edgeTypes(t) {
		if target.Stride >= samplingStride && i%8 != 0 {
			continue
		}
		t.Run(typeName, func(t *testing.T) {
			x := NewTable(t, target, fmt.Sprint("edges", i)).evolve(valueColumns(typeName))
			loaded := loadEdges(x, typeName, typeName)
			expectValues(x, x.source[1].Type, loaded, x.plan.Has(evolution.LossyMapping))
			for _, value := range target.Refuses[typeName] {
				if slices.Contains(loaded, value) {
					t.Errorf("%s is said to be refused, and is not", value)
				}
			}
		})
	}
}

// testWiderTypes takes every pair in which B is said to hold A. A's edge values must survive both
// a load into a column that is B already, and the widening of their column to B.
func testWiderTypes(t *testing.T, target Target) {
	names := target.edgeTypes(t)
	pairs := 0
	for _, a := range names {
		for _, b := range names {
			narrow, wide := valueColumns(a), valueColumns(b)
			store := target.Sink.Dialect().Store
			// A number that the target keeps as text is no longer a wider number.
			if kept := store(wide[1]).Type; a == b || !wide[1].Type.Accepts(narrow[1].Type) ||
				(!kept.Accepts(store(narrow[1]).Type) && !kept.Holds(narrow[1].Type)) {
				continue
			}
			pairs++
			if pairs%max(target.Stride, 1) != 0 {
				continue
			}
			t.Run(a+" into "+b, func(t *testing.T) {
				x := NewTable(t, target, fmt.Sprint("into", pairs)).evolve(wide)
				x.history = nil
				lossy := x.evolve(narrow).plan.Has(evolution.LossyMapping)
				if ddl := x.plan.DDL(); len(ddl) > 0 {
					t.Errorf("a column that holds the values needs %v", ddl)
				}
				loaded := loadEdges(x, a, b)
				expectValues(x, narrow[1].Type, loaded, lossy)
				if !store(wide[1]).Type.Holds(store(narrow[1]).Type) {
					return // the column that was made for A may have more in it than B holds
				}
				x = NewTable(t, target, fmt.Sprint("widened", pairs)).evolve(narrow)
				values := loadEdges(x, a, a)
				if len(loaded) < len(values) && len(target.Refuses[b]) > 0 {
					t.Log("the wider type has a smaller range")
					return
				}
				if slices.Contains(values, `"NaN"`) && wide[1].Type.Kind == schema.Int {
					x.exec("DELETE FROM {t} WHERE id = %d", slices.Index(values, `"NaN"`)) // the one decimal that no integer holds
					values = slices.DeleteFunc(values, func(v string) bool { return v == `"NaN"` })
				}
				if x.decide(wide, x.inspect()).Has(evolution.TypeChange) {
					t.Log("the dialect says that it cannot make this widening")
					return
				}
				expectValues(x.evolve(wide), narrow[1].Type, values, lossy)
			})
		}
	}
	if pairs < len(names) {
		t.Errorf("only %d pairs were tried", pairs)
	}
}

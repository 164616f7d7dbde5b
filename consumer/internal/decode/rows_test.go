package decode

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/internal/sandbox"
	"github.com/driftgate/driftgate/internal/targets"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schema"
)

const unavailable = "__debezium_unavailable_value"

// topic is a stream, and how its table loads.
type topic struct {
	testing.TB
	*Decoder
	api     *sr.Client
	shaping Shaping
	key     []string // unique_key
	known   []schema.Column
}

func newTopic(t testing.TB) *topic {
	return &topic{TB: t, Decoder: &Decoder{}, shaping: Shaping{Placeholder: []byte(unavailable), Flatten: Flatten{Separator: "_"}}}
}

func (p *topic) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// register returns the bytes that go before a message of the schema.
func (p *topic) register(kind sr.SchemaType, text string) string {
	p.Helper()
	if p.api == nil {
		box, err := sandbox.Start(p.Context(), "127.0.0.1:0", "127.0.0.1:0")
		p.must(err)
		p.Cleanup(func() { p.must(box.Close()) })
		p.Registry, err = registry.Open(p.Context(), registry.Options{URL: box.Registry})
		p.must(err)
		p.api, err = sr.NewClient(sr.URLs(box.Registry))
		p.must(err)
	}
	registered, err := p.api.CreateSchema(p.Context(), Fingerprint(text), sr.Schema{Type: kind, Schema: text})
	p.must(err)
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID)))
}

// avro writes a value, given as Avro's JSON without the names of branches, as the reference library does.
func (p *topic) avro(text, value string) string {
	p.Helper()
	var tree any
	reference := avro.MustParse(text)
	p.must(reference.DecodeJSON([]byte(value), &tree))
	data, err := reference.AppendEncode([]byte(p.register(sr.TypeAvro, text)), tree)
	p.must(err)
	return string(data)
}

func message(key, value string, headers ...Header) Record {
	r := Record{Topic: "topic", Headers: headers}
	if key != "" {
		r.Key = []byte(key)
	}
	if value != "" {
		r.Value = []byte(value)
	}
	return r
}

// shape does what a gate does for an event, with a table that takes every schema. It returns nil if there is no row.
func (p *topic) shape(e *Event) *Shape {
	if e.Schema == nil {
		return nil
	}
	s, key := e.Schema, e.Schema.Key
	if p.key != nil {
		key = p.key
	}
	if e.Op == Tombstone {
		s = s.Deleting(p.known, key)
	} else if s.Inferred {
		var err error
		if s, err = (Inference{Shaping: p.shaping, Key: key, Known: p.known}).Infer(e); err != nil {
			e.Spoil(err.Error())
			return nil
		}
		p.known = s.Columns
	}
	return s.Shape(p.shaping, key)
}

func (p *topic) decode(r Record) (*Event, *Shape) {
	e := &Event{Record: r}
	p.must(p.Stream(r.Topic).Decode(p.Context(), e))
	return e, p.shape(e)
}

// load gives a record's rows as name=value, with ~ for an absent value and - before a delete, or else what is wrong.
func (p *topic) load(r Record) string {
	e, shape := p.decode(r)
	if shape == nil {
		return e.Fault + map[Op]string{Truncate: "truncate " + e.Source.String(), PassOver: "pass"}[e.Op]
	}
	b := shape.NewBuilder()
	for _, bad := range b.Add(e, nil) {
		return bad.Column + ": " + bad.Reason
	}
	batch := b.Batch(time.Time{})
	var rows []string
	for row, deletes := range batch.Deletes {
		var cells []string
		for i, v := range batch.Vectors {
			if name := slices.Concat(shape.Columns, shape.Managed)[i].Name; v.Absent(row) {
				cells = append(cells, name+"~")
			} else if !v.Null(row) {
				cells = append(cells, name+"="+string(v.Format(nil, row)))
			}
		}
		rows = append(rows, map[bool]string{true: "-"}[deletes]+strings.Join(cells, " "))
	}
	return strings.Join(rows, "; ")
}

// expect takes a want that ends in … as the start of what is got.
func (p *topic) expect(r Record, want string) {
	p.Helper()
	got := p.load(r)
	if start, partly := strings.CutSuffix(want, "…"); got != want && (!partly || !strings.HasPrefix(got, start)) {
		p.Errorf("%q\ngives %s\nwant  %s", r.Value, got, want)
	}
}

func (p *topic) expectColumns(r Record, want string) {
	p.Helper()
	e, shape := p.decode(r)
	if shape == nil {
		p.Fatal(e.Fault)
	}
	var columns []string
	for _, c := range shape.Columns {
		columns = append(columns, c.Name+" "+c.Type.String()+map[bool]string{false: "!"}[c.Nullable]+map[bool]string{true: " defaulted"}[c.Defaulted]+string(c.Default))
	}
	if got := strings.Join(columns, "; "); got != want {
		p.Errorf("the columns are\n%s\nwant\n%s", got, want)
	}
}

func (p *topic) exclude(names ...string) {
	p.shaping.Excluded = func(column string, parents ...string) bool {
		return slices.ContainsFunc(append(slices.Clip(parents), column), func(name string) bool { return slices.Contains(names, name) })
	}
}

// fields writes Connect's schemas of "name type[:logical][!]", where ! makes one required.
func fields(spec string) string {
	var all []string
	for part := range strings.SplitSeq(spec, "; ") {
		part, required := strings.CutSuffix(part, "!")
		name, kind, _ := strings.Cut(part, " ")
		if !strings.HasPrefix(kind, `"`) {
			plain, logical, _ := strings.Cut(kind, ":")
			kind = fmt.Sprintf(`%q, "name": %q`, plain, logical)
		}
		all = append(all, fmt.Sprintf(`{"field": %q, "optional": %t, "type": %s}`, name, !required, kind))
	}
	return `"struct", "fields": [` + strings.Join(all, ", ") + `]`
}

func connected(spec, payload string) string {
	return `{"schema": {"type": ` + fields(spec) + `}, "payload": ` + payload + `}`
}

func change(spec, op, before, after string) string {
	return connected("before "+fields(spec)+"; after "+fields(spec)+"; source "+fields("db string; schema string; table string")+"!; op string!",
		fmt.Sprintf(`{"before": %s, "after": %s, "source": {"db": "d", "schema": "s", "table": "t"}, "op": %q}`, before, after, op))
}

func plainChange(op, before, after string) string {
	return fmt.Sprintf(`{"before": %s, "after": %s, "source": {"connector": "mysql", "db": "d", "table": "t"}, "op": %q, "ts_ms": 1}`, before, after, op)
}

var keyOne = connected("id int32!", `{"id": 1}`)

var looks = map[string]string{
	start + `"artifact": {"rows": [[1, "a"]]}}`: "id=1 s=a",
	start + `"x": 1}`: "not an ExtractResult: artifact is missing",
	`{"id": 1, "source": "web", "schema": "v1", "op": "c"}`:                    "id=1 source=web schema=v1 op=c",
	`{"source": {"table": "t"}, "n": 1}`:                                       `source={"table": "t"} n=1`,
	`{"schema": "v1", "payload": {"a": 1}}`:                                    `schema=v1 payload={"a": 1}`,
	`{"schema": null, "payload": {"a": 1}}`:                                    "a=1",
	"\ufeff " + `{"a": true}` + "\n":                                           "a=true",
	connected("a int8", `{"a": 1}`):                                            "a=1",
	`{"payload": 7, "schema": {"type": "int32"}}`:                              "value=7",
	`{"schema": {"type": "int32"}, "payload": 7, "id": 1}`:                     "cannot tell the message's format: it has Kafka Connect's…",
	`{"schema": {"type": "struct", "fields": [{}]}, "payload": {}}`:            "the message's schema: a type is missing",
	connected("a int8", `{"a": 128}`):                                          "a: out of range for int8",
	connected("a int8", `{"a": 1, "b": 2}`):                                    "b: the row has a key that is not in the schema",
	connected("a int8", `{"a": 1, "a": 2}`):                                    ": an object has a key twice",
	connected("a int8", `[1]`):                                                 ": a row, or a struct in it, is not an object",
	connected("a int8!", `{}`):                                                 "a: NULL in a required column",
	connected(`a "int8", "default": 3; b "int8", "default": 4`, `{"b": null}`): "a=3",
	`[1]`:                   "cannot tell the message's format: it has no schema id…",
	`secret`:                "cannot tell the message's format: it has no schema id…",
	`{"a": secret}`:         "not valid JSON, at byte 6",
	`{"a": 1} {}`:           "not valid JSON, at byte 9",
	`{"a": null}`:           "the record has no value but null…",
	`{"": 1}`:               "a key is empty…",
	"\x00\x00\x00\x00\x01a": "the message has a schema id, and no registry is configured…",
	"\x00\x00":              "the message ends inside its schema id",

	change("id int32!", "r", "null", `{"id": 1}`):                                                               "id=1",
	change("id int32!", "t", "null", "null"):                                                                    "truncate s.t",
	change("id int32!", "m", "null", "null"):                                                                    "pass",
	change("id int32!", "u", "null", "null"):                                                                    "the change has no row in after",
	change("id int32!", "x", "null", "null"):                                                                    "the change's op is none of…",
	change("id int32!", "d", `{"id": 1}`, "null"):                                                               ": a delete needs a key…",
	plainChange("c", "null", `{"id": 1}`):                                                                       "id=1",
	plainChange("t", "null", "null"):                                                                            "truncate d.t",
	plainChange("c", "null", `"{\"_id\": 1}"`):                                                                  "the change has its row as a document…",
	`{"source": {"connector": "mysql"}, "ddl": "DROP"}`:                                                         "pass",
	`{"status": "END", "id": "1", "event_count": 1, "data_collections": []}`:                                    "pass",
	`{"schema": {"type": "struct", "name": "io.debezium.connector.common.Heartbeat"}, "payload": {"ts_ms": 1}}`: "pass",
	`{"schema": {"type": "struct", "name": "io.debezium.connector.mysql.SchemaChangeValue"}, "payload": {"ddl": "DROP"}}`: "pass",
}

func TestFormatsAreToldApart(t *testing.T) {
	for value, want := range looks {
		newTopic(t).expect(message("", value), want)
	}
}

func TestAFormatThatIsSetIsTheOnlyOne(t *testing.T) {
	p := newTopic(t)
	framed := p.avro(`"long"`, "7")
	for _, c := range [][3]string{
		{PlainJSON, `{"schema": {"type": "int32"}, "payload": 7}`, `schema={"type": "int32"} payload=7`},
		{PlainJSON, `{"a": "` + unavailable + `"}`, "a=" + unavailable},
		{PlainJSON, framed, "source.format is json, and the message is avro"},
		{ConnectJSON, `{"a": 1}`, "source.format is connect_json…"},
		{ConnectJSON, `{"schema": {"type": "int32"}, "payload": 7, "id": 1}`, "value=7"},
		{Avro, `{"a": 1}`, "source.format is avro, and the message has no schema id…"},
		{Avro, framed, "value=7"},
		{Protobuf, framed, "source.format is protobuf, and the message is avro"},
		{ExtractResult, `{"a": 1}`, "not an ExtractResult…"},
		{ExtractResult, framed, "source.format is extract_result…"},
	} {
		p.Format, p.known = c[0], nil
		p.expect(message("", c[1]), c[2])
	}
}

func TestLogicalTypes(t *testing.T) {
	const d, c = "io.debezium.", "org.apache.kafka.connect.data."
	decimal := func(parameters string) string {
		return `"bytes", "name": "` + c + `Decimal", "parameters": {` + parameters + `}`
	}
	variable := fields("scale int32!; value bytes!") + `, "name": "` + d + `data.VariableScaleDecimal"`
	source := func(kind string, length int) string {
		return fmt.Sprintf(`"string", "parameters": {"__debezium.source.column.type": %q, "__debezium.source.column.length": "%d"}`, kind, length)
	}
	for _, row := range [][4]string{
		{"int32:" + d + "time.Date", "date", "-1", "v=1969-12-31"},
		{"int32:" + d + "time.Date", "date", "-2147472692", "v=infinity"},
		{"int32:" + c + "Date", "date", "3000000", "v: the year is not from 0001 to 9999"},
		{"int32:" + d + "time.Year", "int32", "1999", "v=1999"},
		{"int32:" + c + "Time", "time(3)", "86400000", "v=24:00:00"},
		{"int64:" + d + "time.MicroTime", "time(6)", "-1", "v: not a time of day…"},
		{"int64:" + d + "time.NanoTime", "time(9)", "1", "v=00:00:00.000000001"},
		{"int64:" + c + "Timestamp", "instant(3)", "-1", "v=1969-12-31 23:59:59.999+00:00"},
		{"int64:" + d + "time.Timestamp", "timestamp(3)", "9223372036825200000", "v=infinity"},
		{"int64:" + d + "time.MicroTimestamp", "timestamp(6)", "-9223372036832400000", "v=-infinity"},
		{"int64:" + d + "time.NanoTimestamp", "timestamp(9)", "9223372036825200000", "v=2262-04-11 23:47:16.8252"},
		{"int64:" + d + "time.NanoTimestamp", "timestamp(9)", "9223372036854775807", "v=infinity"},
		{"string:" + d + "time.ZonedTimestamp", "instant(9)", `"2026-01-01T00:00:00.1234567+02:00"`, "v=2025-12-31 22:00:00.1234567+00:00"},
		{"string:" + d + "time.ZonedTimestamp", "instant(9)", `"-infinity"`, "v=-infinity"},
		{"string:" + d + "time.ZonedTime", "text", `"10:00:00Z"`, "v=10:00:00Z"},
		{"string:" + d + "time.IsoDate", "date", `"2017-09-15Z"`, "v=2017-09-15"},
		{"string:" + d + "time.IsoDate", "date", `"+292269055-12-02Z"`, "v=-infinity"},
		{"string:" + d + "time.IsoTime", "time(9)", `"04:05:06.7Z"`, "v=04:05:06.7"},
		{"string:" + d + "time.IsoTimestamp", "timestamp(9)", `"+294247-01-10T04:00:25.2Z"`, "v=infinity"},
		{"int64:" + d + "time.MicroDuration", "interval(6)", "-1500000", "v=P0M0DT-1.5S"},
		{"string:" + d + "time.Interval", "interval(6)", `"P1Y-2M3DT-4H5M-6.78S"`, "v=P10M3DT-14106.78S"},
		{"string:" + d + "data.Uuid", "uuid", `"B68A35A7-17AD-35B3-AF2A-AE46EDB4545B"`, "v=b68a35a7-17ad-35b3-af2a-ae46edb4545b"},
		{"string:" + d + "data.Json", "json", `"{\"a\": null}"`, `v={"a": null}`},
		{"string:" + d + "data.Json", "json", `"null"`, "v=null"},
		{"string:" + d + "data.Json", "json", `"{"`, "v: not JSON…"},
		{"string:" + d + "data.Enum", "text", `"red"`, "v=red"},
		{`"bytes", "name": "` + d + `data.Bits", "parameters": {"length": "10"}`, "text", `"AQE="`, "v=0100000001"},
		{decimal(`"scale": "2", "connect.decimal.precision": "5"`), "decimal(5,2)", `"z8c="`, "v=-123.45"},
		{decimal(`"scale": "2", "connect.decimal.precision": "4"`), "decimal(4,2)", `"z8c="`, "v: out of range for decimal(4,2)"},
		{decimal(`"scale": "20"`), "decimal", "0.12345678901234567891", "v=0.12345678901234567891"},
		{decimal(`"scale": "-2", "connect.decimal.precision": "3"`), "decimal(5,0)", `"ew=="`, "v=12300"},
		{decimal(`"scale": "5", "connect.decimal.precision": "3"`), "decimal(5,5)", `"ew=="`, "v=0.00123"},
		{variable, "decimal", `{"scale": 1, "value": "AQAAAAAAAAAAAA=="}`, "v=472236648286964521369.6"},
		{"double", "float64", `"NaN"`, "v=NaN"},
		{source("VARCHAR", 2), "text(2)", `"abc"`, "v: 3 characters do not fit text(2)"},
		{source("VARCHAR", 2147483647), "text", `"abc"`, "v=abc"},
		{source("NUMERIC", 131089), "decimal", `"1.50"`, "v=1.50"},
		{`"map", "keys": {"type": "int16"}, "values": {"type": "double"}`, "map<int16, float64>", "[[1, 0.5]]", `v={"1":0.5}`},
		{`"array", "items": {"type": "int32", "name": "` + d + `time.Date"}`, "array<date>", "[0, null]", `v=["1970-01-01",null]`},
		{fields("wkb bytes; srid int32"), "struct<wkb bytes, srid int32>", `{"wkb": "AQ=="}`, `v={"wkb":"AQ==","srid":null}`},
	} {
		p, r := newTopic(t), message("", connected("v "+row[0], `{"v": `+row[2]+`}`))
		p.expectColumns(r, "v "+row[1])
		p.expect(r, row[3])
	}
}

func TestTypesAreOverridden(t *testing.T) {
	for _, row := range [][4]string{
		{"string", "numeric(4,2)", `"1.5"`, "v=1.5"},
		{"string", "jsonb", `"[1]"`, "v=[1]"},
		{"string", "bytea", `"AQ=="`, "v=AQ=="},
		{"string", "int[]", `"[1, 2]"`, "v=[1,2]"},
		{"string", "timestamptz", `"soon"`, "v: not a date…"},
		{"int64", "smallint", "40000", "v: out of range for int16"},
		{"int64", "text", "7", "v=7"},
		{"int64:org.apache.kafka.connect.data.Timestamp", "timestamp", "1", "v=1970-01-01 00:00:00.001"},
		{"int64:io.debezium.time.MicroTime", "interval", "-3020399000000", "v=P0M0DT-3020399S"},
		{fields("a int32"), "json", `{"a": 1}`, `v={"a":1}`},
		{fields("year int32") + `, "name": "io.debezium.time.StructuredDate"`, "json", `{"year": 1}`, `v={"year":1}`},
	} {
		p := newTopic(t)
		p.shaping.Types = map[string]string{"V": row[1]}
		p.expect(message("", connected("v "+row[0], `{"v": `+row[2]+`}`)), row[3])
	}
}

func TestOffsetsOfTimestampsInRows(t *testing.T) {
	r := message("", connected("v string:io.debezium.time.ZonedTimestamp", `{"v": "2026-01-01T00:00:00+02:00"}`))
	for mode, want := range map[string]string{
		PreserveText: "v=2026-01-01T00:00:00+02:00", FixedTimezone: "v=2025-12-31 22:00:00",
		PreserveOffset: "v=2025-12-31 22:00:00+00:00 __dpone__tz_offset_minutes__v=120",
	} {
		p := newTopic(t)
		p.shaping.Offsets, p.shaping.Zone = mode, time.UTC
		p.expect(r, want)
	}
}

func TestPlaceholdersOfEveryType(t *testing.T) {
	text, inBase64 := `"`+unavailable+`"`, `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`
	numbers := strings.ReplaceAll(fmt.Sprintf("%d", []rune(unavailable)), " ", ", ")
	array := func(of string) string { return `"array", "items": {"type": "` + of + `"}` }
	for _, row := range [][2]string{
		{"string!", text}, {"string:io.debezium.data.Json", text}, {"bytes", inBase64}, {"string", inBase64},
		{`"string", "parameters": {"__debezium.source.column.type": "VARCHAR", "__debezium.source.column.length": "5"}`, text},
		{array("string"), "[" + text + "]"}, {array("bytes"), "[" + inBase64 + "]"}, {array("int32"), numbers}, {array("int64"), numbers},
		{array(`string", "name": "io.debezium.data.Uuid`), `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`},
		{`"map", "keys": {"type": "string"}, "values": {"type": "string"}`, "{" + text + ": " + text + "}"},
		{"string:io.debezium.data.Json", fmt.Sprintf("%q", "{"+text+":"+text+"}")},
	} {
		after := `{"id": 1, "v": ` + row[1] + `}`
		p := newTopic(t)
		p.expect(message(keyOne, change("id int32!; v "+row[0], "u", "null", after)), "id=1 v~")
		p.expect(message(keyOne, connected("id int32!; v "+row[0], after)), "id=1 v~")
		p.known = []schema.Column{{Name: "id", Type: bigintType}, {Name: "v", Type: bigintType}}
		p.expect(message(keyOne, plainChange("u", "null", after)), "id=1 v~")
	}
	p := newTopic(t)
	p.expect(message("", connected("v "+array("string"), `{"v": [`+text+`, "a"]}`)), `v=[`+text+`,"a"]`)
	p.expect(message("", connected("v "+array("int32"), `{"v": [95, 95]}`)), `v=[95,95]`)
	p.expect(message("", p.avro(`{"type": "record", "name": "R", "fields": [{"name": "v", "type": "string"}]}`, `{"v": `+text+`}`)), "v="+unavailable)
	p.expect(message(keyOne, change("id int32!; v string", "c", "null", `{"id": 1, "v": `+text+`}`), Header{"__debezium.oldkey", []byte("2")}),
		"v: the row's key has changed…")
	p.expectColumns(message("", change("v string!", "u", "null", `{"v": `+text+`}`)), "v text")
}

func TestDeletesTrustOnlyWhatIsReal(t *testing.T) {
	const columns = `id int32!; code "string", "default": "none"!; at int64!`
	p := newTopic(t)
	p.shaping.Version = "at"
	p.expectColumns(message(keyOne, change(columns, "c", "null", "{}")), "id int32!; code text! defaulted; at int64!")
	p.expect(message(keyOne, change(columns, "d", "null", "null")), "-id=1")
	p.expect(message(keyOne, change(columns, "d", `{"id": 1, "code": "", "at": 0}`, "null")), "-id=1")
	p.expect(message(keyOne, change(columns, "d", `{"id": 1, "code": "a", "at": 5}`, "null")), "-id=1 at=5")
	p.expect(message(keyOne, connected(columns+"; __deleted string", `{"id": 1, "code": "", "at": 0, "__deleted": "true"}`)), "-id=1")
	p.expect(message(keyOne, connected(columns+"; __deleted string", `{"id": 1, "code": "", "at": 0, "__deleted": "false"}`)), "id=1 code= at=0")
	p.expect(message("", connected("id int32; __deleted string", `{"id": 1, "__deleted": "true"}`)), "id=1 __deleted=true")
	p.expect(message(`{"id": 1}`, `{"id": 1, "at": 0, "__deleted": "true"}`), "-id=1")
	p.expect(message(`{"id": 1}`, plainChange("d", `{"id": 1, "at": 7}`, "null")), "-id=1 at=7")

	p.key, p.shaping.Version = []string{"code"}, ""
	for _, filler := range []string{"", "none"} {
		p.expect(message(keyOne, change(columns, "d", `{"id": 1, "code": "`+filler+`", "at": 0}`, "null")), "code: the delete has no real value…")
	}
	p.expect(message(keyOne, change(columns, "d", `{"id": 1, "code": "a", "at": 0}`, "null")), "-code=a")
	p.expect(message("", change(columns, "d", `{"id": 1, "code": "", "at": 0}`, "null")), "-code=")
	before := `{"id": 1, "code": "a", "at": 1}`
	p.expect(message("", change(columns, "u", before, `{"id": 1, "code": "b", "at": 1}`)), "id=1 code=b at=1; -code=a")
	p.expect(message("", change(columns, "u", before, before)), "id=1 code=a at=1")
	p.expect(message("", change(columns, "u", "null", before)), "id=1 code=a at=1")
	p.shaping.Deletes = IgnoreDeletes
	p.expect(message("", change(columns, "d", before, "null")), "")
}

func TestKeys(t *testing.T) {
	p := newTopic(t)
	value := connected("v string", `{"v": "a"}`)
	framed := p.avro(`{"type": "record", "name": "Key", "fields": [{"name": "id", "type": "long"}]}`, `{"id": 1}`)
	long := string(binary.BigEndian.AppendUint64(nil, 1<<24+1))
	for key, want := range map[string]string{
		keyOne: "v=a id=1", framed: "v=a id=1", `{"id": 1}`: "v=a id=1", `{"schema": null, "payload": {"id": 1}}`: "v=a id=1",
		"1": "v=a", "{1": "v=a", "{}": "v=a", "\x00\x00\x00\x01": "v=a", long: "v=a", "\x00" + strings.Repeat("u", 15): "v=a", p.avro(`"string"`, `"k"`): "v=a",
		`{"id": null}`:             "id: NULL in a column of the key",
		framed + "x":               ": the key: the message goes on after its schema ends",
		"\x00\x00\x00\x09\x09\x02": "the key: the registry has no schema with id 2313",
	} {
		p.expect(message(key, value), want)
	}
	p.key, p.known = []string{"id"}, []schema.Column{{Name: "id", Type: bigintType}}
	for key, want := range map[string]string{
		keyOne: "-id=1", framed: "-id=1", `{"ID": 1, "other": 2}`: "-id=1", p.avro(`"int"`, "1"): "-id=1", `{"schema": {"type": "int32"}, "payload": 1}`: "-id=1",
		"1": "-id=1", `"1"`: "-id=1", "\x00\x00\x00\x01": "-id=1", long: "-id=16777217", "1234": "-id=1234",
		"": ": the tombstone's key does not have…", "one": "id: the tombstone's key: not a number…", `{"other": 1}`: "id: NULL in a column of the key",
	} {
		for _, tombstone := range []string{"", "null", connected("v string", "null")} {
			p.expect(message(key, tombstone), want)
		}
	}
}

func TestInference(t *testing.T) {
	for records, want := range map[string]string{
		`{"a": 1, "b": null}`:                                            "a int64",
		`{"a": 1}|{"a": 2.0}`:                                            "a int64",
		`{"a": 1}|{"a": 0.5}|{"a": 2}`:                                   "a decimal",
		`{"a": 1}|{"a": 9223372036854775808}`:                            "a decimal",
		`{"a": 1e2, "b": -9223372036854775808}`:                          "a decimal; b int64",
		`{"a": 1}|{"a": 1e9999}`:                                         "a int64",
		`{"a": 1}|{"a": "007"}`:                                          "a text",
		`{"a": true}|{"a": 1}`:                                           "a text",
		`{"a": "2026-01-01"}|{"a": 1}|{"a": {}}`:                         "a text",
		`{"a": [1]}|{"a": "x"}|{"b": false}`:                             "a json; b boolean",
		`{"a": 1}|{"A": 2}`:                                              "a int64",
		`{"a": 1}|{"a": 1, "A": "x"}`:                                    "a int64; A text",
		`{"a": 1, "secret": 1, "b": "` + unavailable + `", "\u0063": 1}`: "a int64; c int64",
	} {
		p := newTopic(t)
		p.exclude("secret")
		for r := range strings.SplitSeq(records, "|") {
			if got := p.load(message("", r)); strings.Contains(got, ": ") && !strings.Contains(r, "e9999") {
				t.Errorf("%s of %s: %s", r, records, got)
			}
		}
		p.expectColumns(message("", "{}"), want)
	}
}

func TestNumbersStayNumbersWhereDecimalsAreBounded(t *testing.T) {
	for name, want := range map[string]string{
		"postgres": "decimal decimal decimal", "sqlite": "decimal decimal decimal", "mssql": "decimal(38,18) decimal(38,18) decimal(38,18)",
		"clickhouse": "decimal(38,18) decimal(76,38) decimal(76,38)", "bigquery": "decimal(38,18) decimal(76,38) decimal(76,38)",
	} {
		p := newTopic(t)
		dialect, err := targets.Dialect(name)
		p.must(err)
		p.shaping.Decimals = DecimalsFor(dialect)
		p.load(message("", `{"n": 9223372036854775807}`))
		var got []string
		for _, value := range []string{`{"n": 0.5}`, `{"n": 1e-30}`, p.register(sr.TypeJSON, `{"properties": {"n": {"type": "number"}}}`) + "{}"} {
			_, shape := p.decode(message("", value))
			got = append(got, shape.Columns[0].Type.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s has %s", name, got)
		}
	}
}

func TestABuilderTellsARowThatHasOutgrownItFromABadOne(t *testing.T) {
	p := newTopic(t)
	_, shape := p.decode(message("", `{"a": 1}`))
	for value, outgrown := range map[string]bool{`{"a": 0.5}`: true, `{"b": 1}`: true, `{"a": 1e9999}`: false, `{"a": 1, "a": 2}`: false} {
		e := &Event{Record: message("", value)}
		p.must(p.Stream("topic").Decode(t.Context(), e))
		if bad := shape.NewBuilder().Add(e, nil); len(bad) != 1 || bad[0].Outgrown != outgrown {
			t.Errorf("%s gives %+v", value, bad)
		}
	}
}

func TestDeclaredColumns(t *testing.T) {
	p := newTopic(t)
	p.Columns = []events.Column{{Name: "id", Dtype: "int"}, {Name: "at", Dtype: "date", Nullable: true}, {Name: "geo_lat", Dtype: "real", Nullable: true}}
	p.expect(message("", `{"ID": "1", "at": "2026-01-01", "other": null}`), "id=1 at=2026-01-01")
	p.expect(message("", `{"id": 1, "other": 1}`), "other: the row has a key that is not in the schema")
	p.expect(message("", `{}`), "id: NULL in a required column")
	p.expect(message(`{"tenant": "a"}`, `{"id": 1, "tenant": "a"}`), "id=1 tenant=a")
	p.shaping.Flatten.Depth = 1
	p.expect(message("", `{"id": 1, "geo": {"lat": 0.5}}`), "id=1 geo_lat=0.5")
}

// nested has one row in every format: a.b.c is 1, a.secret is "hunter2", and n is as given.
func nested(p *topic, n string) map[string]string {
	row := `{"a": {"b": {"c": 1}, "secret": "hunter2"}, "n": ` + n + `}`
	spec := "a " + fields("b "+fields("c int64")+"; secret string") + "; n int64"
	closed := func(properties string) string {
		return `{"type": "object", "additionalProperties": false, "properties": {` + properties + `}}`
	}
	const integer = `{"type": "integer"}`
	var number int64
	p.must(json.Unmarshal([]byte(n), &number))
	return map[string]string{
		"plain": row, "connect": connected(spec, row), "debezium": change(spec, "u", row, row), "plain debezium": plainChange("u", row, row),
		"extract":     `{"source": {"table": "t"}, "schema": [["a", "struct<b struct<c bigint>, secret text>"], ["n", "bigint"]], "artifact": {"rows": [` + row + `]}}`,
		"json schema": p.register(sr.TypeJSON, closed(`"a": `+closed(`"b": `+closed(`"c": `+integer)+`, "secret": {"type": "string"}`)+`, "n": `+integer)) + row,
		"avro": p.avro(`{"type": "record", "name": "R", "fields": [{"name": "a", "type": ["null", {"type": "record", "name": "A", "fields": [
			{"name": "b", "type": {"type": "record", "name": "B", "fields": [{"name": "c", "type": "long"}]}}, {"name": "secret", "type": "string"}]}]},
			{"name": "n", "type": "long"}]}`, row),
		"protobuf": string(binary.AppendUvarint([]byte(p.register(sr.TypeProtobuf, `syntax = "proto3"; message R { A a = 1; int64 n = 2; }
			message A { B b = 1; string secret = 2; } message B { int64 c = 1; }`)+"\x00\x0a\x0d\x0a\x02\x08\x01\x12\x07hunter2\x10"), uint64(number))),
	}
}

func TestFlattenInEveryFormat(t *testing.T) {
	p := newTopic(t)
	for format, value := range nested(p, "2") {
		for depth, want := range map[int]string{1: `a.b={"c":1} a.secret=hunter2 n=2`, 9: "a.b.c=1 a.secret=hunter2 n=2"} {
			p.shaping.Flatten, p.known = Flatten{depth, "."}, nil
			if got := strings.ReplaceAll(p.load(message("", value)), ": ", ":"); got != want {
				t.Errorf("%s to depth %d gives %s", format, depth, got)
			}
		}
	}
}

func TestWhatIsExcludedReachesNoDeadLetter(t *testing.T) {
	p := newTopic(t)
	p.shaping.Flatten.Depth, p.shaping.Types = 9, map[string]string{"n": "smallint"}
	for format, value := range nested(p, "70000") {
		r := message(`hunter2`, value, Header{"copy", []byte("hunter2")})
		for _, hidden := range []string{"a_secret", "a", ""} {
			if p.exclude(hidden); hidden == "" {
				p.shaping.Excluded = nil
			}
			p.known = nil
			e, shape := p.decode(r)
			letters := slices.Collect(shape.Letters(e, shape.NewBuilder().Add(e, nil)))
			if len(letters) != 1 || letters[0].Column != "n" {
				t.Fatalf("%s gives %+v", format, letters)
			}
			switch l := letters[0]; {
			case format == "extract":
				if l.Key = nil; (hidden == "") != bytes.Contains(l.Value, []byte("hunter2")) {
					t.Errorf("%s without %q: %s", format, hidden, l.Value)
				}
			case hidden == "":
				if string(l.Value) != value || string(l.Key) != "hunter2" || len(l.Headers) != 1 {
					t.Errorf("%s: the letter is not the record: %q", format, l.Value)
				}
			case l.Key != nil || l.Headers != nil || string(l.Value) != map[string]string{"a": `{"n":70000}`, "a_secret": `{"a_b_c":1,"n":70000}`}[hidden]:
				t.Errorf("%s without %s: %s", format, hidden, l.Value)
			}
		}
	}
}

func TestAnExtractResultMayBeFramed(t *testing.T) {
	p := newTopic(t)
	event := `{"source": {"table": "t"}, "schema": [{"name": "id", "dtype": "int"}, {"name": "s", "dtype": "text"}], "artifact": {"rows": [[1, "a"], [2, null]]}}`
	for _, value := range []string{
		p.register(sr.TypeJSON, `{"type": "object"}`) + event,
		p.register(sr.TypeJSON, `{"properties": {"source": {"properties": {"table": {}}}, "schema": {}, "artifact": {}}}`) + event,
		p.avro(`{"type": "record", "name": "E", "fields": [
			{"name": "source", "type": {"type": "record", "name": "S", "fields": [{"name": "table", "type": "string"}]}},
			{"name": "schema", "type": {"type": "array", "items": {"type": "map", "values": "string"}}},
			{"name": "artifact", "type": {"type": "map", "values": {"type": "array", "items": {"type": "array", "items": ["null", "long", "double", "string"]}}}}]}`, event),
	} {
		p.expect(message("", value), "id=1 s=a; id=2")
	}
}

func TestDebeziumOverTheRegistrysFormats(t *testing.T) {
	p := newTopic(t)
	const row = `{"id": 1, "at": 1, "body": "` + unavailable + `"}`
	const envelope = `{"before": null, "after": ` + row + `, "source": {"schema": "s", "table": "t"}, "op": "u"}`
	inAvro := p.avro(`{"type": "record", "name": "Envelope", "connect.name": "db.s.t.Envelope", "fields": [
		{"name": "before", "type": ["null", {"type": "record", "name": "Value", "fields": [
			{"name": "id", "type": {"type": "int", "connect.type": "int16", "connect.default": 0}, "default": 0},
			{"name": "at", "type": ["null", {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}]},
			{"name": "body", "type": ["string", "null"], "default": "x"}]}]},
		{"name": "after", "type": ["null", "Value"]},
		{"name": "source", "type": {"type": "record", "name": "Source", "fields": [{"name": "schema", "type": "string"}, {"name": "table", "type": "string"}]}},
		{"name": "op", "type": "string"}]}`, envelope)
	optional := func(index int, of string) string {
		return fmt.Sprintf(`{"connect.index": %d, "oneOf": [{"type": "null"}, %s]}`, index, of)
	}
	value := `{"type": "object", "title": "db.s.t.Value", "properties": {"body": ` + optional(2, `{"type": "string", "default": "x"}`) + `, "at": ` +
		optional(1, `{"type": "integer", "connect.type": "int64", "title": "io.debezium.time.MicroTimestamp"}`) +
		`, "id": {"type": "integer", "connect.index": 0, "connect.type": "int16", "default": 0}}}`
	inJSON := p.register(sr.TypeJSON, `{"type": "object", "properties": {"before": `+optional(0, value)+`, "after": `+optional(1, value)+`,
		"source": {"connect.index": 2, "properties": {"schema": {"type": "string"}, "table": {"type": "string"}}}, "op": {"type": "string", "connect.index": 3}}}`) + envelope
	for _, value := range []string{inAvro, inJSON} {
		p.expectColumns(message(keyOne, value), "id int16! defaulted; at timestamp(6); body text defaulted")
		p.expect(message(keyOne, value), "id=1 at=1970-01-01 00:00:00.000001 body~")
	}
	inProtobuf := p.register(sr.TypeProtobuf, `syntax = "proto3"; package db.s.t; message Envelope { Value before = 1; Value after = 2; Source source = 3; string op = 4;
		message Value { int32 id = 1; string body = 2; } message Source { string schema = 1; string table = 2; } }`) +
		"\x00\x12\x20\x08\x01\x12\x1c" + unavailable + "\x1a\x06\x0a\x01s\x12\x01t\x22\x01u"
	p.expect(message(keyOne, inProtobuf), "id=1 body~")
	for _, value := range []string{inAvro, inJSON, inProtobuf} {
		if e, _ := p.decode(message(keyOne, value)); e.Source.String() != "s.t" {
			t.Errorf("%q is of %s", value, e.Source)
		}
	}
}

func TestAnIDInAHeaderMakesAnEmptyValueARow(t *testing.T) {
	p := newTopic(t)
	r := message("", "", Header{"__value_schema_id", []byte(p.register(sr.TypeProtobuf, `syntax = "proto3"; message R { int32 n = 1; }`) + "\x00")})
	r.Value = []byte{}
	p.expect(r, "n=0")
}

// Whatever a record is, it is bad or has its rows, and the vectors stay level. Nothing excluded is in its dead letter.
func FuzzRecords(f *testing.F) {
	p := newTopic(f)
	for value := range looks {
		f.Add([]byte(keyOne), []byte(value))
	}
	for _, value := range nested(p, "70000") {
		f.Add([]byte(`{"n": 1}`), []byte(value))
	}
	f.Add([]byte("1"), []byte("null"))
	f.Add([]byte(keyOne), []byte(change("id int32!; v string", "d", `{"id": 1}`, "null")))
	p.exclude("a_secret")
	p.shaping.Flatten.Depth, p.shaping.Metadata, p.shaping.Types = 2, true, map[string]string{"n": "smallint"}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		p.TB, p.known = t, []schema.Column{{Name: "id", Type: bigintType, Nullable: true}}
		p.key = [][]string{nil, {"id"}}[len(key)%2]
		e, shape := p.decode(Record{Topic: "topic", Key: key, Value: value})
		if shape == nil || slices.ContainsFunc(shape.Columns, func(c schema.Column) bool { return c.Type.Kind == schema.Unknown }) ||
			slices.ContainsFunc(shape.Key, func(name string) bool { return schema.Find(shape.Columns, name) < 0 }) {
			return // the table would hold
		}
		b := shape.NewBuilder()
		bad := b.Add(e, nil)
		batch, letters := b.Batch(time.Now()), slices.Collect(shape.Letters(e, bad))
		if batch.Len()+len(bad) < e.Rows+e.Deletes || len(letters) != len(bad) || slices.ContainsFunc(bad, func(r BadRow) bool { return r.Outgrown }) ||
			slices.ContainsFunc(batch.Vectors, func(v *schema.Vector) bool { return v.Len() != batch.Len() }) {
			t.Fatalf("%d rows, %+v, %d letters", batch.Len(), bad, len(letters))
		}
		for _, letter := range letters {
			if e.Op != Extract && member(letter.Value, "a_secret") != nil && bytes.Contains(letter.Value, []byte(`"a_secret":`)) {
				t.Fatalf("the letter is %s", letter.Value)
			}
		}
	})
}

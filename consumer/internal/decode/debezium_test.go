package decode

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/driftgate/driftgate/schema"
)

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
	p.expect(message("", change(columns, "u", before, `{"id": 1, "code": "b", "at": 1}`)), "-code=a; id=1 code=b at=1")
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

package registry

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
)

func unhex(text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return data
}

type headers map[string]string

func (h headers) last(name string) []byte {
	if value, ok := h[name]; ok {
		return unhex(value)
	}
	return nil
}

const someGUID = "00112233445566778899aabbccddeeff"

func TestUnframe(t *testing.T) {
	for _, c := range []struct {
		part    Part
		data    string
		headers headers
		want    string
	}{
		{Value, "00 00000107 aa", nil, "263 aa"},
		{Value, "00 00000001", nil, "1 "},
		{Value, "01" + someGUID + "aa", nil, "00112233-4455-6677-8899-aabbccddeeff aa"},
		{Value, "00 0000000000000009 aa", nil, "9 aa"},
		{Value, "00 aa", headers{"__value_schema_id": "01" + someGUID}, "00112233-4455-6677-8899-aabbccddeeff 00aa"},
		{Value, "", headers{"__value_schema_id": "00 00000002"}, "2 "},
		{Key, "aa", headers{"__key_schema_id": "00 00000002", "__value_schema_id": "00 00000003"}, "2 aa"},
		{Value, "00 aa", headers{"apicurio.value.globalId": "0000000100000000"}, "4294967296 00aa"},
		{Key, "aa", headers{"apicurio.key.contentId": "0000000000000004"}, "4 aa"},
		{Key, "7b7d", headers{"__value_schema_id": "00 00000003"}, "plain"},
		{Value, "", nil, "plain"},
		{Value, "00 000000", nil, "ends inside"},
		{Value, "01 0000000000", nil, "ends inside"},
		{Value, "aa", headers{"__value_schema_id": ""}, "does not start with"},
		{Value, "aa", headers{"__value_schema_id": "02 00000001"}, "does not start with"},
		{Value, "aa", headers{"apicurio.value.globalId": "00000001"}, "not 8 bytes"},
	} {
		f, framed, err := Unframe(c.part, unhex(c.data), c.headers.last)
		got := fmt.Sprintf("%s %x", f.ID, f.Body)
		if !framed {
			got = "plain"
		}
		if (err == nil && got != c.want) || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s %v: got %s, %v; want %s", c.data, c.headers, got, err, c.want)
		}
	}
}

func TestMessage(t *testing.T) {
	const prefix, global, row = "00 00000001", "0000000000000001", "526f77"
	for _, c := range []struct {
		data    string
		headers headers
		want    string
	}{
		{prefix + "00", nil, "[0] "},
		{prefix + "00 0801", nil, "[0] 0801"},
		{prefix + "0202 0801", nil, "[1] 0801"},
		{prefix + "040200 0801", nil, "[1 0] 0801"},
		{prefix + "040a02 6801", nil, "[5 1] 6801"},
		{prefix + "040a02 6868", nil, "[5 1] 6868"},
		{prefix + "050a03" + row + "0801", nil, "Row 0801"},
		{"0801", headers{"__value_schema_id": "01" + someGUID + "0204"}, "[2] 0801"},
		{"0801", headers{"__value_schema_id": "01" + someGUID}, "[0] 0801"},
		{"0801", headers{"apicurio.value.globalId": global, "apicurio.protobuf.type": row}, "Row 0801"},
		{"050a03" + row + "0801", headers{"apicurio.value.globalId": global, "apicurio.protobuf.type": row}, "Row 0801"},
		{prefix, nil, "bad"},
		{prefix + "01", nil, "bad"},
		{prefix + "0201", nil, "bad"},
		{prefix + "0402", nil, "bad"},
		{prefix + "feffffff0f 00", nil, "bad"},
	} {
		f, _, _ := Unframe(Value, unhex(c.data), c.headers.last)
		which, body, err := f.Message()
		got := fmt.Sprintf("%v %x", which.Path(), body)
		if which.Name != nil {
			got = fmt.Sprintf("%s %x", which.Name, body)
		}
		if err != nil {
			got = "bad"
		}
		if got != c.want {
			t.Errorf("%s %v: got %s, want %s", c.data, c.headers, got, c.want)
		}
	}
}

func FuzzUnframe(f *testing.F) {
	f.Add(unhex("00 00000001 040200 0801"), []byte(nil))
	f.Add(unhex("00 00000001 050a03526f77"), []byte(nil))
	f.Add(unhex("0801"), unhex("01"+someGUID+"0204"))
	f.Fuzz(func(t *testing.T, data, header []byte) {
		frame, framed, err := Unframe(Value, data, func(string) []byte { return append([]byte(nil), header...) })
		if !framed || err != nil {
			return
		}
		which, body, err := frame.Message()
		if err == nil && (!strings.HasSuffix(string(data), string(body)) || len(which.Path()) > maxNesting) {
			t.Errorf("message %v, body %x", which.Path(), body)
		}
	})
}

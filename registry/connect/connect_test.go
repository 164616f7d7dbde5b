package connect

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/driftgate/driftgate/registry/wire/wiretest"
)

const sample = `{"type": "struct", "fields": [
	{"field": "n", "type": "int16", "default": 7}, {"field": "x", "type": "float128", "optional": true},
	{"field": "day", "type": "int32", "name": "org.apache.kafka.connect.data.Date", "default": 1},
	{"field": "pairs", "type": "map", "keys": {"type": "struct", "fields": [{"field": "a", "type": "boolean"}]}, "values": {"type": "bytes"}}]}`

const samplePayload = `{"pairs": [[{"a": true}, "AQ=="]], "n": null}`

func TestColumns(t *testing.T) {
	s, err := Compile([]byte(sample))
	if err != nil || wiretest.Describe(s) != `n int16!=7; x float128; day date!="1970-01-02"; pairs json!` {
		t.Fatal(wiretest.Describe(s), err)
	}
	s, _ = Compile([]byte(strings.Replace(sample, "float128", "float", 1)))
	if got, err := wiretest.Load(s, []byte(samplePayload)); got != `{"n":null,"x":null,"day":"1970-01-02","pairs":[[{"a":true},"AQ=="]]}` {
		t.Error(got, err)
	}
}

// The converter is Java's, so the values are written by encoding/json, as it would write them, and worked out by math/big and time.
func TestValuesLandAsTheyWere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scale := rapid.IntRange(-5, 40).Draw(t, "scale")
		unscaled := rapid.SliceOfN(rapid.Byte(), 1, 20).Draw(t, "unscaled")
		millis, text := rapid.Int64Range(-62135596800e3, 253402300799e3).Draw(t, "millis"), rapid.SliceOf(rapid.String()).Draw(t, "text")
		s, err := Compile(fmt.Appendf(nil, `{"type": "struct", "fields": [
			{"field": "d", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "%d"}},
			{"field": "at", "type": "int64", "name": "org.apache.kafka.connect.data.Timestamp"}, {"field": "text", "type": "array", "items": {"type": "string"}}]}`, scale))
		if err != nil {
			t.Fatal(err)
		}
		payload, _ := json.Marshal(map[string]any{"d": unscaled, "at": millis, "text": text})
		landed, err := wiretest.Load(s, payload)
		var got struct {
			D    json.Number
			At   string
			Text []string
		}
		if err != nil || json.Unmarshal([]byte(landed), &got) != nil {
			t.Fatal(landed, err)
		}
		whole := new(big.Int).SetBytes(unscaled)
		if unscaled[0] >= 0x80 {
			whole.Sub(whole, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
		}
		decimal, _ := new(big.Rat).SetString(fmt.Sprintf("%de%d", whole, -scale))
		if got.D.String() != decimal.FloatString(max(scale, 0)) || got.At != time.UnixMilli(millis).UTC().Format("2006-01-02 15:04:05.999+00:00") ||
			fmt.Sprintf("%q", got.Text) != fmt.Sprintf("%q", text) {
			t.Fatalf("%s lands as %s", payload, landed)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(strings.Replace(sample, "float128", "float", 1)), []byte(samplePayload))
	for _, name := range []string{"data.Bits", "time.IsoDate", "time.Interval", "data.Json"} {
		for _, kind := range []string{"bytes", "string"} {
			f.Add(fmt.Appendf(nil, `{"type": %q, "name": "io.debezium.%s", "parameters": {"length": "9"}}`, kind, name), []byte(`"AQ\u003d="`))
		}
	}
	f.Fuzz(func(t *testing.T, text, body []byte) {
		wiretest.Bounded(t, len(text)+len(body), func() {
			if s, err := Compile(text); err == nil {
				if got, err := wiretest.Load(s, body); err == nil && !json.Valid([]byte(got)) {
					t.Fatalf("it lands as %s", got)
				}
			}
		})
	})
}

package avro

import (
	"fmt"
	"math/big"
	"testing"

	reference "github.com/twmb/avro"

	"github.com/driftgate/driftgate/schema"
)

// The reference library reads an empty record as ours, and so gives each default as it understands it.
func TestEveryTypeIsValidAvroAndKeepsItsDefault(t *testing.T) {
	for typeName, c := range map[string][2]string{
		"boolean": {`"t"`, "true"}, "uint16": {`7`, "7"}, "uint32": {`4294967295`, "4294967295"}, "uint64": {`128`, "128/1"}, "real": {`1.5`, "1.5"},
		"decimal(5,2)": {`-1.28`, "-32/25"}, "decimal": {`1.50`, "1.50"}, "text": {`"é\""`, `é"`}, "bytes": {`"/wA="`, "[255 0]"},
		"date": {`"1969-12-31"`, "1969-12-31 00:00:00 +0000 UTC"}, "time": {`"00:00:01.5"`, "1.5s"}, "interval": {`"P1D"`, "P0M1DT0S"},
		"timestamptz": {`"2026-01-01T01:00:00+01:00"`, "2026-01-01 00:00:00 +0000 UTC"}, "json": {`{"a":1}`, `{"a":1}`},
		"array<struct<`x y` int, b struct<c uuid>>>": {`[]`, "[]"}, "map(int, timestamp)": {`{}`, "map[]"},
	} {
		column := schema.System("").Column("v", typeName, false)
		column.Default = []byte(c[0])
		text := Record("my schema.9", []schema.Column{column, schema.System("").Column("größe", typeName, true)})
		ours, err := reference.Parse(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		resolved, err := reference.Resolve(reference.MustParse(Record(NameOf(text), nil)), ours)
		var row map[string]any
		if err == nil {
			_, err = resolved.Decode(nil, &row)
		}
		if rat, ok := row["v"].(big.Rat); ok {
			row["v"] = &rat
		}
		if got := fmt.Sprint(row["v"]); err != nil || got != c[1] {
			t.Errorf("%s: the default is %s, %v; want %s", text, got, err, c[1])
		}
	}
}

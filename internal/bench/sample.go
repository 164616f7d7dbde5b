package main

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"
)

type object = map[string]any

// columns are the eight of every trial, with their types in PostgreSQL, ClickHouse and Avro.
var columns = []struct{ name, postgres, clickHouse, avro string }{
	{"id", "bigint", "Int64", `"long"`},
	{"customer", "integer", "Int32", `"int"`},
	{"amount", "numeric(12,2)", "Decimal(12, 2)", `{"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}`},
	{"ratio", "double precision", "Float64", `"double"`},
	{"paid", "boolean", "Bool", `"boolean"`},
	{"status", "varchar(16)", "String", `"string"`},
	{"note", "text", "String", `"string"`},
	{"placed_at", "timestamptz", "DateTime64(6, 'UTC')", `{"type": "long", "logicalType": "timestamp-micros"}`},
}

// order is one row. Each database works out the same rows in SQL, to check what was loaded.
type order struct {
	id           int64
	customer     int32
	cents        int64
	ratio        float64
	paid         bool
	status, note string
	at           time.Time
}

const (
	ordersInPostgres = `SELECT i AS id, (i %% 50000)::int AS customer, (i * 7919 %% 100000000) * 0.01 AS amount, (i %% 100000)::float8 / 977 AS ratio, i %% 3 = 0 AS paid,
		(ARRAY['new', 'paid', 'packed', 'shipped', 'returned'])[i %% 5 + 1] AS status, 'order ' || i * 31 || ' from the winter catalogue' AS note,
		to_timestamp(1790000000 + i) + i %% 1000 * interval '1 millisecond' AS placed_at FROM generate_series(0::bigint, %d - 1) i`
	ordersInClickHouse = `SELECT toInt64(number) AS id, toInt32(id %% 50000) AS customer, toDecimal64(id * 7919 %% 100000000, 2) / 100 AS amount, (id %% 100000) / 977 AS ratio,
		id %% 3 = 0 AS paid, ['new', 'paid', 'packed', 'shipped', 'returned'][id %% 5 + 1] AS status, concat('order ', id * 31, ' from the winter catalogue') AS note,
		fromUnixTimestamp64Micro((1790000000 + id) * 1000000 + id %% 1000 * 1000) AS placed_at FROM numbers(%d)`
)

func sample(n int) order {
	i := int64(n)
	return order{
		i, int32(i % 50_000), i * 7919 % 100_000_000, float64(i%100_000) / 977, i%3 == 0, []string{"new", "paid", "packed", "shipped", "returned"}[i%5],
		"order " + strconv.Itoa(n*31) + " from the winter catalogue", time.Unix(1_790_000_000+i, i%1000*1e6).UTC(),
	}
}

// cells spells the values as JSON.
func (o order) cells() []string {
	return []string{
		strconv.FormatInt(o.id, 10), strconv.Itoa(int(o.customer)), fmt.Sprintf(`"%d.%02d"`, o.cents/100, o.cents%100), strconv.FormatFloat(o.ratio, 'g', -1, 64),
		strconv.FormatBool(o.paid), `"` + o.status + `"`, `"` + o.note + `"`, `"` + o.at.Format(time.RFC3339Nano) + `"`,
	}
}

func jsonObject(cells []string) []byte {
	var out []byte
	for i, cell := range cells {
		out = append(out, `,"`+columns[i].name+`":`+cell...)
	}
	out[0] = '{'
	return append(out, '}')
}

const connectSchema = `{"type":"struct","name":"Order","fields":[{"field":"id","type":"int64"},{"field":"customer","type":"int32"},` +
	`{"field":"amount","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"scale":"2","connect.decimal.precision":"12"}},` +
	`{"field":"ratio","type":"double"},{"field":"paid","type":"boolean"},{"field":"status","type":"string"},{"field":"note","type":"string"},` +
	`{"field":"placed_at","type":"string","name":"io.debezium.time.ZonedTimestamp","version":1}]}`

// connect is the row as Kafka Connect's JSON converter writes it.
func (o order) connect() []byte {
	return fmt.Appendf(nil, `{"schema":%s,"payload":%s}`, connectSchema, o.connectPayload())
}

var envelopeSchema = fmt.Sprintf(`{"type":"struct","name":"shop.public.t0.Envelope","fields":[`+
	`{"field":"before","optional":true,%[1]s,{"field":"after","optional":true,%[1]s,{"field":"source","type":"struct","fields":[`+
	`{"field":"connector","type":"string"},{"field":"name","type":"string"},{"field":"db","type":"string"},{"field":"schema","type":"string"},`+
	`{"field":"table","type":"string"},{"field":"ts_ms","type":"int64"},{"field":"lsn","type":"int64"}]},{"field":"op","type":"string"}]}`, connectSchema[1:])

// change is an update to the row, as Debezium writes it through that converter.
func (o order) change() (key, value []byte) {
	key = fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"field":"id","type":"int64"}]},"payload":{"id":%d}}`, o.id)
	return key, fmt.Appendf(nil, `{"schema":%s,"payload":{"before":null,"after":%s,"source":{"connector":"postgresql","name":"shop","db":"shop",`+
		`"schema":"public","table":"t0","ts_ms":%d,"lsn":%d},"op":"u"}}`, envelopeSchema, o.connectPayload(), 1_790_000_000_000+o.id, 200*o.id)
}

func (o order) connectPayload() []byte {
	cells := o.cells()
	cells[2] = `"` + base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, uint32(o.cents))) + `"`
	return jsonObject(cells)
}

func (o order) avro(schemaID int) []byte {
	out := binary.BigEndian.AppendUint32([]byte{0}, uint32(schemaID))
	out = binary.AppendVarint(binary.AppendVarint(out, o.id), int64(o.customer))
	out = binary.BigEndian.AppendUint32(binary.AppendVarint(out, 4), uint32(o.cents))
	out = append(binary.LittleEndian.AppendUint64(out, math.Float64bits(o.ratio)), 0)
	if o.paid {
		out[len(out)-1] = 1
	}
	for _, text := range []string{o.status, o.note} {
		out = append(binary.AppendVarint(out, int64(len(text))), text...)
	}
	return binary.AppendVarint(out, o.at.UnixMicro())
}

// declared is the columns as an event or a configuration has them.
func declared() (all []object) {
	for _, c := range columns {
		all = append(all, object{"name": c.name, "dtype": c.postgres, "nullable": false})
	}
	return all
}

// inMemory makes the rows once for each driver.
func (b *bench) inMemory(driver string, amount func(cents int64) any) [][]any {
	if b.values[driver] == nil {
		for i := range b.rows {
			o := sample(i)
			b.values[driver] = append(b.values[driver], []any{o.id, o.customer, amount(o.cents), o.ratio, o.paid, o.status, o.note, o.at})
		}
	}
	warmUp()
	return b.values[driver]
}

package decode

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
)

// A workload is records of eight mixed columns, and the usual library's way of reading one into generic values.
type workload struct {
	name     string
	record   func(i int) Record
	baseline func(value []byte) error
}

const (
	orderInAvro = `{"type": "record", "name": "Order", "fields": [{"name": "id", "type": "long"}, {"name": "customer", "type": "int"},
		{"name": "status", "type": "string"}, {"name": "note", "type": ["null", "string"]},
		{"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 18, "scale": 2}}, {"name": "weight", "type": "double"},
		{"name": "paid", "type": "boolean"}, {"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}}]}`
	orderInProtobuf = `syntax = "proto3"; import "google/protobuf/timestamp.proto"; message Order { int64 id = 1; int32 customer = 2; string status = 3;
		optional string note = 4; int64 amount = 5; double weight = 6; bool paid = 7; google.protobuf.Timestamp at = 8; }`
	orderInJSONSchema = `{"type": "object", "properties": {"id": {"type": "integer"}, "customer": {"type": "integer"}, "status": {"type": "string"},
		"note": {"type": ["string", "null"]}, "amount": {"type": "number"}, "weight": {"type": "number"}, "paid": {"type": "boolean"},
		"at": {"type": "string", "format": "date-time"}}}`
	orderInConnect = `id int64!; customer int32; status string; note string; amount "bytes", "name": "org.apache.kafka.connect.data.Decimal", ` +
		`"parameters": {"scale": "2", "connect.decimal.precision": "18"}; weight double; paid boolean; at int64:io.debezium.time.MicroTimestamp`
	postgresSource = "version string!; connector string!; name string!; ts_ms int64!; snapshot string:io.debezium.data.Enum; db string!; sequence string; " +
		"ts_us int64; ts_ns int64; schema string!; table string!; txId int64; lsn int64; xmin int64"
)

func order(i int, amount, at string) string {
	return fmt.Sprintf(`{"id":%d,"customer":%d,"status":"shipped","note":"leave parcel %d at the back door","amount":%s,"weight":%d.25,"paid":true,"at":%s}`,
		1e9+i, i%5000, i, amount, i%100, at)
}

func workloads(p *topic) []workload {
	const header = 5
	intoAny := func(skip int) func([]byte) error {
		return func(value []byte) error {
			var tree any
			return json.Unmarshal(value[skip:], &tree)
		}
	}
	plain := func(i int) string { return order(i, fmt.Sprintf("%d.50", i), `"2026-03-01T10:00:00.123456Z"`) }
	reference, inAvro := avro.MustParse(orderInAvro), p.register(sr.TypeAvro, orderInAvro)
	inProtobuf, inJSON := p.register(sr.TypeProtobuf, orderInProtobuf)+"\x00", p.register(sr.TypeJSON, orderInJSONSchema)
	sources := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"order.proto": orderInProtobuf})}
	files, err := (&protocompile.Compiler{Resolver: protocompile.WithStandardImports(sources)}).Compile(p.Context(), "order.proto")
	p.must(err)
	descriptor := files[0].Messages().Get(0)
	compact := strings.NewReplacer(`": `, `":`, `, "`, `,"`, `, {`, `,{`, `,"name":""`, "", `, "name": ""`, "")
	return []workload{
		{"avro", func(i int) Record {
			var tree any
			p.must(reference.DecodeJSON([]byte(order(i, `"\u0001\u00e2\u0040"`, "1772359200123456")), &tree))
			data, err := reference.AppendEncode([]byte(inAvro), tree)
			p.must(err)
			return message("", string(data))
		}, func(value []byte) error {
			var tree any
			_, err := reference.Decode(value[header:], &tree)
			return err
		}},
		{"protobuf", func(i int) Record {
			m := dynamicpb.NewMessage(descriptor)
			p.must(protojson.Unmarshal([]byte(order(i, "12350", `"2026-03-01T10:00:00.123456Z"`)), m))
			data, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte(inProtobuf), m)
			p.must(err)
			return message("", string(data))
		}, func(value []byte) error { return proto.Unmarshal(value[header+1:], dynamicpb.NewMessage(descriptor)) }},
		{"json_schema", func(i int) Record { return message("", inJSON+plain(i)) }, intoAny(header)},
		{"json", func(i int) Record { return message("", plain(i)) }, intoAny(0)},
		{"debezium_json", func(i int) Record {
			row := fields(orderInConnect)
			return message(compact.Replace(connected("id int64!", fmt.Sprintf(`{"id":%d}`, 1e9+i))), compact.Replace(connected(
				"before "+row+"; after "+row+"; source "+fields(postgresSource)+"!; transaction "+fields("id string!; total_order int64!; data_collection_order int64!")+
					"; op string!; ts_ms int64; ts_us int64; ts_ns int64",
				`{"before":null,"after":`+order(i, `"AeJA"`, "1772359200123456")+`,"source":{"version":"3.3.0.Final","connector":"postgresql","name":"shop",`+
					`"ts_ms":1772359200123,"snapshot":"false","db":"shop","sequence":"[\"24023119\",\"24023128\"]","ts_us":1772359200123456,`+
					`"ts_ns":1772359200123456000,"schema":"public","table":"orders","txId":555,"lsn":24023128,"xmin":null},"transaction":null,"op":"u",`+
					`"ts_ms":1772359200223,"ts_us":1772359200223456,"ts_ns":1772359200223456789}`)))
		}, intoAny(0)},
	}
}

const batchRows, recordsPerChunk = 10_000, 256 // the latter as the reader takes them

// batcher returns records, and a function that takes them to a new batch as the daemon does: it packs them, and then
// reads the packs, with every value checked.
func (w workload) batcher(p *topic) ([]Record, func()) {
	records := make([]Record, 500)
	for i := range records {
		records[i] = w.record(i)
	}
	records = slices.Repeat(records, batchRows/len(records))
	p.known, p.shaping.Ordered = nil, strings.HasPrefix(w.name, "debezium")
	_, shape := p.decode(records[0])
	stream := p.Stream("topic")
	return records, func() {
		b, rows := shape.NewBuilder(), 0
		for chunk := range slices.Chunk(records, recordsPerChunk) {
			for _, e := range decodeAndPack(p, stream, chunk) {
				if bad := b.Add(e, nil); bad != nil {
					p.Fatal(bad)
				}
				before := rows
				rows += e.Rows
				if before < Sample && rows >= Sample {
					b.Grow(len(records)-rows, len(records)-rows)
				}
			}
		}
		if batch := b.Batch(time.Time{}); batch.Len() != len(records) || len(batch.Vectors) != 8+len(shape.Managed) {
			p.Fatalf("%d rows of %d columns", batch.Len(), len(batch.Vectors))
		}
		b.Recycle()
	}
}

func decodeAndPack(p *topic, stream *Stream, records []Record) (events []*Event) {
	next, ctx := new(Event), p.Context()
	for i := range records {
		*next = Event{Record: records[i]}
		if err := stream.Decode(ctx, next); err != nil || next.Fault != "" {
			p.Fatal(err, next.Fault)
		}
		if len(events) == 0 || !events[len(events)-1].Absorb(next, len(records)-i-1) {
			events, next = append(events, next), new(Event)
		}
	}
	for _, e := range events {
		e.Seal()
	}
	return events
}

// cpuTime is what work costs the process, with any collection that it sets off and none that it inherits.
func cpuTime(b *testing.B, work func()) time.Duration {
	now := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	started := now()
	work()
	return now() - started
}

// BenchmarkDecoding reports the time of the baseline over ours, taking turns so that both meet the same machine.
func BenchmarkDecoding(b *testing.B) {
	p := newTopic(b)
	for _, w := range workloads(p) {
		b.Run(w.name, func(b *testing.B) {
			records, batch := w.batcher(p)
			var ours, theirs []time.Duration
			for b.Loop() {
				ours = append(ours, cpuTime(b, batch))
				theirs = append(theirs, cpuTime(b, func() {
					for _, r := range records {
						if err := w.baseline(r.Value); err != nil {
							b.Fatal(err)
						}
					}
				}))
			}
			median := func(all []time.Duration) float64 {
				return float64(slices.Sorted(slices.Values(all))[len(all)/2]) / batchRows
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(ours), "ns/row")
			b.ReportMetric(median(theirs), "baseline-ns/row")
			b.ReportMetric(median(theirs)/median(ours), "x")
			b.ReportMetric(testing.AllocsPerRun(1, batch)/batchRows, "allocs/row")
		})
	}
}

func TestARowCostsNoAllocation(t *testing.T) {
	p := newTopic(t)
	for _, w := range workloads(p) {
		records, batch := w.batcher(p)
		limit := 0.1
		if len(records[0].Value) > maxPackedBytes {
			limit++ // A record that is too long for a pack has an event of its own.
		}
		if each := testing.AllocsPerRun(1, batch) / batchRows; each >= limit {
			t.Errorf("%s: %.2f allocations a row", w.name, each)
		}
	}
}

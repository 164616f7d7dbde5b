package clickhouse

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/sinktest"
)

// BenchmarkMerge loads batches of 8,000 changes, which is about what Debezium's JSON fills one with. They come from
// four partitions, with and without positions.
func BenchmarkMerge(b *testing.B) {
	const columns = "id bigint!; shop int; amount decimal(12,2); ratio double; paid bool; made timestamptz; name text; note text"
	for _, deletes := range []int{0, 10} {
		for _, ordered := range []bool{false, true} {
			b.Run(fmt.Sprintf("deletes=%d%%/ordered=%t", deletes, ordered), func(b *testing.B) {
				spec, load := columns, sinks.Load{Key: byID.Key, NoResync: true}
				if ordered {
					spec, load.Position = columns+"; "+position.Column+" text", position.Column
				}
				o := newOwner(b)
				o.must(o.alter(spec, load.Key, nil))
				load.Seen = o.inspect()
				for batch := 0; b.Loop(); batch++ {
					b.StopTimer()
					part := o.drawChanges(spec, batch, deletes)
					b.StartTimer()
					load.Parts = func(yield func(sinks.Part, error) bool) { yield(part, nil) }
					o.must(o.sink.Load(b.Context(), load, nil))
				}
			})
		}
	}
}

// drawChanges returns a batch in which each partition is a quarter of a batch ahead of the one before.
func (o *owner) drawChanges(spec string, batch, deletePercent int) sinks.Part {
	const size, keys, partitions = 8000, 400_000, 4
	random, part := rand.New(rand.NewPCG(uint64(batch), 1)), sinks.Part{Batch: &schema.Batch{}}
	for _, c := range sinktest.Columns(spec) {
		part.Columns, part.Batch.Vectors = append(part.Columns, c.Name), append(part.Batch.Vectors, schema.NewVector(c.Type))
	}
	for i := range size {
		partition := i / (size / partitions)
		id, offset := random.IntN(keys/partitions)*partitions+partition, batch*size/partitions+i%(size/partitions)
		serial := partitions*offset + partition*(1+size/4)
		at := position.Position{
			Micros: 1.8e15 + 1000*int64(serial), Log: position.Number(200*uint64(serial), 0),
			Stream: stream(int32(partition)), Offset: int64(offset),
		}
		cells := []any{
			id, random.IntN(500), random.IntN(100_000), random.Float64(), i%2 == 0,
			fmt.Sprintf("2026-01-01T00:00:00.%06dZ", i), fmt.Sprint("customer ", id), fmt.Sprintf("note %x", random.Uint64()), at,
		}
		for n, v := range part.Batch.Vectors {
			if err := v.AppendText(fmt.Append(nil, cells[n])); err != nil {
				o.must(err)
			}
		}
		part.Batch.Deletes = append(part.Batch.Deletes, random.IntN(100) < deletePercent)
	}
	return part
}

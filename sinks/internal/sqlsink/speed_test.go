package sqlsink_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/internal/testservers"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/postgres"
	"github.com/driftgate/driftgate/sinks/sinktest"
	"github.com/driftgate/driftgate/sinks/sqlite"
)

const (
	orderColumns = "id bigint!; customer int; amount numeric(12,2); ratio float8; paid boolean; status varchar(20); " +
		"note text; placed_at timestamptz"
	rowsPerMerge = 20_000
)

// BenchmarkOrder merges the same batches by turns into a plain table, into one that only stores their positions, and
// into one that is ordered by them. Half of each batch's keys are there already.
func BenchmarkOrder(b *testing.B) {
	b.Run("postgres", func(b *testing.B) {
		sink, err := postgres.Open(b.Context(), testservers.Postgres(b))
		must(b, err)
		compareMerges(b, sink)
	})
	b.Run("sqlite", func(b *testing.B) {
		sink, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "target.db"))
		must(b, err)
		compareMerges(b, sink)
	})
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// merger times the merges into one table.
type merger struct {
	*sinktest.Table
	load sinks.Load
	part sinks.Part
	took time.Duration
}

func newMerger(b *testing.B, sink sinks.Sink, name, spec string, load sinks.Load) *merger {
	m := &merger{Table: sinktest.NewTable(b, sinktest.Target{Sink: sink}, name, "id").Evolve(spec), load: load}
	var at string
	if spec != orderColumns {
		at = `, ""`
	}
	rows := make([]string, rowsPerMerge)
	for i := range rows {
		rows[i] = fmt.Sprintf(`[0, %d, 12.5, 1.5, true, "shipped", "a note on order %[1]d", "2026-01-01T00:00:00Z"%s]`, i, at)
	}
	m.part = m.Part(rows...)
	return m
}

func compareMerges(b *testing.B, sink sinks.Sink) {
	defer func() { must(b, sink.Close()) }()
	plain := newMerger(b, sink, "plain", orderColumns, sinks.Load{})
	storing := newMerger(b, sink, "storing", orderColumns+"; at text", sinks.Load{})
	ordered := newMerger(b, sink, "ordered", orderColumns+"; at text", sinks.Load{Position: "at"})
	stream, first := position.Stream("orders", "", 0), int64(0)
	for b.Loop() {
		ids := schema.NewVector(schema.Type{Kind: schema.Int, Bits: 64})
		positions := schema.NewVector(schema.Type{Kind: schema.Text})
		for i := range int64(rowsPerMerge) {
			at := position.Position{Micros: first + i, Stream: stream, Offset: first + i}
			if err := errors.Join(ids.AppendInt(first/2+i), positions.AppendText(at.Append(nil))); err != nil {
				b.Fatal(err)
			}
		}
		first += rowsPerMerge
		for _, m := range []*merger{plain, storing, ordered} {
			vectors := m.part.Batch.Vectors
			vectors[0] = ids
			if m != plain {
				vectors[len(vectors)-1] = positions
			}
			began := time.Now()
			must(b, m.Load(m.load, nil, m.part))
			m.took += time.Since(began)
		}
	}
	b.ReportMetric(plain.took.Seconds()/ordered.took.Seconds(), "of-plain")
	b.ReportMetric(storing.took.Seconds()/ordered.took.Seconds(), "of-storing")
}

package dryrun

import (
	"errors"
	"fmt"
	"testing"

	"github.com/driftgate/driftgate/consumer/internal/memtarget"
	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/postgres"
	"github.com/driftgate/driftgate/sinks/sinktest"
)

func TestATruncateLeavesOnlyLaterRowsOfOtherPartitions(t *testing.T) {
	at := func(time int64, partition int32) string {
		return position.Position{Micros: time, Stream: position.Stream("t", "", partition)}.String()
	}
	s, err := New(t.Context(), memtarget.New(struct{ sinks.Dialect }{postgres.Dialect()}), nil)
	if err != nil {
		t.Fatal(err)
	}
	x := sinktest.NewTable(t, sinktest.Target{Sink: s}, "t", "id").Evolve("id int!; at text")
	if err := x.Load(sinks.Load{Position: "at"}, nil, x.Part(fmt.Sprintf(`[1, %q]`, at(5, 1)))); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		truncate  string
		hasRows   bool
		thenSweep error
	}{{at(4, 0), true, nil}, {at(6, 0), false, sinks.ErrUntouched}} {
		err := x.Load(sinks.Load{Position: "at", Truncate: c.truncate}, nil)
		hasRows, _ := s.HasRows(t.Context(), schema.Name{Schema: "suite", Table: "t"})
		swept := x.Load(sinks.Load{Position: "at", Sweep: &sinks.Sweep{}}, nil)
		if err != nil || hasRows != c.hasRows || !errors.Is(swept, c.thenSweep) {
			t.Errorf("after the truncate at %s: %v, rows %v, and a sweep gives %v", c.truncate, err, hasRows, swept)
		}
	}
}

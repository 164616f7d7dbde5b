package kafka

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// requestCounter counts a client's requests, but for its fetches, whose number depends on timing.
type requestCounter struct{ atomic.Int64 }

func (c *requestCounter) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key != kmsg.Fetch.Int16() {
		c.Add(1)
	}
}

func TestOneTransactionCarriesTheMarksOfManyPartitions(t *testing.T) {
	t.Parallel()
	const partitions = 512
	c, requests := newCluster(t, "avro"), &requestCounter{}
	c.clientOptions = []kgo.Opt{kgo.WithHooks(requests)}
	x := c.table(c.open("avro", c.Options)).Evolve("id int")
	name := c.Dialect().TableName(schema.Name{Schema: c.name, Table: "t"})
	commit := func(version int64, stale int, row string) error {
		u := make(state.Update, partitions)
		for i := range u {
			u[i] = state.Entry{Key: state.LaneKey(name, state.Partition{Number: int32(i)}), Version: version, Value: []byte("{}")}
		}
		if stale >= 0 {
			u[stale].Version--
		}
		before := requests.Load()
		err := x.Load(sinks.Load{}, u, x.Part(row))
		if n := requests.Load() - before; n > partitions/4 {
			t.Errorf("the commit of %s took %d requests", row, n)
		}
		return err
	}
	must(t, commit(0, -1, "[1]"))
	for _, stale := range []int{0, 300, partitions - 1} {
		if err := commit(1, stale, "[9]"); !errors.Is(err, sinks.ErrFenced) {
			t.Errorf("with mark %d out of date: %v", stale, err)
		}
	}
	must(t, commit(1, -1, "[2]"))
	x.Expect("id", "1 2")
	marks, err := c.List(t.Context(), state.LanesOf(name))
	must(t, err)
	if len(marks) != partitions || slices.ContainsFunc(marks, func(e state.Entry) bool { return e.Version != 2 }) {
		t.Errorf("not all of the %d marks have moved twice", len(marks))
	}
}

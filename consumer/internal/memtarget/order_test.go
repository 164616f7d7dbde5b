package memtarget

import (
	"cmp"
	"slices"
	"testing"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/postgres"
	"github.com/driftgate/driftgate/sinks/sinktest"
)

func TestOrder(t *testing.T) {
	sinktest.RunOrder(t, func(*testing.T) sinktest.Target {
		// Embedding hides the dialect's capabilities, so that the suite tries everything.
		target := New(struct{ sinks.Dialect }{postgres.Dialect()})
		return sinktest.Target{
			Sink: target, Lacks: map[sinktest.Ability]string{sinktest.ByHand: "it takes no SQL"},
			Read: func(table schema.Name, column schema.Column) (values []string, _ error) {
				for _, cells := range slices.SortedFunc(slices.Values(target.Table(table).Rows), func(a, b Cells) int {
					return schema.CompareDecimals([]byte(a["id"]), []byte(b["id"]))
				}) {
					values = append(values, cmp.Or(cells[column.Name], "null"))
				}
				return values, nil
			},
		}
	})
}

package clickhouse

import (
	"testing"
	"time"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/sinktest"
)

// In a large table the mutation of a rename takes a while, and the old parts keep a file under the new column's name.
func TestAReturningColumnWaitsForTheMutationOfItsRename(t *testing.T) {
	t.Parallel()
	d := newOwner(t)
	x := sinktest.NewTable(t, sinktest.Target{Sink: d.sink, Schema: d.Name, Read: d.Read}, "t", "id")
	table := quoteTable(schema.Name{Schema: d.Name, Table: "t"})
	x.Follow("id int; memo text", 1)
	x.Add(`[1, "void"]`, `[2, "void"]`)
	x.Follow("id int", 2)
	d.must(d.Exec("SYSTEM STOP MERGES " + table))
	started := make(chan error, 1)
	time.AfterFunc(2*time.Second, func() { started <- d.Exec("SYSTEM START MERGES " + table) })
	x.Follow("id int; memo text", 3)
	x.Expect("memo", `null null`)
	x.Expect("__dpone__old__memo", `"void" "void"`)
	d.must(<-started)
}

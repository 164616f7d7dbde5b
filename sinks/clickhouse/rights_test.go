package clickhouse

import (
	"net/url"
	"testing"

	"github.com/driftgate/driftgate/internal/testservers"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/sinktest"
)

func TestTheGrantsThatAreLackingAreEnough(t *testing.T) {
	t.Parallel()
	d := testservers.ClickHouse(t)
	must(t, d.Exec("CREATE USER {db} IDENTIFIED WITH plaintext_password BY 'secret'"))
	t.Cleanup(func() { must(t, d.Exec("DROP USER {db}")) })
	address, err := url.Parse(d.URL)
	must(t, err)
	address.User = url.UserPassword(d.Name, "secret")
	scope := sinks.Scope{Open: []schema.Name{{}}, Evolves: true}
	for _, want := range []int{3, 0} {
		lacks, err := Lacks(t.Context(), address.String(), scope)
		if must(t, err); len(lacks) != want {
			t.Fatalf("lacks %v, want %d", lacks, want)
		}
		for _, lack := range lacks {
			must(t, d.Exec(lack.Fix))
		}
	}
	s, err := Open(t.Context(), address.String())
	must(t, err)
	defer func() { must(t, s.Close()) }()
	x := sinktest.NewTable(t, sinktest.Target{Sink: s, Schema: d.Name, Read: d.Read}, "orders", "id")
	x.Evolve("id int!; n int").Add(`[1, 1]`).Evolve("id int!; n bigint; note text").Add(`[1, 2, "x"]`).Expect("n", "2")
	must(t, x.Load(sinks.Load{ReplaceAll: true}, nil, x.Part(`[3, 3, null]`)))
	x.Expect("n", "3")
}

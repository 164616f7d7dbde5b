package state

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/schema"
)

func TestALedgerKeepsItsLatestReportsAndTheOutboxAll(t *testing.T) {
	table := Table{Name: schema.Name{Table: "t"}}
	ledger, waiting := map[string]bool{}, 0
	for n := 1; n <= 2550; n++ {
		for _, e := range table.Report([]byte("{}")) {
			switch {
			case strings.HasPrefix(e.Key, Outbox) && e.Value != nil:
				waiting++
			case e.Value != nil:
				ledger[e.Key] = true
			case !ledger[e.Key]:
				t.Fatalf("%s is deleted, and is not in the ledger", e.Key)
			default:
				delete(ledger, e.Key)
			}
		}
		if len(ledger) < min(n, 1000) || len(ledger) >= 1100 || waiting != n {
			t.Fatalf("after %d reports the ledger has %d, and the outbox %d", n, len(ledger), waiting)
		}
	}
	if oldest := slices.Min(slices.Collect(maps.Keys(ledger))); oldest != "ledger//t/000000001501/" {
		t.Errorf("the oldest is %s", oldest)
	}
}

package resync

import (
	"strings"
	"testing"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

type rows = state.SnapshotRows

var orders = state.SourceTable{
	Database: state.Database{Connector: "shop", Name: "app"}, Name: schema.Name{Schema: "public", Table: "orders"},
}

func outcomeOf(v verdict) string {
	switch {
	case v.whole != "":
		return "whole"
	case v.obstacle == "":
		return "awaited"
	}
	return v.obstacle
}

func TestWhatMarkersProve(t *testing.T) {
	const early = "may have begun before"
	ended := rows{Count: 9, Latest: 10, First: 10, Last: 10}
	open := rows{Count: 9, Latest: 10, First: 10}
	for name, c := range map[string]struct {
		before, during rows
		upgraded       bool
		want           string
	}{
		"first and last":                      {ended, rows{Count: 3, Latest: 20, First: 20, Last: 20}, true, "whole"},
		"rows with times of their own":        {ended, rows{Count: 3, Latest: 22, First: 20, Last: 22}, false, "whole"},
		"no last row yet":                     {ended, rows{Count: 2, Latest: 20, First: 20}, false, "awaited"},
		"an incremental snapshot":             {ended, rows{Count: 100}, false, "awaited"},
		"a single row":                        {ended, rows{Count: 1, Latest: 20, Last: 20}, false, "whole"},
		"a last row, after an upgrade":        {rows{}, rows{Count: 1, Latest: 20, Last: 20}, true, early},
		"the end of an earlier snapshot":      {open, rows{Count: 2, Latest: 10, Last: 10}, false, early},
		"the same, with times of their own":   {open, rows{Count: 2, Latest: 12, Last: 12}, false, early},
		"that end, and the start of the next": {open, rows{Count: 3, Latest: 20, First: 20, Last: 10}, false, "awaited"},
		"that end, and all of the next":       {open, rows{Count: 9, Latest: 20, First: 20, Last: 20}, false, "whole"},
		"a row that overtook the first":       {rows{Count: 1, Latest: 20}, rows{Count: 2, Latest: 20, First: 20, Last: 20}, false, early},
	} {
		e := evidence{source: orders, before: c.before, during: c.during, allNoted: !c.upgraded}
		if got := outcomeOf(judge([]evidence{e})); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// notices reads notifications such as "started" and "public.orders SUCCEEDED 3". A fourth word is the connector.
func notices(aggregate string, texts ...string) (all []decode.Notification) {
	for _, text := range texts {
		n := decode.Notification{Aggregate: aggregate, Type: started, Data: map[string]string{"connector_name": "shop"}}
		if text != "started" {
			n.Type = scanCompleted
			for i, word := range strings.Fields(text) {
				n.Data[[]string{"scanned_collection", "status", "total_rows_scanned", "connector_name"}[i]] = word
			}
		}
		all = append(all, n)
	}
	return all
}

func TestWhatNotificationsProve(t *testing.T) {
	const early, incremental, three = "may have begun before", "Incremental Snapshot", "public.orders SUCCEEDED 3"
	for name, c := range map[string]struct {
		seen           []decode.Notification
		read, inserted int64
		want           string
	}{
		"a scan":                                {notices(incremental, "started", three), 3, 0, "whole"},
		"a change took a row's place":           {notices(incremental, "started", three), 2, 1, "whole"},
		"its last row is yet to load":           {notices(incremental, "started", three), 2, 0, "fewer have loaded"},
		"it has only started":                   {notices(incremental, "started"), 3, 0, "awaited"},
		"another table's":                       {notices(incremental, "started", "public.orders2 SUCCEEDED 3"), 3, 0, "awaited"},
		"another connector's":                   {notices(incremental, "started", three+" other"), 3, 0, "awaited"},
		"a name with the database":              {notices(incremental, "started", "app."+three), 3, 0, "whole"},
		"a failed scan":                         {notices(incremental, "started", "public.orders SQL_EXCEPTION 3"), 3, 0, "SQL_EXCEPTION"},
		"rows after an empty scan":              {notices(incremental, "started", "public.orders EMPTY"), 1, 0, "awaited"},
		"no count":                              {notices(incremental, "started", "public.orders SUCCEEDED"), 3, 0, "how many"},
		"an empty table":                        {notices(incremental, "started", "public.orders EMPTY"), 0, 0, "whole"},
		"no start, and all its rows":            {notices(incremental, three), 3, 5, "whole"},
		"no start, and only its last rows":      {notices(incremental, three), 2, 5, early},
		"queued behind another table":           {notices(incremental, "public.a SUCCEEDED 1", three), 2, 5, "whole"},
		"scanned beside another table":          {notices("Initial Snapshot", "public.a SUCCEEDED 1", three), 2, 5, early},
		"queued behind an earlier scan, undone": {notices(incremental, three), 4, 5, early},
		"queued behind an earlier scan, done":   {notices(incremental, three, three), 5, 0, "whole"},
	} {
		e := evidence{source: orders, during: rows{Count: c.read}, loaded: c.read + c.inserted, notifications: c.seen, allNoted: true}
		if got := outcomeOf(judge([]evidence{e})); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAScanThatWentOnAfterARestartIsNotWhole(t *testing.T) {
	e := evidence{
		source: orders, before: rows{Count: 7, Incremental: true}, during: rows{Count: 3}, loaded: 3, allNoted: true,
		notifications: notices("Incremental Snapshot", "public.orders SUCCEEDED 3"),
	}
	if v := judge([]evidence{e}); v != e.tooEarly() {
		t.Errorf("got %+v", v)
	}
}

func TestEveryShardNeedsItsSnapshot(t *testing.T) {
	done := evidence{source: orders, during: rows{Count: 2, Latest: 20, First: 20, Last: 20}}
	shards := []evidence{done, {source: orders}}
	if got := outcomeOf(judge(shards)); got != "awaited" {
		t.Errorf("got %q", got)
	}
	if objection(shards, true) == "" || objection(shards[:1], true) != "" {
		t.Error("only the shard without rows must need an approval")
	}
}

func TestCollectionNames(t *testing.T) {
	table := func(connector, database, in, name string) state.SourceTable {
		return state.SourceTable{Database: state.Database{Connector: connector, Name: database}, Name: schema.Name{Schema: in, Table: name}}
	}
	for _, c := range []struct {
		from        state.SourceTable
		topic, want string
	}{
		{orders, "shop.public.orders", "shop public.orders"},
		{orders, "rerouted", "shop public.orders"},
		{table("my", "app", "app", "orders"), "my.app.orders", "my app.orders"},
		{table("ms", "app", "dbo", "orders"), "ms.app.dbo.orders", "ms app.dbo.orders"},
		{table("shop", "app", "public", `a."b`), "shop.public.a._b", `shop "public"."a.""b"`},
		{table("", "", "public", "orders"), "eu.shop.public.orders", "eu.shop public.orders"},
	} {
		if connector, collection := collectionOf(c.from, c.topic); connector+" "+collection != c.want {
			t.Errorf("%s: got %s %s, want %s", c.topic, connector, collection, c.want)
		}
	}
}

package clickhouse

import (
	"strings"
	"testing"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/sinktest"
)

func TestSuite(t *testing.T) {
	t.Parallel()
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		d := newOwner(t)
		byHand := strings.NewReplacer(
			"(id int PRIMARY KEY, n int CHECK (n <> 13131313), tag text UNIQUE)",
			"(id Int32, n Int32, tag String, CONSTRAINT unlucky CHECK n <> 13131313) ORDER BY id", "(id int)", "(id int) ORDER BY id")
		return sinktest.Target{
			Sink: d.sink, Schema: d.Name, Stride: 7, Replays: true,
			Exec: func(table schema.Name, statement string) error {
				return d.Exec(strings.ReplaceAll(byHand.Replace(statement), "{t}", quoteTable(table)))
			},
			Read: d.Read,
			Lacks: map[sinktest.Ability]string{
				sinktest.WidenKey:        "the key is the sorting key",
				sinktest.MergeWithoutKey: "only ReplacingMergeTree merges",
				sinktest.UniqueKeys:      "a primary key only sorts",
			},
			Refuses: map[string][]string{
				"date":         {`"0001-01-01"`, `"9999-12-31"`, `"1582-10-10"`},
				"timestamp(9)": {`"9999-12-31T23:59:59.9999999"`, `"0001-01-01T00:00:00"`, `"9999-12-31 23:59:59"`},
			},
		}
	})
}

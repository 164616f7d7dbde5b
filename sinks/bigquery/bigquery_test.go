package bigquery

import (
	"flag"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/internal/testservers"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/sinktest"
)

var stride = flag.Int("stride", 24, "on the emulator, try one in so many of the suite's pairs of types and defaults")

func TestSuite(t *testing.T) {
	t.Parallel()
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		w := testservers.BigQuery(t)
		target := sinktest.Target{
			Sink: open(t, w), Schema: w.Dataset, Replays: true,
			Exec: func(table schema.Name, statement string) error {
				_, err := w.Query(t.Context(), strings.ReplaceAll(statement, "{t}", quoteTable(table)))
				return err
			},
			Read: func(table schema.Name, column schema.Column) ([]string, error) {
				return w.Query(t.Context(), "SELECT "+stored(column.Name)+" FROM "+quoteTable(table)+" AS t ORDER BY t.id")
			},
			Lacks: map[sinktest.Ability]string{
				sinktest.Constraints:    "BigQuery enforces only NOT NULL, for which TestRequiredValues stands in",
				sinktest.WidenToInteger: "SET DATA TYPE makes no INT64",
				sinktest.UniqueKeys:     "BigQuery does not enforce a primary key",
			},
			Refuses: map[string][]string{
				"interval(0)": {`"P-178000000Y"`},
				"decimal":     {`1e300`, `-1e-300`},
				"json":        {`12345678901234567890.123456789`},
				"int[]":       {`[null]`, `[-2147483648,null,2147483647]`},
				"text[]":      {`["","NULL",null,"a,b","\"{}\\"]`},
			},
		}
		if w.Emulator != "" {
			const digits = "the emulator's BIGNUMERIC has 38 digits, not 76; TestTheAnalyzerAcceptsTheSQL evaluates such values"
			target.Untried, target.Stride = map[string]string{"decimal": digits, "int128": digits}, *stride
		}
		return target
	})
}

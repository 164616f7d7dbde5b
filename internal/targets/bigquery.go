package targets

import (
	"time"

	"github.com/driftgate/driftgate/sinks/bigquery"
)

var bigQueryKind = kind{
	dialect: bigquery.Dialect(), scheme: "bigquery", example: "bigquery://project/dataset", open: byURL(bigquery.Open), lacks: bigquery.Lacks, arranges: true,
	// Each batch is a load job of a day's quota, and a merge is billed for the table that it scans, however few its rows.
	batch: Batch{Rows: 500_000, Wait: time.Minute},
}

package targets

import (
	"time"

	"github.com/driftgate/driftgate/sinks/clickhouse"
)

var clickHouseKind = kind{
	dialect: clickhouse.Dialect(), scheme: "clickhouse", example: "clickhouse://user:password@host:9000/database", arranges: true,
	open: byURL(clickhouse.Open), lacks: clickhouse.Lacks, batch: Batch{Rows: 200_000, Wait: time.Second}, // each batch is a new part for the server to merge
}

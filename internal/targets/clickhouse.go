package targets

import "github.com/driftgate/driftgate/sinks/clickhouse"

var clickHouseKind = kind{
	dialect: clickhouse.Dialect(), scheme: "clickhouse", example: "clickhouse://user:password@host:9000/database", arranges: true,
}

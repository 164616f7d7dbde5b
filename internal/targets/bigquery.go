package targets

import "github.com/driftgate/driftgate/sinks/bigquery"

var bigQueryKind = kind{
	dialect: bigquery.Dialect(), scheme: "bigquery", example: "bigquery://project/dataset", arranges: true,
}

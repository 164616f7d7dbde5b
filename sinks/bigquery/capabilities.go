package bigquery

import "github.com/driftgate/driftgate/sinks"

// Capabilities says that BigQuery partitions and clusters the tables that it creates.
func (dialect) Capabilities() sinks.Capabilities {
	return sinks.Capabilities{Layout: true, Unsupported: map[sinks.Feature]string{
		sinks.Ordering: "this target does not order changes between partitions",
		sinks.Matching: "this target does not delete from a table without a key",
	}}
}

package sqlite

import "github.com/driftgate/driftgate/sinks"

// Capabilities says what the target cannot do.
func (dialect) Capabilities() sinks.Capabilities {
	return sinks.Capabilities{Unsupported: map[sinks.Feature]string{
		sinks.Ordering: "this target does not order changes between partitions",
		sinks.Matching: "this target does not delete from a table without a key",
	}}
}

// Package gauntlet has only tests: a source database is migrated under steady writes, and real Debezium and driftgate
// must keep its replicas equal, or say that they are not. See docs/debezium.md.
package gauntlet

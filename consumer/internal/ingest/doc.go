// Package ingest reads a session's topics and feeds each table's events to its gate.
//
// A pipeline reads the partitions that its instance owns. Each table that has records in a partition has a lane there:
// a queue of events, and a gate.Gate that loads them. A table calls its lanes to load at the same time (table.go), and
// their rows are committed together with their marks. A mark is the offset of a lane's next record to load. The
// pipeline also stores a checkpoint of each partition, its floor, so that a restart need not go back to the mark of a
// table that has long had no records.
//
// # How a lane is fed
//
// The main reader reads each partition once, in order, and never waits for a single table. So a lane that cannot keep
// its place in that feed leaves it, and reads what it has missed later, through the partition's catch-up reader.
// lane_feed.go has the states, and every transition:
//
//	live             The main reader queues the lane's events.
//	detached         Nobody does. The lane is behind the main reader, and its gate is busy.
//	awaitingCatchUp  Its gate wants events, and the catch-up reader has yet to reach the lane's offset.
//	catchingUp       The catch-up reader queues its events.
//
//	live ──detach──► detached ──reattach──► awaitingCatchUp ──joinRead──► catchingUp ──finishRead──► live
//
// That is the usual way round. Besides, detach works from any state. endPass takes a lane that is still behind from
// catchingUp back to awaitingCatchUp. leaveCatchUp takes it from either to detached, when its catch-up has failed or
// its gate has ended. And reattach makes any lane live that is already level with the main reader.
//
// A held table is the usual case. While it is held its lane stays live, and its gate discards what it is given.
// When the hold ends, the gate calls MoveTo with the held offset. That detaches the lane, and the gate's next call of
// Next reattaches it, to the catch-up reader. It goes live again when that reaches the main reader's position.
//
// Whether the main reader is fetching a partition at all is the partition's fetchState, in partition.go.
//
// # Goroutines
//
// pipeline.run owns the first four, and each partition owns the others until partition.stop returns.
//
//	mainReader.run        Discovers topics, starts and stops partitions, polls Kafka, and waits while a goroutine for
//	                      each partition dispatches its records to lanes.
//	checkpointer.run      Stores floors, and follows resets.
//	offsetCommitter.run   Copies floors and stalls to the consumer group's offsets.
//	table.run             One for each table whose lanes have events waiting.
//	lane.run              One for each lane that is loading, stopped or behind: its gate.
//	partition.catchUp     One for each partition with lanes that are behind.
//	partition.awaitSchema One for each partition that is paused at a schema which the registry has not given.
//
// The Kafka client also calls pipeline.stopRevoked, on a goroutine of its own. Any goroutine may stop a partition by
// cancelling its context. The main reader then removes it, and starts it again from what is stored if it still owns it.
//
// # Locks
//
// A goroutine that holds one of these may take only those that come later:
//
//  1. checkpointer.busy or offsetCommitter.busy, which are held across calls to the target or Kafka.
//  2. pipeline.mu, for the set of partitions, or partition.mu, for one partition and all its lanes. Never two of these.
//  3. tables.mu or table.mu, for the set of tables, or for the offers of one table's lanes.
//  4. The locks inside flow.Pool, session.RetryLog, routing.TableLimit, gate.Writer and a gate's activity.
//
// Nothing waits for memory, for a load slot or for I/O while it holds a lock of the second kind.
package ingest

// Package resync repairs a change stream's table with a snapshot of its source: it deletes the rows that neither the
// snapshot nor a later change has touched. It also has the sinks forget the positions of old deletes.
//
// A resync is a state.Resync in the target. Loading knows nothing of it, except that each lane notes the snapshot rows
// that it loads. Every step is one compare-and-set, so any instance may take the next, after any crash:
//
//	waiting   Begin has stored where the partitions ended. The signal is sent, or a person sends it.
//	whole     Debezium's markers or notifications, or a person, say that the snapshot is complete.
//	loading   Ends has where the partitions ended after that. Every lane of the table must get there.
//	held      The snapshot has no row, or began too early. A person approves the sweep, or skips it.
//	(done)    One commit deletes the rows, clears the doubts and removes the resync.
//
// It goes back to waiting if what the lanes then load speaks against the snapshot. It fails, and deletes nothing, if a
// record may not have loaded: see ledger.FailResync, and table.failure.
package resync

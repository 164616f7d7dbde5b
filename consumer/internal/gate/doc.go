// Package gate loads one lane, which is one table's share of one partition. For each event it asks package plan what
// must happen, runs the DDL, and commits the rows together with the lane's mark: the offset of the next record to load.
// If an event may not pass, the gate holds the lane there. It has no Kafka client, and gets its events from a Log.
//
// # Phases
//
// A gate is in one of four phases. phase.go computes the phase, and has every transition.
//
//	stale          The stored lane must be read before anything else: at the start, and after any error.
//	flowing        Events load as they come.
//	awaitingParts  The next event is part of a replacing run, which loads only once all its parts have come.
//	held           The next event met a plan.Block, which is stored as the lane's hold.
//
//	stale ──reload──► the phase before, or flowing at the stored mark if somebody else has changed the lane
//	flowing ──awaitParts──► awaitingParts
//	flowing, awaitingParts ──enterHold──► held
//	awaitingParts, held ──resume or seek──► flowing
//
// A lane that is awaitingParts or held is "stopped". It still takes events from its Log, so that other tables are not
// kept waiting, but only looks through them for complete runs and then discards them. Every two seconds it reviews
// whether it can go on. When it can, it moves the Log back to its mark, and the Log reads those events from Kafka again.
//
// The phases are not stored. A new gate of a held lane starts to flow at the mark, meets the same block, finds that
// this is the stored hold, and is held again without a new report.
//
// # Goroutines and locks
//
// All of a Gate belongs to the goroutine that calls Run. While the sink loads a batch, one more goroutine decodes the
// next (prefetch.go), and the gate changes nothing until that has returned. Other goroutines may call only Version,
// Stall and InLongOperation. No mutex is held during another call, but for Writer.altering, which nobody waits for.
//
// The gates of one table share a Writer (writer.go). A gate that has rows to commit queues them there and waits, and
// meanwhile belongs to the goroutine that commits for them all. They also share their plans (mappings.go), and plan
// one at a time. Gates of different writers share nothing but the target. Each commit rewrites its stored lanes by
// compare-and-set, so a gate whose partition has gone to another instance can change nothing.
package gate

package consumer

import (
	"context"

	"github.com/driftgate/driftgate/consumer/internal/admin"
	"github.com/driftgate/driftgate/events"
)

type (
	// Approval is a person's answer to the holds of some tables.
	Approval = admin.Approval
	// How has the details of an Approval.
	How = admin.How
	// Conversion asks to end a column's migration to a generated one.
	Conversion = admin.Conversion
	// Answered is what an approval or a conversion has done, or would do.
	Answered = admin.Answered
	// Rewind says where to move a table's marks, backwards or forwards.
	Rewind = admin.Rewind
	// Move is the change of one table's offset in one partition.
	Move = admin.Move
	// Cause is the dead letters that have one reason.
	Cause = admin.Cause
	// Letters is the state of the dead-letter topic.
	Letters = admin.Letters
	// Replay says which dead letters to load, and how.
	Replay = admin.Replay
	// Replayed is what came of a replay.
	Replayed = admin.Replayed
	// Proposal is a schema that a producer means to send.
	Proposal = admin.Proposal
	// Sample is what the first and the last records of a pipeline's partitions show.
	Sample = admin.Sample
)

// Approve stores the approval with each hold, and returns the reports that say so. The daemon acts on it when it next
// looks. If any hold cannot be answered in that way, none is.
//
// Each table is approved once, in a write of its own. So there may be reports with an error: those tables are approved.
func Approve(ctx context.Context, config Config, approval Approval) (reports []events.DriftReport, err error) {
	done, err := Answer(ctx, config, approval, How{})
	return done.Reports, err
}

// Answer is Approve with the details that a rename or a convert may need. It reads a table's values before it approves
// their conversion.
func Answer(ctx context.Context, config Config, approval Approval, how How) (Answered, error) {
	return admin.Approve(ctx, config, approval, how)
}

// Convert ends a column's migration to a generated one, and returns once it has. It may run beside the daemon.
func Convert(ctx context.Context, config Config, conversion Conversion) (Answered, error) {
	return admin.Convert(ctx, config, conversion)
}

// Reset moves a table's marks in every partition of its topics, and ends its holds. It removes no row. A table that is
// gone or was made anew starts over, with no history.
func Reset(ctx context.Context, config Config, rewind Rewind) (moves []Move, err error) {
	return admin.Reset(ctx, config, rewind)
}

// ListLetters reads the dead letters that keep accepts. Without pipelines it takes those of any, and cannot tell which
// were replayed.
func ListLetters(ctx context.Context, config Config, keep func(Cause) bool) (list Letters, err error) {
	return admin.ListLetters(ctx, config, keep)
}

// ReplayLetters loads each letter once, in the order of the records that the letters came from. It may run beside the
// daemon, and beside itself.
func ReplayLetters(ctx context.Context, config Config, replay Replay) (done Replayed, err error) {
	return admin.ReplayLetters(ctx, config, replay)
}

// Propose says what would happen if the table's source sent the schema next. It only reads, and not from Kafka.
func Propose(ctx context.Context, config Config, proposal Proposal) (Summary, error) {
	return admin.Propose(ctx, config, proposal)
}

// SampleOf tries some of a pipeline's records, for ten seconds at most, and needs no sink. It also asks the registry
// all that it can without changing it.
func SampleOf(ctx context.Context, config Config, p Pipeline) (sample Sample, err error) {
	return admin.SampleOf(ctx, config, p)
}

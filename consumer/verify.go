package consumer

import (
	"context"

	"github.com/driftgate/driftgate/consumer/internal/verify"
)

type (
	// Verification says which tables to verify, and how much to tell of their rows.
	Verification = verify.Options
	// VerifyProgress is how far a verification has come.
	VerifyProgress = verify.Progress
	// Verified is what a verification has found in one table.
	Verified = verify.Result
	// Difference is one row that differs.
	Difference = verify.Example
)

// The values of Verified.Verdict.
const (
	VerifiedEqual   = verify.Equal
	VerifiedDiffers = verify.Differs
	VerifiedPartly  = verify.PartlyChecked
	VerifiedNot     = verify.NotChecked
)

// Verify works out from the topics what tables should have at their marks, and compares that with what they have.
// It only reads, and may run beside the daemon. Rows that do not fit in memory go to temporary files.
func Verify(ctx context.Context, config Config, verification Verification) ([]Verified, error) {
	return verify.Run(ctx, config, verification)
}

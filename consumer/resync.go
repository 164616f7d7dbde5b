package consumer

import (
	"context"

	"github.com/driftgate/driftgate/consumer/internal/admin"
	"github.com/driftgate/driftgate/consumer/internal/resync"
)

type (
	// ResyncRequest says what to do with a table's resync.
	ResyncRequest = resync.Request
	// ResyncResult is what came of a ResyncRequest.
	ResyncResult = resync.Result
)

// The values of ResyncRequest.Action.
const (
	ResyncBegin   = resync.Begin
	ResyncFinish  = resync.Finish
	ResyncCancel  = resync.Cancel
	ResyncDismiss = resync.Dismiss
)

// Resync begins, finishes or cancels the repair of a change stream's table by a snapshot. It deletes nothing itself:
// the daemon or a drain does, once the snapshot is whole and has loaded.
func Resync(ctx context.Context, config Config, request ResyncRequest) (ResyncResult, error) {
	return admin.Resync(ctx, config, request)
}

package resync

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/source"
	"github.com/driftgate/driftgate/sinks/state"
)

// These are the types of notification that bear on a resync.
const (
	started       = "STARTED"
	scanCompleted = "TABLE_SCAN_COMPLETED"
)

// notifications has what Debezium has said since one resync began. It is kept in memory only: an instance that starts
// reads it again.
type notifications struct {
	next map[state.Partition]int64
	// seen is in the order of their making, since they may lie in any partition.
	seen []decode.Notification
}

// update reads those that have come since the last call.
func (n *notifications) update(ctx context.Context, t *table) error {
	r := t.resync()
	if r.NotificationTopic == "" {
		return nil
	}
	ranges, err := t.session.Cluster.Ranges(ctx, r.NotificationTopic)
	if err != nil {
		return err
	}
	for _, span := range ranges {
		begin, _ := r.Notifications.Of(span.Partition)
		span.From = max(span.From, begin, n.next[span.Partition])
		if span.From >= span.To {
			continue
		}
		found, err := readNotifications(ctx, t, span)
		if err != nil {
			return fmt.Errorf("reading Debezium's notifications: %w", err)
		}
		if n.next == nil {
			n.next = map[state.Partition]int64{}
		}
		n.next[span.Partition], n.seen = span.To, append(n.seen, found...)
		slices.SortStableFunc(n.seen, func(a, b decode.Notification) int { return cmp.Compare(a.Millis, b.Millis) })
	}
	return nil
}

func readNotifications(ctx context.Context, t *table, span source.Range) (found []decode.Notification, err error) {
	fetcher, err := t.session.Cluster.NewFetcher()
	if err != nil {
		return nil, err
	}
	defer fetcher.Close()
	stream := (&decode.Decoder{Registry: t.session.Registry, Glue: t.session.Glue}).Stream(span.Topic)
	err = fetcher.Scan(ctx, span, func(record decode.Record) (int64, error) {
		n, err := stream.Notification(ctx, record)
		if n.Type == started || n.Type == scanCompleted {
			found = append(found, n)
		}
		return record.Offset + 1, err
	})
	return found, err
}

package resync

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/source"
	"github.com/driftgate/driftgate/sinks/state"
)

// A snapshot with additional-conditions ends with the same markers and notifications as one of the whole table. This
// file keeps a resync from taking it for that, as far as the signal topic shows what was asked for.

// filterLookback is how long before a resync a signal may have been sent, and still be waiting for its turn.
const filterLookback = time.Hour

const askToFinish = ": once a snapshot of the whole table is in the topic, use `driftgate resync --finish`"

// snapshotRequest is the value of a signal.
type snapshotRequest struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	Data struct {
		Collections []string `json:"data-collections"`
		// Condition is the form of Debezium before 2.4, and applies to all the collections.
		Condition  string `json:"additional-condition"`
		Conditions []struct {
			Collection string `json:"data-collection"`
		} `json:"additional-conditions"`
	} `json:"data"`
}

// filters reports whether the request may leave out rows of a collection.
func (r snapshotRequest) filters(collection string) bool {
	var patterns []string
	if r.Data.Condition != "" {
		patterns = slices.Clone(r.Data.Collections)
	}
	for _, condition := range r.Data.Conditions {
		patterns = append(patterns, condition.Collection)
	}
	plain := strings.NewReplacer(`"`, "", `\`, "")
	name := strings.ToLower(plain.Replace(collection))
	return r.Type == "execute-snapshot" && slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, err := regexp.MatchString("(?i)^(?:"+pattern+")$", name)
		// Oracle has the database's name in front. A pattern that only Java can read may match anything.
		return matches || err != nil || strings.HasSuffix("."+strings.ToLower(plain.Replace(pattern)), "."+name)
	})
}

// requests has what the signal topic says of one resync. It is kept in memory only: an instance that starts reads the
// topic again.
type requests struct {
	next map[state.Partition]int64
	// ids has those of all the signals. It is nil unless there is a signal topic.
	ids map[string]bool
	// filtered names the latest signal that has asked for a part of one of the resync's sources.
	filtered string
}

// update reads the signals that have come since the last call.
func (q *requests) update(ctx context.Context, t *table) error {
	if t.pipeline.SignalTopic == "" {
		return nil
	}
	if q.ids == nil {
		q.next, q.ids = map[state.Partition]int64{}, map[string]bool{}
	}
	ranges, err := t.session.Cluster.Ranges(ctx, t.pipeline.SignalTopic)
	if err != nil {
		return err
	}
	own, since := t.signals(), t.resync().Since.Add(-filterLookback)
	q.ids[signalID(t.resync())] = true // Kafka may have removed that signal.
	for _, span := range ranges {
		span.From = max(span.From, q.next[span.Partition])
		if span.From >= span.To {
			continue
		}
		if err := q.read(ctx, t, span, own, since); err != nil {
			return fmt.Errorf("reading Debezium's signals: %w", err)
		}
		q.next[span.Partition] = span.To
	}
	return nil
}

func (q *requests) read(ctx context.Context, t *table, span source.Range, own []Signal, since time.Time) error {
	fetcher, err := t.session.Cluster.NewFetcher()
	if err != nil {
		return err
	}
	defer fetcher.Close()
	return fetcher.Scan(ctx, span, func(record decode.Record) (int64, error) {
		if !record.Time.Before(since) {
			q.add(record, own)
		}
		return record.Offset + 1, nil
	})
}

// add notes a record of the signal topic. own are the signals that ask for the resync's snapshots.
func (q *requests) add(record decode.Record, own []Signal) {
	var asked snapshotRequest
	_ = json.Unmarshal(record.Value, &asked) // The fields that can be read count, whatever the others are.
	q.ids[asked.ID] = true
	for _, signal := range own {
		var wanted snapshotRequest
		_ = json.Unmarshal([]byte(signal.Value), &wanted) // It was encoded here.
		if signal.Key == string(record.Key) && slices.ContainsFunc(wanted.Data.Collections, asked.filters) {
			q.filtered = fmt.Sprintf("the signal at offset %d of %s", record.Offset, record.Topic)
		}
	}
}

// judge is like the function of that name, but takes no snapshot for whole that may have had a filter.
//
// Debezium gives an incremental scan the id of the latest signal, even if an earlier one asked for that scan. So an
// unknown id speaks against a scan, but the resync's own does not outweigh a filter.
func (q *requests) judge(all []evidence) verdict {
	if q.filtered != "" {
		return verdict{obstacle: q.filtered + " has additional-conditions, and its snapshot would look whole" + askToFinish}
	}
	asked := slices.Clone(all)
	for i, e := range asked {
		asked[i].notifications = slices.DeleteFunc(slices.Clone(e.notifications), q.isForeign)
	}
	v := judge(asked)
	if v.whole == "" && judge(all).whole != "" {
		v.obstacle = "Debezium has completed a scan for a signal that is not in the signal topic, " +
			"and may have had additional-conditions" + askToFinish
	}
	return v
}

func (q *requests) isForeign(n decode.Notification) bool {
	return q.ids != nil && n.Type == scanCompleted && strings.HasPrefix(n.Aggregate, "Incremental") && n.ID != "" && !q.ids[n.ID]
}

func signalID(r *state.Resync) string { return "driftgate-" + r.ID }

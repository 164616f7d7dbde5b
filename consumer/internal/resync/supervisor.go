package resync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/source"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

const (
	// settleTime is the wait between Debezium's word that a snapshot has ended and the look at where the partitions
	// end. Its producer writes to each partition by itself, so that word can overtake the last rows.
	settleTime = 3 * time.Second
	// signalGrace is how long the command that began a resync has to send its signal, before a daemon does.
	signalGrace = 30 * time.Second
	// refusalPause is the wait before a sweep that the target has refused is tried again.
	refusalPause = time.Minute
)

// Supervisor takes the resyncs of a session's pipelines to their end. Each instance has one, and they need no
// agreement. It is for one goroutine.
type Supervisor struct {
	session *session.Session
	watches map[string]*watch // by the resync's ID
}

// watch is what a Supervisor keeps in memory of one resync.
type watch struct {
	notifications notifications
	requests      requests
	retryAt       time.Time
}

// NewSupervisor returns the Supervisor of a session that may write.
func NewSupervisor(s *session.Session) *Supervisor { return &Supervisor{session: s} }

// Advance takes every step that can be taken now.
func (s *Supervisor) Advance(ctx context.Context) error {
	_, err := s.advanceAll(ctx)
	return err
}

// Settle is like Advance, and also waits for the steps that need only time. It is for the end of a drain.
func (s *Supervisor) Settle(ctx context.Context) error {
	settling, err := s.advanceAll(ctx)
	if err != nil || !settling {
		return err
	}
	if err := retry.Sleep(ctx, settleTime); err != nil {
		return err
	}
	return s.Advance(ctx)
}

// advanceAll also reports whether any resync is waiting out settleTime.
func (s *Supervisor) advanceAll(ctx context.Context) (settling bool, failures error) {
	underWay, failures := s.poll(ctx)
	watches := map[string]*watch{}
	for _, found := range underWay {
		r, err := s.advance(ctx, found.pipeline, found.table, watches)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("the resync of %s: %w", found.table, err))
		}
		settling = settling || (r != nil && r.Whole != "" && r.Ends == nil)
	}
	s.watches = watches
	return settling, failures
}

type pipelineTable struct {
	pipeline session.Pipeline
	table    schema.Name
}

// poll lists the tables that have a resync under way, in the targets that answer.
func (s *Supervisor) poll(ctx context.Context) (underWay []pipelineTable, failures error) {
	asked, ids := time.Now(), map[string]bool{}
	for _, sink := range session.Targets(s.session.Config) {
		index, err := state.List[indexEntry](ctx, sink, state.Resyncs)
		failures = errors.Join(failures, err)
		for _, entry := range index {
			ids[state.TableID(entry.Value.Table)] = true
			for _, p := range s.session.Pipelines {
				if p.Sink == sink && p.Name == entry.Value.Pipeline {
					underWay = append(underWay, pipelineTable{p, entry.Value.Table})
				}
			}
		}
	}
	if failures == nil {
		s.session.Resyncs.Store(asked, ids)
	}
	return underWay, failures
}

// advance takes one table's steps, and returns its resync if that is still under way. It adds its watch to watches.
func (s *Supervisor) advance(
	ctx context.Context, p session.Pipeline, name schema.Name, watches map[string]*watch,
) (*state.Resync, error) {
	const maxSteps = 10 // Conflicts count too. What is left is for the next call.
	for range maxSteps {
		t, err := readTable(ctx, s.session, p, name)
		if err != nil || len(t.lanes) == 0 {
			return nil, err
		}
		r := t.resync()
		if r == nil {
			return nil, nil // It has just ended.
		}
		watches[r.ID] = cmp.Or(watches[r.ID], s.watches[r.ID], &watch{})
		stepped, err := t.step(ctx, watches[r.ID])
		switch {
		case isConflict(err):
		case err != nil || r.Failure != "":
			return nil, err
		case !stepped:
			return r, nil
		}
	}
	return nil, nil
}

func isConflict(err error) bool {
	return errors.Is(err, sinks.ErrFenced) || errors.Is(err, sinks.ErrStale)
}

// step makes at most one commit, and reports whether it has.
func (t *table) step(ctx context.Context, w *watch) (bool, error) {
	r := t.resync()
	if r.Failure == "" {
		r.Failure = t.failure()
	}
	switch {
	case r.Failure != "":
		return true, t.fail(ctx, r.Failure)
	case r.Unsent && time.Since(r.Since) > signalGrace:
		return true, t.sendSignals(ctx)
	}
	// A person's word needs no notifications or signals, and must get past a topic of them that cannot be read.
	// The signals are read last, so that they include that of every scan which has been announced.
	if err := errors.Join(w.notifications.update(ctx, t), w.requests.update(ctx, t)); err != nil && !r.Vouched {
		return false, err
	}
	evidence := t.evidence(w.notifications.seen)
	if v := w.requests.judge(evidence); !r.Vouched && (v.whole != r.Whole || (v.whole == "" && v.obstacle != r.Obstacle)) {
		return true, t.storeVerdict(ctx, v)
	}
	switch {
	case r.Whole == "" || (r.Ends == nil && time.Since(r.WholeAt).Abs() < settleTime):
		return false, nil
	case r.Ends == nil:
		ranges, err := t.ranges(ctx)
		if err != nil || len(ranges) == 0 {
			return false, err
		}
		r.Ends = endsOf(ranges)
		return true, t.store(ctx)
	case time.Now().Before(w.retryAt):
		return false, nil
	}
	if loaded, err := t.hasLoaded(ctx, r.Ends); err != nil || !loaded {
		return false, err
	}
	return t.conclude(ctx, w, evidence)
}

func (t *table) storeVerdict(ctx context.Context, v verdict) error {
	r := t.resync()
	if r.Hold != nil {
		t.report("another snapshot has come, which the resync now waits for")
	}
	r.Whole, r.WholeAt, r.Ends, r.Obstacle = v.whole, time.Now().UTC(), nil, v.obstacle
	return t.store(ctx)
}

// failure returns why the stored state shows that a sweep would be wrong, or "".
func (t *table) failure() string {
	r := t.resync()
	if _, unpositioned := t.loadedRows(); unpositioned != r.Unpositioned {
		return "rows have loaded without their positions, as they do in an instance of an earlier release"
	}
	feeders := t.record.Value.Feeders
	foreign := slices.ContainsFunc(feeders, func(f state.Feeder) bool { return f.Pipeline != r.Pipeline })
	if foreign || !slices.EqualFunc(t.sources(), r.Sources, state.SourceTable.Is) {
		return "the sources that feed the table have changed"
	}
	return ""
}

// lostRecords returns why the partitions, which have these ranges now, may have lost some of the snapshot, or "".
// Where the table has had a lane all along, that lane would have held at the loss.
func (t *table) lostRecords(ranges []source.Range) string {
	r := t.resync()
	for _, begin := range r.Begin {
		if _, exists := endsOf(ranges).Of(begin.Partition); !exists {
			return fmt.Sprintf("the topic %s has been deleted, or taken out of the pipeline", begin.Topic)
		}
	}
	for _, span := range ranges {
		begin, existed := r.Begin.Of(span.Partition)
		if span.From > begin && (!existed || slices.Contains(r.Laneless, span.Partition)) {
			return fmt.Sprintf("Kafka has removed records of partition %d of %s that came during the resync", span.Number, span.Topic)
		}
	}
	return ""
}

// fail reports the resync's failure, which takes it out of the index. It stays in the table's status.
func (t *table) fail(ctx context.Context, why string) error {
	t.resync().Failure = why
	t.report("the resync has failed and deletes nothing, because %s", why)
	return t.store(ctx)
}

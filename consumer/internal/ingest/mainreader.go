package ingest

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/driftgate/driftgate/consumer/internal/deadline"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/source"
	"github.com/driftgate/driftgate/consumer/internal/source/landmark"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/sinks"
)

// pollTimeout is the longest that a round of the main reader waits for records.
const pollTimeout = 100 * time.Millisecond

// mainReader reads all of a pipeline's partitions. One goroutine runs it, and no other uses its fields.
// All the partitions wait while it does, so it never sleeps after the failure of one.
type mainReader struct {
	*pipeline
	// config has the Router and MaxTables of the last reload.
	config     session.Pipeline
	tableLimit *routing.TableLimit

	fetcher *source.MainFetcher
	// prober reads the single records by which a log is recognized.
	prober source.FetcherPool

	topics       map[string]*topic
	discoveredAt time.Time
	// abandoned has the topics that a drain cannot read, and why.
	abandoned map[string]error
	setbacks  map[source.PartitionKey]*setback
	// assignError is why the last round of assign failed. The next is not before assignAt.
	assignError error
	assignAt    time.Time
}

func newMainReader(p *pipeline, config session.Pipeline) *mainReader {
	return &mainReader{
		pipeline: p, config: config, tableLimit: routing.NewTableLimit(config.MaxTables),
		prober:    p.session.Cluster.NewFetcherPool(1),
		abandoned: map[string]error{}, setbacks: map[source.PartitionKey]*setback{},
	}
}

// run reads until ctx ends or the drain is over. It fails only for what is wrong before the first partitions start.
func (r *mainReader) run(ctx context.Context) (err error) {
	r.fetcher, err = r.session.Cluster.NewMainFetcher()
	if err != nil {
		return err
	}
	defer r.fetcher.Close()
	defer r.prober.Close()
	for started := false; ctx.Err() == nil; {
		r.health.heartbeat()
		r.applyReload(ctx)
		err := r.assign(ctx)
		switch {
		case errors.Is(err, sinks.ErrFenced): // Another instance has stored the first floors, or made the same repair.
			continue
		case ctx.Err() != nil:
			return nil
		case err != nil && !started && !source.IsRetriable(err) && !errors.Is(err, deadline.ErrNoAnswer):
			return err
		}
		started = started || err == nil
		r.setReadAll(err == nil && r.draining && r.allRead())
		if r.hasReadAll.Load() {
			if r.workers.Load() == 0 && r.allRead() { // A lane that ends may have stopped its partition.
				return nil
			}
			_ = retry.SleepOrWake(ctx, pollTimeout, r.workerEnded) // The loop looks at ctx.
			continue
		}
		r.health.reading.Record(err)
		r.resumeAfterSchemaWaits()
		r.retrySetbacks()
		for fetches := r.fetcher.Poll(ctx, pollTimeout); len(fetches) > 0; {
			fetches = r.receive(ctx, fetches)
		}
	}
	return nil
}

// applyReload takes a new configuration, if there is one. Events carry the options that they were read under, so the
// partitions start again, as after a rebalance, and read them anew.
func (r *mainReader) applyReload(ctx context.Context) {
	next := r.reloaded.Swap(nil)
	if next == nil {
		return
	}
	r.stopForRestart(ctx, r.current())
	r.config.Router, r.tableLimit = next.Router, routing.NewTableLimit(next.MaxTables)
	r.log.Info("the new policy is in effect")
}

func (r *mainReader) stopForRestart(ctx context.Context, partitions []*partition) {
	if err := r.stopAndCheckpoint(ctx, partitions); err != nil {
		r.log.Warn("some records will be read again, and passed over", "reason", err)
	}
}

// allRead reports whether a drain has read every partition to its end, and none has to start again.
func (r *mainReader) allRead() bool {
	unread := func(part *partition) bool { return part.state != finished || part.cancelled() }
	return !slices.ContainsFunc(r.current(), unread) && r.allStarted()
}

// setReadAll notes whether a drain has read all its partitions. Once it has, the events that are queued load at once.
func (r *mainReader) setReadAll(now bool) {
	if before := r.hasReadAll.Swap(now); now && !before {
		for _, part := range r.current() {
			part.offerBatches()
		}
	}
}

// startFetching has the fetcher go on from the partition's position.
func (r *mainReader) startFetching(part *partition) {
	epoch := int32(source.NoEpoch)
	if read := part.currentLandmarks(); part.position <= read.End() {
		epoch = read.Epoch()
	}
	r.fetcher.Add(part.id, part.position, epoch)
}

// resumeFetching is like startFetching after a pause, during which the topic may have been made again unnoticed.
func (r *mainReader) resumeFetching(part *partition) {
	part.setState(fetching)
	part.confirmedAtLapse = 0
	r.startFetching(part)
}

// receive deals with what a poll has brought, and decodes the partitions' records in parallel. It stops before a second
// fetch of the same partition, and returns the fetches from there on.
func (r *mainReader) receive(ctx context.Context, fetches []source.Fetch) (rest []source.Fetch) {
	received := map[*partition]source.Fetch{}
	var decoding errgroup.Group
	decoding.SetLimit(runtime.GOMAXPROCS(0))
	for ; len(fetches) > 0; fetches = fetches[1:] {
		fetch, part := fetches[0], r.partitionAt(fetches[0].PartitionKey)
		if _, second := received[part]; second {
			break
		}
		if part == nil || !fetch.IsOfTopic(part.id) || !part.isFetching() {
			continue
		}
		if err := r.confirmLog(ctx, part, fetch); err != nil {
			r.setBack(part, err)
			continue
		}
		received[part] = fetch
		decoding.Go(func() error {
			part.dispatch(fetch)
			return nil
		})
	}
	_ = decoding.Wait() // None of them fails.
	for part, fetch := range received {
		if r.partitionAt(part.key()) == part { // The error of another fetch may have had it removed.
			r.afterDispatch(ctx, part, fetch)
		}
	}
	return fetches
}

func (r *mainReader) afterDispatch(ctx context.Context, part *partition, fetch source.Fetch) {
	switch {
	case part.state != fetching:
		r.fetcher.Remove(part.id)
	case fetch.Err != nil:
		r.handleFetchError(ctx, part, fetch.Err)
	case len(fetch.Landmarks) > 0:
		part.readFailures.Record(nil)
	}
}

func (r *mainReader) handleFetchError(ctx context.Context, part *partition, failure error) {
	// The topic may be gone, or be a new one. That must be known first, and stops the partition if it is so.
	r.discoveredAt = time.Time{}
	err := r.assign(ctx)
	if part.cancelled() {
		return
	}
	if err == nil {
		err = r.fetcher.Diagnose(ctx, part.id, part.position, part.currentLandmarks(), failure)
	}
	lost, ok := errors.AsType[*landmark.Lost](err)
	if !ok {
		r.setBack(part, err)
		return
	}
	r.log.Error("unread records are gone: the partition's tables will hold",
		"topic", part.id.Topic, "partition", part.id.Number, "reason", lost)
	part.skipLost(lost)
	r.fetcher.Remove(part.id)
	r.startFetching(part)
}

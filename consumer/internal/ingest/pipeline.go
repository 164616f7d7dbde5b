package ingest

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/driftgate/driftgate/consumer/internal/deadline"
	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/flow"
	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/consumer/internal/routing/unknownid"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/source"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

const (
	// loadSlots is how many rounds of a pipeline's tables decode and load at a time.
	loadSlots = 6
	// catchUpReaders is how many of a pipeline's partitions can be read a second time at once.
	catchUpReaders = 3
)

type (
	storedLane  = state.Record[state.Lane]
	storedFloor = state.Record[state.Floor]
)

// pipeline is what the goroutines of one configured pipeline share. The fields above mu never change.
type pipeline struct {
	name    string
	session *session.Session
	sink    sinks.Sink
	log     *slog.Logger
	// draining says that reading stops where the partitions ended at the start.
	draining bool

	env        *gate.Env
	decoder    *decode.Decoder
	unknownIDs unknownid.Topics
	assigner   source.Assigner

	liveMemory, catchUpMemory *flow.Pool
	slots                     flow.Slots
	catchUpFetchers           source.FetcherPool

	tables       *tables
	reader       *mainReader
	checkpointer *checkpointer
	committer    *offsetCommitter
	health       *health

	// reloaded is a new configuration that the main reader has yet to take.
	reloaded atomic.Pointer[session.Pipeline]
	// workers counts the goroutines of lanes and tables, and workerEnded wakes a drain that waits for the last of them.
	workers     atomic.Int64
	workerEnded chan struct{}
	// hasReadAll says that a drain has read all its partitions, so that no batch need wait for more events.
	hasReadAll atomic.Bool

	mu         sync.Mutex
	partitions map[source.PartitionKey]*partition // Only the main reader adds and removes them.
	// schemaWaitsOver has the partitions that awaitSchema has finished with, for the main reader to take up again.
	schemaWaitsOver []*partition
}

func newPipeline(s *session.Session, config session.Pipeline, budget *flow.Budget) *pipeline {
	env, buffer := s.GateEnv(config), sinks.PaceOf(config.Sink).Buffer
	p := &pipeline{
		name: config.Name, session: s, sink: config.Sink, log: env.Logger, draining: s.Mode.StopsAtEnd(),
		env: env, decoder: session.NewDecoder(s.Config, config),
		liveMemory: budget.NewPool(buffer), catchUpMemory: budget.NewPool(buffer),
		slots: flow.NewSlots(loadSlots), catchUpFetchers: s.Cluster.NewFetcherPool(catchUpReaders),
		health: newHealth(env.Logger), workerEnded: make(chan struct{}, 1), partitions: map[source.PartitionKey]*partition{},
	}
	p.tables = newTables(p)
	p.reader, p.checkpointer, p.committer = newMainReader(p, config), newCheckpointer(p), newOffsetCommitter(p)
	switch s.Mode {
	case session.Preview:
		p.assigner = s.Cluster.AllPartitions("")
	case session.Drain:
		p.assigner = s.Cluster.AllPartitions(s.GroupOf(config))
	default:
		callbacks := source.GroupCallbacks{OnJoin: p.health.joining.Record, OnRevoked: p.stopRevoked}
		p.assigner = s.Cluster.GroupMember(s.GroupOf(config), callbacks)
	}
	return p
}

// run reads until ctx ends or the drain is over, and then stores how far it got.
func (p *pipeline) run(ctx context.Context) error {
	defer p.catchUpFetchers.Close()
	defer p.leaveGroup(ctx)
	defer p.tables.stop()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	background, stopBackground := context.WithCancel(ctx)
	var loops sync.WaitGroup
	loops.Go(func() {
		if err := p.checkpointer.run(background); err != nil {
			abort(err)
		}
	})
	loops.Go(func() { p.committer.run(background) })
	err := p.reader.run(ctx)
	stopBackground()
	loops.Wait()

	stopping := p.stopAndCheckpoint(ctx, p.current())
	if cause := context.Cause(ctx); IsNewerFormat(cause) {
		return cause
	}
	if p.draining && slices.ContainsFunc(p.current(), func(part *partition) bool { return part.rewound.Load() }) {
		err = errors.Join(err, errors.New("the target went back in time during the drain: nothing is lost, but run it again"))
	}
	return errors.Join(err, stopping)
}

// IsNewerFormat reports whether an error says that a newer release has taken the stored state over.
func IsNewerFormat(err error) bool {
	_, newer := errors.AsType[state.NewerFormat](err)
	return newer
}

func (p *pipeline) leaveGroup(ctx context.Context) {
	ctx, cancel := deadline.ForLastWrite(ctx)
	defer cancel()
	if err := p.assigner.Leave(ctx); err != nil {
		p.log.Warn("the group will notice only after its session timeout that this instance has gone", "reason", err)
	}
}

// current returns the partitions that have been started and not yet removed. Some may have stopped.
func (p *pipeline) current() []*partition {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.partitions))
}

func (p *pipeline) partitionAt(key source.PartitionKey) *partition {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.partitions[key]
}

// stopRevoked stops the partitions that the group is about to give to another instance.
func (p *pipeline) stopRevoked(ctx context.Context) {
	revoked := slices.DeleteFunc(p.current(), func(part *partition) bool { return p.assigner.Owns(part.key()) })
	if err := p.stopAndCheckpoint(ctx, revoked); err != nil {
		p.log.Warn("the partitions' next owner will read some records again, and pass over them", "reason", err)
	}
}

// stopAndCheckpoint stops partitions and stores their floors. If that fails nothing is lost: the next start only
// goes back to an earlier floor.
func (p *pipeline) stopAndCheckpoint(ctx context.Context, partitions []*partition) error {
	var stopping sync.WaitGroup
	for _, part := range partitions {
		stopping.Go(part.stop)
	}
	stopping.Wait()
	ctx, cancel := deadline.ForLastWrite(ctx, p.sink)
	defer cancel()
	err := p.checkpointer.save(ctx, partitions)
	p.committer.commit(ctx, partitions, nil)
	return err
}

// reserve waits for memory from one of the pipeline's pools.
func (p *pipeline) reserve(ctx context.Context, pool *flow.Pool, bytes int64) error {
	return pool.Reserve(ctx, bytes, p.tables)
}

// startWorker runs the goroutine of a lane or a table, for which its owner and a drain both wait.
func (p *pipeline) startWorker(owner *sync.WaitGroup, work func()) {
	p.workers.Add(1)
	owner.Go(func() {
		work()
		if p.workers.Add(-1) == 0 {
			notify(p.workerEnded)
		}
	})
}

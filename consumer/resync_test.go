package consumer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/consumer/internal/memtarget"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/postgres"
	"github.com/driftgate/driftgate/sinks/state"
)

type mergeByID struct{}

func (mergeByID) Route(_ string, source schema.Name, _ map[string]string) (schema.Name, *TableOptions, error) {
	return source, &TableOptions{
		UniqueKey: []string{"id"}, Policy: evolution.DefaultPolicy(), MaxRows: 100, MaxBytes: 1 << 20, MaxInferred: 10,
	}, nil
}

// crashingSink ends the process, by its context, right after a chosen write has taken effect.
type crashingSink struct {
	sinks.Sink
	writesLeft atomic.Int64
	crash      context.CancelFunc

	mu      sync.Mutex
	forgets []map[string]int64
}

func (s *crashingSink) write(call func() error) error {
	left := s.writesLeft.Add(-1)
	if left < 0 {
		return errors.New("the process is gone")
	}
	err := call()
	if left == 0 {
		s.crash()
		return errors.New("the process is gone")
	}
	return err
}

func (s *crashingSink) Record(ctx context.Context, u state.Update) error {
	return s.write(func() error { return s.Sink.Record(ctx, u) })
}

func (s *crashingSink) Load(ctx context.Context, l sinks.Load, u state.Update) error {
	if l.Forget != nil {
		s.mu.Lock()
		s.forgets = append(s.forgets, l.Forget.Before)
		s.mu.Unlock()
	}
	return s.write(func() error { return s.Sink.Load(ctx, l, u) })
}

// replica is a pipeline that merges the changes of public.t. It needs a synctest bubble.
type replica struct {
	Config
	t      *testing.T
	target *memtarget.Target
	sink   *crashingSink
	kafka  *kgo.Client
}

const noCrash = 1 << 40

func newReplica(t *testing.T) *replica {
	t.Helper()
	var network kfake.VirtualNetwork
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.Ports(9092), kfake.ListenFn(network.Listen),
		kfake.SeedTopics(2, "changes", "signals"))
	t.Cleanup(cluster.Close)
	r := &replica{t: t, target: memtarget.New(postgres.Dialect())}
	r.sink = &crashingSink{Sink: r.target}
	r.sink.writesLeft.Store(noCrash)
	r.Config = Config{
		Kafka: []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.Dialer(network.DialContext), kgo.DisableClientMetrics()},
		Group: "g", ReportsTopic: "reports", DeadLettersTopic: "letters", Log: slog.New(slog.DiscardHandler),
		Pipelines: []Pipeline{{Name: "p", Topics: []string{"changes"}, SignalTopic: "signals", Sink: r.sink, Router: mergeByID{}}},
	}
	var err error
	r.kafka, err = kgo.NewClient(append(slices.Clip(r.Kafka), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ConsumeTopics("signals"))...)
	r.must(err)
	t.Cleanup(r.kafka.Close)
	return r
}

func (r *replica) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *replica) sendAt(at time.Time, partition int32, op, snapshot string, id int) {
	r.t.Helper()
	const change = `{"op": %q, "before": {"id": %d}, "after": {"id": %[2]d}, "source": {"connector": "postgresql", ` +
		`"name": "shop", "db": "app", "schema": "public", "table": "t", "snapshot": %q, "ts_ms": %d}}`
	record := &kgo.Record{Topic: "changes", Partition: partition, Value: fmt.Appendf(nil, change, op, id, snapshot, at.UnixMilli())}
	r.must(r.kafka.ProduceSync(r.t.Context(), record).FirstErr())
}

func (r *replica) send(partition int32, op, snapshot string, id int) {
	r.t.Helper()
	time.Sleep(time.Millisecond)
	r.sendAt(time.Now(), partition, op, snapshot, id)
}

func (r *replica) drain() {
	r.t.Helper()
	r.must(errorOf(Drain(r.t.Context(), r.Config, nil)))
}

func (r *replica) expect(ids string) {
	r.t.Helper()
	var got []string
	for _, row := range r.target.Table(schema.Name{Schema: "public", Table: "t"}).Rows {
		got = append(got, row["id"])
	}
	slices.Sort(got)
	if strings.Join(got, " ") != ids {
		r.t.Fatalf("the table has %v, want %s", got, ids)
	}
}

// runFor runs a daemon until it crashes, or for so long.
func (r *replica) runFor(ctx context.Context, d time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	_ = Run(ctx, r.Config) // A crash makes it fail.
}

// The command, and then the daemon, die after the first write, then after the second, and so on.
func TestAResyncSurvivesACrashAfterAnyWrite(t *testing.T) {
	for writes, crashed := int64(1), true; crashed && !t.Failed(); writes++ {
		synctest.Test(t, func(t *testing.T) {
			r := newReplica(t)
			for id := range 4 {
				r.send(int32(id%2), "c", "false", id)
			}
			r.drain()
			var ctx context.Context
			ctx, r.sink.crash = context.WithCancel(t.Context())
			r.sink.writesLeft.Store(writes)
			restart := func() bool {
				if ctx.Err() == nil {
					return false
				}
				ctx, crashed = t.Context(), true
				r.sink.writesLeft.Store(noCrash)
				return true
			}
			crashed = false
			_, err := Resync(ctx, r.Config, ResyncRequest{Table: "t", Action: ResyncBegin, Blocking: true})
			if !restart() {
				r.must(err)
			} else {
				r.runFor(ctx, time.Minute)
			}
			waiting, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if r.kafka.PollFetches(waiting).NumRecords() == 0 {
				t.Fatalf("after %d writes: no signal was sent", writes)
			}
			r.send(0, "r", "first", 0)
			r.send(1, "r", "last", 1)
			r.runFor(ctx, 20*time.Second)
			if restart() {
				r.runFor(ctx, 2*time.Minute)
			}
			r.sink.writesLeft.Store(noCrash)
			r.expect("0 1")
			history, err := History(t.Context(), r.Config, "t")
			r.must(err)
			if len(history) != 3 || !strings.Contains(history[2].Reason, "the resync is done") {
				t.Fatalf("after %d writes: got the reports %+v", writes, history)
			}
		})
	}
}

func TestAResyncWaitsForRowsThatTheLastMarkerOvertook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReplica(t)
		for id := range 4 {
			r.send(int32(id%2), "c", "false", id)
		}
		r.drain()
		r.must(errorOf(Resync(t.Context(), r.Config, ResyncRequest{Table: "t", Action: ResyncBegin})))
		snapshot := time.Now()
		r.sendAt(snapshot, 0, "r", "first", 0)
		r.sendAt(snapshot, 0, "r", "last", 2)
		var late sync.WaitGroup
		late.Go(func() {
			time.Sleep(2 * time.Second)
			r.sendAt(snapshot, 1, "r", "true", 1)
		})
		r.drain()
		late.Wait()
		r.expect("0 1 2 3")
		r.drain()
		r.expect("0 1 2")
	})
}

func TestADeleteIsForgottenOnlyAfterADayAndOnceAllPartitionsHaveLoaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReplica(t)
		forgotten := func(want int) {
			t.Helper()
			r.drain()
			if len(r.sink.forgets) != want {
				t.Fatalf("positions were forgotten %d times, want %d", len(r.sink.forgets), want)
			}
		}
		early := time.Now()
		r.send(0, "c", "false", 0)
		r.send(0, "d", "false", 1)
		forgotten(0)
		forgotten(0) // The cleanup comes before the loading, and so finds the table only now.
		time.Sleep(23 * time.Hour)
		forgotten(0)
		time.Sleep(2 * time.Hour)
		r.sendAt(early, 1, "c", "false", 1)
		forgotten(0)
		r.expect("0")
		forgotten(1)
		r.sendAt(early, 1, "c", "false", 1)
		forgotten(1)
		r.expect("0 1")
	})
}

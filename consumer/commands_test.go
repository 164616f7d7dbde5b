package consumer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/consumer/internal/deadline"
	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/memtarget"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/consumer/internal/status"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/postgres"
	"github.com/driftgate/driftgate/sinks/state"
)

// scriptedSink lets a test delay or fail each call. before gets the name of the method, and a Record's update.
type scriptedSink struct {
	sinks.Sink
	before func(ctx context.Context, method string, u state.Update) error
}

func (s *scriptedSink) List(ctx context.Context, prefix string) ([]state.Entry, error) {
	if err := s.before(ctx, "List", nil); err != nil {
		return nil, err
	}
	return s.Sink.List(ctx, prefix)
}

func (s *scriptedSink) Inspect(ctx context.Context, name schema.Name) (schema.Table, error) {
	if err := s.before(ctx, "Inspect", nil); err != nil {
		return schema.Table{}, err
	}
	return s.Sink.Inspect(ctx, name)
}

func (s *scriptedSink) Record(ctx context.Context, u state.Update) error {
	if err := s.before(ctx, "Record", u); err != nil {
		return err
	}
	return s.Sink.Record(ctx, u)
}

type sameNames struct{}

func (sameNames) Route(_ string, source schema.Name, _ map[string]string) (schema.Name, *TableOptions, error) {
	return source, &TableOptions{Mode: routing.Append, Policy: evolution.DefaultPolicy(), MaxRows: 100, MaxBytes: 1 << 20}, nil
}

// heldTables is a pipeline whose tables a and b are held at a change of type. It needs a synctest bubble.
type heldTables struct {
	Config
	cluster *kfake.Cluster
	target  sinks.Sink
}

func newHeldTables(t *testing.T) heldTables {
	t.Helper()
	var network kfake.VirtualNetwork
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.Ports(9092), kfake.ListenFn(network.Listen))
	t.Cleanup(cluster.Close)
	target := memtarget.New(postgres.Dialect())
	config := Config{
		Kafka: []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.Dialer(network.DialContext), kgo.DisableClientMetrics()},
		Group: "g", ReportsTopic: "reports", DeadLettersTopic: "letters", TargetTimeout: 7 * time.Second,
		Pipelines: []Pipeline{{Name: "p", Topics: []string{"extracts"}, Sink: target, Router: sameNames{}}},
		Log:       slog.New(slog.DiscardHandler),
	}
	var records []*kgo.Record
	for _, table := range []string{"a", "b"} {
		for _, dtype := range []string{"integer", "uuid"} {
			const event = `{"version": 1, "source": {"table": %q}, "schema": [{"name": "id", "dtype": %q}], "artifact": {}}`
			records = append(records, &kgo.Record{Key: []byte(table), Value: fmt.Appendf(nil, event, table, dtype)})
		}
	}
	if err := Publish(t.Context(), config, "extracts", records); err != nil {
		t.Fatal(err)
	}
	if summary, err := Drain(t.Context(), config, nil); err != nil || len(summary.Holds) != 2 {
		t.Fatalf("got %v and %+v, want two holds", err, summary)
	}
	return heldTables{config, cluster, target}
}

func (h heldTables) scripted(before func(context.Context, string, state.Update) error) Config {
	h.Pipelines = slices.Clone(h.Pipelines)
	h.Pipelines[0].Sink = &scriptedSink{h.target, before}
	return h.Config
}

// rewrite changes a table's lane, as a daemon would.
func (h heldTables) rewrite(t *testing.T, name string, change func(*state.Lane)) {
	t.Helper()
	found, err := status.Find(t.Context(), h.Pipelines, name)
	if err != nil {
		t.Fatal(err)
	}
	lane := found[0].Lanes[0]
	change(&lane.Value)
	if err := h.target.Record(t.Context(), state.Update{lane.Put()}); err != nil {
		t.Fatal(err)
	}
}

func writesLaneOf(u state.Update, table string) bool {
	return slices.ContainsFunc(u, func(e state.Entry) bool {
		return strings.HasPrefix(e.Key, state.Lanes) && strings.HasSuffix(state.Owner(e.Key), "/"+table+"/")
	})
}

func TestApproveOfSeveralTablesBesideADaemon(t *testing.T) {
	touch := func(*state.Lane) {}
	release := func(lane *state.Lane) { lane.Hold = nil }
	holdAnew := func(lane *state.Lane) { lane.Hold.Report = []byte(`{"id": "another"}`) }
	for name, c := range map[string]struct {
		a, b      func(*state.Lane) // what the daemon does after a is approved, and just before b would be
		approved  []string
		complaint string
	}{
		"it writes the second":       {touch, touch, []string{"a", "b"}, ""},
		"it also releases the first": {release, touch, []string{"a", "b"}, ""},
		"it releases the second":     {touch, release, []string{"a"}, ""},
		"it holds the second anew":   {touch, holdAnew, []string{"a"}, "b was not approved: its hold has just changed"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h, raced := newHeldTables(t), false
				config := h.scripted(func(_ context.Context, _ string, u state.Update) error {
					if writesLaneOf(u, "b") && !raced {
						raced = true
						h.rewrite(t, "a", c.a)
						h.rewrite(t, "b", c.b)
					}
					return nil
				})
				reports, err := Approve(t.Context(), config, Approval{Tables: []string{"a", "b"}, As: plan.AsNewColumn, By: "ann"})
				if (err == nil) != (c.complaint == "") || !strings.Contains(fmt.Sprint(err), c.complaint) {
					t.Errorf("got the error %v, want %q", err, c.complaint)
				}
				var stored []string
				for _, table := range []string{"a", "b"} {
					history, err := History(t.Context(), h.Config, table)
					if err != nil {
						t.Fatal(err)
					}
					for _, r := range history {
						if strings.HasPrefix(r.Reason, "ann approved") {
							stored = append(stored, table)
						}
					}
				}
				if !slices.Equal(stored, c.approved) || len(reports) != len(c.approved) {
					t.Errorf("the ledger has approvals of %v and %d were returned, want %v", stored, len(reports), c.approved)
				}
			})
		})
	}
}

func TestCommandsOutlastALockOfSomeSeconds(t *testing.T) {
	for _, name := range []string{"approve", "reset"} {
		synctest.Test(t, func(t *testing.T) {
			h := newHeldTables(t)
			until := time.Now().Add(2 * time.Second)
			config := h.scripted(func(_ context.Context, method string, _ state.Update) error {
				if method == "Record" && time.Now().Before(until) {
					return sinks.ErrBusy
				}
				return nil
			})
			if err := commandsOf(t.Context(), config)[name](); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}

func commandsOf(ctx context.Context, c Config) map[string]func() error {
	all := func(Cause) bool { return true }
	proposal := Proposal{Table: "a", Columns: []events.Column{{Name: "id", Dtype: "bigint"}}}
	return map[string]func() error{
		"approve":       func() error { return errorOf(Approve(ctx, c, Approval{As: plan.AsNewColumn})) },
		"reset":         func() error { return errorOf(Reset(ctx, c, Rewind{Table: "a"})) },
		"reset dry-run": func() error { return errorOf(Reset(ctx, c, Rewind{Table: "a", DryRun: true})) },
		"replay":        func() error { return errorOf(ReplayLetters(ctx, c, Replay{Keep: all})) },
		"dead-letters":  func() error { return errorOf(ListLetters(ctx, c, all)) },
		"history":       func() error { return errorOf(History(ctx, c, "a")) },
		"plan":          func() error { return errorOf(Preview(ctx, c, nil)) },
		"plan a schema": func() error { return errorOf(Propose(ctx, c, proposal)) },
	}
}

func errorOf[T any](_ T, err error) error { return err }

// Each command is run again and again, with a target that falls silent at its first call, its second, and so on.
func TestTargetTimeoutBoundsEveryCommand(t *testing.T) {
	for name := range commandsOf(t.Context(), Config{}) {
		t.Run(name, func(t *testing.T) {
			for answers, silenced := int64(0), true; silenced && !t.Failed(); answers++ {
				synctest.Test(t, func(t *testing.T) {
					var calls atomic.Int64
					config := newHeldTables(t).scripted(func(ctx context.Context, _ string, _ state.Update) error {
						if calls.Add(1) > answers {
							<-ctx.Done()
						}
						return ctx.Err()
					})
					ctx, cancel := context.WithTimeout(t.Context(), 3*config.TargetTimeout)
					defer cancel()
					err := commandsOf(ctx, config)[name]()
					silenced = calls.Load() > answers
					if ctx.Err() != nil || (silenced && !strings.Contains(fmt.Sprint(err), deadline.ErrNoAnswer.Error())) || (!silenced && err != nil) {
						t.Errorf("after %d answers: got %v, and the test's own deadline says %v", answers, err, ctx.Err())
					}
				})
			}
		})
	}
}

func TestASilentBrokerDoesNotPassForAnEmptySample(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHeldTables(t)
		h.cluster.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			h.cluster.KeepControl()
			return nil, errors.New("the connection is closed"), true
		})
		if sample, err := SampleOf(t.Context(), h.Config, h.Pipelines[0]); err == nil {
			t.Errorf("got %+v and no error", sample)
		}
	})
}

package ingest

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/consumer/internal/memtarget"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/postgres"
	"github.com/driftgate/driftgate/sinks/state"
)

// fixture is one partition of a pipeline that has no Kafka and no running goroutines.
type fixture struct {
	t         *testing.T
	target    *memtarget.Target
	partition *partition
}

var options = &routing.Options{MaxRows: 3, MaxBytes: 1 << 20, MaxWait: time.Minute}

type sameNames struct{}

func (sameNames) Route(_ string, name schema.Name, _ map[string]string) (schema.Name, *routing.Options, error) {
	return name, options, nil
}

func newFixture(t *testing.T) *fixture {
	target := memtarget.New(postgres.Dialect())
	config := session.Config{
		Log: slog.New(slog.DiscardHandler), Pipelines: []session.Pipeline{{Name: "p", Sink: target, Router: sameNames{}}},
	}
	pipeline := New(session.Offline(config, session.Daemon)).pipelines[0]
	floor := state.Floor{Partition: state.Partition{Pipeline: "p", Topic: "t", TopicID: "id"}}
	p := pipeline.reader.newPartition(t.Context(), &topic{}, storedFloor{Value: floor})
	t.Cleanup(pipeline.tables.stop)
	p.catchUpRunning = true // The tests play the catch-up reader's part.
	pipeline.partitions[p.key()] = p
	return &fixture{t, target, p}
}

// lane adds a lane whose gate is not running. version is that of its stored record.
func (f *fixture) lane(table string, from, version int64) *lane {
	record := gate.NewLane(schema.Name{Table: table}, f.partition.id)
	record.Version = version
	l := f.partition.addLane(record, from)
	l.goroutine = running // The tests play the gate's part.
	return l
}

// eventsOf returns an event of one row for a lane at each offset.
func eventsOf(l *lane, offsets ...int64) (events []routedEvent) {
	to := &destination{Destination: routing.Destination{Table: l.table, TableID: l.tableID}}
	for _, offset := range offsets {
		decoded := &decode.Event{Record: decode.Record{Offset: offset}, Rows: 1}
		events = append(events, routedEvent{&routing.Event{Event: decoded, Options: options}, to})
	}
	return events
}

// readMain has the main reader offer a lane the events at some offsets.
func (f *fixture) readMain(l *lane, offsets ...int64) { f.partition.offer(eventsOf(l, offsets...)) }

// readCatchUp has the catch-up reader read from one offset up to another, and find events there.
func (f *fixture) readCatchUp(from, until int64, events ...routedEvent) {
	wanted, _ := f.partition.joinLanes(from, until, events)
	f.partition.deliver(wanted, until)
}

// next returns the offsets of a lane's next batch, or none if it has none at once.
func (f *fixture) next(l *lane, uncommitted int64) []int64 {
	f.t.Helper()
	events, err := l.Next(f.t.Context(), uncommitted, 50*time.Millisecond)
	if err != nil {
		f.t.Fatal(err)
	}
	return offsetsOf(events)
}

func offsetsOf(events []*routing.Event) (offsets []int64) {
	for _, e := range events {
		offsets = append(offsets, e.Offset)
	}
	return offsets
}

func (f *fixture) expect(l *lane, feed feedState, queued ...int64) {
	f.t.Helper()
	if got := offsetsOf(l.queue.events); l.feed != feed || !slices.Equal(got, queued) {
		f.t.Fatalf("lane %s is in state %d with %v, want state %d with %v", l.name(), l.feed, got, feed, queued)
	}
}

package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/driftgate/driftgate/sinks/internal/lock"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/sinks/state"
)

// The headers of an entry: its version, and the transactional id that wrote it.
const versionHeader, writerHeader = "version", "writer"

// stateLog reads the state topic. It follows transactions itself, so that one which
// is open holds up only those who want its keys, and can be told by its id.
type stateLog struct {
	settings
	admin *kadm.Client

	turn     lock.Lock   // guards all below
	consumer *kgo.Client // nil until the topic exists
	next     int64
	stored   map[string]state.Entry
	open     map[int64][]written // by producer id
}

type written struct {
	state.Entry
	offset int64
	writer string
}

func newStateLog(settings settings, admin *kadm.Client) *stateLog {
	return &stateLog{settings: settings, admin: admin, turn: lock.New(1), stored: map[string]state.Entry{}, open: map[int64][]written{}}
}

func (l *stateLog) close() {
	if l.consumer != nil {
		l.consumer.Close()
	}
}

const atEnd = -1

// read calls use with the committed entries, once all below end is read and no transaction there has a wanted key
// open. If self names the caller's own transaction, only those before it count, so that no two wait for each other.
func (l *stateLog) read(ctx context.Context, end int64, self string, wanted func(key string) bool, use func(map[string]state.Entry)) (err error) {
	if end == atEnd {
		if end, err = l.end(ctx); err != nil {
			return err
		}
	}
	for since := time.Now(); ; {
		leave, err := l.turn.Take(ctx)
		if err != nil {
			return err
		}
		var blocker string
		if l.next >= end {
			if blocker = l.blocker(end, self, wanted); blocker == "" {
				use(l.stored)
				leave()
				return nil
			}
		}
		before := l.next
		err = l.poll(ctx)
		if l.next > before && blocker == "" {
			since = time.Now()
		}
		leave()
		switch waited := time.Since(since); {
		case err != nil:
			return err
		case blocker != "" && waited > patience:
			if err := l.fence(ctx, blocker); err != nil {
				return fmt.Errorf("ending the abandoned transaction %s: %w", blocker, err)
			}
			since = time.Now()
		case waited > transactionTimeout:
			return fmt.Errorf("topic %s cannot be read up to offset %d", l.stateTopic, end)
		}
	}
}

func (l *stateLog) end(ctx context.Context) (int64, error) {
	listed, err := l.admin.ListEndOffsets(ctx, l.stateTopic)
	if err == nil {
		err = listed.Error()
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return 0, nil
	}
	end, _ := listed.Lookup(l.stateTopic, 0)
	return end.Offset, err
}

// blocker returns the id of a transaction that must end first, or "".
func (l *stateLog) blocker(end int64, self string, wanted func(string) bool) string {
	own := map[string]int64{}
	for _, entries := range l.open {
		for _, w := range entries {
			if w.writer == self {
				own[w.Key] = w.offset
			}
		}
	}
	for _, entries := range l.open {
		for _, w := range entries {
			if before, ours := own[w.Key]; w.offset < end && wanted(w.Key) && (!ours || w.offset < before) {
				return w.writer
			}
		}
	}
	return ""
}

// fence aborts the transaction of an instance that was killed or is frozen. Its commit can only fail afterwards.
func (l *stateLog) fence(ctx context.Context, id string) error {
	client, err := l.producer(id)
	if err != nil {
		return err
	}
	defer client.Close()
	_, _, err = client.ProducerID(ctx)
	return err
}

func (l *stateLog) poll(ctx context.Context) (err error) {
	if l.consumer == nil {
		l.consumer, err = kgo.NewClient(append(slices.Clip(l.client), kgo.KeepControlRecords(), kgo.FetchIsolationLevel(kgo.ReadUncommitted()),
			kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{l.stateTopic: {0: kgo.NoResetOffset().AtStart()}}))...)
		if err != nil {
			return err
		}
	}
	briefly, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	fetches := l.consumer.PollFetches(briefly)
	fetches.EachRecord(l.take)
	if err := fetches.Err(); err != nil && !errors.Is(err, briefly.Err()) {
		return fmt.Errorf("reading topic %s: %w", l.stateTopic, err)
	}
	return ctx.Err()
}

func (l *stateLog) take(r *kgo.Record) {
	l.next = r.Offset + 1
	if !r.Attrs.IsControl() {
		w := written{Entry: state.Entry{Key: string(r.Key), Value: slices.Clone(r.Value)}, offset: r.Offset}
		for _, h := range r.Headers {
			switch h.Key {
			case versionHeader:
				w.Version, _ = strconv.ParseInt(string(h.Value), 10, 64)
			case writerHeader:
				w.writer = string(h.Value)
			}
		}
		if l.open[r.ProducerID] = append(l.open[r.ProducerID], w); r.Attrs.IsTransactional() {
			return
		}
	}
	// A marker's key is a version and a type, of which 1 commits. A copy of the topic has plain records.
	if committed := !r.Attrs.IsControl() || (len(r.Key) >= 4 && binary.BigEndian.Uint16(r.Key[2:]) == 1); committed {
		for _, w := range l.open[r.ProducerID] {
			if l.stored[w.Key] = w.Entry; w.Value == nil {
				delete(l.stored, w.Key)
			}
		}
	}
	delete(l.open, r.ProducerID)
}

package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/sinks/state"
)

// fetcher reads partitions from offsets that it is told. It belongs to no group, and never jumps over a gap.
type fetcher struct {
	client   *kgo.Client
	admin    *kadm.Client
	unpacker *unpacker
	polled   *[]decode.Record
}

func (c Config) newFetcher(admin *kadm.Client) (fetcher, error) {
	unpacker, err := c.newUnpacker()
	if err != nil {
		return fetcher{}, err
	}
	client, err := c.client(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // else a partition that ends in a marker would never seem read to its end
		kgo.FetchMaxBytes(2<<20), kgo.FetchMaxPartitionBytes(1<<20), kgo.MaxConcurrentFetches(3),
		kgo.FetchMaxWait(500*time.Millisecond),
		kgo.WithPools(recordPools), kgo.WithDecompressor(unpacker), kgo.BrokerMaxReadBytes(1<<30),
	)
	return fetcher{client, admin, unpacker, new([]decode.Record)}, err
}

func (f fetcher) add(p state.Partition, offset int64) {
	f.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{p.Topic: {p.Number: kgo.NoResetOffset().At(offset).WithEpoch(-1)}})
}

func (f fetcher) remove(p state.Partition) {
	f.client.RemoveConsumePartitions(map[string][]int32{p.Topic: {p.Number}})
}

// fetched is what one poll brought of one partition.
type fetched struct {
	topic   string
	topicID kadm.TopicID // zero if the broker does not say
	number  int32
	records []decode.Record
	next    int64 // the offset after the last record or marker; 0 if there was none
	end     int64 // of the committed records
	err     error
}

func (f fetched) isOf(p state.Partition) bool {
	return f.topicID == kadm.TopicID{} || f.topicID.String() == p.TopicID
}

// poll uses the last one's slices of records again, though not their keys and values.
func (f fetcher) poll(ctx context.Context, patience time.Duration) (all []fetched) {
	clear(*f.polled)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	fetches := f.client.PollFetches(ctx)
	if !errors.Is(fetches.Err0(), context.DeadlineExceeded) {
		f.unpacker.polled()
	}
	*f.polled = slices.Grow((*f.polled)[:0], fetches.NumRecords())
	defer fetches.EachRecord((*kgo.Record).Recycle)
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for _, p := range topic.Partitions {
				if topic.Topic != "" {
					all = append(all, f.convert(topic, p))
				}
			}
		}
	}
	return all
}

func (f fetcher) convert(topic kgo.FetchTopic, p kgo.FetchPartition) fetched {
	out := fetched{topic: topic.Topic, topicID: topic.TopicID, number: p.Partition, end: p.LastStableOffset, err: p.Err}
	all := *f.polled
	var headers []decode.Header // of all the records
	for _, r := range p.Records {
		if out.next = r.Offset + 1; r.Attrs.IsControl() {
			continue
		}
		first := len(headers)
		for _, h := range r.Headers {
			headers = append(headers, decode.Header(h))
		}
		all = append(all, decode.Record{
			Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Time: r.Timestamp, Key: r.Key, Value: r.Value, Headers: slices.Clip(headers[first:]),
		})
	}
	out.records, *f.polled = slices.Clip(all[len(*f.polled):]), all
	if errors.Is(p.Err, errUnpackedEnough) {
		out.err = nil
	}
	if large, ok := errors.AsType[*kgo.ErrDecompressTooLarge](p.Err); ok {
		out.records = append(out.records, decode.Record{Topic: out.topic, Partition: out.number, Offset: large.Offset, Unreadable: fmt.Sprintf(
			"offsets %d to %d unpack to over %d MiB: send the rows in several events", large.Offset, large.NextOffset-1, decode.MaxMessageBytes>>20)})
		out.next, out.err = large.NextOffset, nil
		f.client.SetOffsets(map[string]map[int32]kgo.EpochOffset{out.topic: {out.number: {Epoch: large.Epoch, Offset: large.NextOffset}}})
	}
	return out
}

// explain turns a fetch error at an offset into *gate.Lost, if the offset is no longer in the log.
func (f fetcher) explain(ctx context.Context, p state.Partition, offset int64, err error) error {
	_, truncated := errors.AsType[*kgo.ErrDataLoss](err)
	if !errors.Is(err, kerr.OffsetOutOfRange) && !truncated {
		return fmt.Errorf("reading %s: %w", p.Topic, err)
	}
	starts, listing := offsets(f.admin.ListStartOffsets(ctx, p.Topic))
	if listing == nil && offset < starts[p.Number] {
		return &gate.Lost{From: offset, To: starts[p.Number]}
	}
	ends, listing := offsets(f.admin.ListEndOffsets(ctx, p.Topic))
	if listing == nil && offset > ends[p.Number] {
		return &gate.Lost{From: offset, To: ends[p.Number]}
	}
	return fmt.Errorf("reading %s: %w", p.Topic, errors.Join(err, listing))
}

// offsets flattens the listing of one topic.
func offsets(listed kadm.ListedOffsets, err error) (map[int32]int64, error) {
	if err == nil {
		err = listed.Error()
	}
	byPartition := map[int32]int64{}
	listed.Each(func(o kadm.ListedOffset) { byPartition[o.Partition] = o.Offset })
	return byPartition, err
}

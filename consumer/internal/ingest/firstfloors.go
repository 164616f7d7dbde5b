package ingest

import (
	"context"
	"fmt"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/source"
	"github.com/driftgate/driftgate/sinks/state"
)

// ensureFloors returns the pipeline's floors. It first stores those that the given topics lack, so that every instance
// starts at the same offsets. It sets each topic's storedID, and its startError if its start cannot be found.
func (r *mainReader) ensureFloors(ctx context.Context, topics []*topic) (map[state.Partition]storedFloor, error) {
	stored, err := state.List[state.Floor](ctx, r.sink, state.FloorsOf(r.name))
	if err != nil {
		return nil, err
	}
	floors, ids := map[state.Partition]storedFloor{}, source.StoredIDsOf(stored)
	for _, record := range stored {
		floors[record.Value.Partition] = record
	}
	var update state.Update
	for _, t := range topics {
		var begun bool
		t.storedID, begun = t.StoredID(ids)
		start := r.config.Start
		if t.late || begun {
			start = source.Start{} // A topic or partition that came after the pipeline is read from its beginning.
		}
		_, known := floors[r.partitionID(t, 0)] // Unlike begun, it is false for a topic that was made again.
		added, err := r.firstFloors(ctx, t, start, floors)
		if source.IsBadStart(err) {
			return nil, err
		}
		t.startError = err
		if err != nil {
			t.retryAt = time.Now().Add(discoverEvery)
		}
		for _, floor := range added {
			floor.Value.Added = known
			update = append(update, floor.Put())
			floor.Version++
			floors[floor.Value.Partition] = floor
		}
	}
	if len(update) == 0 {
		return floors, nil
	}
	return floors, r.sink.Record(ctx, update)
}

// firstFloors returns a floor for each of the topic's partitions that has none among those stored.
func (r *mainReader) firstFloors(
	ctx context.Context, t *topic, start source.Start, stored map[state.Partition]storedFloor,
) (added []storedFloor, err error) {
	for number := range t.Leaders {
		id := r.partitionID(t, number)
		if _, ok := stored[id]; !ok {
			added = append(added, storedFloor{Key: state.FloorKey(id), Value: state.Floor{Partition: id}})
		}
	}
	if len(added) == 0 {
		return nil, nil
	}
	var offsets map[int32]int64
	err = t.CheckLeaders() // The Kafka client would wait long for a leader.
	if err == nil {
		offsets, err = r.session.Cluster.StartOffsets(ctx, start, t.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("finding where to start in %s: %w", t.Name, err)
	}
	for i, floor := range added {
		added[i].Value.Offset = offsets[floor.Value.Number]
	}
	return added, nil
}

func (r *mainReader) partitionID(t *topic, number int32) state.Partition {
	return session.PartitionID(r.config, t.key(number), t.storedID)
}

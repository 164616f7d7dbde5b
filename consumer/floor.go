package consumer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/driftgate/driftgate/sinks/state"
)

// floor is where the partition stands. Lanes that keep up hold it back; the others are listed in it.
func (p *partition) floor() state.Floor {
	p.mu.Lock()
	defer p.mu.Unlock()
	floor := state.Floor{Partition: p.id, Offset: p.position, Tables: map[string]state.Trail{}}
	for _, l := range p.lanes {
		if offset, ok := l.trail(); ok && l.live && !l.stopped {
			floor.Offset = min(floor.Offset, offset)
		}
	}
	for id, l := range p.lanes {
		offset, ok := l.trail()
		if !ok || offset > floor.Offset {
			offset = floor.Offset
		}
		if offset < floor.Offset || l.resets > 0 {
			floor.Tables[id] = state.Trail{Table: l.table, Offset: offset, Resets: l.resets}
		}
	}
	if p.gap != nil && floor.Offset < p.gap.Until {
		floor.Gap = p.gap
	}
	return floor
}

// saveFloor stores the floor if it has moved.
func (p *partition) saveFloor(ctx context.Context) error {
	p.saving.Lock()
	defer p.saving.Unlock()
	floor := p.floor()
	entry := state.Record[state.Floor]{Key: state.FloorKey(p.id), Version: state.AnyVersion, Value: floor}.Put()
	if !bytes.Equal(entry.Value, p.saved) {
		if err := p.pipeline.Sink.Record(ctx, state.Update{entry}); err != nil {
			return fmt.Errorf("storing how far %s has been read: %w", p.id.Topic, err)
		}
		p.saved, p.savedOffset, p.copied = entry.Value, floor.Offset, false
	}
	return nil
}

// copyFloor gives the stored floor to the group, for tools that show lag. It reports whether the group has it.
func (p *partition) copyFloor(ctx context.Context) bool {
	p.saving.Lock()
	defer p.saving.Unlock()
	if p.copied || p.saved == nil {
		return true
	}
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := p.pipeline.assigner.commit(ctx, p.id, p.savedOffset)
	if p.copied = err == nil; !p.copied {
		p.pipeline.log.Debug("the group's offset, which only lag tools read, was not moved", "topic", p.id.Topic, "reason", err)
	}
	return p.copied
}

// saveFloors stores every floor before it copies any, so that a slow group costs no progress.
func saveFloors(ctx context.Context, partitions []*partition) error {
	for _, p := range partitions {
		if err := p.saveFloor(ctx); err != nil {
			return err
		}
	}
	for _, p := range partitions {
		if !p.copyFloor(ctx) {
			break
		}
	}
	return nil
}

// floors returns a topic's, and first stores those that are missing, so that every instance starts alike.
// A topic or a partition that came after the pipeline is read from its beginning, whatever source.start says.
func (p *pipeline) floors(ctx context.Context, topic kadm.TopicDetail, late bool) (map[int32]state.Floor, error) {
	stored, err := state.List[state.Floor](ctx, p.Sink, state.FloorsOf(p.Name))
	if err != nil {
		return nil, err
	}
	floors := map[int32]state.Floor{}
	for _, record := range stored {
		if floor := record.Value; floor.Topic == topic.Topic {
			if late = true; floor.TopicID == topic.ID.String() {
				floors[floor.Number] = floor
			}
		}
	}
	if len(floors) >= len(topic.Partitions) {
		return floors, nil
	}
	start := p.Start
	if late {
		start = Start{}
	}
	first, err := start.offsets(ctx, p.admin, topic.Topic)
	if err != nil {
		return nil, fmt.Errorf("finding where to start in %s: %w", topic.Topic, err)
	}
	var update state.Update
	for number := range topic.Partitions {
		if _, ok := floors[number]; !ok {
			floors[number] = state.Floor{Partition: p.partitionID(topic, number), Offset: first[number]}
			update = append(update, state.Record[state.Floor]{Key: state.FloorKey(floors[number].Partition), Value: floors[number]}.Put())
		}
	}
	return floors, p.Sink.Record(ctx, update)
}

func (p Pipeline) partitionID(topic kadm.TopicDetail, number int32) state.Partition {
	return state.Partition{Pipeline: p.Name, Topic: topic.Topic, TopicID: topic.ID.String(), Number: number}
}

func (s Start) offsets(ctx context.Context, admin *kadm.Client, topic string) (map[int32]int64, error) {
	switch {
	case s.Latest:
		return offsets(admin.ListCommittedOffsets(ctx, topic))
	case !s.Time.IsZero():
		return offsets(admin.ListOffsetsAfterMilli(ctx, s.Time.UnixMilli(), topic))
	}
	first, err := offsets(admin.ListStartOffsets(ctx, topic))
	if err != nil || s.Group == "" {
		return first, err
	}
	committed, err := admin.FetchOffsets(ctx, s.Group)
	if err == nil {
		err = committed.Error()
	}
	if errors.Is(err, kerr.GroupIDNotFound) || (err == nil && len(committed) == 0) {
		// Starting at the beginning would load again what the group has loaded.
		err = fmt.Errorf("the group %s has no offsets: check its name in source.start", s.Group)
	}
	for number, offset := range committed[topic] {
		if offset.At >= 0 {
			first[number] = offset.At
		}
	}
	return first, err
}

package consumer

import (
	"context"
	"errors"
	"fmt"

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

// floors returns those of some topics, and first stores those that are missing, so that every instance starts alike.
func (p *pipeline) floors(ctx context.Context, topics []*topic) (map[state.Partition]state.Record[state.Floor], error) {
	stored, err := state.List[state.Floor](ctx, p.Sink, state.FloorsOf(p.Name))
	if err != nil {
		return nil, err
	}
	floors, begun := map[state.Partition]state.Record[state.Floor]{}, map[string]bool{}
	for _, record := range stored {
		floors[record.Value.Partition], begun[record.Value.Topic] = record, true
	}
	var update state.Update
	for _, t := range topics {
		start := p.Start
		if t.late || begun[t.Topic] {
			start = Start{} // what came after the pipeline is read from its beginning
		}
		var first map[int32]int64
		for number := range t.Partitions {
			id := p.partitionID(t.TopicDetail, number)
			if _, ok := floors[id]; ok {
				continue
			}
			if first == nil {
				if first, err = start.offsets(ctx, p.admin, t.Topic); err != nil {
					return nil, fmt.Errorf("finding where to start in %s: %w", t.Topic, err)
				}
			}
			floor := state.Record[state.Floor]{Key: state.FloorKey(id), Value: state.Floor{Partition: id, Offset: first[number]}}
			update = append(update, floor.Put())
			floor.Version++
			floors[id] = floor
		}
	}
	if len(update) == 0 {
		return floors, nil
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

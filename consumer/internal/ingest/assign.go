package ingest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/deadline"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// assign starts and stops partitions, until those that run are those that this instance should read.
// It fails only for what concerns the whole pipeline. A topic or a partition that fails is tried again by itself.
func (r *mainReader) assign(ctx context.Context) error {
	if time.Now().Before(r.assignAt) {
		r.removeUnwanted(ctx)
		return r.assignError
	}
	err := r.discover(ctx)
	r.removeUnwanted(ctx)
	if err == nil {
		err = r.startOwned(ctx)
	}
	if err != nil && !errors.Is(err, sinks.ErrFenced) {
		r.assignError, r.assignAt = err, time.Now().Add(deadline.Paced(CheckpointEvery, r.sink))
	}
	return err
}

// removeUnwanted removes the partitions that have stopped, that are another instance's, or whose topic has gone.
func (r *mainReader) removeUnwanted(ctx context.Context) {
	var unwanted, restarting []*partition
	for _, part := range r.current() {
		if r.topicOf(part) != nil && !part.cancelled() && r.assigner.Owns(part.key()) {
			continue
		}
		unwanted = append(unwanted, part)
		if cause := part.restartCause.Load(); cause != nil {
			restarting = append(restarting, part)
			r.noteSetback(part, *cause)
		}
	}
	if ctx.Err() != nil {
		return // At a shutdown every partition is cancelled, and must stay for its last checkpoint.
	}
	if len(restarting) > 0 { // Their floors have the landmarks of records that no table has committed.
		r.stopForRestart(ctx, restarting)
	}
	for _, part := range unwanted {
		part.stop()
		r.fetcher.Remove(part.id)
		if r.topicOf(part) == nil {
			r.fetcher.Forget(part.id.Topic)
		}
		r.mu.Lock()
		delete(r.partitions, part.key())
		r.mu.Unlock()
	}
}

// dueToStart lists the topic's partitions that this instance should read, does not, and may try to start now.
func (r *mainReader) dueToStart(t *topic) (numbers []int32) {
	for number := range t.Leaders {
		key := t.key(number)
		if s := r.setbacks[key]; s != nil && time.Now().Before(s.retryAt) {
			continue
		}
		if r.assigner.Owns(key) && r.partitionAt(key) == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// allStarted reports whether every partition that can be read has been started.
func (r *mainReader) allStarted() bool {
	for name, t := range r.topics {
		if t.Err != nil && !t.Missing() && r.abandoned[name] == nil {
			return false
		}
		for number := range t.Leaders {
			if r.readable(name) != nil && r.partitionAt(t.key(number)) == nil {
				return false
			}
		}
	}
	return true
}

// startOwned subscribes to new topics, and starts the partitions that are due. It asks the target once for all the
// topics, of which there may be hundreds.
func (r *mainReader) startOwned(ctx context.Context) error {
	var topics []*topic
	due := map[*topic][]int32{}
	for name, t := range r.topics {
		if r.readable(name) == nil || time.Now().Before(t.retryAt) {
			continue
		}
		if numbers := r.dueToStart(t); len(numbers) > 0 {
			due[t] = numbers
		} else if t.floors == len(t.Leaders) {
			continue
		}
		topics = append(topics, t)
	}
	if len(topics) == 0 {
		return nil
	}
	// Floors must be read before lanes, because a lane is never behind a floor that was stored earlier.
	floors, err := r.ensureFloors(ctx, topics)
	if err != nil {
		return err
	}
	for _, t := range topics {
		r.health.recordTopic(t.Name, t.startError)
		if t.startError != nil {
			delete(due, t)
			continue
		}
		if err := r.assigner.Subscribe(t.Name); err != nil {
			return err
		}
		t.floors, t.begun = len(t.Leaders), true
	}
	if len(due) == 0 {
		return nil
	}
	lanes, err := state.List[state.Lane](ctx, r.sink, state.Lanes)
	if err != nil {
		return err
	}
	r.tableLimit = r.tableLimit.WithStored(r.name, lanes)
	return r.startAll(ctx, r.storedStates(due, floors, lanes))
}

// storedPartition is what is stored of a partition that is about to start.
type storedPartition struct {
	topic *topic
	floor storedFloor
	// lanes has those of this partition, and topicLanes those of all the topic's partitions.
	lanes, topicLanes []storedLane
}

func (r *mainReader) storedStates(
	due map[*topic][]int32, floors map[state.Partition]storedFloor, lanes []storedLane,
) (all []*storedPartition) {
	byTopic, byPartition := map[string][]storedLane{}, map[state.Partition][]storedLane{}
	for _, lane := range lanes {
		id := lane.Value.Partition
		byTopic[id.Topic], byPartition[id] = append(byTopic[id.Topic], lane), append(byPartition[id], lane)
	}
	for t, numbers := range due {
		r.log.Debug("reading", "topic", t.Name, "partitions", numbers)
		for _, number := range numbers {
			id := r.partitionID(t, number)
			all = append(all, &storedPartition{t, floors[id], byPartition[id], byTopic[t.Name]})
		}
	}
	return all
}

// forgetPlans has the schemas in these partitions' topics planned again.
func (r *mainReader) forgetPlans(starting []*storedPartition) {
	topics := map[string]bool{}
	for _, stored := range starting {
		topics[stored.topic.Name] = true
	}
	for _, t := range r.tables.list() {
		t.writer.ForgetPlans(topics)
	}
}

// startAll starts each partition whose log is the one that its stored offsets refer to. The stored state of any other
// is repaired first, and that partition starts in the next round.
func (r *mainReader) startAll(ctx context.Context, all []*storedPartition) error {
	logs := r.describeLogs(ctx, all)
	r.forgetPlans(all)
	for _, stored := range all {
		log := logs[stored.key()]
		verdicts, err := log.verify(ctx, stored)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil {
			repaired, err := r.repairIfNeeded(ctx, stored, log, verdicts)
			if err != nil {
				return err
			}
			if repaired {
				continue
			}
		}
		if err == nil {
			stored.floor.Value.Landmarks, err = log.startingLandmarks(ctx, stored)
		}
		part := r.newPartition(ctx, stored.topic, stored.floor)
		if err == nil {
			part.abandoned = stored.branchesAbove(log.Start)
			part.startStoredLanes(stored.floor.Value, log.End, stored.topicLanes)
		} else {
			part.setState(failedToStart)
			r.noteSetback(part, err)
		}
		if part.isFetching() {
			r.startFetching(part)
		}
		r.mu.Lock()
		r.partitions[part.key()] = part
		r.mu.Unlock()
	}
	return nil
}

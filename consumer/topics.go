package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/driftgate/driftgate/sinks/state"
)

// discoverEvery is how soon a new topic or partition is noticed.
const discoverEvery = 3 * time.Second

type topic struct {
	kadm.TopicDetail
	late    bool // it was made while the pipeline ran
	floored int  // how many partitions are known to have a floor
}

// topicsOf lists a pipeline's topics that exist.
func (c Config) topicsOf(ctx context.Context, admin *kadm.Client, p Pipeline) (kadm.TopicDetails, error) {
	var only []string
	if p.Pattern == nil {
		only = p.Topics
	}
	all, err := admin.ListTopics(ctx, only...)
	if err != nil {
		return nil, fmt.Errorf("listing Kafka's topics: %w", err)
	}
	for name, detail := range all {
		ours := name == c.ReportsTopic || name == c.DeadLettersTopic
		wanted := slices.Contains(p.Topics, name) || (p.Pattern != nil && !ours && p.Pattern.MatchString(name))
		if !wanted || errors.Is(detail.Err, kerr.UnknownTopicOrPartition) {
			delete(all, name)
		} else if detail.Err != nil {
			return nil, fmt.Errorf("topic %s: %w", name, detail.Err)
		}
	}
	return all, nil
}

// discover follows the topics. A drain keeps to those that it began with.
func (p *pipeline) discover(ctx context.Context) error {
	first := p.topics == nil
	if time.Since(p.discovered) < discoverEvery || (p.draining && !first) {
		return nil
	}
	found, err := p.config.topicsOf(ctx, p.admin, p.Pipeline)
	if err != nil {
		return err
	}
	topics := map[string]*topic{}
	for name, detail := range found {
		t := p.topics[name]
		if t == nil || t.ID != detail.ID {
			t = &topic{late: !first}
		}
		t.TopicDetail, topics[name] = detail, t
	}
	for _, name := range p.Topics {
		missing := topics[name] == nil
		if missing && !p.missing[name] {
			p.log.Warn("the topic does not exist yet", "topic", name)
		}
		p.missing[name] = missing
	}
	if first && len(topics) == 0 && p.Pattern != nil {
		p.log.Warn("no topic matches the pattern yet", "pattern", p.Pattern.String())
	}
	p.topics, p.discovered = topics, time.Now()
	return nil
}

// assign starts and stops partitions, until those that run are those that this instance should read.
func (p *pipeline) assign(ctx context.Context) error {
	if err := p.discover(ctx); err != nil {
		return err
	}
	for _, part := range p.current() {
		t := p.topics[part.id.Topic]
		replaced := t == nil || t.ID.String() != part.id.TopicID
		if !replaced && part.ctx.Err() == nil && p.assigner.owns(part.id.Topic, part.id.Number) {
			continue
		}
		part.stop()
		if p.main.remove(part.id); replaced {
			p.main.client.PurgeTopicsFromClient(part.id.Topic)
		}
		p.mu.Lock()
		delete(p.partitions, partitionKey{part.id.Topic, part.id.Number})
		p.mu.Unlock()
	}
	return p.startOwned(ctx)
}

// unstarted lists the topic's partitions that this instance should read and does not.
func (p *pipeline) unstarted(t *topic) (numbers []int32) {
	for number := range t.Partitions {
		if p.assigner.owns(t.Topic, number) && p.partitionAt(partitionKey{t.Topic, number}) == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// startOwned asks the target once for all topics, of which there may be hundreds.
func (p *pipeline) startOwned(ctx context.Context) error {
	var topics []*topic
	owned := map[*topic][]int32{}
	for _, t := range p.topics {
		if numbers := p.unstarted(t); len(numbers) > 0 {
			owned[t] = numbers
		} else if t.floored == len(t.Partitions) {
			continue
		}
		topics = append(topics, t)
	}
	if len(topics) == 0 {
		return nil
	}
	// Floors are read before lanes: a lane is never behind a floor that was stored earlier.
	floors, err := p.floors(ctx, topics)
	if err != nil {
		return err
	}
	for _, t := range topics {
		if err := p.assigner.subscribe(t.Topic); err != nil {
			return err
		}
		t.floored = len(t.Partitions)
	}
	if len(owned) == 0 {
		return nil
	}
	lanes, err := state.List[state.Lane](ctx, p.Sink, state.Lanes)
	if err != nil {
		return err
	}
	p.roster = p.roster.with(p.Name, lanes)
	for t, numbers := range owned {
		ends, err := offsets(p.admin.ListCommittedOffsets(ctx, t.Topic))
		if err != nil {
			return fmt.Errorf("finding the end of %s: %w", t.Topic, err)
		}
		p.log.Debug("reading", "topic", t.Topic, "partitions", numbers)
		for _, number := range numbers {
			part := p.newPartition(ctx, floors[p.partitionID(t.TopicDetail, number)], ends[number], lanes)
			if !part.finished {
				p.main.add(part.id, part.position)
			}
			p.mu.Lock()
			p.partitions[partitionKey{t.Topic, number}] = part
			p.mu.Unlock()
		}
	}
	return nil
}

package consumer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// Proposal is a schema that a producer means to send.
type Proposal struct {
	Table   string // the target table
	System  schema.System
	Columns []events.Column
	Key     []string // if nil, the one that the table has
}

// Propose says what would happen if the table's source sent the schema next. It only reads, and not from Kafka.
func Propose(ctx context.Context, config Config, proposal Proposal) (Summary, error) {
	config, err := config.dry(ctx)
	if err != nil {
		return Summary{}, err
	}
	s := &session{Config: config, tally: newTally(config.Log), draining: true}
	s.tally.keep = true
	target, err := config.sourceOf(ctx, proposal.Table)
	if err != nil {
		return Summary{}, err
	}
	if proposal.Key != nil {
		target.key = proposal.Key
	}
	extract := events.ExtractResult{
		Source: events.Source{System: string(proposal.System), Schema: target.source.Schema, Table: target.source.Table},
		Schema: proposal.Columns, Key: target.key,
	}
	value, err := json.Marshal(extract)
	if err != nil {
		return Summary{}, err
	}
	p := s.newPipeline(target.pipeline)
	e := p.direct(p.decoder.Decode(decode.Record{Topic: target.topic, Value: value}))
	if e == nil || e.Schema == nil {
		return Summary{}, fmt.Errorf("pipeline %s would not load %s", p.Name, target.source)
	}
	e.Configured = target.table
	err = gate.Propose(ctx, p.env, state.Partition{Pipeline: p.Name, Topic: target.topic}, e)
	summary, summing := s.summary(ctx, func(r events.DriftReport) bool { return r.Origin.Offset == gate.Proposed || r.Outcome == "" })
	return summary, errors.Join(err, summing)
}

// feed is how a table is, or would be, loaded.
type feed struct {
	pipeline      Pipeline
	topic         string
	source, table schema.Name
	key           []string
}

func (c Config) sourceOf(ctx context.Context, name string) (feed, error) {
	tables, err := c.find(ctx, name)
	if _, unknown := errors.AsType[unknownTable](err); unknown {
		return c.firstFeed(name), nil
	}
	if err != nil {
		return feed{}, err
	}
	t := tables[0]
	lane := t.lanes[0].Value
	f := feed{pipeline: t.pipeline, topic: lane.Topic, source: lane.Table, table: lane.Table}
	record, err := gate.TableRecord(ctx, t.pipeline.Sink, lane.Table)
	for _, feeder := range record.Value.Feeders {
		if feeder.Pipeline == t.pipeline.Name {
			f.source, f.key = feeder.Source, feeder.History.SourceKey()
		}
	}
	return f, err
}

// firstFeed is for a table that has never been loaded: the first pipeline's, from a source of the same name.
func (c Config) firstFeed(name string) feed {
	f := feed{pipeline: c.Pipelines[0], source: schema.ParseName(name)}
	if len(f.pipeline.Topics) > 0 {
		f.topic = f.pipeline.Topics[0]
	}
	if f.table = f.source; f.table.Schema == "" {
		routed, _, _ := f.pipeline.Router.Route(f.topic, f.source, nil) // without a route, the target's own default serves
		f.table.Schema = routed.Schema
	}
	return f
}

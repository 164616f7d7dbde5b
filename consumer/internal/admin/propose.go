package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/consumer/internal/ledger"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/status"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/registry/wire"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// Proposal is a schema that a producer means to send.
type Proposal struct {
	Table  string // the target table
	System schema.System
	// Row is the schema of a topic with one row in each record. Without it, Columns are an ExtractResult's.
	Row     *wire.Node
	Columns []events.Column
	// Key, if nil, is the one that the table has.
	Key []string
}

// Propose says what would happen if the table's source sent the schema next.
func Propose(ctx context.Context, config session.Config, proposal Proposal) (status.Summary, error) {
	config, err := session.WithoutWrites(ctx, config)
	if err != nil {
		return status.Summary{}, err
	}
	origin, err := findOrigin(ctx, config.Pipelines, proposal.Table)
	if err != nil {
		return status.Summary{}, err
	}
	if proposal.Key != nil {
		origin.key = proposal.Key
	}
	p := origin.pipeline
	decoded, err := origin.eventFor(proposal, session.NewDecoder(config, p))
	if err != nil {
		return status.Summary{}, err
	}
	decoded.Database = origin.database
	e, to := &routing.Event{Event: decoded}, routing.Resolve(p.Router, p.Sink.Dialect(), decoded)
	if !to.Assign(e) || !e.Readable() {
		return status.Summary{}, fmt.Errorf("pipeline %s would not load %s", p.Name, origin.source)
	}
	e.Configured = origin.table
	s := session.Offline(config, session.Preview)
	err = gate.Propose(ctx, s.GateEnv(p), state.Partition{Pipeline: p.Name, Topic: origin.topic}, e)
	// The stored holds of real records are left out. A report without an outcome only counts the table as checked.
	summary, summaryErr := status.Summarize(ctx, s, func(r events.DriftReport) bool {
		return r.Origin.Offset == gate.ProposedOffset || r.Outcome == ""
	})
	return summary, errors.Join(err, summaryErr)
}

// origin is where a table's rows come from, or would.
type origin struct {
	pipeline      session.Pipeline
	topic         string
	source, table schema.Name
	database      state.Database
	key           []string
	history       evolution.History
}

func findOrigin(ctx context.Context, pipelines []session.Pipeline, name string) (origin, error) {
	tables, err := status.Find(ctx, pipelines, name)
	if _, unknown := errors.AsType[status.UnknownTable](err); unknown {
		return originOfNewTable(pipelines[0], name), nil
	}
	if err != nil {
		return origin{}, err
	}
	record, err := ledger.TableRecord(ctx, tables[0].Pipeline.Sink, tables[0].TargetName())
	return originOf(tables[0], record.Value), err
}

func originOf(t status.Table, record state.Table) origin {
	o := origin{pipeline: t.Pipeline, topic: t.Lanes[0].Value.Topic, source: t.TargetName(), table: t.TargetName()}
	for _, feeder := range record.Feeders {
		if feeder.Pipeline == t.Pipeline.Name {
			o.source, o.key, o.history = feeder.Source, feeder.History.SourceKey(), feeder.History
			o.database = feeder.Database
		}
	}
	return o
}

// originOfNewTable takes a table that has never been loaded to come from a source table of the same name.
func originOfNewTable(p session.Pipeline, name string) origin {
	o := origin{pipeline: p, source: schema.ParseName(name), table: schema.ParseName(name)}
	if len(p.Topics) > 0 {
		o.topic = p.Topics[0]
	}
	if o.table.Schema == "" {
		routed, _, _ := p.Router.Route(o.topic, o.source, nil) // Without a route, the target's default schema serves.
		o.table.Schema = routed.Schema
	}
	return o
}

// eventFor returns an event from the origin with the proposed schema, and no rows.
func (o origin) eventFor(proposal Proposal, decoder *decode.Decoder) (*decode.Event, error) {
	if proposal.Row != nil {
		e := decode.Proposed(proposal.Row, o.source, o.recordKey())
		e.Topic = o.topic
		if e.Fault != "" {
			return nil, errors.New(e.Fault)
		}
		return e, nil
	}
	value, err := json.Marshal(events.ExtractResult{
		Source: events.Source{System: string(proposal.System), Schema: o.source.Schema, Table: o.source.Table},
		Schema: proposal.Columns, Key: o.key,
	})
	return decoder.Decode(decode.Record{Topic: o.topic, Value: value}), err
}

// recordKey returns the fields of the records' Kafka keys, which a value's schema may lack. It returns none if the
// pipeline names a key itself.
func (o origin) recordKey() (fields []wire.Field) {
	if _, options, _ := o.pipeline.Router.Route(o.topic, o.source, nil); len(options.UniqueKey) > 0 {
		return nil
	}
	for _, name := range o.key {
		for _, c := range o.history.Columns {
			if c.Source == name {
				fields = append(fields, wire.Field{Name: name, Node: wire.Of(*cmp.Or(c.Declared, &c.Type)), Nullable: c.Nullable})
			}
		}
	}
	return fields
}

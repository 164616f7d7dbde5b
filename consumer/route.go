package consumer

import (
	"errors"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/schema"
)

// ErrPassOver is a Router's answer for an event that is not its pipeline's.
var ErrPassOver = errors.New("the event is not for this pipeline")

// route decodes a record and finds its table, which is the zero Name if it has none.
// It returns nil for a record that is passed over.
func (p *pipeline) route(record decode.Record) (*gate.Event, schema.Name) {
	e := &gate.Event{Event: p.decoder.Decode(record)}
	var err error
	e.Configured, e.Options, err = p.Router.Route(record.Topic, e.Source, e.Labels)
	switch {
	case errors.Is(err, ErrPassOver):
		return nil, schema.Name{}
	case err != nil && e.Fault == "":
		e.Event = &decode.Event{Record: record, Fault: err.Error()}
	}
	if err != nil || e.Configured.Table == "" {
		return e, schema.Name{}
	}
	return e, p.Sink.Dialect().TableName(e.Configured)
}

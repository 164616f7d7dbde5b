package decode

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/registry/wire"
)

// Notification is what Debezium says of a snapshot's progress, in its notification topic.
type Notification struct {
	// ID, for an incremental snapshot, is that of the latest signal.
	ID        string            `json:"id"`
	Aggregate string            `json:"aggregate_type"`
	Type      string            `json:"type"`
	Data      map[string]string `json:"additional_data"`
	Millis    int64             `json:"timestamp"`
}

// Notification reads a record of the notification topic, in whichever format the connector's converter wrote it.
// A record that is no notification gives the zero value. An error means that the registry did not answer.
func (s *Stream) Notification(ctx context.Context, r Record) (n Notification, err error) {
	text, err := s.asJSON(ctx, r)
	if down, ok := errors.AsType[outage](err); ok {
		return n, down.error
	}
	if payload := member(text, "payload"); payload != nil {
		text = payload
	}
	if err != nil || json.Unmarshal(text, &n) != nil {
		return Notification{}, nil //nolint:nilerr // Others may write to the topic too.
	}
	if n.Millis == 0 {
		n.Millis = r.Time.UnixMilli()
	}
	return n, nil
}

// asJSON returns a record's value as JSON. One that has no schema id is returned as it is.
func (s *Stream) asJSON(ctx context.Context, r Record) ([]byte, error) {
	frame, framed, err := registry.Unframe(registry.Value, r.Value, r.header)
	if err != nil || !framed {
		return r.Value, err
	}
	p, body, err := s.framed(ctx, &Event{Record: r}, registry.Value, &frame)
	if err != nil {
		return nil, err
	}
	if err := p.Parse(body, &s.message); err != nil {
		return nil, err
	}
	return s.message.AppendJSON(nil, wire.Field{Node: p.Root}, wire.Top)
}

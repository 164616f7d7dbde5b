package simulation

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/events"
)

func (r *record) message() *kgo.Record {
	m := &kgo.Record{Topic: r.topic, Partition: r.partition}
	switch {
	case r.kind == garbage:
		m.Value = []byte("not a message")
	case r.table.Feed == changes:
		m.Value = r.envelope()
	case r.table.Feed != oneRow:
		m.Value = marshal(r.extract())
	case !r.rows[0].delete:
		m.Value = withSchema(r.valueFrame, r.columns, r.rows[0])
	}
	if r.kind == send && r.table.hasOwnTopic() && !r.truncates && r.table.Mode == routing.Merge {
		m.Key = withSchema(r.keyFrame, r.columns[:1], r.rows[0])
	}
	return m
}

func (r *record) extract() events.ExtractResult {
	e := events.ExtractResult{Version: events.Version, Source: events.Source{Table: r.table.name}}
	for _, c := range r.columns {
		declared := events.Column{Name: c.name, Dtype: []string{"smallint", "integer", "bigint", "text"}[c.dtype], Nullable: c.nullable}
		if c.defaulted {
			declared.Default = json.RawMessage(defaultValue)
		}
		e.Schema = append(e.Schema, declared)
	}
	if r.kind == mistake && r.variant == 0 {
		e.Version++
	} else if r.kind == mistake {
		e.Schema = append(e.Schema, events.Column{Name: "z", Dtype: "no_such_type", Nullable: true})
	}
	if r.table.Mode == routing.Merge {
		e.Key = []string{keyColumn}
	}
	for _, row := range r.rows {
		if row.delete {
			e.Artifact.Deletes = append(e.Artifact.Deletes, object(r.columns, row))
		} else {
			e.Artifact.Rows = append(e.Artifact.Rows, object(r.columns, row))
		}
	}
	if r.state != 0 {
		e.State = marshal(r.state)
	}
	if r.run != "" {
		e.Run = &events.Run{ID: r.run, Part: r.part, Last: r.last, FullRefresh: r.refresh}
	}
	return e
}

// withSchema encodes a row after its frame, or as Connect JSON if it has none.
func withSchema(frame []byte, columns []column, r row) []byte {
	if frame != nil {
		return slices.Concat(frame, object(columns, r))
	}
	fields := marshal(connectFields(columns))
	return slices.Concat([]byte(`{"schema":{"type":"struct","fields":`), fields, []byte(`},"payload":`), object(columns, r), []byte("}"))
}

func connectFields(columns []column) (fields []any) {
	for _, c := range columns {
		field := map[string]any{"field": c.name, "type": []string{"int16", "int32", "int64", "string"}[c.dtype], "optional": c.nullable}
		if c.defaulted {
			field["default"] = json.RawMessage(defaultValue)
		}
		fields = append(fields, field)
	}
	return fields
}

func object(columns []column, r row) json.RawMessage {
	values := map[string]any{}
	for _, c := range columns {
		value, has := r.cells[c.cell()]
		switch n, err := strconv.Atoi(value); {
		case !has:
		case value == "":
			values[c.name] = nil
		case err == nil && c.dtype != textType:
			values[c.name] = n
		default:
			values[c.name] = value
		}
	}
	return marshal(values)
}

func marshal(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

package decode

import (
	"reflect"
	"testing"
)

func TestANotificationReadsAlikeFromEveryConverter(t *testing.T) {
	const (
		payload = `{"id": "x", "type": "TABLE_SCAN_COMPLETED", "aggregate_type": "Incremental Snapshot",
			"additional_data": {"scanned_collection": "public.t", "total_rows_scanned": "3"}, "timestamp": 17}`
		avroSchema = `{"type": "record", "name": "Notification", "namespace": "io.debezium.connector.common", "fields": [
			{"name": "id", "type": "string"}, {"name": "type", "type": "string"}, {"name": "aggregate_type", "type": "string"},
			{"name": "additional_data", "type": ["null", {"type": "map", "values": "string"}]},
			{"name": "timestamp", "type": ["null", "long"]}]}`
	)
	scan := Notification{
		ID: "x", Aggregate: "Incremental Snapshot", Type: "TABLE_SCAN_COMPLETED", Millis: 17,
		Data: map[string]string{"scanned_collection": "public.t", "total_rows_scanned": "3"},
	}
	p := newTopic(t)
	for name, c := range map[string]struct {
		value string
		want  Notification
	}{
		"plain JSON":   {payload, scan},
		"Connect JSON": {`{"schema": {"type": "struct"}, "payload": ` + payload + `}`, scan},
		"Avro":         {p.avro(avroSchema, payload), scan},
		"not JSON":     {"hello", Notification{}},
		"a tombstone":  {"", Notification{}},
	} {
		got, err := p.Stream("notifications").Notification(t.Context(), message("", c.value))
		if err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, err, c.want)
		}
	}
}

package clickhouse

import (
	"fmt"
	"testing"

	"github.com/driftgate/driftgate/sinks/state"
)

func TestDeletedReportsLeaveTheStateTable(t *testing.T) {
	t.Parallel()
	d := newOwner(t)
	var made, sent state.Update
	for n := range 1001 {
		key := fmt.Sprintf("%sa/b/%d/", state.Outbox, n)
		made, sent = append(made, state.Entry{Key: key, Value: []byte("{}")}), append(sent, state.Entry{Key: key, Version: state.AnyVersion})
	}
	for _, u := range []state.Update{made, sent[1:]} {
		if err := d.sink.Record(t.Context(), u); err != nil {
			t.Fatal(err)
		}
	}
	if err := d.sink.Finish(t.Context()); err != nil {
		t.Fatal(err)
	}
	keys, err := d.Strings("SELECT key FROM {db}_state.state WHERE key LIKE 'outbox/%' SETTINGS final = 0")
	if err != nil || len(keys) != 1 || keys[0] != made[0].Key {
		t.Errorf("%d rows are left, %v", len(keys), err)
	}
}

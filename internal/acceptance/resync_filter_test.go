package acceptance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// signalled returns a feed with the rows 1 to 4, whose resync has sent its signal.
func signalled(t *testing.T) changeFeed {
	w := newWorld(t, sqliteURL)
	w.source["options"] = object{"signal_topic": w.topic + "_signals", "notification_topic": w.topic + "_notifications"}
	w.createTopic(w.topic+"_signals", nil)
	w.createTopic(w.topic+"_notifications", nil)
	f := newChangeFeed(w).withRows()
	w.cli(0, "resync", "t")
	return f
}

func (f changeFeed) signal(value string) {
	f.write(&kgo.Record{Topic: f.topic + "_signals", Key: []byte(f.connector), Value: []byte(value)})
}

func TestAResyncDoesNotTakeAFilteredSnapshotForWhole(t *testing.T) {
	f := signalled(t)
	f.signal(`{"type": "execute-snapshot", "data": {"type": "blocking", "data-collections": ["public.t"],
		"additional-conditions": [{"data-collection": "public.t", "filter": "SELECT * FROM t WHERE id < 3"}]}}`)
	f.emit(0, "first", 1)
	f.emit(0, "last", 2)
	f.leaves("1 2 3 4")
	f.resyncIs("waiting_for_snapshot", "offset 1", "additional-conditions", "--finish")

	f.emit(0, "incremental", 1, 2, 3)
	f.cli(0, "resync", "t", "--finish")
	f.leaves("1 2 3")
}

func TestAResyncDoesNotTakeAScanForASignalThatItCannotSee(t *testing.T) {
	f := signalled(t)
	scan := func(signalID, count string, ids ...int) {
		f.emit(0, "incremental", ids...)
		for _, kind := range []string{"STARTED", "TABLE_SCAN_COMPLETED"} {
			f.sendTo(f.topic+"_notifications", 0, object{
				"id": signalID, "aggregate_type": "Incremental Snapshot", "type": kind,
				"additional_data": object{"scanned_collection": "public.t", "status": "SUCCEEDED", "total_rows_scanned": count},
			})
		}
	}
	scan("from-the-signal-table", "1", 1)
	f.leaves("1 2 3 4")
	f.resyncIs("waiting_for_snapshot", "not in the signal topic")

	f.signal(`{"id": "again", "type": "execute-snapshot", "data": {"data-collections": ["public.t"]}}`)
	scan("again", "3", 1, 2, 3)
	f.leaves("1 2 3")
}

package gate

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/sinks/state"
)

// keylessStory loads changes without a key. Each step is one of
//
//	PARTITION: CHANGE...  sends changes, each written OP ID@TIME/LSN, such as c7@2/30; OP may be a snapshot's marker
//	pause                 lets some seconds pass
//	empty                 deletes the table's rows by hand
//	dismiss               clears the doubts
//	downgrade             drops what an earlier release does not store
//
// Kafka gets the changes in the order of the steps, in whichever order they then load.
type keylessStory struct {
	*migrating
	now time.Time
}

func (s *keylessStory) record(change string) decode.Record {
	what, place, _ := strings.Cut(change, "@")
	op := strings.TrimRight(what, "0123456789")
	row, marker := `{"id": `+what[len(op):]+"}", "false"
	before, after := "null", row
	switch op {
	case "c":
	case "d":
		before, after = row, "null"
	default:
		op, marker = "r", op
	}
	var millis, lsn int
	_, err := fmt.Sscanf(place, "%d/%d", &millis, &lsn)
	s.must(err)
	s.now = s.now.Add(time.Millisecond)
	const rowSchema = `"type": "struct", "optional": true, "fields": [{"field": "id", "type": "int32"}]`
	return decode.Record{Topic: "t", Time: s.now, Value: fmt.Appendf(nil, `{"schema": {"type": "struct", "fields": [
		{"field": "before", %s}, {"field": "after", %[1]s}, {"field": "op", "type": "string"},
		{"field": "source", "type": "struct", "fields": [{"field": "table", "type": "string"}, {"field": "snapshot", "type": "string"},
		{"field": "ts_ms", "type": "int64"}, {"field": "lsn", "type": "int64"}]}]}, "payload": {"before": %s, "after": %s, "op": %q,
		"source": {"table": "t", "snapshot": %q, "ts_ms": %d, "lsn": %d}}}`, rowSchema, before, after, op, marker, millis, lsn)}
}

// prepare returns a function for each step that does anything when it loads.
func (s *keylessStory) prepare(story string) (steps []func()) {
	for step := range strings.SplitSeq(story, "; ") {
		switch step {
		case "pause":
			s.now = s.now.Add(5 * time.Second)
		case "empty":
			steps = append(steps, func() { s.exec("DELETE FROM t") })
		case "dismiss":
			steps = append(steps, func() {
				s.must(s.sink.Record(s.t.Context(), state.Update{{Key: state.RepairKey(s.name), Version: state.AnyVersion}}))
			})
		case "downgrade":
			steps = append(steps, func() {
				lane := s.lane(0)
				lane.Value.Keyless = nil
				s.must(s.sink.Record(s.t.Context(), state.Update{lane.Put()}))
				s.restart()
			})
		default:
			number, changes, _ := strings.Cut(step, ": ")
			partition, err := strconv.Atoi(number)
			s.must(err)
			var records []decode.Record
			for change := range strings.FieldsSeq(changes) {
				records = append(records, s.record(change))
			}
			steps = append(steps, func() { s.load(partition, records...) })
		}
	}
	return steps
}

func inserts(from, to int) (changes string) {
	for n := from; n <= to; n++ {
		changes += fmt.Sprintf(" c%d@%[1]d/%[1]d", n)
	}
	return changes
}

func TestRowsThatLoadTwiceWithoutAKeyNeedASnapshot(t *testing.T) {
	const repeat, snapshot = "keyless_repeat", "keyless_snapshot"
	for name, test := range map[string]struct {
		story, doubts string
		// eitherOrder says that the story has two steps that load, in different partitions.
		eitherOrder bool
	}{
		"a repeat in one batch":             {story: "0: c1@1/10 c2@2/20 c1@1/10 c2@2/20", doubts: repeat},
		"a repeat in the next batch":        {story: "0: c1@1/10 c2@2/20; 0: c1@1/10 c2@2/20", doubts: repeat},
		"a repeat of the last insert":       {story: "0: c1@1/10 c2@2/20; pause; 0: c2@2/20", doubts: repeat},
		"a repeat of the last delete":       {story: "0: c1@1/10 c1@2/20 d1@3/30 d1@3/30", doubts: repeat},
		"a repeat of a COPY":                {story: "0: c1@1/10 c2@1/10; pause; 0: c1@1/10 c2@1/10", doubts: repeat},
		"a repeat in another partition":     {"0: c1@1/10 c2@2/20; pause; 1: c2@2/20 c3@3/30", repeat, true},
		"a repeat in another instance":      {"0: c1@1/10 c2@2/20; pause; 2: c2@2/20 c3@3/30", repeat, true},
		"a repeat amid many changes":        {"0:" + inserts(1, 200) + "; pause; 2:" + inserts(100, 300), repeat, true},
		"a repeat that was dismissed":       {story: "0: c1@1/10; pause; 1: c1@1/10; dismiss; 0: c2@2/20; 1: c3@3/30"},
		"equal rows at other places":        {story: "0: c1@1/10 c1@1/20; pause; 1: c1@2/30"},
		"equal rows of a COPY":              {story: "0: c1@1/10 c2@1/10 c1@1/10; 0: c1@1/10; 1: c1@1/10 c2@1/10"},
		"a COPY that stalls":                {story: "0: c1@1/10; pause; 0: c2@1/10; pause; 1: c3@1/10"},
		"concurrent transactions":           {story: "0: c1@6/30 c1@5/10 c1@5/40; pause; 0: c1@4/20; 1: c1@3/5"},
		"a restore":                         {story: "0: c1@1/10 c2@2/20; pause; 0: c1@8/10 c2@9/20"},
		"no place in the log":               {story: "0: c1@1/0 c2@2/0; pause; 0: c1@1/0 first2@3/0"},
		"no time":                           {story: "0: c1@0/10 c2@0/20; pause; 0: c1@0/10 first2@0/30"},
		"one snapshot":                      {"0: first1@1/10 true1@2/10; 1: true1@3/10 last2@4/10 c3@5/20", "", true},
		"a change made during the snapshot": {"0: first1@1/10 last2@4/10; 1: c3@2/5", "", true},
		"a second snapshot":                 {"0: true1@1/10; 1: true1@2/20", snapshot, true},
		"a second in the same partition":    {story: "0: true1@1/10 true1@2/20", doubts: snapshot},
		"a second of an idle database":      {"0: first1@1/10 last2@1/10; 2: first1@2/10 last2@2/10", snapshot, true},
		"a snapshot after changes":          {"0: c1@1/10; 1: last1@2/20", snapshot, true},
		"the same in one partition":         {story: "0: c1@1/10 last1@2/20", doubts: snapshot},
		"an incremental snapshot":           {story: "0: incremental1@1/10", doubts: snapshot},
		"rows of an earlier release":        {story: "0: c1@1/10; downgrade; 1: last1@2/20", doubts: snapshot},
		"a snapshot after emptying":         {story: "0: last1@1/10 c2@2/20; 1: c3@3/30; empty; 2: first1@4/40; 0: true2@4/40; 1: last3@4/40"},
		"two snapshots after emptying":      {story: "0: last1@1/10; empty; 1: last1@2/20; 0: last1@3/30", doubts: snapshot},
	} {
		for _, variant := range []string{"running", "restarting", "backwards"} {
			if variant == "backwards" && !test.eitherOrder {
				continue
			}
			t.Run(name+", "+variant, func(t *testing.T) {
				s := &keylessStory{newMigrating(t), time.Now().Add(-time.Hour)}
				steps := s.prepare(test.story)
				if variant == "backwards" {
					steps[0], steps[1] = steps[1], steps[0]
				}
				for _, step := range steps {
					step()
					if variant != "running" {
						s.restart()
					}
				}
				if s.doubts() != test.doubts || s.holds() != "" || s.letters > 0 {
					t.Fatalf("the doubts are %q, with %d dead letters and the holds %q; want %q", s.doubts(), s.letters, s.holds(), test.doubts)
				}
			})
		}
	}
}

func TestLanesWithoutAKeySeeTheChangesThatAreAboutToCommit(t *testing.T) {
	lane := state.Record[state.Lane]{Key: "a", Version: 3, Value: state.Lane{Mark: 10, Keyless: &state.Keyless{Place: 1}}}
	memory := keylessMemory{lanes: map[string]keylessLane{
		"a":        {version: 3, mark: 20, before: state.Keyless{Place: 2}, after: state.Keyless{Place: 3}},
		"unstored": {mark: 5, after: state.Keyless{Place: 4}},
	}}
	if others := memory.others([]state.Record[state.Lane]{lane}, "b"); len(others) != 2 || others[0].Place != 3 || others[1].Place != 4 {
		t.Errorf("another lane sees %v", others)
	}
	if own := memory.of(lane, false); own.Place != 2 {
		t.Errorf("a lane whose commit has failed goes on from %v", own)
	}
	lane.Version, lane.Value.Mark = 5, 30
	if own := memory.of(lane, false); own.Place != 1 {
		t.Errorf("a lane that another instance has loaded goes on from %v", own)
	}
	lane.Value.Resets++
	if own := memory.of(lane, false); own.Place != 0 {
		t.Errorf("a lane that was reset goes on from %v", own)
	}
}

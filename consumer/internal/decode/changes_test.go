package decode

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

const (
	everySource = "name string; db string; schema string; table string; snapshot string; ts_ms int64; ts_us int64; " +
		"lsn int64; file string; pos int64; row int32; change_lsn string; commit_lsn string; event_serial_no int64; scn string"
	someStream = "0123456789"
)

var written = time.UnixMilli(9_000_000)

// fromSource writes a change of row 1 with these fields in its source, with a schema and without one.
func fromSource(op, source string) []Record {
	payload := fmt.Sprintf(`{"before": {"id": 1}, "after": {"id": 1}, "op": %q, "source": {"table": "t", %s}}`, op, source)
	row := fields("id int32!")
	withSchema := connected("before "+row+"; after "+row+"; source "+fields(everySource)+"!; op string!", payload)
	records := []Record{message(keyOne, withSchema), message(keyOne, payload)}
	records[0].Time, records[1].Time = written, written
	return records
}

func TestWhereAChangeWasMade(t *testing.T) {
	lsn := func(last byte) [10]byte { return [10]byte{0, 0, 0, 0x27, 0, 0, 0x07, 0x58, 0, last} }
	for _, c := range []struct {
		name, op, source string
		micros           int64
		log              position.Log
		snapshot         Snapshot
	}{
		{"PostgreSQL", "u", `"ts_ms": 5, "ts_us": 5001, "lsn": 77, "snapshot": null`, 5001, position.Number(77, 1), NoSnapshot},
		{"the delete of a changed key", "d", `"ts_ms": 5, "lsn": 77`, 5000, position.Number(77, 0), NoSnapshot},
		{"a truncate", "t", `"ts_ms": 5, "lsn": 77`, 5000, position.Number(77, 1), NoSnapshot},
		{"no lsn", "r", `"ts_ms": 5, "lsn": null, "snapshot": "incremental"`, 5000, position.Log{}, SnapshotIncremental},
		{"MySQL", "c", `"ts_ms": 7250, "file": "my.bin.000012", "pos": 154, "row": 2`, 7_250_000, position.Binlog(12, 154, 5), NoSnapshot},
		{"its snapshot", "r", `"ts_ms": 7250, "file": "b.000001", "pos": 4, "snapshot": "last"`, 7_000_000, position.Binlog(1, 4, 1), SnapshotLast},
		{"one without a time", "r", `"ts_ms": 0, "file": "b.000001", "pos": 4`, written.UnixMicro(), position.Binlog(1, 4, 1), SnapshotRow},
		{
			"SQL Server", "u", `"ts_ms": 5, "change_lsn": "00000027:00000758:0003", "commit_lsn": "00000027:00000758:0005", "event_serial_no": 2`,
			5000, position.LSN(lsn(3), 2), NoSnapshot,
		},
		{
			"its first row", "r", `"ts_ms": 5, "change_lsn": null, "commit_lsn": "00000027:00000758:0005", "snapshot": "first_in_data_collection"`,
			5000, position.LSN(lsn(5), 0), SnapshotFirst,
		},
		{"Oracle", "u", `"ts_ms": 5, "scn": "2122185"`, 5000, position.Number(2122185, 1), NoSnapshot},
		{"nonsense", "u", `"ts_ms": -5, "lsn": "x", "change_lsn": "zzzzzzzz:00000758:0003", "file": 3`, written.UnixMicro(), position.Log{}, NoSnapshot},
	} {
		for _, r := range fromSource(c.op, c.source) {
			r.Offset = 40
			e, _ := newTopic(t).decode(r)
			want := position.Position{Micros: c.micros, Log: c.log, Stream: someStream, Offset: 40}
			if got := e.Position(0, someStream); got != want || e.Snapshot != c.snapshot {
				t.Errorf("%s: got %s in snapshot %d, want %s in %d. %s", c.name, got, e.Snapshot, want, c.snapshot, e.Fault)
			}
		}
	}
}

// decodeAll decodes records as one partition's, from offset 0.
func (p *topic) decodeAll(records ...Record) (events []*Event) {
	stream := p.Stream("topic")
	for i, r := range records {
		e := &Event{Record: r}
		e.Offset = int64(i)
		p.must(stream.Decode(p.Context(), e))
		events = append(events, e)
	}
	return events
}

func TestAPackKeepsEachRecordsPosition(t *testing.T) {
	p := newTopic(t)
	p.shaping.Ordered = true
	insert := func(millis int, more string) Record {
		r := fromSource("c", fmt.Sprintf(`"ts_ms": %d, "lsn": %[1]d%s`, millis, more))[1]
		r.Value = []byte(strings.Replace(string(r.Value), `"before": {"id": 1}`, `"before": null`, 1))
		return r
	}
	events := p.decodeAll(insert(5, ""), insert(3, ""), insert(9, ""), insert(9, `, "db": "other"`), insert(9, `, "snapshot": "last"`))
	var want []string
	for _, e := range events[:3] {
		want = append(want, e.Position(0, someStream).String())
	}
	pack := events[0]
	for i, e := range events[1:] {
		if packed := pack.Absorb(e, 0); packed != (i < 2) {
			t.Fatalf("record %d is packed: %t", i+1, packed)
		}
	}
	pack.Seal()
	if first, last, ok := pack.SourceSpan(); !ok || first.Micros != 3000 || last.Micros != 9000 {
		t.Errorf("the pack spans %s to %s", first, last)
	}
	loaded := func(events ...*Event) (positions []string) {
		b := p.shape(events[0]).NewBuilder()
		b.Stream = someStream
		for _, e := range events {
			b.Add(e, nil)
		}
		column := b.Batch(time.Time{}).Vectors[1]
		for row := range column.Len() {
			positions = append(positions, string(column.Bytes(row)))
		}
		return positions
	}
	for _, got := range [][]string{loaded(pack), loaded(slices.Collect(pack.Records())...), append(want[:1:1], loaded(pack.From(1))...)} {
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestATombstoneIsAsLateAsItsDelete(t *testing.T) {
	tombstone, other := message(keyOne, ""), message(`{"id": 2}`, "")
	tombstone.Time, other.Time = written, written
	deleted, inserted := fromSource("d", `"ts_ms": 5, "db": "d"`)[0], fromSource("c", `"ts_ms": 6, "db": "d"`)[0]
	events := newTopic(t).decodeAll(deleted, tombstone, other, inserted, tombstone)
	for i, want := range map[int]int64{1: 5000, 2: written.UnixMicro(), 4: written.UnixMicro()} {
		if got := events[i].Position(0, "").Micros; got != want {
			t.Errorf("tombstone %d has the time %d, want %d", i, got, want)
		}
	}
	if got := events[1].Database; got != (state.Database{Name: "d"}) {
		t.Errorf("its database is %v", got)
	}
}

// These names are stored in keys, so none may change.
func TestASourcesFullName(t *testing.T) {
	for source, want := range map[string]string{
		`"name": "srv", "db": "eu", "schema": "dbo"`:    "srv.eu.dbo.t",
		`"name": "srv", "db": "eu"`:                     "srv.eu.t",
		`"name": "a.b", "db": "c", "schema": "say\"so"`: `"a.b".c."say""so".t`,
		`"name": "a", "db": "b.c", "schema": "s"`:       `a."b.c".s.t`,
		`"schema": "s"`: "s.t",
		`"name": "srv", "db": "nul\u0000", "schema": ""`: "",
	} {
		for _, r := range fromSource("c", source) {
			p := newTopic(t)
			p.shaping.SourceInKey = true
			if want == "" {
				p.expect(r, "the source's name is over…")
			} else {
				p.expect(r, "id=1 __dpone__source="+want)
			}
		}
	}
}

// inBothForms runs a check on a change with a schema and on one without.
func inBothForms(t *testing.T, columns string, known []schema.Column, check func(p *topic, write func(op, before, after string) string)) {
	t.Run("with a schema", func(t *testing.T) {
		check(newTopic(t), func(op, before, after string) string { return change(columns, op, before, after) })
	})
	t.Run("without", func(t *testing.T) {
		p := newTopic(t)
		p.known = known
		check(p, plainChange)
	})
}

var idAndBody = []schema.Column{{Name: "id", Type: bigintType}, {Name: "body", Type: textType, Nullable: true}}

func TestAnUpdateDeletesTheKeyThatItChanges(t *testing.T) {
	const after, unchanged = `{"id": 1, "body": "a"}`, `{"id": 1, "body": "` + unavailable + `"}`
	inBothForms(t, "id int32!; body string", idAndBody, func(p *topic, write func(op, before, after string) string) {
		for _, c := range [][3]string{
			{`{"id": 2, "body": "a"}`, after, "-id=2; id=1 body=a"},
			{`{"id": 2, "body": null}`, after, "-id=2; id=1 body=a"},
			{`{"id": 0, "body": "a"}`, after, "-id=0; id=1 body=a"},
			{`{"id": 0, "body": null}`, after, "id=1 body=a"}, // Nothing was logged, and the 0 is a filler.
			{`{"id": null, "body": "b"}`, after, "id=1 body=a"},
			{`{"id": 1, "body": "b"}`, after, "id=1 body=a"},
			{`{"id": 1, "body": "b"}`, unchanged, "id=1 body~"},
			{`{"id": 2, "body": "b"}`, unchanged, "-id=2 body=b; id=1 body=b"},
			{`{"id": 2, "body": null}`, unchanged, "body: the row's key has changed…"},
			{"null", after, "id=1 body=a"},
		} {
			p.expect(message(keyOne, write("u", c[0], c[1])), c[2])
		}
		p.shaping.Deletes = IgnoreDeletes
		p.expect(message(keyOne, write("u", `{"id": 2, "body": "a"}`, after)), "id=1 body=a")
	})
}

func TestWithoutAKeyAChangeGoesByItsFormerRow(t *testing.T) {
	const old, next, unchanged = `{"id": 1, "body": "a"}`, `{"id": 2, "body": null}`, `{"id": 2, "body": "` + unavailable + `"}`
	inBothForms(t, "id int32!; body string", idAndBody, func(p *topic, write func(op, before, after string) string) {
		p.shaping.MatchRows = true
		for _, c := range []struct {
			key, op, before, after, want string
			unmatched                    int
		}{
			{"", "u", old, next, "-id=1 body=a; id=2", 0},
			{"", "d", next, "null", "-id=2", 0},
			{"", "u", old, unchanged, "-id=1 body=a; id=2 body=a", 0},
			{"", "u", old, `{"id": null, "body": "b"}`, "id: …", 0},
			{"", "u", "null", old, "id=1 body=a", 1},
			{"", "u", unchanged, old, "id=1 body=a", 1},
			{"", "d", "null", "null", "", 1},
			{"", "d", `{"id": null, "body": "a"}`, "null", "", 1},
			{"", "d", `{"id": 2}`, "null", "-id=2", 1},
			{"Struct{id=2}", "d", next, "null", "-id=2", 1},
			{"Struct{id=1}", "d", old, "null", "-id=1 body=a", 0},
		} {
			r := message(c.key, write(c.op, c.before, c.after))
			p.expect(r, c.want)
			e, shape := p.decode(r)
			b := shape.NewBuilder()
			if bad := b.Add(e, nil); b.Unmatched() != c.unmatched || (bad != nil && b.Len() > 0) {
				p.Errorf("%v: %d are unmatched, and %d rows are left with the bad ones %v", c, b.Unmatched(), b.Len(), bad)
			}
		}
		p.shaping.Deletes = IgnoreDeletes
		p.expect(message("", write("d", old, "null")), "")
		p.expect(message("", write("u", old, next)), "-id=1 body=a; id=2")
		p.shaping.Deletes = SoftDeletes
		p.expect(message("", write("d", old, "null")), ": a delete needs a key…")
	})
}

func TestAnEnvelopeNeedsNoBefore(t *testing.T) {
	write := func(source, op, after string) string {
		return connected("after "+fields("id int32!; body string")+"; source "+fields(source+" string")+"!; op string!",
			fmt.Sprintf(`{"after": %s, "source": {%q: "t"}, "op": %q}`, after, source, op))
	}
	p := newTopic(t)
	p.expect(message(keyOne, write("table", "u", `{"id": 1, "body": "a"}`)), "id=1 body=a")
	p.expect(message(keyOne, write("table", "d", "null")), "-id=1")
	p.expect(message("", write("author", "d", "null")), `source={"author":"t"} op=d`) // only a row with such names
	p.key = []string{"body"}
	p.expect(message(keyOne, write("table", "d", "null")), "body: NULL in a column of the key")
	p.exclude("id")
	e, shape := p.decode(message(keyOne, write("table", "d", "null")))
	if letter := shape.rowLetter(e, BadRow{}); string(letter.Value) != `{"__deleted":"true"}` {
		t.Errorf("the dead letter is %s", letter.Value)
	}
}
